// Package research is the loop: learn a target, work on it, write back what happened, and commit.
package research

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"anvil/internal/audit"
	"anvil/internal/evidence"
	"anvil/internal/failure"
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
	Module     string // if set, work on this module only
	Technique  string // if set, with this technique only
	Config     string // if set, in this configuration only
	Unattended bool   // leave the commit to the morning
}

// Loop runs research sessions in one workspace.
type Loop struct {
	*evidence.Checker
	Progress fuzz.Progress
	Options
}

// Summary is what one target's research session came to.
type Summary struct {
	Target   string                `json:"target"`
	Session  string                `json:"session,omitempty"`
	Outcome  record.SessionOutcome `json:"outcome"`
	Seconds  int                   `json:"seconds"`
	Findings []record.Finding      `json:"findings"`
	Handoff  string                `json:"handoff,omitempty"`
	Commit   string                `json:"commit,omitempty"`
	Problems record.Problems       `json:"problems,omitempty"`
	Error    string                `json:"error,omitempty"`

	Err error `json:"-"`
}

// Run gives each target an equal share of the time that is left. One that fails does not stop the rest.
func (l *Loop) Run(ctx context.Context, names []string) ([]Summary, error) {
	if err := receipt.CanSign(l.WS); err != nil {
		return nil, err
	}
	if err := l.WS.Repo.Recover(ctx); err != nil {
		return nil, err
	}
	end := time.Now().Add(l.For)
	var summaries []Summary
	for i, name := range names {
		if ctx.Err() != nil {
			break
		}
		share := max(time.Until(end)/time.Duration(len(names)-i), l.For/time.Duration(2*len(names)))
		s := Summary{Target: name, Outcome: record.Failed, Findings: []record.Finding{}}
		if s.Err = l.target(ctx, &s, time.Now().Add(share)); s.Err != nil {
			s.Error = s.Err.Error()
		}
		summaries = append(summaries, s)
	}
	return summaries, nil
}

// target is one self-contained job: it reads the workspace, and writes only this target's paths.
func (l *Loop) target(ctx context.Context, summary *Summary, end time.Time) (err error) {
	name := summary.Target
	lock, err := l.WS.Lock("anvil run", name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	board, standing, err := l.learn(ctx, summary)
	if err != nil {
		return err
	}
	job, err := l.builtinJob(board, standing)
	if err != nil {
		return err
	}
	s, err := session.Start(l.WS, standing.Target.Value, record.Builtin)
	if err != nil {
		return err
	}
	workErr := job.work(ctx, s, end)
	outcome := record.Finished
	if ctx.Err() != nil {
		outcome, workErr = record.Interrupted, failure.Blocked("the run on %s was interrupted", name)
	} else if workErr != nil {
		outcome = record.Failed
	}
	// What was done is written back and committed even after Ctrl-C.
	ctx = context.WithoutCancel(ctx)
	if err := s.Close(outcome, job.handoff(ctx, s.Value(), workErr)); err != nil {
		return errors.Join(workErr, err)
	}
	l.summarise(summary, s.Value())
	if l.Unattended {
		return workErr
	}
	committed, err := Commit(ctx, l.WS, []string{name}, "")
	summary.Commit, summary.Problems = committed.Commit, committed.Audit.Problems
	return errors.Join(workErr, err)
}

// learn brings a target's records into order, and refuses to spend time on one that could not be committed.
func (l *Loop) learn(ctx context.Context, summary *Summary) (*rank.Board, *rank.Standing, error) {
	name := summary.Target
	if err := session.CloseBroken(l.WS, name); err != nil {
		return nil, nil, err
	}
	// If a damaged record stops the map, the audit says more.
	_, unmapped := targets.Map(ctx, l.WS, name)
	report, err := audit.Targets(ctx, l.WS, l.WS.Reader, []string{name})
	if err = cmp.Or(err, report.Err(), unmapped); err != nil {
		summary.Problems = report.Problems
		return nil, nil, err
	}
	board, err := rank.Load(l.WS)
	if err != nil {
		return nil, nil, err
	}
	standing, err := board.Standing(ctx, name)
	return board, standing, err
}

func (l *Loop) summarise(summary *Summary, s record.Session) {
	summary.Session, summary.Outcome, summary.Seconds, summary.Handoff = s.ID, s.Outcome, s.Spend.Seconds, s.Handoff
	docs, _ := l.WS.Findings(s.Target)
	for _, f := range workspace.Values(docs) {
		if slices.Contains(s.Findings, f.ID) {
			summary.Findings = append(summary.Findings, f)
		}
	}
	slices.SortStableFunc(summary.Findings, record.ByImportance)
}

// Active lists the targets that `run --all` takes, by priority and then by their best module.
func Active(ctx context.Context, w *workspace.Workspace) ([]string, error) {
	board, err := rank.Load(w)
	if err != nil {
		return nil, err
	}
	rows, _ := board.All(ctx) // a target that cannot be ranked still gets its turn, and says why then
	best := map[string]float64{}
	for _, row := range rows {
		best[row.Target] = max(best[row.Target], row.Score)
	}
	target := func(name string) record.Target {
		if doc := board.Dossiers[name].Target; doc != nil {
			return doc.Value
		}
		return record.Target{}
	}
	names := slices.DeleteFunc(slices.Clone(board.Names), func(name string) bool { return cmp.Or(target(name).Status, record.Active) != record.Active })
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(target(a).Priority.Order()-target(b).Priority.Order(), cmp.Compare(best[b], best[a]))
	})
	return names, nil
}

func notAmong(what, word string, known []string) error {
	if word == "" || slices.Contains(known, word) {
		return nil
	}
	return failure.Input("there is no %s %q", what, word).Hint("choose from %s", strings.TrimSpace(prose.Few(known, 30)))
}
