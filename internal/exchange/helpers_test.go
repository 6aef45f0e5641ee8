package exchange_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"anvil/internal/anviltest"
	"anvil/internal/audit"
	"anvil/internal/disclosure"
	"anvil/internal/exchange"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/workspace"
)

var must = anviltest.Must

const parser = `#include <string.h>
void copy_name(char *to, const char *from) {
  strcpy(to, from);
}
void copy_both(char *to, const char *from) {
  strcpy(to, from);
  strcat(to, from);
}
`

// toy makes a workspace with one target, and returns the folder of its source too.
func toy(t testing.TB) (*workspace.Workspace, record.Target, string) {
	t.Helper()
	w := anviltest.Workspace(t)
	dir := anviltest.Write(t, t.TempDir(), map[string]string{
		"src/parse.c": parser, "src/my file.c": parser, "config.h": "#define A 1\n", "string.h": "\n", "src/util.c": "int a;\n", "lib/util.c": "int b;\n",
	})
	return w, anviltest.Target(t, w, "toy", dir), dir
}

func add(t testing.TB, w *workspace.Workspace, target record.Target, e findings.Edit) record.Finding {
	t.Helper()
	f, err := findings.Add(t.Context(), w, session.ForPerson(w, target), target, e, "")
	must(t, err)
	return f
}

func reread(t testing.TB, w *workspace.Workspace, id string) record.Finding {
	t.Helper()
	doc, err := w.ResolveFinding(id)
	must(t, err)
	return doc.Value
}

func stored(t testing.TB, w *workspace.Workspace) []record.Finding {
	t.Helper()
	docs, problems := w.Findings("toy")
	must(t, workspace.Unusable(problems))
	return workspace.Values(docs)
}

func accounts(t testing.TB, w *workspace.Workspace) []disclosure.Account {
	t.Helper()
	all, err := disclosure.Accounts(w, stored(t, w))
	must(t, err)
	return all
}

func importer(w *workspace.Workspace, target string) exchange.Importer {
	return exchange.Importer{WS: w, Target: target, Lock: func(...string) error { return nil }}
}

func file(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(anviltest.Write(t, t.TempDir(), map[string]string{name: content}), name)
}

// imported runs an import that must account for all it read, and leave sound records.
func imported(t testing.TB, im exchange.Importer, path string) *exchange.Result {
	t.Helper()
	r, err := im.Import(t.Context(), path)
	must(t, err)
	sound(t, im.WS, r)
	return r
}

func sound(t testing.TB, w *workspace.Workspace, r *exchange.Result) {
	t.Helper()
	if r.Read != len(r.Added)+r.Updated+r.Unchanged+r.Skipped {
		t.Errorf("the counts do not add up: %+v", r)
	}
	report, err := audit.Workspace(t.Context(), w)
	if err != nil || len(report.Problems) > 0 {
		t.Fatalf("audit: %v\n%v", err, report.Problems)
	}
}

// conforms checks JSON against an official schema, which is kept outside the repository.
func conforms(t *testing.T, schemaFile string, content []byte) {
	t.Run(schemaFile, func(t *testing.T) {
		const dir = "../../../shared/schemas"
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			t.Skip("the official schemas are not in ../shared/schemas")
		}
		text, err := os.ReadFile(filepath.Join(dir, schemaFile))
		must(t, err)
		c := jsonschema.NewCompiler()
		c.AssertFormat = true
		must(t, c.AddResource(schemaFile, strings.NewReader(string(text))))
		schema, err := c.Compile(schemaFile)
		must(t, err)
		if err := schema.Validate(parsed[any](t, content)); err != nil {
			t.Errorf("%#v\n%s", err, content)
		}
	})
}

func parsed[T any](t testing.TB, content []byte) (v T) {
	t.Helper()
	must(t, json.Unmarshal(content, &v))
	return v
}
