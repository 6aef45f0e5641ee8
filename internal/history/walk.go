package history

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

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
	// A commit names its parent, so commits are read one by one. Their trees are read meanwhile.
	lookups := l.newCrew(ctx, func(c *cursor) func(*step) error {
		finder := newFinder(c, dir, names)
		return func(s *step) (err error) {
			s.entries, err = finder.in(s.tree)
			return err
		}
	})
	steps, resumed, err := l.ancestry(ctx, plumbing.NewHash(since), lookups.add)
	if err = cmp.Or(err, lookups.wait()); err != nil {
		return nil, false, err
	}
	order := parentsFirst(l.head, steps)
	if resumed {
		order = order[1:]
	}
	comparisons := l.newCrew(ctx, func(c *cursor) func(*step) error {
		return func(s *step) error { return s.compare(c, steps, dir, names) }
	})
	for _, s := range slices.Backward(order) {
		comparisons.add(s)
	}
	if err := comparisons.wait(); err != nil {
		return nil, false, err
	}
	for _, s := range order {
		if len(s.edits) > 0 {
			revisions = append(revisions, s.revision())
		}
	}
	return revisions, resumed, nil
}

func (l *Log) ancestry(ctx context.Context, since plumbing.Hash, met func(*step)) (steps map[plumbing.Hash]*step, resumed bool, err error) {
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
		met(s)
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
		if tree, ok := bytes.CutPrefix(line, []byte("tree ")); ok {
			s.tree = plumbing.NewHash(string(bytes.TrimSpace(tree)))
		} else if parent, ok := bytes.CutPrefix(line, []byte("parent ")); ok {
			s.parents = append(s.parents, plumbing.NewHash(string(bytes.TrimSpace(parent))))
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

// crew visits steps on all cores, in runs of neighbours, since those share most of their trees.
type crew struct {
	log   *Log
	start func(*cursor) func(*step) error
	group *errgroup.Group
	ctx   context.Context
	run   []*step
}

const runLength = 512

func (l *Log) newCrew(ctx context.Context, start func(*cursor) func(*step) error) *crew {
	w := &crew{log: l, start: start}
	w.group, w.ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	return w
}

func (w *crew) add(s *step) {
	if w.run = append(w.run, s); len(w.run) == runLength {
		w.dispatch()
	}
}

func (w *crew) wait() error {
	w.dispatch()
	return w.group.Wait()
}

func (w *crew) dispatch() {
	run := w.run
	w.run = nil
	w.group.Go(func() error {
		c := w.log.objects.cursor()
		defer c.release()
		visit, err := w.start(c), w.ctx.Err()
		for i := 0; i < len(run) && err == nil; i++ {
			err = visit(run[i])
		}
		return err
	})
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
