package history

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sys/unix"

	"anvil/internal/failure"
)

// Snapshot is some of the work tree's paths, read once and held in memory.
// Like a commit, it holds no empty folder.
type Snapshot struct {
	repo  *Repo
	scope scope
	root  *node
	taken time.Time
}

// node is a captured file or folder, or a folder on the way to one.
type node struct {
	mode     filemode.FileMode // Empty for a named path at which there was nothing
	object   looseObject
	stat     unix.Stat_t
	children map[string]*node
	partial  bool // only on the way: its other children are not the snapshot's
}

func (n *node) entry(name string) object.TreeEntry {
	return object.TreeEntry{Name: name, Mode: n.mode, Hash: n.object.hash}
}

// walk visits the captured files at or under n, in no order.
func (n *node) walk(name string, visit func(string, *node)) {
	if n.mode.IsFile() {
		visit(name, n)
	}
	for childName, child := range n.children {
		child.walk(join(name, childName), visit)
	}
}

// Snapshot reads the given files or folders, so that the caller can audit exactly
// the bytes that will be committed. A path that does not exist is captured as deleted.
func (r *Repo) Snapshot(paths []string) (*Snapshot, error) {
	scope, err := newScope(paths)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{repo: r, scope: scope, root: onTheWay(), taken: time.Now()}
	root, err := os.Open(r.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	c := &capture{room: maxSnapshotSize}
	for _, name := range scope {
		captured, err := c.named(root, "", name)
		if err != nil {
			return nil, err
		}
		s.root.graft(name, captured)
	}
	return s, nil
}

// Only narrows the snapshot to some of the paths that Changes lists, reading nothing again.
func (s *Snapshot) Only(changed []string) *Snapshot {
	only := &Snapshot{repo: s.repo, scope: outermost(changed), root: onTheWay(), taken: s.taken}
	for _, name := range only.scope {
		n := s.root
		for part := range strings.SplitSeq(name, "/") {
			n = cmp.Or(n.children[part], &node{})
		}
		only.root.graft(name, n)
	}
	return only
}

// Rewrite gives other bytes to a file that is itself one of the snapshot's paths. The work tree
// keeps its own, and after the commit git shows the file as modified.
func (s *Snapshot) Rewrite(name string, content []byte) {
	s.root.graft(name, &node{mode: filemode.Regular, object: newObject(plumbing.BlobObject, content)})
}

func onTheWay() *node {
	return &node{mode: filemode.Dir, partial: true, children: map[string]*node{}}
}

func (n *node) graft(name string, captured *node) {
	first, rest, deeper := strings.Cut(name, "/")
	if !deeper {
		n.children[first] = captured
		return
	}
	if n.children[first] == nil {
		n.children[first] = onTheWay()
	}
	n.children[first].graft(rest, captured)
}

// scope is a sorted list of clean paths, none inside another.
type scope []string

func newScope(paths []string) (scope, error) {
	var all scope
	for _, given := range paths {
		name := path.Clean(given)
		if name == "." || !fs.ValidPath(name) {
			return nil, failure.Input("cannot commit %q: it is not a path below the workspace's root", given)
		}
		all = append(all, name)
	}
	return outermost(all), nil
}

func outermost(paths []string) scope {
	all := scope(slices.Compact(slices.Sorted(slices.Values(paths))))
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return all.covers(path.Dir(name)) })
}

// covers reports whether name is one of the paths or lies under one.
func (s scope) covers(name string) bool {
	for {
		if _, found := slices.BinarySearch(s, name); found {
			return true
		}
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return false
		}
		name = name[:slash]
	}
}

// join is path.Join for parts that are known to be clean.
func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
