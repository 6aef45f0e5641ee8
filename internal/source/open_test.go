package source

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

func TestAWarmOpenNeedsNeitherGitNorTheSource(t *testing.T) {
	s, dir := newStore(t), newRepo(t, sample)
	tree, _ := pin(t, s, dir, "")
	t.Setenv("PATH", "")
	again := open(t, s, dir+"/gone", tree.Pin)
	same(t, again.Files, tree.Files)
	same(t, again.Pin, tree.Pin)
	_, _, err := s.Pin(t.Context(), dir, "")
	fails(t, err, failure.CouldNotRun, "cannot run git")
}

func TestAColleaguesCopy(t *testing.T) {
	checkout, folder := newRepo(t, sample), write(t, t.TempDir(), sample)
	fromGit, _ := pin(t, newStore(t), checkout, "")
	fromFolder, _ := pin(t, newStore(t), folder, "")
	imported := newRepo(t, layout{"empty": ""})
	commit(t, imported, "the same files under another history", sample)
	for _, location := range []string{checkout, folder, imported, "file://" + checkout} {
		for _, p := range []Pin{fromGit.Pin, fromFolder.Pin} {
			same(t, read(t, open(t, newStore(t), location, p).Dir), sample)
		}
	}
	commit(t, checkout, "moved on", layout{"src/a.c": "other"})
	same(t, read(t, open(t, newStore(t), checkout, fromGit.Pin).Dir), sample)

	_, err := newStore(t).Open(t.Context(), checkout, fromFolder.Pin)
	fails(t, err, failure.CouldNotRun, "not the pinned")
	_, err = newStore(t).Open(t.Context(), folder+"/gone", fromGit.Pin)
	fails(t, err, failure.CouldNotRun, "no such directory")
	noted(t, []string{failure.HintOf(err)}, "`source`")
}

func TestAFolderOutlivesItsEditsAndADamagedArchive(t *testing.T) {
	s, dir := newStore(t), write(t, t.TempDir(), sample)
	tree, _ := pin(t, s, dir, "")
	ok(t, errors.Join(os.Truncate(s.archivePath(tree.Pin.Digest), 100), os.RemoveAll(s.Cache)))
	same(t, open(t, s, dir, tree.Pin).Files, tree.Files)
	write(t, dir, layout{"src/a.c": "edited"})
	ok(t, os.RemoveAll(s.Cache))
	same(t, read(t, open(t, s, dir, tree.Pin).Dir), sample)
}

func TestEditedPinsAreRefused(t *testing.T) {
	digest, rev := "sha256:"+HashOf(nil), strings.Repeat("a", 40)
	for text, p := range map[string]Pin{
		"kind":     {Digest: digest},
		"digest":   {Kind: KindFolder, Digest: "sha256:../../x"},
		"rev":      {Kind: KindGit, Digest: digest, Rev: "--all"},
		"upstream": {Kind: KindGit, Digest: digest, Rev: rev, Upstream: "file://" + t.TempDir()},
	} {
		_, err := newStore(t).Open(t.Context(), t.TempDir(), p)
		fails(t, err, failure.BadInput, text)
	}
}

func TestADamagedCacheGivesTheSameAnswers(t *testing.T) {
	s, tree := folderTree(t, sample)
	manifest, victim := filepath.Join(tree.Dir, "../manifest"), filepath.Join(tree.Dir, "src/a.c")
	sound, err := os.ReadFile(manifest)
	ok(t, err)
	overwrite := func(files layout) func() error {
		return func() error { write(t, tree.Dir, files); return nil }
	}
	for name, damage := range map[string]func() error{
		"deleted":        func() error { return os.RemoveAll(s.Cache) },
		"no tree":        func() error { return os.RemoveAll(tree.Dir) },
		"short manifest": func() error { return os.Truncate(manifest, 2) },
		"wrong lines": func() error {
			return os.WriteFile(manifest, bytes.Replace(sound, []byte("\x0014\x002\x00"), []byte("\x0014\x003\x00"), 1), 0o644)
		},
		"other manifest": func() error { return os.WriteFile(manifest, encodeManifest(tree.Files[1:]), 0o644) },
		"same size":      overwrite(layout{"src/a.c": "int x;\nint y;\n"}),
		"extra file":     overwrite(layout{"src/x.h": ""}),
		"extra folder":   func() error { return os.Mkdir(filepath.Join(tree.Dir, "x"), 0o755) },
		"moved link":     overwrite(layout{"alias.c": "-> empty"}),
		"mode":           func() error { return os.Chmod(victim, 0o755) },
		"fifo":           func() error { return errors.Join(os.Remove(victim), syscall.Mkfifo(victim, 0o644)) },
	} {
		t.Run(name, func(t *testing.T) {
			ok(t, damage())
			same(t, open(t, s, "gone", tree.Pin).Files, tree.Files)
			content, err := tree.ReadFile("src/a.c")
			ok(t, err)
			same(t, string(content), sample["src/a.c"])

			ok(t, tree.Verify(t.Context()))
			ok(t, damage())
			dir := t.TempDir()
			ok(t, tree.CopyTo(dir))
			same(t, read(t, dir), sample)

			ok(t, open(t, s, "gone", tree.Pin).Verify(t.Context()))
			same(t, read(t, tree.Dir), sample)
			info, err := os.Stat(victim)
			ok(t, err)
			same(t, info.Mode()&0o333, 0)
			same(t, isDir(filepath.Join(tree.Dir, "x")), false)
		})
	}
}

func TestPinningAtOnce(t *testing.T) {
	s, dir := newStore(t), newRepo(t, sample)
	var all errgroup.Group
	for i := range 9 {
		all.Go(func() error {
			tree, _, err := s.Pin(t.Context(), []string{dir, "file://" + dir, dir + "/src"}[i%3], "")
			if err != nil {
				return err
			}
			return tree.check(t.Context())
		})
	}
	ok(t, all.Wait())
	same(t, read(t, filepath.Join(s.Cache, "tmp")), layout{})
}
