package research

import (
	"cmp"
	"context"
	"errors"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/sitting"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// These are the ends of a research session that anvil does not drive: a person's, or their own agent's.

// Open takes a target as a worker, and starts a session that is written once it has something to tell.
func Open(ctx context.Context, w *workspace.Workspace, purpose, target, worker string) (*workspace.Lock, *session.Session, error) {
	lock, err := w.LockAsWorker(purpose, target)
	if err != nil {
		return nil, nil, err
	}
	_, _, broken := Recover(w, target)
	_, unmapped := targets.Map(ctx, w, target)
	doc, err := w.Target(target)
	if err = cmp.Or(err, broken, unmapped); err != nil {
		return nil, nil, errors.Join(err, lock.Release())
	}
	return lock, session.Draft(w, doc.Value, worker), nil
}

// Hold starts a session that keeps its target across commands.
func Hold(ctx context.Context, w *workspace.Workspace, target, worker string) (record.Session, error) {
	lock, s, err := Open(ctx, w, "anvil session start", target, worker)
	if err != nil {
		return record.Session{}, err
	}
	if err = s.Update(func(*record.Session) {}); err == nil {
		err = w.Hold(target, s.Value().ID)
	}
	return s.Value(), errors.Join(err, lock.Release())
}

// Held returns the sitting of the session that holds a target. The caller has the target's lock.
func Held(env sitting.Env, target string) (*sitting.Sitting, error) {
	s := session.Held(env.WS, target)
	if s == nil {
		return nil, failure.Input("no research session holds %s", target).Hint("begin one with `anvil session start %s`", target)
	}
	return sitting.New(env, s, false), nil
}

// End closes a session and commits its target. If the audit fails the session stays open, to mend that.
func End(ctx context.Context, s *sitting.Sitting, outcome record.SessionOutcome, handoff string, commit bool) (Committed, error) {
	if err := s.Settle(ctx, "the session ended first"); err != nil {
		return Committed{}, err
	}
	if err := s.Session.Close(outcome, handoff); err != nil {
		return Committed{}, err
	}
	var committed Committed
	if commit {
		var err error
		if committed, err = Commit(ctx, s.WS, []string{s.Name}, ""); err != nil {
			return committed, errors.Join(err, s.Session.Update(func(v *record.Session) { v.Outcome = record.Running }))
		}
	}
	return committed, s.WS.Unhold(s.Name)
}
