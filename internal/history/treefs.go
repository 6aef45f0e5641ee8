package history

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Open makes the tree a file system, in which submodules do not show.
func (t *Tree) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	n := &node{mode: e.Mode}
	info := nodeInfo{n, path.Base(name)}
	if e.Mode != filemode.Dir {
		if n.object.data, err = t.ReadFile(name); err != nil {
			return nil, err
		}
		return openFile{bytes.NewReader(n.object.data), info}, nil
	}
	children, err := t.children(e)
	if err != nil {
		return nil, err
	}
	entries := make([]fs.DirEntry, 0, len(children))
	for _, child := range children {
		if child.Mode != filemode.Submodule {
			entries = append(entries, committedEntry{t, name, child})
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return &openFolder{info, entries}, nil
}

// committedEntry reads a file only if it is asked for its size.
type committedEntry struct {
	tree  *Tree
	dir   string
	entry object.TreeEntry
}

func (e committedEntry) Name() string { return e.entry.Name }
func (e committedEntry) IsDir() bool  { return e.entry.Mode == filemode.Dir }
func (e committedEntry) Type() fs.FileMode {
	return nodeInfo{node: &node{mode: e.entry.Mode}}.Mode().Type()
}

func (e committedEntry) Info() (fs.FileInfo, error) {
	return fs.Stat(e.tree, path.Join(e.dir, e.entry.Name))
}
