package history

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Over serves what was captured inside the snapshot's paths, and rest everywhere else.
// Over HEAD's tree it is what a commit of the snapshot will hold.
func (s *Snapshot) Over(rest fs.FS) fs.FS { return overlay{s.root, rest} }

type overlay struct {
	root *node
	rest fs.FS
}

// find returns nil for a name that only the rest can answer for.
func (o overlay) find(op, name string) (*node, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	n := o.root
	if name == "." {
		return n, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		child := n.children[part]
		if child == nil && n.partial {
			return nil, nil
		}
		if child == nil || child.mode == filemode.Empty {
			return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
		}
		n = child
	}
	if n.partial && !n.holdsFiles() {
		if info, err := fs.Stat(o.rest, name); err != nil || !info.IsDir() {
			return nil, nil //nolint:nilerr // the rest reports it, under the caller's operation
		}
	}
	return n, nil
}

func (n *node) holdsFiles() bool {
	for _, child := range n.children {
		if child.holdsFiles() {
			return true
		}
	}
	return n.mode.IsFile()
}

func (o overlay) Open(name string) (fs.File, error) {
	n, err := o.find("open", name)
	switch {
	case err != nil:
		return nil, err
	case n == nil:
		return o.rest.Open(name)
	case n.mode.IsFile():
		return openFile{bytes.NewReader(n.object.data), nodeInfo{n, path.Base(name)}}, nil
	}
	entries, err := o.ReadDir(name)
	if err != nil {
		return nil, err
	}
	return &openFolder{nodeInfo{n, path.Base(name)}, entries}, nil
}

func (o overlay) Stat(name string) (fs.FileInfo, error) {
	n, err := o.find("stat", name)
	switch {
	case err != nil:
		return nil, err
	case n == nil:
		return fs.Stat(o.rest, name)
	}
	return nodeInfo{n, path.Base(name)}, nil
}

func (o overlay) ReadFile(name string) ([]byte, error) {
	n, err := o.find("read", name)
	switch {
	case err != nil:
		return nil, err
	case n == nil:
		return fs.ReadFile(o.rest, name)
	case !n.mode.IsFile():
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EISDIR}
	}
	return bytes.Clone(n.object.data), nil
}

func (o overlay) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := o.find("readdir", name)
	switch {
	case err != nil:
		return nil, err
	case n == nil:
		return fs.ReadDir(o.rest, name)
	case n.mode.IsFile():
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	var entries []fs.DirEntry
	if n.partial {
		if entries, err = fs.ReadDir(o.rest, name); ignoreMissing(err) != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return n.children[e.Name()] != nil })
	}
	for base := range n.children {
		if info, err := o.Stat(path.Join(name, base)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

type nodeInfo struct {
	node *node
	name string
}

func (i nodeInfo) Name() string       { return i.name }
func (i nodeInfo) Size() int64        { return int64(len(i.node.object.data)) }
func (i nodeInfo) ModTime() time.Time { return time.Unix(i.node.stat.Mtim.Unix()) }
func (i nodeInfo) IsDir() bool        { return i.node.mode == filemode.Dir }
func (i nodeInfo) Sys() any           { return nil }

func (i nodeInfo) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o755
	}
	return fs.FileMode(i.node.mode).Perm()
}

type openFile struct {
	*bytes.Reader
	info nodeInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }

type openFolder struct {
	info   nodeInfo
	unread []fs.DirEntry
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.info.name, Err: syscall.EISDIR}
}

func (f *openFolder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.unread) {
		count = len(f.unread)
	}
	entries := f.unread[:count:count]
	f.unread = f.unread[count:]
	return entries, nil
}
