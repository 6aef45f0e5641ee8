package source

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"anvil/internal/failure"
)

func change(from, to string) string {
	return "--- " + from + "\n+++ " + to + "\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
}

func create(name string) string { return "--- /dev/null\n+++ " + name + "\n@@ -0,0 +1 @@\n+new\n" }

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestPatchForms(t *testing.T) {
	base := layout{
		"src/f.c": "one\ntwo\n", "f.c": "one\ntwo\n", "dos.c": "one\r\ntwo\r\n", "b/with space.c": "one\ntwo\n",
		".gitattributes": "*.c text eol=crlf working-tree-encoding=UTF-16\n",
	}
	// A workspace is a repository, and git must not take the cache for a part of it.
	s := Store{Cache: filepath.Join(newRepo(t, sample), ".anvil/source"), Archives: t.TempDir()}
	tree, _ := pin(t, s, write(t, t.TempDir(), base), "")
	gitForm := "diff --git a/src/f.c b/src/f.c\nindex 1234567..89abcde 100644\n" + change("a/src/f.c", "b/src/f.c")
	mail := "From 1234 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Fix\n\nWhy.\n---\n src/f.c | 2 +-\n\n" + gitForm + "-- \n2.39\n\n"
	fixed, dos := layout{"src/f.c": "one\n2\n"}, layout{"dos.c": "one\r\n2\r\n"}
	for name, c := range map[string]struct {
		patch string
		want  layout
	}{
		"git":           {gitForm, fixed},
		"mail":          {mail, fixed},
		"crlf mail":     {crlf(mail), fixed},
		"bom, cut":      {"\ufeff" + strings.TrimSuffix(gitForm, "\n"), fixed},
		"p1":            {change("old/src/f.c\t2020-01-01 10:00:00", "new/src/f.c\t2020-01-02 10:00:00"), fixed},
		"p0":            {change("src/f.c.orig", "src/f.c"), fixed},
		"p0 dot":        {change("./src/f.c", "./src/f.c"), fixed},
		"git p0":        {"diff --git src/f.c src/f.c\n" + change("src/f.c", "src/f.c"), fixed},
		"p0 at the top": {change("f.c", "f.c"), layout{"f.c": "one\n2\n"}},
		"p0 new":        {create("src/new.c"), layout{"src/new.c": "new\n"}},
		"git new":       {crlf("diff --git a/new.c b/new.c\nnew file mode 100644\n" + create("b/new.c")), layout{"new.c": "new\n"}},
		"space":         {change("a/b/with space.c\t", "b/b/with space.c\t"), layout{"b/with space.c": "one\n2\n"}},
		"dos file":      {"--- a/dos.c\n+++ b/dos.c\n@@ -1,2 +1,2 @@\n" + crlf(" one\n-two\n+2\n"), dos},
		"dos file, crlf": {
			crlf("diff --git a/dos.c b/dos.c\nindex 1234567..89abcde 100644\n" + change("a/dos.c", "b/dos.c")), dos,
		},
	} {
		t.Run(name, func(t *testing.T) {
			patched, touched, err := s.Patched(t.Context(), tree, []byte(c.patch))
			ok(t, err)
			want := maps.Clone(base)
			maps.Copy(want, c.want)
			same(t, read(t, patched.Dir), want)
			same(t, touched, slices.Sorted(maps.Keys(c.want)))
			same(t, patched.Pin, Pin{Kind: KindFolder, Digest: digestOf(patched.Files)})
		})
	}
	same(t, read(t, tree.Dir), base)
}

func TestBadPatches(t *testing.T) {
	outside := t.TempDir()
	s, tree := folderTree(t, layout{"src/f.c": "other\n", "out": "-> " + outside, "in": "-> src"})
	link := "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+../x\n\\ No newline at end of file\n"
	for patch, text := range map[string]string{
		"":                               "does not apply",
		"just words\n":                   "does not apply",
		change("a/src/f.c", "b/src/f.c"): "src/f.c",
		change("a/gone.c", "b/gone.c"):   "gone.c",
		create("b/src/f.c"):              "already exists",
		create("src/f.c"):                "already exists",
		create("../x"):                   "outside the tree",
		create("b/../x"):                 "../x",
		create(outside + "/x"):           "outside the tree",
		create("b/.git/config"):          ".git",
		create("b/out/x"):                `"out"`,
		create("b/in/x"):                 "symbolic link",
		link:                             "leaves the tree",
	} {
		_, _, err := s.Patched(t.Context(), tree, []byte(patch))
		fails(t, err, failure.BadInput, text)
	}
	same(t, read(t, outside), layout{})
}

func TestACommitsDiffTurnsItsParentIntoIt(t *testing.T) {
	s, dir := newStore(t), write(t, newRepo(t, sample), layout{"out": "-> ../x"})
	commit(t, dir, "links", nil)
	git(t, dir, "mv", "src/deep/b.c", "b.c")
	git(t, dir, "rm", "empty")
	ok(t, os.Chmod(filepath.Join(dir, "configure"), 0o644))
	commit(t, dir, "everything", layout{"data.bin": "\x00\x02", "alias.c": "-> b.c", "odd \"é\"\n\t": "odder\n"})
	before, _ := pin(t, s, dir, "HEAD^")
	after, _ := pin(t, newStore(t), dir, "")
	h, err := s.History(t.Context(), dir, before.Pin)
	ok(t, err)
	diff, err := h.Diff("HEAD")
	ok(t, err)
	patched, touched, err := s.Patched(t.Context(), before, diff)
	ok(t, err)
	same(t, patched.Pin, Pin{Kind: KindGit, Rev: before.Pin.Rev, Digest: after.Pin.Digest})
	same(t, touched, []string{"alias.c", "b.c", "configure", "data.bin", "empty", "odd \"é\"\n\t", "src/deep/b.c"})
	ok(t, os.RemoveAll(s.Cache))
	ok(t, patched.Verify(t.Context()))
	same(t, read(t, patched.Dir), read(t, after.Dir))
}
