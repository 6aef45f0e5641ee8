package source

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"anvil/internal/failure"
)

func TestEveryFormOfOneTreeHasOneDigest(t *testing.T) {
	_, want := folderTree(t, sample)
	origin := newRepo(t, sample)
	git(t, origin, "config", "uploadpack.allowFilter", "true")
	linked := filepath.Join(t.TempDir(), "linked")
	git(t, origin, "worktree", "add", linked)
	sha256Repo := newRepo(t, sample, "--object-format=sha256")
	for name, location := range map[string]string{
		"checkout":   origin,
		"git dir":    filepath.Join(origin, ".git"),
		"url":        "file://" + origin,
		"worktree":   linked,
		"bare":       cloneOf(t, origin, "--bare"),
		"alternates": cloneOf(t, origin, "--shared"),
		"shallow":    cloneOf(t, "file://"+origin, "--depth=1"),
		"partial":    cloneOf(t, "file://"+origin, "--filter=blob:none"),
		"sha256":     sha256Repo,
		"sha256 url": "file://" + sha256Repo,
	} {
		t.Run(name, func(t *testing.T) {
			tree, notes := pin(t, newStore(t), location, "")
			same(t, notes, nil)
			same(t, tree.Files, want.Files)
			same(t, read(t, tree.Dir), sample)
			rev := git(t, strings.TrimPrefix(location, "file://"), "rev-parse", "HEAD")
			same(t, tree.Pin, Pin{Kind: KindGit, Rev: rev, Digest: want.Pin.Digest})
		})
	}
}

func TestDigestFormIsFixed(t *testing.T) {
	_, tree := folderTree(t, layout{"b": "x", "a/run": "#!", "c": "-> b"})
	text := fmt.Sprintf("exec %s a/run\x00file %s b\x00link %s c\x00", HashOf([]byte("#!")), HashOf([]byte("x")), HashOf([]byte("b")))
	same(t, tree.Pin, Pin{Kind: KindFolder, Digest: "sha256:" + HashOf([]byte(text))})
}

func TestFilesAreMeasured(t *testing.T) {
	big := strings.Repeat("line\n", batchBytes)
	_, tree := folderTree(t, layout{"big": big, "open": "a\nb", "run": "#!\n", "bin": "\x00\n", "empty": "", "link": "-> run"})
	same(t, tree.Files, []File{
		{Path: "big", Hash: HashOf([]byte(big)), Size: 5 * batchBytes, Lines: batchBytes},
		{Path: "bin", Hash: HashOf([]byte("\x00\n")), Size: 2, Binary: true},
		{Path: "empty", Hash: HashOf(nil)},
		{Path: "link", Hash: HashOf([]byte("run")), Size: 3, Link: "run"},
		{Path: "open", Hash: HashOf([]byte("a\nb")), Size: 3, Lines: 2},
		{Path: "run", Hash: HashOf([]byte("#!\n")), Size: 3, Lines: 1, Exec: true},
	})
}

func TestRevisions(t *testing.T) {
	dir := newRepo(t, layout{"f": "1"})
	first := git(t, dir, "rev-parse", "HEAD")
	git(t, dir, "tag", "-a", "-m", "tag", "1234")
	git(t, dir, "branch", "old")
	second := commit(t, dir, "second", layout{"f": "2", "old": "a file named like the branch"})
	for _, location := range []string{dir, "file://" + dir} {
		s := newStore(t)
		for _, rev := range []string{first, first[:7], second[:7] + "^", "HEAD~1", "1234", "old", ":/first"} {
			tree, _ := pin(t, s, location, rev)
			same(t, tree.Pin.Rev, first)
		}
		for _, rev := range []string{"nope", "--all", "HEAD:f", "^HEAD", "old..main", "HEAD~9", strings.Repeat("1", 40), "main@{upstream}"} {
			_, _, err := s.Pin(t.Context(), location, rev)
			fails(t, err, failure.BadInput, rev)
		}
	}
	_, _, err := newStore(t).Pin(t.Context(), cloneOf(t, "file://"+dir, "--depth=1"), "HEAD^")
	fails(t, err, failure.BadInput, "shallow")
}

// snapshot records every byte and time under dir.
func snapshot(t *testing.T, dir string) layout {
	files := read(t, dir)
	ok(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			files["stat "+name] = fmt.Sprint(info.Mode(), info.ModTime())
		}
		return err
	}))
	return files
}

func TestACheckoutIsNeitherChangedNorObeyed(t *testing.T) {
	files := layout{".gitattributes": "*.c filter=x diff=x ident eol=crlf export-ignore\n", "a.c": "$Id$\n", "b.c": "b\n"}
	dir := newRepo(t, layout{"a.c": "old\n"})
	head := commit(t, dir, "second", files)
	git(t, dir, "replace", git(t, dir, "rev-parse", "HEAD:a.c"), git(t, dir, "rev-parse", "HEAD:b.c"))
	marker := filepath.Join(t.TempDir(), "ran")
	write(t, dir, layout{
		".git/hooks/post-index-change": "#!/bin/sh\ntouch " + marker + "\n",
		".git/info/grafts":             head + "\n",
		"a.c":                          "$Id$\n",
		"b.c":                          "c\n",
		"new.c":                        "",
	})
	for _, key := range []string{"core.fsmonitor", "core.pager", "filter.x.clean", "filter.x.smudge", "filter.x.process", "diff.external", "diff.x.textconv", "diff.x.command"} {
		git(t, dir, "config", key, filepath.Join(dir, ".git/hooks/post-index-change"))
	}
	git(t, dir, "config", "filter.x.required", "true")
	other := newRepo(t, sample)
	t.Setenv("GIT_DIR", filepath.Join(other, ".git"))
	t.Setenv("GIT_OBJECT_DIRECTORY", filepath.Join(other, ".git/objects"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other, ".git/index"))
	before := snapshot(t, dir)

	s := newStore(t)
	tree, notes := pin(t, s, dir, "")
	same(t, read(t, tree.Dir), files)
	same(t, notes, []string{`uncommitted changes in the checkout are not pinned: b.c, new.c`})
	h, err := s.History(t.Context(), dir, tree.Pin)
	ok(t, err)
	diff, err := h.Diff(head)
	ok(t, err)
	noted(t, []string{string(diff)}, "-old\n+$Id$\n")

	same(t, snapshot(t, dir), before)
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the repository's configuration ran a program")
	}
}

func TestAPartialCloneIsNotFilledIn(t *testing.T) {
	origin := newRepo(t, layout{"f": "1"})
	commit(t, origin, "second", layout{"f": "2"})
	git(t, origin, "config", "uploadpack.allowFilter", "true")
	dir := cloneOf(t, "file://"+origin, "--filter=blob:none")
	before := snapshot(t, dir)
	_, _, err := newStore(t).Pin(t.Context(), dir, "HEAD^")
	fails(t, err, failure.CouldNotRun, "cannot read commit")
	noted(t, []string{failure.HintOf(err)}, "partial clone")
	same(t, snapshot(t, dir), before)
}

func TestPlainFolder(t *testing.T) {
	outer := newRepo(t, layout{"lib/a.c": "a", "lib/.hg/x": "", "lib/in/.svn/x": "", "lib/ws/notes": ""})
	dir := write(t, filepath.Join(outer, "lib"), layout{"in/.git/config": ""})
	ok(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644))
	alias := filepath.Join(write(t, t.TempDir(), layout{"alias": "-> " + dir}), "alias")
	s := Store{Cache: filepath.Join(dir, "cache"), Archives: filepath.Join(dir, "kept"), Skip: []string{filepath.Join(alias, "ws")}}
	for _, location := range []string{dir, alias} {
		tree, _ := pin(t, s, location, "")
		same(t, tree.Pin.Kind, KindFolder)
		same(t, read(t, tree.Dir), layout{"a.c": "a"})
	}
	_, _, err := s.Pin(t.Context(), dir, "HEAD")
	fails(t, err, failure.BadInput, "plain folder")
}

func TestAWorktreeAwayFromItsRepositoryIsAFolder(t *testing.T) {
	tree, notes := pin(t, newStore(t), write(t, t.TempDir(), layout{".git": "gitdir: gone\n", "a.c": "a"}), "")
	same(t, read(t, tree.Dir), layout{"a.c": "a"})
	noted(t, notes, "plain folder")
}

func TestUnusableSources(t *testing.T) {
	unborn, huge, home := t.TempDir(), write(t, t.TempDir(), layout{"f": ""}), write(t, t.TempDir(), sample)
	git(t, unborn, "init")
	ok(t, os.Truncate(filepath.Join(huge, "f"), MaxBytes+1))
	t.Setenv("HOME", home)
	for location, text := range map[string]string{t.TempDir(): "no files", unborn: "no commit", huge: "8 GiB", home: "home directory"} {
		_, _, err := newStore(t).Pin(t.Context(), location, "")
		fails(t, err, failure.BadInput, text)
	}
	for location, text := range map[string]string{
		unborn + "/gone":             "not a directory",
		"file://" + unborn + "/gone": "cannot fetch",
		write(t, newRepo(t, sample), layout{".git/config": "["}): "cannot read the repository",
	} {
		_, _, err := newStore(t).Pin(t.Context(), location, "")
		fails(t, err, failure.CouldNotRun, text)
	}
	full := tally{entries: MaxEntries - 1}
	ok(t, full.add(0))
	fails(t, full.add(0), failure.BadInput, "more than 1000000")
}

func TestCancelling(t *testing.T) {
	dir := newRepo(t, sample)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, location := range []string{dir, "file://" + dir, filepath.Join(dir, "src")} {
		if _, _, err := newStore(t).Pin(ctx, location, ""); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", location, err)
		}
	}
}

func TestCraftedTreesAreRefused(t *testing.T) {
	dir := newRepo(t, sample)
	store := func(kind, content string) string {
		return gitWith(t, dir, content, "hash-object", "-w", "--literally", "--stdin", "-t", kind)
	}
	row := func(mode, name, id string) string {
		raw, err := hex.DecodeString(id)
		ok(t, err)
		return mode + " " + name + "\x00" + string(raw)
	}
	blob := store("blob", "src")
	inner := store("tree", row("100644", "f", blob))
	doubling := store("tree", row("100644", "f", store("blob", strings.Repeat("x", 1<<20))))
	for range 40 {
		doubling = store("tree", row("40000", "a", doubling)+row("40000", "b", doubling))
	}
	for _, c := range []struct{ rows, want string }{
		{row("40000", "..", inner), "unsafe path"},
		{row("40000", ".", inner), "unsafe path"},
		{row("40000", ".git", inner), "unsafe path"},
		{row("100644", ".GiT", blob), "unsafe path"},
		{row("100644", "a/../../f", blob), "unsafe path"},
		{row("160000", "..", blob), "unsafe path"},
		{row("120000", "a", blob) + row("40000", "a", inner), "two entries"},
		{row("100644", "a", blob) + row("100644", "a", blob), "two entries"},
		{row("120000", "a", store("blob", "")), "no valid target"},
		{row("40000", "a", doubling), "8 GiB"},
	} {
		rev := git(t, dir, "commit-tree", "-m", "crafted", store("tree", c.rows))
		_, _, err := newStore(t).Pin(t.Context(), dir, rev)
		fails(t, err, failure.BadInput, c.want)
	}
}

func TestOutwardLinksAreListedButNotMade(t *testing.T) {
	outside := write(t, t.TempDir(), layout{"secret": "s"})
	inside := layout{"d/f": "f", "d/top": "-> ..", "fine": "-> d/top/d/f", "dangling": "-> later"}
	outward := layout{"abs": "-> " + outside, "d/up": "-> ../..", "chain": "-> d/top/..", "via": "-> abs/secret", "loop": "-> loop", "gap": "-> later/../.."}
	s := newStore(t)
	dir := write(t, write(t, t.TempDir(), inside), outward)
	tree, notes := pin(t, s, dir, "")
	noted(t, notes, "never created")
	same(t, len(tree.Files), len(inside)+len(outward))
	_, err := tree.ReadFile("via")
	fails(t, err, failure.BadInput, "symlink")

	ok(t, errors.Join(os.RemoveAll(s.Cache), os.RemoveAll(dir)))
	tree = open(t, s, dir, tree.Pin)
	ok(t, tree.check(t.Context()))
	same(t, read(t, tree.Dir), inside)
	ok(t, tree.CopyTo(dir))
	same(t, read(t, dir), inside)
}

// Whatever the links, the kernel's own resolution of those that are made stays in the tree.
func TestRandomLinksNeverLeave(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"..", "..", ".", "d", "e", "x", "y", "z"}
	resolved := 0
	for range 100 {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		ok(t, err)
		files, err := fill(t.Context(), dir, func(b *builder) error {
			for _, name := range []string{"x", "y", "d/x", "d/z", "d/e/y", "d/e/z"} {
				target := make([]string, 1+random.IntN(3))
				for i := range target {
					target[i] = words[random.IntN(len(words))]
				}
				ok(t, b.addLink(name, strings.Join(target, "/")))
			}
			return nil
		})
		ok(t, err)
		for _, f := range files {
			if to, err := filepath.EvalSymlinks(filepath.Join(dir, f.Path)); err == nil {
				resolved++
				if !strings.HasPrefix(to+"/", dir+"/") {
					t.Fatalf("%s leads to %s in %v", f.Path, to, files)
				}
			}
		}
	}
	if resolved < 50 {
		t.Fatalf("only %d links resolved", resolved)
	}
}
