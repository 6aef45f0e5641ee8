package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"anvil/internal/failure"
)

// HoldLapses is how long a hold lasts with no command under it, so that a forgotten one does not cost every night.
const HoldLapses = 8 * time.Hour

// A hold keeps a target for one research session across commands, with no process to hold a flock.
// It is read and written only under the target's lock.

func (w *Workspace) holdFile(target string) string {
	return filepath.Join(w.private("locks"), target+".hold")
}

// Held returns the research session that holds a target, or "".
func (w *Workspace) Held(target string) string {
	info, err := os.Stat(w.holdFile(target))
	if err != nil || time.Since(info.ModTime()) > HoldLapses {
		return ""
	}
	id, _ := os.ReadFile(w.holdFile(target))
	return strings.TrimSpace(string(id))
}

// Hold keeps a target for a research session.
func (w *Workspace) Hold(target, session string) error {
	return os.WriteFile(w.holdFile(target), []byte(session+"\n"), 0o600)
}

// Unhold lets other workers have the target again.
func (w *Workspace) Unhold(target string) error {
	if err := os.Remove(w.holdFile(target)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// LockAsWorker is Lock for one who starts a research session, and so cannot join a held one.
func (w *Workspace) LockAsWorker(purpose, target string) (*Lock, error) {
	lock, err := w.lock(purpose, target)
	if err != nil {
		return nil, err
	}
	if id := w.Held(target); id != "" {
		held := failure.Blocked("target %s is held by the research session %s, begun with `anvil session start`", target, id).Hint("end it with `anvil session end %s`", target)
		return nil, errors.Join(held, lock.Release())
	}
	return lock, nil
}

// Lock takes the targets for one command, which counts as part of any research session that holds them.
// Purpose is shown to whoever comes next.
func (w *Workspace) Lock(purpose string, targets ...string) (*Lock, error) {
	lock, err := w.lock(purpose, targets...)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if id := w.Held(target); id != "" {
			_ = os.Chtimes(w.holdFile(target), time.Time{}, time.Now())
		}
	}
	return lock, nil
}
