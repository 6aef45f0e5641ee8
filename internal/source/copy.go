package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// copyTime is every copied file's mtime: no file is newer than another, so make
// regenerates nothing, and builds that embed a time stamp come out the same.
var copyTime = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// CopyTo writes a writable copy of the tree into dir, making dir if need be.
func (t *Tree) CopyTo(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	_, err := t.put(dir, func(*os.Root, File) bool { return false })
	return err
}

// Restore puts back every pinned file of a copy that untrusted code has had,
// and lists those. New files stay. Nothing outside dir is written.
func (t *Tree) Restore(dir string) (edited []string, err error) {
	if err := ensureDir(dir, os.Lstat, os.Remove, os.Mkdir, os.Chmod); err != nil {
		return nil, err
	}
	return t.put(dir, func(root *os.Root, f File) bool { return intact(root, f) })
}

// put writes the files that keep rejects, and lists them.
func (t *Tree) put(dir string, keep func(*os.Root, File) bool) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range directories(t.Files) {
		if err := ensureDir(name, root.Lstat, root.Remove, root.Mkdir, root.Chmod); err != nil {
			return nil, err
		}
	}
	files := slices.DeleteFunc(present(t.Files), func(f File) bool { return keep(root, f) })
	err = t.mending(context.Background(), func() error {
		var writers errgroup.Group
		writers.SetLimit(runtime.GOMAXPROCS(0))
		for batch := range slices.Chunk(files, batchFiles) {
			writers.Go(func() error {
				for _, f := range batch {
					if err := t.place(root, f); err != nil {
						return err
					}
				}
				return nil
			})
		}
		return writers.Wait()
	})
	var written []string
	for _, f := range files {
		written = append(written, f.Path)
	}
	return written, err
}

// ensureDir leaves a real directory at name that its owner can use.
func ensureDir(name string, lstat func(string) (fs.FileInfo, error), remove func(string) error, mkdir, chmod func(string, fs.FileMode) error) error {
	info, err := lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.IsDir():
		if err := remove(name); err != nil {
			return err
		}
	case info.Mode()&0o700 != 0o700:
		return chmod(name, 0o755)
	default:
		return nil
	}
	return mkdir(name, 0o755)
}

// place never writes into what is already there, which may be a hard link to anything.
func (t *Tree) place(root *os.Root, f File) error {
	err := t.create(root, f)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := removeAll(root, f.Path); err != nil {
		return err
	}
	return t.create(root, f)
}

func (t *Tree) create(root *os.Root, f File) error {
	if f.Link != "" {
		return root.Symlink(f.Link, f.Path)
	}
	out, err := root.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, f.perm())
	if err != nil {
		return err
	}
	if err := errors.Join(t.send(f, out), out.Close()); err != nil {
		_ = root.Remove(f.Path)
		return err
	}
	return root.Chtimes(f.Path, copyTime, copyTime)
}

// removeAll also removes directories that were made unreadable.
func removeAll(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := root.Chmod(name, 0o700); err != nil {
			return err
		}
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		children, err := dir.Readdirnames(0)
		if err := errors.Join(err, dir.Close()); err != nil {
			return err
		}
		for _, child := range children {
			if err := removeAll(root, name+"/"+child); err != nil {
				return err
			}
		}
	}
	return root.Remove(name)
}
