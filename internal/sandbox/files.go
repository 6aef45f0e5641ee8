package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"anvil/internal/failure"
)

// RemoveAll deletes a tree that sandboxed code wrote, whatever modes it left behind.
// It follows no link out of the tree.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	dir = filepath.Clean(dir)
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && os.Chmod(dir, 0o700) == nil {
		if root, err := os.OpenRoot(dir); err == nil {
			unlock(root)
			root.Close()
		}
	}
	return os.RemoveAll(dir)
}

// unlock opens up every folder below root. What it cannot mend, the removal reports.
func unlock(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, e := range entries {
		if !e.IsDir() || root.Chmod(e.Name(), 0o700) != nil {
			continue
		}
		if sub, err := root.OpenRoot(e.Name()); err == nil {
			unlock(sub)
			sub.Close()
		}
	}
}

// ReadFile reads a file that sandboxed code left in dir. It refuses a link that leaves dir,
// anything but a regular file, and more than max bytes. A missing file is fs.ErrNotExist.
func ReadFile(dir, name string, max int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, failure.Blocked("reading %s: %w", name, err)
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, failure.Blocked("reading from %s: %w", dir, err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, failure.Blocked("%s is not a regular file", f.Name())
	case info.Size() > max:
		return nil, failure.Blocked("%s has %s, over the limit of %s", f.Name(), size(info.Size()), size(max))
	}
	return io.ReadAll(io.LimitReader(f, info.Size())) // it may still be growing
}
