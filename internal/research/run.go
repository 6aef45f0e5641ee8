// Package research is the loop: learn a target, work on it, write back what happened, and commit.
package research

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"anvil/internal/audit"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// Options say what a run does.
type Options struct {
	For        time.Duration
	Jobs       int    // targets at once; 0 picks a number for the machine
	Module     string // if set, work on this module only
	Technique  string // if set, with this technique only
	Config     string // if set, in this configuration only
	Unattended bool   // leave the commit to the morning
	All        bool   // the targets were not named, so one that the worker cannot take is passed over
}

// Loop runs research sessions in one workspace.
type Loop struct {
	*evidence.Checker
	Progress fuzz.Progress
	Options
	// Agents is nil unless the user picked one. Without it no source leaves the machine.
	Agents *Agents
}

// Summary is what a run came to on one target.
type Summary struct {
	Target   string                `json:"target"`
	Sessions []string              `json:"sessions"`
	Outcome  record.SessionOutcome `json:"outcome"`
	Spend    record.Spend          `json:"spend"`
	Findings []record.Finding      `json:"findings"`
	Handoff  string                `json:"handoff,omitempty"`
	Commit   string                `json:"commit,omitempty"`
	Problems record.Problems       `json:"problems,omitempty"`
	Error    string                `json:"error,omitempty"`

	Err error `json:"-"`
}

// PassedOver is the outcome on a target where no session began, and none was owed.
const PassedOver record.SessionOutcome = "passed over"

// stint is one target's part of a run. It is self-contained: it reads the workspace, and writes
// only that target's paths.
type stint struct {
	*Loop
	Summary
	weight float64 // its claim on the run, from its priority and its ranking
	lock   *workspace.Lock
	// unbuilt is why the built-in worker failed. An agent may yet mend that.
	unbuilt error
	growing bool
	agentWork
}

// Run does the free work on every target, and then any agent's. A target that fails does not stop the rest.
func (l *Loop) Run(ctx context.Context, names []string) ([]Summary, error) {
	end := time.Now().Add(l.For)
	stints, err := l.preflight(ctx, names)
	if err != nil {
		return nil, err
	}
	if err := l.WS.Repo.Recover(ctx); err != nil {
		return nil, err
	}
	if l.Agents == nil {
		l.fuzzAll(ctx, stints, end)
	} else {
		l.fuzzAll(ctx, stints, time.Now().Add(l.For/freeShare))
		l.dispatch(ctx, stints, end)
	}
	summaries := make([]Summary, len(stints))
	for i, s := range stints {
		if s.Err = errors.Join(s.unbuilt, s.Err, s.release()); s.Err != nil {
			s.Error = s.Err.Error()
			if s.Outcome == PassedOver {
				s.Outcome = record.Failed
			}
		}
		slices.SortStableFunc(s.Findings, record.ByImportance)
		summaries[i] = s.Summary
	}
	return summaries, nil
}

// freeShare gives the built-in worker at most this part of a run that has an agent.
const freeShare = 4

// preflight finds, for nothing, what would stop every target, and orders them.
func (l *Loop) preflight(ctx context.Context, names []string) ([]*stint, error) {
	if err := receipt.CanSign(l.WS); err != nil {
		return nil, err
	}
	if err := l.Agents.preflight(ctx); err != nil {
		return nil, err
	}
	board, err := rank.Load(l.WS)
	if err != nil {
		return nil, err
	}
	if err := l.checkTechnique(board.Catalogue); err != nil {
		return nil, err
	}
	rows, _ := board.All(ctx) // a target that cannot be ranked still gets its turn, and says why then
	best, top := map[string]float64{}, 0.01
	for _, row := range rows {
		best[row.Target], top = max(best[row.Target], row.Score), max(top, row.Score)
	}
	stints := make([]*stint, len(names))
	for i, name := range names {
		stints[i] = &stint{
			Loop: l, Summary: Summary{Target: name, Outcome: PassedOver, Sessions: []string{}, Findings: []record.Finding{}},
			weight: board.Tallies[name].Target.Priority.Weight() * (1 + best[name]/top),
		}
	}
	slices.SortStableFunc(stints, func(a, b *stint) int { return cmp.Compare(b.weight, a.weight) })
	return stints, nil
}

func (l *Loop) checkTechnique(catalogue *workspace.Catalogue) error {
	technique, _ := catalogue.Technique(l.Technique)
	if err := notAmong("technique", l.Technique, workspace.Stems(catalogue.Techniques)); err != nil || l.Technique == "" {
		return err
	}
	if builtinTechniques(catalogue)[technique.ID] == 0 && (l.Agents == nil || !slices.Contains(technique.Performers, "agent")) {
		return failure.Input("%s needs an agent or a person", l.Technique).Hint("the built-in worker performs %s and %s", fuzz.ShippedHarnesses, fuzz.APIFuzzing)
	}
	return nil
}

// take locks the target, brings its records into order, and refuses to spend anything on one that could not be committed.
func (s *stint) take(ctx context.Context) (err error) {
	if s.lock != nil {
		return nil
	}
	if s.lock, err = s.WS.LockAsWorker("anvil run", s.Target); err != nil {
		return err
	}
	closed, unchecked, broken := Recover(s.WS, s.Target)
	for _, v := range closed {
		s.Progress.Note("%s: closed the session %s, which was killed; it is charged %s", s.Target, v.ID, Cost(v.Spend))
	}
	// If a damaged record stops these, the audit says more.
	_, unmapped := targets.Map(ctx, s.WS, s.Target)
	report, err := audit.Targets(ctx, s.WS, s.WS.Reader, []string{s.Target})
	if err = cmp.Or(err, report.Err(), broken, unmapped); err != nil {
		s.Problems = report.Problems
		return err
	}
	for _, f := range unchecked {
		if _, err := findings.VerifyOne(ctx, s.Checker, f, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *stint) release() error {
	lock := s.lock
	if s.lock = nil; lock == nil {
		return nil
	}
	return lock.Release()
}

// standing ranks the target afresh, with all that has been found since.
func (s *stint) standing(ctx context.Context) (*rank.Board, *rank.Standing, error) {
	board, err := rank.Load(s.WS)
	if err != nil {
		return nil, nil, err
	}
	standing, err := board.Standing(ctx, s.Target)
	return board, standing, err
}

// close ends a session, adds it to the summary and commits. It does so even after Ctrl-C.
func (s *stint) close(ctx context.Context, open *session.Session, failed bool, handoff string) error {
	s.Outcome = record.Finished
	if ctx.Err() != nil {
		s.Outcome = record.Interrupted
	} else if failed {
		s.Outcome = record.Failed
	}
	unsaved := open.Close(s.Outcome, handoff)
	v := open.Value()
	s.Sessions, s.Handoff, s.Spend = append(s.Sessions, v.ID), handoff, s.Spend.Add(v.Spend)
	if unsaved != nil {
		s.Outcome = record.Failed
		return unsaved
	}
	docs, _ := s.WS.Findings(s.Target)
	s.Findings = slices.DeleteFunc(workspace.Values(docs), func(f record.Finding) bool { return !slices.Contains(s.Sessions, f.Session) })
	if s.Unattended {
		return nil
	}
	committed, err := Commit(context.WithoutCancel(ctx), s.WS, []string{s.Target}, "")
	s.Commit, s.Problems = cmp.Or(committed.Commit, s.Commit), committed.Audit.Problems
	return err
}

// Active lists the targets that `run --all` takes. One whose record cannot be read is among them, to say so.
func Active(w *workspace.Workspace) ([]string, error) {
	names, err := w.TargetNames()
	return slices.DeleteFunc(names, func(name string) bool {
		doc, err := w.Target(name)
		return err == nil && doc.Value.Status != record.Active
	}), err
}

func notAmong(what, word string, known []string) error {
	if word == "" || slices.Contains(known, word) {
		return nil
	}
	return failure.Input("there is no %s %q", what, word).Hint("choose from %s", prose.Few(known, 30))
}
