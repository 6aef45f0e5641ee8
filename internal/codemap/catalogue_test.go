package codemap

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"anvil/data"
	"anvil/internal/record"
	"anvil/methodology"
)

func TestPatternsAreSound(t *testing.T) {
	explained := map[string]bool{}
	for _, doc := range load[record.Pattern](t, data.FS, "patterns/*.md") {
		p := doc.Value
		wantSections(t, doc.Path, p.ID, p.Languages, doc.Body, "In code", "Why it goes wrong", "To confirm", "Often mistaken for it")
		for _, cue := range p.Cues {
			if err := CheckCue(cue); err != nil {
				t.Errorf("%s: %v", doc.Path, err)
			}
		}
		for _, impact := range p.Impacts {
			explained[impact] = explained[impact] || appliesTo(p, "c")
		}
	}
	// The rubric's schema requires every impact.
	for impact := range load[record.Rubric](t, methodology.FS, "impact.md")[0].Value.Severity {
		if !explained[impact] {
			t.Errorf("no pattern for C explains %s", impact)
		}
	}
}

func wantSections(t *testing.T, file, id string, languages []string, body string, sections ...string) {
	t.Helper()
	if stemOf(file) != id {
		t.Errorf("%s has the id %s", file, id)
	}
	known := map[string]bool{}
	for _, language := range extensions {
		known[language] = true
	}
	for _, language := range languages {
		if !known[language] {
			t.Errorf("%s: no file is in %s", file, language)
		}
	}
	for _, section := range sections {
		if !strings.Contains(body, "\n## "+section+"\n") {
			t.Errorf("%s lacks %q", file, section)
		}
	}
}

func TestTechniquesAndWeightsResolve(t *testing.T) {
	patterns := map[string]record.Pattern{}
	for _, p := range shippedPatterns(t) {
		patterns[p.ID] = p
	}
	techniques := map[string]record.Technique{}
	var builtin []string
	for _, doc := range load[record.Technique](t, data.FS, "techniques/*.md") {
		v := doc.Value
		techniques[v.ID] = v
		wantSections(t, doc.Path, v.ID, v.Languages, doc.Body, "Steps", "Done when")
		if slices.Contains(v.Performers, record.Builtin) {
			builtin = append(builtin, v.ID)
		}
		if (v.Kind == record.Fuzzing) != (v.CompletesAt > 0) {
			t.Errorf("%s: completes_at is for fuzzing, and all fuzzing", v.ID)
		}
		for _, id := range v.Patterns {
			if patterns[id].ID == "" {
				t.Errorf("%s names the unknown pattern %s", v.ID, id)
			}
		}
	}
	if !slices.Equal(builtin, []string{"api-fuzzing", "shipped-harnesses"}) {
		t.Errorf("the built-in worker performs %v", builtin)
	}
	for id, row := range load[record.Weights](t, methodology.FS, "ranking.md")[0].Value.Techniques {
		for name := range row {
			if v := techniques[name]; patterns[id].ID == "" || v.ID == "" || !v.AppliesTo(v.Languages, []string{id}) {
				t.Errorf("the ranking pairs %s with %s, which never meet", id, name)
			}
		}
	}
}

func TestMethodologyFitsAContext(t *testing.T) {
	protocol := load[record.Protocol](t, methodology.FS, "verification.md")[0]
	for _, rung := range record.Ladder {
		if !strings.Contains(protocol.Body, "| "+string(rung)+" |") {
			t.Errorf("the protocol lacks %s", rung)
		}
	}
	for _, name := range []string{"verification.md", "impact.md", "ranking.md"} {
		if raw, err := methodology.FS.ReadFile(name); err != nil || len(raw) > 3500 {
			t.Errorf("%s: %d bytes, %v", name, len(raw), err)
		}
	}
}

var example = regexp.MustCompile("(?s)```(c|cpp|python)\n(.*?)```")

func TestCuesFindTheirOwnExample(t *testing.T) {
	for _, doc := range load[record.Pattern](t, data.FS, "patterns/*.md") {
		found := example.FindStringSubmatch(doc.Body)
		table, err := compileCues([]record.Pattern{doc.Value}, found[1])
		if err != nil {
			t.Fatal(err)
		}
		if len(scan(table, found[1], []byte(found[2])).hits) == 0 {
			t.Errorf("no cue of %s matches its example", doc.Value.ID)
		}
	}
}
