package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"

	"anvil/internal/failure"
)

// journal is on disk from before a commit takes git's locks until after it frees them.
// Moving the branch decides the matter: recovery finishes a commit that got that far,
// and undoes any other.
type journal struct {
	WorkTree string // its git folder, relative to the common one
	From     position
	Commit   plumbing.Hash
	Paths    scope
	Reflog   string
}

const journalName = "commit.journal"

// transaction is a commit under way. Only the holder of the commit lock has one.
type transaction struct {
	journal
	repo    *Repo
	objects []looseObject
}

func (t *transaction) indexLock() gitLock {
	return gitLock{filepath.Join(t.repo.own, "index"), t.repo.anvilFile("commit.index")}
}

func (t *transaction) branchLock() gitLock {
	return gitLock{filepath.Join(t.repo.common, t.From.Branch.String()), t.repo.anvilFile("commit.branch")}
}

func (t *transaction) locks() []gitLock {
	head := gitLock{filepath.Join(t.repo.own, "HEAD"), t.repo.anvilFile("commit.head")}
	return []gitLock{t.indexLock(), head, t.branchLock()}
}

func (t *transaction) writeJournal() error {
	f, err := os.Create(t.repo.anvilFile(journalName))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := gob.NewEncoder(f).Encode(t.journal); err != nil {
		return err
	}
	return f.Sync()
}

// Recover finishes or undoes a commit that a kill cut short. Commit does this itself too.
func (r *Repo) Recover(ctx context.Context) error {
	if !exists(r.anvilFile(journalName)) {
		return nil
	}
	lock, err := r.lockCommits(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return r.recover(ctx)
}

func (r *Repo) recover(ctx context.Context) error {
	data, err := os.ReadFile(r.anvilFile(journalName))
	if err != nil {
		return ignoreMissing(err)
	}
	t := &transaction{}
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&t.journal) != nil {
		return os.Remove(r.anvilFile(journalName)) // cut short, so no lock was taken yet
	}
	// The commit may have been another work tree's, and that one may be gone.
	t.repo = &Repo{own: filepath.Join(r.common, t.WorkTree), common: r.common}
	at, err := t.repo.position()
	if ignoreMissing(err) != nil {
		return err
	}
	if at.Commit != t.Commit {
		return t.clear()
	}
	if err := t.restage(ctx); err != nil {
		return t.untidy(err)
	}
	return t.finish()
}

// restage fills the index lock anew, since a stale index would have a person's next
// commit revert this one. What the lock held is not trusted: a person may have removed
// it, as git advises, or an earlier recovery may have been killed while filling it.
func (t *transaction) restage(ctx context.Context) error {
	tree, err := t.repo.treeOf(t.Commit)
	if err != nil {
		return err
	}
	st, err := tree.staging(t.Paths)
	if err != nil {
		return err
	}
	lock := t.indexLock()
	if !lock.held() {
		if err := lock.acquire(ctx); err != nil {
			return err
		}
	}
	if err = t.repo.stage(lock, st); err == nil {
		err = syncAll(lock.twin)
	}
	if err != nil {
		return errors.Join(err, lock.release())
	}
	return nil
}

// finish does what follows the move of the branch.
func (t *transaction) finish() error {
	if err := t.indexLock().publish(); err != nil {
		return t.untidy(err)
	}
	// A reflog that cannot be written is reported once, and does not keep git locked.
	logErr := cmp.Or(
		appendReflog(filepath.Join(t.repo.common, "logs", t.From.Branch.String()), t.Reflog),
		appendReflog(filepath.Join(t.repo.own, "logs", "HEAD"), t.Reflog))
	if err := syncAll(t.repo.own, filepath.Dir(t.branchLock().file)); err != nil {
		return t.untidy(err)
	}
	if err := cmp.Or(t.clear(), logErr); err != nil {
		return t.untidy(err)
	}
	return nil
}

func (t *transaction) untidy(cause error) error {
	return failure.Blocked("commit %.12s was made, but not tidied up after: %w", t.Commit, cause)
}

// clear frees the locks that are still ours, and then drops the journal.
func (t *transaction) clear() error {
	for _, lock := range t.locks() {
		if err := lock.release(); err != nil {
			return err
		}
	}
	return ignoreMissing(os.Remove(t.repo.anvilFile(journalName)))
}
