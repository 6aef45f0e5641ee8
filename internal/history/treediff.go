package history

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"anvil/internal/failure"
)

// entry is a file or a folder in a tree. The zero entry is neither.
type entry struct {
	hash   plumbing.Hash
	folder bool
}

func agree(sides []entry) bool {
	return !slices.ContainsFunc(sides[1:], func(e entry) bool { return e != sides[0] })
}

func damagedTree(hash plumbing.Hash) error {
	return failure.Blocked("git's tree %s is damaged", hash).Hint(fsckHint)
}

// eachEntry scans a folder's bytes in place: a walk looks at millions of entries and keeps a few.
func eachEntry(c *cursor, e entry, visit func(name []byte, e entry) (more bool)) error {
	if !e.folder || e.hash.IsZero() {
		return nil
	}
	data, err := c.load(plumbing.TreeObject, e.hash)
	if err != nil {
		return err
	}
	for len(data) > 0 {
		start, end := bytes.IndexByte(data, ' ')+1, bytes.IndexByte(data, 0)
		next := end + 1 + len(plumbing.ZeroHash)
		if start == 0 || end < start || next > len(data) {
			return damagedTree(e.hash)
		}
		child := entry{plumbing.Hash(data[end+1 : next]), string(data[:start]) == "40000 "}
		if submodule := string(data[:start]) == "160000 "; !submodule && !visit(data[start:end], child) {
			break
		}
		data = data[next:]
	}
	return nil
}

// finder looks the same names up in one commit after another. It stops at the first folder on the
// way that is as it was in the commit before.
type finder struct {
	*cursor
	wanted [][]string // at each depth
	last   []entry    // the folders on the way
	found  []entry
}

func newFinder(c *cursor, dir string, names []string) *finder {
	f := &finder{cursor: c}
	for part := range strings.SplitSeq(dir, "/") {
		f.wanted = append(f.wanted, []string{part})
	}
	f.wanted = append(f.wanted, names)
	f.last = make([]entry, len(f.wanted))
	return f
}

func (f *finder) in(tree plumbing.Hash) ([]entry, error) {
	found := []entry{{tree, true}}
	for depth, names := range f.wanted {
		folder := found[0]
		if f.found != nil && folder == f.last[depth] {
			return f.found, nil
		}
		f.last[depth], found = folder, make([]entry, len(names))
		missing := len(names)
		err := eachEntry(f.cursor, folder, func(name []byte, e entry) bool {
			for i := range names {
				if names[i] == string(name) {
					found[i], missing = e, missing-1
				}
			}
			return missing > 0
		})
		if err != nil {
			return nil, err
		}
	}
	f.found = found
	return found, nil
}

// diff appends the files at or under name in which the first side differs from any other.
func diff(c *cursor, name string, sides []entry, edits *[]Edit) error {
	blobs := make([]Blob, len(sides))
	for i, side := range sides {
		if !side.folder {
			blobs[i] = Blob(side.hash)
		}
	}
	if slices.ContainsFunc(blobs, func(b Blob) bool { return b != blobs[0] }) {
		*edits = append(*edits, Edit{Path: name, Before: blobs[1:], After: blobs[0]})
	}
	children := map[string][]entry{}
	for i, side := range sides {
		err := eachEntry(c, side, func(base []byte, e entry) bool {
			if children[string(base)] == nil {
				children[string(base)] = make([]entry, len(sides))
			}
			children[string(base)][i] = e
			return true
		})
		if err != nil {
			return err
		}
	}
	maps.DeleteFunc(children, func(_ string, sides []entry) bool { return agree(sides) })
	for base, sides := range children {
		if err := diff(c, join(name, base), sides, edits); err != nil {
			return err
		}
	}
	return nil
}
