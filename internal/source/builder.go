package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

// Small files go to the writers in batches, which keeps writers in different
// directories, where they do not wait for each other's lock.
const (
	batchFiles = 256
	batchBytes = 1 << 20
)

// entry is a file or symlink on its way into a tree.
type entry struct {
	path string
	mode fs.FileMode
	size int64
}

func isExec(mode fs.FileMode) bool { return mode.IsRegular() && mode&0o100 != 0 }

// feed adds every entry of a source to a builder.
type feed func(*builder) error

// builder writes and measures a tree. It trusts nothing about the entries.
type builder struct {
	ctx     context.Context
	dir     string
	writers *errgroup.Group
	total   tally
	isDir   map[string]bool // every path taken so far
	files   []*File
	batch   []pending
	held    int64
}

type pending struct {
	file    *File
	content []byte
}

// fill writes what f feeds into the existing directory dir, and lists it.
func fill(ctx context.Context, dir string, f feed) ([]File, error) {
	b := &builder{dir: dir, isDir: map[string]bool{".": true}}
	b.writers, b.ctx = errgroup.WithContext(ctx)
	b.writers.SetLimit(runtime.GOMAXPROCS(0))
	fed := f(b)
	b.flush()
	if err := b.writers.Wait(); err != nil {
		return nil, err
	} else if fed != nil {
		return nil, fed
	}
	files := make([]File, len(b.files))
	for i, f := range b.files {
		files[i] = *f
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	// Links come last, so that nothing is ever written through one.
	for _, f := range files {
		if f.Link != "" && staysInside(files, f.Path) {
			if err := os.Symlink(f.Link, filepath.Join(dir, f.Path)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// add takes exactly e.size bytes from r: a file's content, or a link's target.
func (b *builder) add(e entry, r io.Reader) error {
	if err := errors.Join(b.ctx.Err(), checkPath(e.path), b.total.add(e.size)); err != nil {
		return err
	}
	if err := b.claim(e.path, false); err != nil {
		return err
	}
	f := &File{Path: e.path, Size: e.size, Exec: isExec(e.mode)}
	b.files = append(b.files, f)
	isLink := e.mode&fs.ModeSymlink != 0
	if e.size > batchBytes && !isLink {
		return b.write(f, io.LimitReader(r, e.size))
	}
	content := make([]byte, min(e.size, batchBytes))
	if _, err := io.ReadFull(r, content); err != nil {
		return err
	}
	if isLink {
		if e.size == 0 || e.size > maxPath || bytes.IndexByte(content, 0) >= 0 {
			return failure.Input("the source's symlink %q has no valid target", e.path)
		}
		f.Link, f.Hash = string(content), HashOf(content)
		return nil
	}
	b.batch = append(b.batch, pending{f, content})
	if b.held += e.size; b.held >= batchBytes || len(b.batch) >= batchFiles {
		b.flush()
	}
	return nil
}

func (b *builder) addLink(name, target string) error {
	return b.add(entry{name, fs.ModeSymlink, int64(len(target))}, strings.NewReader(target))
}

// claim reserves a path and makes its parents. Only a crafted source uses one path twice.
func (b *builder) claim(name string, dir bool) error {
	if wasDir, taken := b.isDir[name]; taken {
		if dir && wasDir {
			return nil
		}
		return failure.Input("the source has two entries named %q", name)
	}
	b.isDir[name] = dir
	if err := b.claim(path.Dir(name), true); err != nil || !dir {
		return err
	}
	return os.Mkdir(filepath.Join(b.dir, name), 0o755)
}

func (b *builder) flush() {
	batch := b.batch
	b.batch, b.held = nil, 0
	b.writers.Go(func() error {
		for _, p := range batch {
			if err := b.write(p.file, bytes.NewReader(p.content)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *builder) write(f *File, r io.Reader) error {
	// O_NONBLOCK means nothing to a regular file, but saves Go four system calls.
	out, err := os.OpenFile(filepath.Join(b.dir, f.Path), os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, f.perm()&^0o222)
	if errors.Is(err, fs.ErrExist) {
		return failure.Blocked("this file system cannot tell %q from another path in the source", f.Path).
			Hint("keep the workspace on a case-sensitive file system")
	} else if err != nil {
		return err
	}
	m := meter{out: out, hash: sha256.New()}
	_, err = io.Copy(&m, r)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	if m.size != f.Size {
		return io.ErrUnexpectedEOF
	}
	f.Hash, f.Binary = hex.EncodeToString(m.hash.Sum(nil)), m.binary
	if !m.binary {
		f.Lines = m.newlines
		if m.size > 0 && m.last != '\n' {
			f.Lines++
		}
	}
	return nil
}

// meter measures a file as it is written.
type meter struct {
	out      io.Writer
	hash     hash.Hash
	size     int64
	newlines int
	last     byte
	binary   bool
}

// A NUL within this many bytes makes a file binary, as in git.
const sniffBytes = 8000

func (m *meter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if m.size < sniffBytes && bytes.IndexByte(p[:min(len(p), sniffBytes-int(m.size))], 0) >= 0 {
		m.binary = true
	}
	m.hash.Write(p)
	m.size += int64(len(p))
	m.newlines += bytes.Count(p, []byte{'\n'})
	m.last = p[len(p)-1]
	return m.out.Write(p)
}

// HashOf is the SHA-256 of content, in hex.
func HashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
