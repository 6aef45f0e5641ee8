package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"anvil/internal/failure"
)

// File is one entry of a tree. A symlink's content is its target.
type File struct {
	Path   string // relative, with slashes
	Hash   string // hex SHA-256 of the content
	Size   int64
	Lines  int // 0 for a binary file or a symlink
	Exec   bool
	Binary bool
	Link   string // a symlink's target; one that leaves the tree is listed but not created
}

func (f File) perm() fs.FileMode {
	if f.Exec {
		return 0o755
	}
	return 0o644
}

// Tree is a pinned source on disk. It is safe for concurrent use.
type Tree struct {
	Pin   Pin
	Dir   string // shared with other processes: never write here
	Files []File // sorted by Path

	rebuild func(context.Context) error
}

var errDamaged = errors.New("the cached source is damaged")

// File looks a path up.
func (t *Tree) File(path string) (File, bool) { return find(t.Files, path) }

func find(files []File, path string) (File, bool) {
	i, ok := slices.BinarySearchFunc(files, path, func(f File, path string) int { return strings.Compare(f.Path, path) })
	if !ok {
		return File{}, false
	}
	return files[i], true
}

// ReadFile returns the pinned bytes of a regular file.
func (t *Tree) ReadFile(path string) ([]byte, error) {
	f, ok := t.File(path)
	if !ok {
		return nil, failure.Input("%q is not in the pinned source: %w", path, fs.ErrNotExist)
	}
	if f.Link != "" {
		return nil, failure.Input("%q is a symlink to %q, not a regular file", path, f.Link)
	}
	var content bytes.Buffer
	err := t.mending(context.Background(), func() error {
		content.Reset()
		return t.send(f, &content)
	})
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Verify makes sure that Dir holds the pinned files and nothing else, rebuilding it if not.
func (t *Tree) Verify(ctx context.Context) error {
	return t.mending(ctx, func() error { return t.check(ctx) })
}

// mending runs do, and once more on a rebuilt cache entry if it met damage.
func (t *Tree) mending(ctx context.Context, do func() error) error {
	err := do()
	if !errors.Is(err, errDamaged) || t.rebuild == nil {
		return err
	}
	if err := t.rebuild(ctx); err != nil {
		return err
	}
	return do()
}

func (t *Tree) check(ctx context.Context) error {
	files := present(t.Files)
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !intact(plainDir(t.Dir), f) {
			return fmt.Errorf("%w at %q", errDamaged, f.Path)
		}
	}
	dirs := directories(t.Files)
	slices.Sort(dirs)
	return filepath.WalkDir(t.Dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		rel := strings.TrimPrefix(name[len(t.Dir):], "/")
		_, listed := find(files, rel)
		if d.IsDir() {
			_, listed = slices.BinarySearch(dirs, rel)
			listed = listed || rel == ""
		}
		if !listed {
			return fmt.Errorf("%w: %q does not belong", errDamaged, rel)
		}
		return nil
	})
}

// send copies a regular file to w. What w got is the pinned content only if there is no error.
func (t *Tree) send(f File, w io.Writer) error { return copyChecked(plainDir(t.Dir), f, w) }

// folder is the part of os.Root that reading needs.
type folder interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Lstat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
}

// plainDir is a folder that no untrusted code writes to, and so needs no slower os.Root.
type plainDir string

func (d plainDir) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(string(d), name), flag, perm)
}

func (d plainDir) Lstat(name string) (fs.FileInfo, error) {
	return os.Lstat(filepath.Join(string(d), name))
}

func (d plainDir) Readlink(name string) (string, error) {
	return os.Readlink(filepath.Join(string(d), name))
}

// intact reports whether dir holds f as it was pinned.
func intact(dir folder, f File) bool {
	if f.Link != "" {
		target, err := dir.Readlink(f.Path)
		return err == nil && target == f.Link
	}
	info, err := dir.Lstat(f.Path)
	return err == nil && info.Mode().IsRegular() && isExec(info.Mode()) == f.Exec && info.Size() == f.Size &&
		copyChecked(dir, f, io.Discard) == nil
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func copyChecked(dir folder, f File, w io.Writer) error {
	in, err := dir.OpenFile(f.Path, readFlags, 0)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != f.Size {
		return fmt.Errorf("%w at %q", errDamaged, f.Path)
	}
	buffer := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buffer)
	h := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(h, w), io.LimitReader(in, f.Size), buffer[:]); err != nil {
		return err
	}
	if hex.EncodeToString(h.Sum(nil)) != f.Hash {
		return fmt.Errorf("%w at %q", errDamaged, f.Path)
	}
	return nil
}
