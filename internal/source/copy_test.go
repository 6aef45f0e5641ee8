package source

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestACopyIsWritableWithOneTime(t *testing.T) {
	_, tree := folderTree(t, sample)
	dir := filepath.Join(t.TempDir(), "new/copy")
	ok(t, tree.CopyTo(dir))
	same(t, read(t, dir), sample)
	for _, f := range tree.Files {
		info, err := os.Stat(filepath.Join(dir, f.Path))
		ok(t, err)
		same(t, info.ModTime().UTC(), copyTime)
		same(t, info.Mode()&0o700, f.perm()&0o700)
	}
}

func TestRestore(t *testing.T) {
	_, tree := folderTree(t, sample)
	const a, b = "src/a.c", "src/deep/b.c"
	var all []string
	for _, f := range tree.Files {
		all = append(all, f.Path)
	}
	outside := write(t, t.TempDir(), layout{"a.c": "theirs", "deep/b.c": sample[b]})
	before := snapshot(t, outside)
	swap := func(name string, with func(string) error) func(string) error {
		return func(dir string) error {
			name := filepath.Join(dir, name)
			return errors.Join(os.RemoveAll(name), with(name))
		}
	}
	link := func(target string) func(string) error {
		return func(name string) error { return os.Symlink(target, name) }
	}
	text := func(name string) error { return os.WriteFile(name, []byte("int x;\nint y;\n"), 0o644) }
	for name, c := range map[string]struct {
		tamper func(dir string) error
		want   []string
	}{
		"untouched":      {func(string) error { return nil }, nil},
		"same size":      {swap(a, text), []string{a}},
		"removed":        {swap(a, func(string) error { return nil }), []string{a}},
		"mode":           {func(dir string) error { return os.Chmod(dir+"/configure", 0o644) }, []string{"configure"}},
		"symlink":        {swap(b, link(outside+"/deep/b.c")), []string{b}},
		"hard link":      {swap(a, func(name string) error { return os.Link(outside+"/a.c", name) }), []string{a}},
		"fifo":           {swap("empty", func(name string) error { return syscall.Mkfifo(name, 0o644) }), []string{"empty"}},
		"locked folder":  {swap(a, func(name string) error { return errors.Join(os.MkdirAll(name+"/x/y", 0o755), os.Chmod(name+"/x", 0)) }), []string{a}},
		"locked parent":  {func(dir string) error { return errors.Join(os.Chmod(dir+"/src", 0), os.Chmod(dir, 0)) }, nil},
		"parent symlink": {swap("src", link(outside)), []string{a, b}},
		"parent file":    {swap("src/deep", text), []string{b}},
		"moved link":     {swap("alias.c", link("empty")), []string{"alias.c"}},
		"root symlink":   {swap("", link(outside)), all},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "copy")
			ok(t, tree.CopyTo(dir))
			want := maps.Clone(sample)
			if name != "root symlink" {
				want["built.o"] = "new"
				write(t, dir, layout{"built.o": "new"})
			}
			ok(t, c.tamper(dir))
			edited, err := tree.Restore(dir)
			ok(t, err)
			same(t, edited, c.want)
			same(t, read(t, dir), want)
			same(t, snapshot(t, outside), before)
		})
	}
}
