package history

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/fstest"

	"anvil/internal/failure"
)

func filesOf(t *testing.T, fsys fs.FS, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(fsys, dir, func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func TestSnapshotFS(t *testing.T) {
	c := newCheckout(t)
	c.write("d/x/one", "1", "d/x/sub/two", "2", "d/x.md", "m", "d/y/live", "old", "d/far/z/kept", "k")
	fsys := c.snapshot("d/x/", "./d/x/sub", "d/x.md", "d/absent", "d/none/here", "d/far/z").Over(os.DirFS(c.root))
	c.write("d/x/one", "later", "d/x/late", "", "d/absent/late", "", "d/y/live", "new")
	c.remove("d/x.md")
	c.remove("d/far")

	same(t, "files", filesOf(t, fsys, "d"), map[string]string{
		"d/x/one": "1", "d/x/sub/two": "2", "d/x.md": "m", "d/y/live": "new", "d/far/z/kept": "k",
	})
	for _, name := range []string{"d/x/late", "d/absent", "d/absent/late", "d/none", "d/x/one/below"} {
		if _, err := fs.Stat(fsys, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want it not to exist", name, err)
		}
	}
	check(t, fstest.TestFS(fsys, "d/x/one", "d/y/live", "d/far/z/kept"))
}

func TestSnapshotSkipsDroppingsOnly(t *testing.T) {
	c := newCheckout(t)
	c.write(".gitignore", "core\n*.bin\n")
	for _, name := range []string{"core", "x.bin", ".hidden", ".gitkeep", ".DS_Store", ".x.md.swp", "x.md~", ".tmp-1", ".tmp-dir/x"} {
		c.write("a/"+name, "")
	}
	check(t, os.Symlink("pat@host.123", c.path("a/.#x.md")))
	check(t, os.MkdirAll(c.path("a/empty/too"), 0o777))
	c.commit("a")
	same(t, "tree", c.git("ls-tree", "-r", "-t", "--name-only", "HEAD"), "a\na/.gitkeep\na/.hidden\na/core\na/x.bin")
}

func TestSnapshotRefusals(t *testing.T) {
	c := newCheckout(t)
	c.write("real/file", "", "big/file", "", "links/x", "", "pipes/x", "")
	check(t, os.Symlink("../real/file", c.path("links/file")))
	check(t, os.Symlink("real", c.path("via")))
	check(t, syscall.Mkfifo(c.path("pipes/pipe"), 0o666))
	check(t, os.Truncate(c.path("big/file"), maxFileSize+1))
	causes := map[string]string{
		"links": `"links/file": it is a symbolic link`, "via": "symbolic link", "via/file": "symbolic link",
		"pipes": `"pipes/pipe": it is a pipe`, "big": `"big/file": it is larger than 64 MiB`,
		"": "below the workspace", ".": "below the workspace", "../x": "below the workspace", "/x": "below the workspace",
		".git/config": "keeps that name",
	}
	for i, name := range []string{".git", ".GIT", "git~1", ".git .", ".g\u200cit", `x\.git`, ".git:x", ".gitmodules"} {
		dir := "reserved" + string(rune('0'+i))
		c.write(dir+"/"+name+"/x", "")
		causes[dir] = "keeps that name"
	}
	for name, cause := range causes {
		_, err := c.Snapshot([]string{name})
		refused(t, err, failure.BadInput, cause)
	}
}

func TestSnapshotHasATotalLimit(t *testing.T) {
	c := seeded(t)
	root, err := os.Open(c.root)
	check(t, err)
	defer root.Close()
	_, err = (&capture{room: 2}).named(root, "", "a")
	check(t, err)
	_, err = (&capture{room: 1}).named(root, "", "a")
	refused(t, err, failure.BadInput, "at once")
}
