package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

const (
	swapAttempts = 10
	diskWorkers  = 16 // syncs that wait together share one flush of the disk
)

var errHeadMoved = failure.Blocked("another git process keeps moving HEAD").Hint("commit again when it has finished")

// Commit makes HEAD's tree with the snapshot's paths replaced, deletions included,
// and brings the index up to date for those paths alone. It returns "" if nothing changed.
func (r *Repo) Commit(ctx context.Context, s *Snapshot, message string) (hash string, err error) {
	message = strings.TrimSpace(message)
	if message == "" || strings.ContainsRune(message, 0) {
		return "", failure.Input("a commit message must not be empty or hold a NUL byte")
	}
	lock, err := r.lockCommits(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := r.recover(ctx); err != nil {
		return "", err
	}
	for range swapAttempts {
		if hash, err = r.commitOnce(ctx, s, message); !errors.Is(err, errHeadMoved) {
			break
		}
	}
	return hash, err
}

func (r *Repo) commitOnce(ctx context.Context, s *Snapshot, message string) (string, error) {
	t, err := r.plan(s, message)
	if t == nil {
		return "", err
	}
	if err = t.prepare(ctx, s.staging()); err == nil {
		err = t.branchLock().publish() // from here on the commit has happened
	}
	if err != nil {
		// What cannot be cleared now stays in the journal, for the next recovery.
		_ = t.clear()
		return "", err
	}
	if err := t.finish(); err != nil {
		return "", err
	}
	return t.Commit.String(), nil
}

// plan builds the commit in memory. It returns nil if there is nothing to commit.
func (r *Repo) plan(s *Snapshot, message string) (*transaction, error) {
	at, err := r.committable()
	if err != nil {
		return nil, err
	}
	base, err := r.treeOf(at.Commit)
	if err != nil {
		return nil, err
	}
	d, err := s.over(base)
	if err != nil || len(d.changes) == 0 {
		return nil, err
	}
	c, err := r.userConfig(at.Branch.Short())
	if err != nil {
		return nil, err
	}
	commit := object.Commit{TreeHash: d.root.Hash, Message: message + "\n"}
	if commit.Author, err = c.signature("author"); err != nil {
		return nil, err
	}
	if commit.Committer, err = c.signature("committer"); err != nil {
		return nil, err
	}
	if !at.Commit.IsZero() {
		commit.ParentHashes = []plumbing.Hash{at.Commit}
	}
	var encoded plumbing.MemoryObject
	if err := commit.Encode(&encoded); err != nil {
		return nil, err
	}
	data, err := contents(&encoded)
	if err != nil {
		return nil, err
	}
	made := newObject(plumbing.CommitObject, data)
	own, err := filepath.Rel(r.common, r.own)
	if err != nil {
		return nil, err
	}
	j := journal{WorkTree: own, From: at, Commit: made.hash, Paths: s.scope, Reflog: reflogLine(at.Commit, made.hash, &commit)}
	return &transaction{journal: j, repo: r, objects: append(d.objects, made)}, nil
}

func reflogLine(from, to plumbing.Hash, commit *object.Commit) string {
	action := "commit"
	if from.IsZero() {
		action = "commit (initial)"
	}
	who := commit.Committer
	subject, _, _ := strings.Cut(commit.Message, "\n")
	return fmt.Sprintf("%s %s %s <%s> %d %s\t%s: %s\n", from, to, who.Name, who.Email,
		who.When.Unix(), who.When.Format("-0700"), action, strings.Join(strings.Fields(subject), " "))
}

// prepare does all that can be undone: it stores the objects, takes git's locks in
// git's order, and fills them with the next index and the next tip.
func (t *transaction) prepare(ctx context.Context, st staging) error {
	if err := t.storeAll(ctx); err != nil {
		return err
	}
	for _, lock := range t.locks() {
		if err := lock.acquire(ctx); err != nil {
			return err
		}
	}
	if now, err := t.repo.committable(); err != nil {
		return err
	} else if now != t.From {
		return errHeadMoved
	}
	if err := t.repo.stage(t.indexLock(), st); err != nil {
		return err
	}
	if err := t.branchLock().write([]byte(t.Commit.String() + "\n")); err != nil {
		return err
	}
	return syncAll(append(t.repo.objectDirs(t.objects), t.indexLock().twin, t.branchLock().twin, t.repo.anvilFile(""))...)
}

func (t *transaction) storeAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(diskWorkers)
	group.Go(t.writeJournal)
	for _, o := range t.objects {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return t.repo.store(o)
		})
	}
	if err := group.Wait(); err != nil {
		return failure.Blocked("cannot store the commit: %w", err)
	}
	return nil
}

// syncAll passes over a folder that gc has emptied into a pack and removed.
func syncAll(paths ...string) error {
	var group errgroup.Group
	group.SetLimit(diskWorkers)
	for _, path := range paths {
		group.Go(func() error {
			f, err := os.Open(path)
			if err != nil {
				return ignoreMissing(err)
			}
			defer f.Close()
			return f.Sync()
		})
	}
	return group.Wait()
}
