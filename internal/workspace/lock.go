package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"anvil/internal/failure"
)

// Lock is a hold on one or more targets. The kernel releases it if the process dies.
type Lock struct{ held []*flock.Flock }

// lock takes the targets in name order, or says who has one.
func (w *Workspace) lock(purpose string, targets ...string) (*Lock, error) {
	if err := w.RequireTrust(); err != nil {
		return nil, err
	}
	dir := w.private("locks")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("%s (process %d on %s, since %s)\n", purpose, os.Getpid(), host, time.Now().Format(time.DateTime))
	l := &Lock{}
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		file := flock.New(filepath.Join(dir, target+".lock"))
		got, err := file.TryLock()
		if err == nil && !got {
			err = heldBy(target, file.Path())
		}
		if err == nil {
			l.held = append(l.held, file)
			err = os.WriteFile(file.Path(), []byte(holder), 0o600)
		}
		if err != nil {
			return nil, errors.Join(err, l.Release())
		}
	}
	return l, nil
}

func heldBy(target, lockFile string) error {
	var holder []byte
	// The holder writes its name just after it takes the lock.
	for range 20 {
		if holder, _ = os.ReadFile(lockFile); len(holder) > 0 {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return failure.Blocked("target %s is held by %s", target, strings.TrimSpace(string(holder))).Hint("wait for it, or stop that process")
}

// Release gives the targets up. Lock files are emptied but never unlinked, since a waiter may have one open.
func (l *Lock) Release() error {
	var err error
	for _, file := range l.held {
		err = errors.Join(err, os.Truncate(file.Path(), 0), file.Unlock())
	}
	l.held = nil
	return err
}
