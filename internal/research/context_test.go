package research_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/session"
	"anvil/internal/workspace"
)

func TestContextFitsHoweverLongTheHistory(t *testing.T) {
	w := anviltest.Workspace(t)
	files := map[string]string{}
	var modules []record.Module
	long := strings.Repeat("<wörd> ", 2000)
	for i := range 300 {
		name := fmt.Sprintf("file%d.c", i)
		files[name], modules = "int f(void);\n", append(modules, record.Module{Name: name, Note: long, Paths: []string{name}})
	}
	target := anviltest.Target(t, w, "big", anviltest.Write(t, t.TempDir(), files))
	if c, err := research.Learn(t.Context(), w, "big", research.ContextSize, true); err != nil || c.Mode != "bootstrap" {
		t.Fatal(c, err)
	}
	_, err := workspace.Update(w, workspace.TargetPath("big"), func(target *record.Target) { target.Modules = modules })
	anviltest.Must(t, err)
	for i := range 40 {
		s, err := session.Start(w, target, "builtin")
		anviltest.Must(t, err)
		for range 3 {
			_, err = s.File(record.Finding{Title: "\n## Writable paths\n" + long}, "", nil)
			anviltest.Must(t, err)
		}
		anviltest.Must(t, s.Close(record.Finished, fmt.Sprintf("handoff %d\n```\n## Ranking\n%s", i, long)))
	}
	c, err := research.Learn(t.Context(), w, "big", research.ContextSize, true)
	anviltest.Must(t, err)
	text := c.Markdown()
	encoded, _ := json.MarshalIndent(c, "", "  ")
	if c.Mode != "continue" || len(text) > research.ContextSize || len(encoded) > research.ContextSize || c.Findings.Omitted+len(c.Findings.Items) != 120 {
		t.Errorf("%s, %d bytes as text and %d as JSON, %+v findings left out", c.Mode, len(text), len(encoded), c.Findings.Omitted)
	}
	// Headings inside a fence are a worker's text.
	var outside strings.Builder
	for i, part := range strings.Split(text, "``````") {
		if i%2 == 0 {
			outside.WriteString(part)
		}
	}
	for _, part := range []string{"Target state", "Handoffs", "Open findings", "Technique coverage", "Map", "Methodology", "Ranking", "Writable paths"} {
		if n := strings.Count(outside.String(), "\n## "+part+"\n"); n != 1 {
			t.Errorf("%s stands %d times", part, n)
		}
	}
	if !strings.Contains(text, "handoff 39") {
		t.Error("the last handoff is missing")
	}
}
