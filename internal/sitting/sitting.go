// Package sitting is a research session as an agent works in it: what it has been shown, what it
// may change, and what it must settle. Every rule about a worker's reach is enforced here, whichever
// way the call came in. Its callers hold the target's lock.
package sitting

import (
	"context"
	"slices"

	"anvil/internal/evidence"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/secrets"
	"anvil/internal/session"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// Env is what sittings share.
type Env struct {
	WS *workspace.Workspace
	// Checker opens the sandbox on first use, so that reading needs no compiler.
	Checker  func(context.Context) (*evidence.Checker, error)
	Progress fuzz.Progress
}

// Sitting is one worker's open research session on one target. It takes one call at a time.
type Sitting struct {
	Env
	Name    string
	Session *session.Session
	// Managed is set when anvil runs the agent. It then has no way to the source but this one,
	// and takes the job that it is given.
	Managed bool
	Masker  secrets.Masker

	job    *Job
	served map[string]Ranges // by file hash
	tried  map[[2]string]bool
	tree   *source.Tree
}

// New starts a sitting in a session.
func New(env Env, s *session.Session, managed bool) *Sitting {
	return &Sitting{Env: env, Name: s.Value().Target, Session: s, Managed: managed, served: map[string]Ranges{}, tried: map[[2]string]bool{}}
}

// Target reads the target's record as it now stands, with its pinned source.
func (s *Sitting) Target(ctx context.Context) (record.Target, *source.Tree, error) {
	doc, err := s.WS.Target(s.Name)
	if err != nil {
		return record.Target{}, nil, err
	}
	if s.tree == nil || s.tree.Pin.Digest != doc.Value.Pin.Digest {
		s.tree, err = s.WS.Tree(ctx, doc.Value)
	}
	return doc.Value, s.tree, err
}

// changed notes an edit to the target for the morning's review.
func (s *Sitting) changed(what string) error {
	what = prose.Clip(prose.Line(what), 400)
	return s.Session.Update(func(v *record.Session) {
		if !slices.Contains(v.Changes, what) {
			v.Changes = append(v.Changes, what)
		}
	})
}
