// Package bisect finds the commits that introduced and fixed a fault, and the releases between them.
package bisect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/source"
)

type search struct {
	*evidence.Checker
	claim   evidence.Claim
	shown   *evidence.Examination // the fault, on the commit where the search starts
	runs    int                   // how often to try the input on each commit
	history *source.History
	answers map[string]Answer
	skipped []string
	say     func(string, ...any)
}

// Result is a bisection's receipt, and the subject of each commit that it names.
type Result struct {
	record.Receipt
	Subjects map[string]string `json:"subjects"`
	// Uncertain lists the releases that may have the fault but could not be tested.
	Uncertain []string `json:"uncertain_releases,omitempty"`
}

// Run bisects both ways from a commit that has the fault, and leaves a receipt. The caller holds the target's lock.
func Run(ctx context.Context, checker *evidence.Checker, f record.Finding) (Result, error) {
	ledger, err := receipt.Read(checker.WS, f)
	if err != nil {
		return Result{}, err
	}
	shown, ok := ledger.Held(record.Reproduced)
	if !ok {
		return Result{}, failure.No("%s has not been reproduced, so there is nothing to bisect", f.ID).Hint("run `anvil verify %s`", f.ID)
	}
	s := &search{Checker: checker, answers: map[string]Answer{}}
	if s.claim, err = checker.ClaimOf(ctx, f, ledger); err != nil {
		return Result{}, err
	}
	t := s.claim.Target
	if s.history, err = checker.WS.Sources().History(ctx, checker.WS.Location(t), t.Pin); err != nil {
		return Result{}, err
	}
	start, err := checker.At(ctx, s.claim, shown.Rev)
	if err != nil {
		return Result{}, err
	}
	e, err := checker.Reproduce(ctx, start, record.CheckBisect)
	if err != nil {
		return Result{}, err
	}
	d, result := e.Drafts[0], Result{Subjects: map[string]string{}}
	if e.Fault != nil {
		s.shown, s.answers[shown.Rev] = e, Faulty
		s.runs = map[bool]int{false: 2, true: 30}[d.Flaky]
		// One line for each commit says more than the steps of each build.
		s.say, s.TC.Progress = s.TC.Progress, func(string, ...any) {}
		defer func() { s.TC.Progress = s.say }()
		if result.Uncertain, err = s.both(ctx, shown.Rev, &d); err != nil {
			return Result{}, err
		}
	} else {
		d.Outcome, d.Summary = record.CouldNotRun, "at "+prose.Rev(shown.Rev)+", where it was shown: "+d.Summary
	}
	issued, err := receipt.Issue(checker.WS, f, d)
	if err != nil {
		return Result{}, err
	}
	result.Receipt = issued[0]
	for _, hash := range slices.Concat(d.Range.Introduced, d.Range.Fixed) {
		if commit, err := s.history.Commit(hash); err == nil {
			result.Subjects[hash] = commit.Subject
		}
	}
	return result, nil
}

func (s *search) both(ctx context.Context, faulty string, d *receipt.Draft) (uncertain []string, err error) {
	since, err := s.introduction(ctx, faulty)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	until, err := s.fix(ctx, faulty)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	affected, uncertain, err := s.releases(ctx, since, until)
	d.Range = record.Range{Introduced: since.commits, Fixed: until.commits, Releases: affected, Skipped: s.skipped}
	d.Body, d.Stack, d.Summary = "", nil, fmt.Sprintf("%s; %s; in %s", since.sentence, until.sentence, prose.Count(len(affected), "tagged release"))
	if len(uncertain) > 0 {
		d.Summary += fmt.Sprintf(", and perhaps in %d more that could not be tested", len(uncertain))
		d.Body = prose.Fenced(prose.Text("Releases that could not be tested:\n" + strings.Join(uncertain, "\n")))
	}
	return uncertain, cmp.Or(ctx.Err(), err)
}
