package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"anvil/internal/record"
)

// beneath reads a root in one system call for each path, where os.Root takes two for each of its
// parts. It serves plain files and folders only: a symlink or any surprise is left to the root.
type beneath struct {
	fs.FS
	dir  *os.File
	path string
}

func filesOf(root *os.Root) fs.FS {
	dir, err := root.Open(".")
	if err != nil {
		return root.FS()
	}
	return beneath{root.FS(), dir, root.Name()}
}

func (b beneath) open(name string, flags uint64) (int, error) {
	if !fs.ValidPath(name) {
		return -1, fs.ErrInvalid
	}
	defer runtime.KeepAlive(b.dir)
	return unix.Openat2(int(b.dir.Fd()), name, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
}

func (b beneath) readRegular(name string) ([]byte, bool) {
	fd, err := b.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Size > record.MaxSize {
		return nil, false
	}
	// The spare byte shows a file that has just grown.
	content := make([]byte, st.Size+1)
	if n, err := unix.Read(fd, content); err != nil || int64(n) != st.Size {
		return nil, false
	}
	return content[:st.Size], true
}

func (b beneath) Stat(name string) (fs.FileInfo, error) {
	fd, err := b.open(name, unix.O_PATH)
	if err != nil {
		return fs.Stat(b.FS, name)
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()
	return f.Stat()
}

func (b beneath) ReadDir(name string) ([]fs.DirEntry, error) {
	fd, err := b.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.ENOENT) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if err != nil {
		return fs.ReadDir(b.FS, name)
	}
	f := os.NewFile(uintptr(fd), filepath.Join(b.path, name))
	defer f.Close()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (b beneath) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(b.FS, name) }

func (b beneath) ReadLink(name string) (string, error) { return fs.ReadLink(b.FS, name) }

// flush makes durable all that was written to the file system that holds dir.
func flush(dir *os.File) error { return unix.Syncfs(int(dir.Fd())) }
