package history

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"anvil/internal/failure"
)

const (
	commitLockWait = 2 * time.Minute // room for a queue of workers
	gitLockWait    = 2 * time.Second
	lockPoll       = 5 * time.Millisecond
)

func (r *Repo) anvilFile(name string) string { return filepath.Join(r.common, "anvil", name) }

// lockCommits waits for anvil's other committers. The kernel frees the lock of one that dies.
func (r *Repo) lockCommits(ctx context.Context) (*flock.Flock, error) {
	file := r.anvilFile("commit.lock")
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return nil, failure.Blocked("cannot take the commit lock: %w", err)
	}
	bounded, cancel := context.WithTimeout(ctx, commitLockWait)
	defer cancel()
	lock := flock.New(file, flock.SetPermissions(0o666))
	_, err := lock.TryLockContext(bounded, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, failure.Blocked("another anvil process holds %s: %w", file, err).Hint("commit again when it has finished")
	} else if err != nil {
		return nil, failure.Blocked("cannot take the commit lock: %w", err)
	}
	return lock, nil
}

// gitLock is git's lock on a file: FILE.lock, made exclusively and then renamed over FILE.
//
// It is made as a hard link to a twin in anvil's own folder. So from its first
// instant it can be told from anyone else's: ours is the same file as the twin.
type gitLock struct {
	file string
	twin string
}

func (l gitLock) path() string { return l.file + ".lock" }

func (l gitLock) acquire(ctx context.Context) error {
	// An old twin may be the live file by now, and must never be written again.
	if err := ignoreMissing(os.Remove(l.twin)); err != nil {
		return err
	}
	if err := os.WriteFile(l.twin, nil, 0o666); err != nil {
		return err
	}
	for deadline := time.Now().Add(gitLockWait); ; {
		err := inFolder(l.path(), func() error { return os.Link(l.twin, l.path()) })
		if err == nil {
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return failure.Blocked("cannot take git's lock: %w", err).
				Hint("the repository must be writable, on a file system with hard links")
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return failure.Blocked("another git process holds %s", l.path()).
				Hint("let it finish; if no git is running, remove that file")
		}
		time.Sleep(lockPoll)
	}
}

func (l gitLock) held() bool {
	lock, lockErr := os.Lstat(l.path())
	twin, twinErr := os.Lstat(l.twin)
	return lockErr == nil && twinErr == nil && os.SameFile(lock, twin)
}

func (l gitLock) write(data []byte) error { return os.WriteFile(l.twin, data, 0o666) }

func (l gitLock) publish() error { return os.Rename(l.path(), l.file) }

// release removes the lock only if it is ours.
func (l gitLock) release() error {
	if l.held() {
		if err := os.Remove(l.path()); err != nil {
			return err
		}
	}
	return ignoreMissing(os.Remove(l.twin))
}
