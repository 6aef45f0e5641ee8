package history

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Tree is a view of one commit's files, safe for concurrent use.
// Paths are slash-separated and relative to the root.
type Tree struct {
	objects *store
	root    object.TreeEntry

	mu      sync.Mutex
	folders map[plumbing.Hash]map[string]object.TreeEntry
}

// Committed is HEAD's tree, which is empty before the first commit.
func (r *Repo) Committed() (*Tree, error) {
	at, err := r.position()
	if err != nil {
		return nil, err
	}
	return r.treeOf(at.Commit)
}

func (r *Repo) treeOf(hash plumbing.Hash) (*Tree, error) {
	t := &Tree{objects: openStore(r.common), root: object.TreeEntry{Mode: filemode.Dir}, folders: map[plumbing.Hash]map[string]object.TreeEntry{}}
	if hash.IsZero() {
		return t, nil
	}
	c := t.objects.cursor()
	defer c.release()
	commit, err := readStep(c, hash)
	if err != nil {
		return nil, err
	}
	t.root.Hash = commit.tree
	return t, nil
}

// ReadFile returns a committed file's bytes, or fs.ErrNotExist.
func (t *Tree) ReadFile(name string) (data []byte, err error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if !entry.Mode.IsFile() || !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "read committed", Path: name, Err: fs.ErrNotExist}
	}
	data, err = t.objects.load(plumbing.BlobObject, entry.Hash)
	return slices.Clone(data), err
}

// Files lists the full path of every file under a folder, sorted. "" and "." are the root.
func (t *Tree) Files(prefix string) ([]string, error) {
	found, err := t.find(prefix)
	if err != nil || found.Mode != filemode.Dir && !found.Mode.IsFile() {
		return nil, err
	}
	c := t.objects.cursor()
	defer c.release()
	var files []string
	var visit func(name string, e entry) error
	visit = func(name string, e entry) (failed error) {
		if !e.folder {
			files = append(files, name)
		}
		err := eachEntry(c, e, func(base []byte, child entry) bool {
			failed = visit(path.Join(name, string(base)), child)
			return failed == nil
		})
		return cmp.Or(err, failed)
	}
	err = visit(path.Clean(prefix), entry{found.Hash, found.Mode == filemode.Dir})
	slices.Sort(files)
	return files, err
}

// Version names what is committed at a path, and changes whenever anything under it does.
func (t *Tree) Version(name string) (string, error) {
	entry, err := t.find(name)
	return entry.Hash.String(), err
}

// find returns the zero entry if name is absent.
func (t *Tree) find(name string) (object.TreeEntry, error) {
	entry := t.root
	if name = path.Clean(name); name == "." {
		return entry, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		children, err := t.children(entry)
		if err != nil {
			return object.TreeEntry{}, err
		}
		entry = children[part]
	}
	return entry, nil
}

// children maps a folder's entries by name. Anything else has none.
func (t *Tree) children(entry object.TreeEntry) (map[string]object.TreeEntry, error) {
	if entry.Mode != filemode.Dir || entry.Hash.IsZero() {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, ok := t.folders[entry.Hash]; ok {
		return known, nil
	}
	data, err := t.objects.load(plumbing.TreeObject, entry.Hash)
	if err != nil {
		return nil, err
	}
	var encoded plumbing.MemoryObject
	var tree object.Tree
	encoded.SetType(plumbing.TreeObject)
	if _, err := encoded.Write(data); err != nil || tree.Decode(&encoded) != nil {
		return nil, damagedTree(entry.Hash)
	}
	children := make(map[string]object.TreeEntry, len(tree.Entries))
	for _, e := range tree.Entries {
		children[e.Name] = e
	}
	t.folders[entry.Hash] = children
	return children, nil
}

// walk visits all but the folders at or under entry, in no order.
func (t *Tree) walk(name string, entry object.TreeEntry, visit func(string, object.TreeEntry)) error {
	if entry.Mode != filemode.Dir && entry.Mode != filemode.Empty {
		visit(name, entry)
	}
	children, err := t.children(entry)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := t.walk(path.Join(name, child.Name), child, visit); err != nil {
			return err
		}
	}
	return nil
}
