package history

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sys/unix"

	"anvil/internal/failure"
)

// staging is what the index must say about some paths once they are committed.
type staging struct {
	scope   scope
	entries []indexEntry
	seen    time.Time // no later than the entries' files were looked at
}

func (s *Snapshot) staging() staging {
	// File times come from a coarser clock than ours.
	st := staging{scope: s.scope, seen: s.taken.Add(-2 * time.Second)}
	s.root.walk("", func(name string, n *node) {
		st.entries = append(st.entries, newIndexEntry(name, n.entry(name), &n.stat))
	})
	return st
}

// staging leaves the entries' file times zero, which makes git compare their content.
func (t *Tree) staging(paths scope) (staging, error) {
	st := staging{scope: paths, seen: time.Now()}
	for _, name := range paths {
		entry, err := t.find(name)
		if err != nil {
			return st, err
		}
		err = t.walk(name, entry, func(name string, e object.TreeEntry) {
			st.entries = append(st.entries, newIndexEntry(name, e, &unix.Stat_t{}))
		})
		if err != nil {
			return st, err
		}
	}
	return st, nil
}

func newIndexEntry(name string, e object.TreeEntry, stat *unix.Stat_t) indexEntry {
	head := make([]byte, 0, entrySize+2)
	for _, field := range [...]uint32{
		uint32(stat.Ctim.Sec), uint32(stat.Ctim.Nsec), uint32(stat.Mtim.Sec), uint32(stat.Mtim.Nsec),
		uint32(stat.Dev), uint32(stat.Ino), uint32(e.Mode), stat.Uid, stat.Gid, uint32(stat.Size),
	} {
		head = be.AppendUint32(head, field)
	}
	head = append(head, e.Hash[:]...)
	return indexEntry{name, be.AppendUint16(head, uint16(min(len(name), flagNameLength)))}
}

// stage writes the next index into the held index lock.
func (r *Repo) stage(lock gitLock, st staging) error {
	x, written := &index{version: 2}, st.seen
	file := filepath.Join(r.own, "index")
	if info, err := os.Stat(file); err == nil {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if x, err = decodeIndex(data); err != nil {
			return err
		}
		if info.ModTime().Before(written) {
			written = info.ModTime()
		}
	} else if ignoreMissing(err) != nil {
		return err
	}
	if err := x.replace(st); err != nil {
		return err
	}
	if err := lock.write(x.encode()); err != nil {
		return err
	}
	// git trusts an entry's file times only if they are older than the index. Dating the
	// index back keeps it from missing an edit made in the instant that a file was staged.
	return os.Chtimes(lock.twin, time.Time{}, written)
}

// replace swaps the entries in the staging's scope for its own.
func (x *index) replace(st staging) error {
	byName := func(a, b indexEntry) int { return strings.Compare(a.name, b.name) }
	fresh := slices.SortedFunc(slices.Values(st.entries), byName)
	checked := ""
	for _, e := range fresh {
		if path.Dir(e.name) == checked {
			continue
		}
		checked = path.Dir(e.name)
		for dir := checked; dir != "."; dir = path.Dir(dir) {
			if _, found := slices.BinarySearchFunc(x.entries, indexEntry{name: dir}, byName); found && !st.scope.covers(dir) {
				return inTheWay(dir)
			}
		}
	}
	merged := make([]indexEntry, 0, len(x.entries)+len(fresh))
	for _, old := range x.entries {
		for len(fresh) > 0 && fresh[0].name < old.name {
			merged, fresh = append(merged, fresh[0]), fresh[1:]
		}
		var next *indexEntry
		if len(fresh) > 0 && fresh[0].name == old.name {
			next = &fresh[0]
		}
		if next == nil && !st.scope.covers(old.name) {
			merged = append(merged, old)
		} else if err := carryOver(old, next); err != nil {
			return err
		}
	}
	merged = append(merged, fresh...)
	x.entries = merged
	return nil
}

// carryOver passes a person's marks from an entry to the next, which is nil for a deletion.
func carryOver(old indexEntry, next *indexEntry) error {
	switch {
	case old.flags()&flagStage != 0:
		return failure.Blocked("cannot commit %q: it has an unresolved conflict", old.name).
			Hint("resolve it, then mark it with `git add`")
	case old.skipsWorktree():
		// In a sparse checkout the file is only hidden; committing that would delete it.
		if next == nil || !sameContent(old, *next) {
			return failure.Blocked("cannot commit a change to %q: it is marked skip-worktree", old.name).
				Hint("bring it into the sparse checkout, or clear the mark with `git update-index --no-skip-worktree`")
		}
		next.head = old.head
	case next != nil && old.flags()&flagAssumeUnchanged != 0:
		next.head = be.AppendUint16(slices.Clone(next.head[:flagsOffset]), next.flags()|flagAssumeUnchanged)
	}
	return nil
}

func sameContent(a, b indexEntry) bool {
	return be.Uint32(a.head[modeOffset:]) == be.Uint32(b.head[modeOffset:]) &&
		bytes.Equal(a.head[hashOffset:flagsOffset], b.head[hashOffset:flagsOffset])
}
