package history

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"anvil/internal/failure"
)

// ChangeKind is what a commit would do to a file.
type ChangeKind string

// The kinds of change. A file whose executable bit changed is Modified.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
)

// Change is one file that differs between a snapshot and HEAD.
type Change struct {
	Path string
	Kind ChangeKind
}

// Changes compares the snapshot with HEAD, in order of path.
func (s *Snapshot) Changes() ([]Change, error) {
	base, err := s.repo.Committed()
	if err != nil {
		return nil, err
	}
	d, err := s.over(base)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(d.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return d.changes, nil
}

// draft is a committed tree with a snapshot laid over it.
type draft struct {
	base    *Tree
	root    object.TreeEntry
	changes []Change
	objects []looseObject // those that base may lack
}

func (s *Snapshot) over(base *Tree) (d *draft, err error) {
	d = &draft{base: base}
	d.root, err = d.merge("", s.root, base.root)
	return d, err
}

// merge rebuilds a folder on the way to the snapshot's paths, keeping its other entries.
func (d *draft) merge(name string, n *node, old object.TreeEntry) (object.TreeEntry, error) {
	if old.Mode != filemode.Dir && old.Mode != filemode.Empty {
		if n.holdsFiles() {
			return old, inTheWay(name)
		}
		return old, nil
	}
	before, err := d.base.children(old)
	if err != nil {
		return old, err
	}
	var entries []object.TreeEntry
	for base, e := range before {
		if n.children[base] == nil {
			entries = append(entries, e)
		}
	}
	for base, child := range n.children {
		e := child.entry(base)
		if child.partial {
			e, err = d.merge(join(name, base), child, before[base])
			e.Name = base
		} else {
			err = d.replace(join(name, base), child, before[base])
		}
		if err != nil {
			return old, err
		}
		if e.Mode != filemode.Empty {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 && name != "" {
		return object.TreeEntry{}, nil
	}
	tree := newTreeObject(entries)
	if tree.hash != old.Hash {
		d.objects = append(d.objects, tree)
	}
	return object.TreeEntry{Mode: filemode.Dir, Hash: tree.hash}, nil
}

// replace notes what it takes to put n where old is. Equal folders are not read.
func (d *draft) replace(name string, n *node, old object.TreeEntry) error {
	if n.mode == old.Mode && n.object.hash == old.Hash {
		return nil
	}
	if n.mode != filemode.Empty {
		d.objects = append(d.objects, n.object)
	}
	wasLeaf := old.Mode != filemode.Dir && old.Mode != filemode.Empty
	switch {
	case wasLeaf && n.mode.IsFile():
		d.changes = append(d.changes, Change{name, Modified})
	case wasLeaf:
		d.changes = append(d.changes, Change{name, Deleted})
	case n.mode.IsFile():
		d.changes = append(d.changes, Change{name, Added})
	}
	before, err := d.base.children(old)
	if err != nil {
		return err
	}
	for base, child := range n.children {
		if err := d.replace(join(name, base), child, before[base]); err != nil {
			return err
		}
	}
	for base, e := range before {
		if n.children[base] == nil {
			if err := d.replace(join(name, base), &node{}, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func inTheWay(name string) error {
	return failure.Blocked("cannot commit below %q: git has a file or a submodule there", name).
		Hint("commit its removal first, with `git rm --cached`")
}
