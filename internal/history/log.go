package history

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// Log reads the commits behind HEAD, as HEAD stood when it was opened.
type Log struct {
	repo    *Repo
	head    plumbing.Hash
	objects *store
	shallow map[plumbing.Hash]bool // commits whose parents a shallow clone lacks
}

// Blob names one content of a file. The zero Blob stands for no file.
type Blob plumbing.Hash

// Absent reports whether there was no file.
func (b Blob) Absent() bool { return b == Blob{} }

// Revision is a commit that changed some of the files asked about.
type Revision struct {
	Commit  string
	Author  string
	When    time.Time
	Subject string
	Edits   []Edit // in order of path
}

// Edit is a file that differs from the commit's parent, or from any parent of a merge.
type Edit struct {
	Path   string
	Before []Blob // one for each parent; a first commit has one that is absent
	After  Blob
}

// OpenLog opens the history.
func (r *Repo) OpenLog() (*Log, error) {
	at, err := r.position()
	if err != nil {
		return nil, err
	}
	cut, err := os.ReadFile(filepath.Join(r.common, "shallow"))
	if ignoreMissing(err) != nil {
		return nil, err
	}
	l := &Log{repo: r, head: at.Commit, objects: openStore(r.common), shallow: map[plumbing.Hash]bool{}}
	for hash := range strings.FieldsSeq(string(cut)) {
		l.shallow[plumbing.NewHash(hash)] = true
	}
	return l, nil
}

// Head is the commit that the log starts from, or "" before the first.
func (l *Log) Head() string {
	if l.head.IsZero() {
		return ""
	}
	return l.head.String()
}

// Shallow reports whether the clone lacks its older commits.
func (l *Log) Shallow() bool { return len(l.shallow) > 0 }

// Read returns a file's content, which is nil for an absent one and must not be changed.
// It is safe for concurrent use.
func (l *Log) Read(b Blob) ([]byte, error) {
	if b.Absent() {
		return nil, nil
	}
	return l.objects.load(plumbing.BlobObject, plumbing.Hash(b))
}

// Around returns the files of a commit's first parent, and its own.
func (l *Log) Around(commit string) (before, after *Tree, err error) {
	c := l.objects.cursor()
	defer c.release()
	s, err := readStep(c, plumbing.NewHash(commit))
	if err != nil {
		return nil, nil, err
	}
	var parent plumbing.Hash
	if len(s.parents) > 0 && !l.shallow[s.hash] {
		parent = s.parents[0]
	}
	if before, err = l.repo.treeOf(parent); err == nil {
		after, err = l.repo.treeOf(s.hash)
	}
	return before, after, err
}
