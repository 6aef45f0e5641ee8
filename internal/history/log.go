package history

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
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

// OpenLog opens the history. The caller closes it.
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

// Close lets go of git's files.
func (l *Log) Close() { l.objects.close() }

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
	c := l.objects.cursor()
	defer c.release()
	return c.load(plumbing.BlobObject, plumbing.Hash(b))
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

// step is one commit on the walk.
type step struct {
	hash, tree plumbing.Hash
	parents    []plumbing.Hash
	raw        []byte
	entries    []entry // what it has under each of the names asked about
	edits      []Edit
}

// Walk lists the commits that changed the named files or folders of dir, each after its parents.
// If HEAD follows the commit since in a straight line, only the later commits are read, and resumed is set.
func (l *Log) Walk(ctx context.Context, dir string, names []string, since string) (revisions []Revision, resumed bool, err error) {
	steps, resumed, err := l.ancestry(ctx, plumbing.NewHash(since))
	if err != nil {
		return nil, false, err
	}
	order := parentsFirst(l.head, steps)
	if err := l.inRuns(ctx, order, func(c *cursor) func(*step) error {
		finder := newFinder(c, dir, names)
		return func(s *step) (err error) {
			s.entries, err = finder.in(s.tree)
			return err
		}
	}); err != nil {
		return nil, false, err
	}
	if resumed {
		order = order[1:]
	}
	if err := l.inRuns(ctx, order, func(c *cursor) func(*step) error {
		return func(s *step) error { return s.compare(c, steps, dir, names) }
	}); err != nil {
		return nil, false, err
	}
	for _, s := range order {
		if len(s.edits) > 0 {
			revisions = append(revisions, s.revision())
		}
	}
	return revisions, resumed, nil
}

func (l *Log) ancestry(ctx context.Context, since plumbing.Hash) (steps map[plumbing.Hash]*step, resumed bool, err error) {
	c := l.objects.cursor()
	defer c.release()
	steps = map[plumbing.Hash]*step{}
	straight := true
	for todo := []plumbing.Hash{l.head}; len(todo) > 0; {
		hash := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; hash.IsZero() || steps[hash] != nil {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, false, err
		}
		s, err := readStep(c, hash)
		if err != nil {
			return nil, false, err
		}
		if resumed = straight && hash == since; resumed || l.shallow[hash] {
			s.parents = nil
		}
		steps[hash], todo, straight = s, append(todo, s.parents...), straight && len(s.parents) == 1
	}
	return steps, resumed, nil
}

func readStep(c *cursor, hash plumbing.Hash) (*step, error) {
	raw, err := c.load(plumbing.CommitObject, hash)
	if err != nil {
		return nil, err
	}
	s := &step{hash: hash, raw: raw}
	for line := range bytes.Lines(raw) {
		key, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
		if string(key) == "tree" {
			s.tree = plumbing.NewHash(string(value))
		} else if string(key) == "parent" {
			s.parents = append(s.parents, plumbing.NewHash(string(value)))
		} else {
			break
		}
	}
	if s.tree.IsZero() {
		return nil, failure.Blocked("git's commit %s names no tree", hash).Hint(fsckHint)
	}
	return s, nil
}

// parentsFirst goes by ancestry alone, since clocks differ between clones. A merged branch comes just before its merge.
func parentsFirst(head plumbing.Hash, steps map[plumbing.Hash]*step) []*step {
	order, met := make([]*step, 0, len(steps)), make(map[plumbing.Hash]bool, len(steps))
	for path := []*step{steps[head]}; len(order) < len(steps); {
		s := path[len(path)-1]
		if i := slices.IndexFunc(s.parents, func(p plumbing.Hash) bool { return !met[p] }); i >= 0 {
			met[s.parents[i]], path = true, append(path, steps[s.parents[i]])
		} else {
			order, path = append(order, s), path[:len(path)-1]
		}
	}
	return order
}

// inRuns gives each core a run of neighbouring commits, which share most of their trees.
func (l *Log) inRuns(ctx context.Context, order []*step, start func(*cursor) func(*step) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for run := range slices.Chunk(order, len(order)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() error {
			c := l.objects.cursor()
			defer c.release()
			visit := start(c)
			for _, s := range slices.Backward(run) {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := visit(s); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// compare finds the step's edits, once it and its parents have their entries.
func (s *step) compare(c *cursor, steps map[plumbing.Hash]*step, dir string, names []string) error {
	sides := make([]entry, 1+max(len(s.parents), 1))
	for i, name := range names {
		sides[0] = s.entries[i]
		for k, parent := range s.parents {
			sides[1+k] = steps[parent].entries[i]
		}
		if !agree(sides) {
			if err := diff(c, join(dir, name), sides, &s.edits); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(s.edits, func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

func (s *step) revision() Revision {
	header, message, _ := bytes.Cut(s.raw, []byte("\n\n"))
	_, author, _ := bytes.Cut(header, []byte("\nauthor "))
	author, _, _ = bytes.Cut(author, []byte("\n"))
	subject, _, _ := bytes.Cut(message, []byte("\n"))
	var who object.Signature
	who.Decode(author)
	return Revision{Commit: s.hash.String(), Author: who.Name, When: who.When.UTC(), Subject: string(subject), Edits: s.edits}
}
