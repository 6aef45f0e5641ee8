package workspace

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"anvil/internal/config"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withOneFile(t *testing.T) *Workspace {
	w, err := Init(t.Context(), filepath.Join(t.TempDir(), "ws"), &config.Config{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { _ = w.Close() })
	check(t, w.WriteFile("data/findings/lib/a.md", []byte("one")))
	return w
}

func TestMemoKeepsOnlyWhatCannotChangeUnseen(t *testing.T) {
	w := withOneFile(t)
	m := w.Memo("test")
	keeps := func(inputs string) bool {
		m.Slot("lib", "").Put("kept")
		var got string
		return m.Slot("lib", inputs).Get(&got) && got == "kept"
	}
	if m.settled = StampOf(w.Root, "data").newest; keeps("") {
		t.Error("it kept work on a file that changed in the present tick")
	}
	if m.settled++; !keeps("") || keeps("other") {
		t.Error("an entry must answer to its own inputs, and no others")
	}
	check(t, os.Symlink("../../../README.md", filepath.Join(w.Root, "data/findings/lib/b.md")))
	if m.settled = StampOf(w.Root, "data").newest + 1; keeps("") {
		t.Error("it kept work on a file behind a symlink")
	}
}

func TestReadsStayInsideTheWorkspace(t *testing.T) {
	w, outside := withOneFile(t), t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("x"), 0o644))
	check(t, os.Symlink(outside, filepath.Join(w.Root, "data/out")))
	check(t, os.Symlink("findings/lib", filepath.Join(w.Root, "data/in")))
	check(t, syscall.Mkfifo(filepath.Join(w.Root, "data/pipe"), 0o644))
	for _, name := range []string{"data/out/secret", "data/../data/findings/lib/a.md", filepath.Join(outside, "secret"), "data/pipe", "data"} {
		if _, err := w.ReadFile(name); err == nil {
			t.Errorf("%s was read", name)
		}
	}
	if entries, err := w.Entries("data/out"); err == nil {
		t.Errorf("a folder outside was listed: %v", entries)
	}
	if content, err := w.ReadFile("data/in/a.md"); string(content) != "one" {
		t.Errorf("a symlink that stays inside gave %q, %v", content, err)
	}
}
