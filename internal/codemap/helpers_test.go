package codemap

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"anvil/data"
	"anvil/internal/record"
	"anvil/internal/source"
)

// layout is a tree's files by path.
type layout map[string]string

func code(lines int) string { return strings.Repeat("step();\n", lines) }

func pin(t testing.TB, files layout) *source.Tree {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return pinFolder(t, dir)
}

func pinFolder(t testing.TB, dir string) *source.Tree {
	t.Helper()
	tree, _, err := source.Store{Cache: t.TempDir(), Archives: t.TempDir()}.Pin(t.Context(), dir, "")
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func load[T record.Record](t testing.TB, files fs.FS, glob string) []*record.Doc[T] {
	t.Helper()
	names, err := fs.Glob(files, glob)
	if err != nil || len(names) == 0 {
		t.Fatalf("%s: found %v, %v", glob, names, err)
	}
	var docs []*record.Doc[T]
	for _, name := range names {
		raw, err := fs.ReadFile(files, name)
		if err != nil {
			t.Fatal(err)
		}
		doc, problems := record.Parse[T](name, raw)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		docs = append(docs, doc)
	}
	return docs
}

func shippedPatterns(t testing.TB) []record.Pattern {
	var patterns []record.Pattern
	for _, doc := range load[record.Pattern](t, data.FS, "patterns/*.md") {
		patterns = append(patterns, doc.Value)
	}
	return patterns
}

// extend also checks what must hold of every map: each file once, and each name once.
func extend(t *testing.T, tree *source.Tree, modules []record.Module, renames map[string]string) ([]record.Module, Changes) {
	t.Helper()
	modules, changes, err := Extend(tree, "reel", modules, shippedPatterns(t), renames)
	if err != nil {
		t.Fatal(err)
	}
	owners := record.NewOwners(modules)
	for _, f := range tree.Files {
		if claims := owners.Claims(f.Path); len(claims) != 1 {
			t.Errorf("%q has %d claims in %v", f.Path, len(claims), modules)
		}
	}
	names := map[string]bool{}
	for _, m := range modules {
		if names[m.Name] || m.Name == "" || len(m.Paths) == 0 {
			t.Errorf("module %q is nameless, empty or named twice", m.Name)
		}
		names[m.Name] = true
	}
	return modules, changes
}

// wantHomes checks the module of some files. A name after ! must be out of scope, and * is any
// module in scope.
func wantHomes(t *testing.T, modules []record.Module, want map[string]string) {
	t.Helper()
	owners := record.NewOwners(modules)
	for file, name := range want {
		m, _ := owners.Of(file)
		got := m.Name
		if !m.InScope() {
			got = "!" + got
		}
		if got != name && (name != "*" || !m.InScope()) {
			t.Errorf("%s is in %q, want %q", file, got, name)
		}
	}
}
