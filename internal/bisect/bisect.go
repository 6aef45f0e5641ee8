// Package bisect finds the commits that introduced and fixed a fault, and the releases between them.
package bisect

import (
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
	"anvil/internal/toolchain"
)

type search struct {
	*evidence.Checker
	claim   evidence.Claim
	flavour toolchain.Flavour
	runs    int // how often to try the input on each commit
	history *source.History
	answers map[string]Answer
	skipped []string
	say     func(string, ...any)
}

// Result is a bisection's receipt, and the subject of each commit that it names.
type Result struct {
	record.Receipt
	Subjects map[string]string `json:"subjects"`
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
	d := e.Drafts[0]
	if e.Fault != nil {
		s.flavour, s.claim.Known, s.answers[shown.Rev] = e.Flavour, e.Fault.Signature, Faulty
		s.runs = map[bool]int{false: 2, true: 30}[d.Flaky]
		// One line for each commit says more than the steps of each build.
		s.say, s.TC.Progress = s.TC.Progress, func(string, ...any) {}
		defer func() { s.TC.Progress = s.say }()
		if err := s.both(ctx, shown.Rev, &d); err != nil {
			return Result{}, err
		}
	} else {
		d.Outcome, d.Summary = record.CouldNotRun, "at "+prose.Rev(shown.Rev)+", where it was shown: "+d.Summary
	}
	issued, err := receipt.Issue(checker.WS, f, d)
	if err != nil {
		return Result{}, err
	}
	result := Result{issued[0], map[string]string{}}
	for _, hash := range slices.Concat(d.Range.Introduced, d.Range.Fixed) {
		if commit, err := s.history.Commit(hash); err == nil {
			result.Subjects[hash] = commit.Subject
		}
	}
	return result, nil
}

func (s *search) both(ctx context.Context, faulty string, d *receipt.Draft) error {
	introduced, since, err := s.introduction(ctx, faulty)
	if err != nil {
		return err
	}
	fixed, until, err := s.fix(ctx, faulty)
	if err != nil {
		return err
	}
	// Only releases that certainly lie between the two are named.
	var firstFixed string
	if len(fixed) > 0 {
		firstFixed = fixed[0]
	}
	releases, err := s.history.Tags(introduced[len(introduced)-1], firstFixed)
	if err != nil {
		return err
	}
	d.Range = record.Range{Introduced: introduced, Fixed: fixed, Releases: releases, Skipped: s.skipped}
	d.Body, d.Stack, d.Summary = "", nil, prose.Line(fmt.Sprintf("%s; %s; in %s", since, until, prose.Count(len(releases), "tagged release")))
	return nil
}

func named(verb string, commits []string) string {
	if len(commits) == 1 {
		return verb + " by " + prose.Rev(commits[0])
	}
	return fmt.Sprintf("%s by one of the %d commits up to %s, since those before it could not be tested", verb, len(commits), prose.Rev(commits[len(commits)-1]))
}

func hashes(commits []source.Commit) []string {
	out := make([]string, len(commits))
	for i, c := range commits {
		out[i] = c.Hash
	}
	return out
}

// introduction steps back in doubling strides, since old commits are the likeliest not to build.
func (s *search) introduction(ctx context.Context, faulty string) (commits []string, sentence string, err error) {
	all, err := s.history.FirstParents(faulty)
	if err != nil {
		return nil, "", err
	}
	line, old, earliest := hashes(all), -1, len(all)-1
	for stride := 1; old < 0 && earliest > 0; stride *= 2 {
		i := max(len(line)-1-stride, 0)
		answer, err := s.test(ctx, line[i])
		if err != nil {
			return nil, "", err
		}
		switch {
		case answer == Faulty:
			earliest = i
		case answer != Untestable || i == 0:
			old = i
		}
	}
	if earliest == 0 {
		return line[:1], "there since the first commit" + map[bool]string{true: " of this shallow clone"}[s.history.Shallow] + ", " + prose.Rev(line[0]), nil
	}
	commits, before, err := s.narrow(ctx, line[old:earliest+1], func(a Answer) bool { return a == Faulty })
	switch last := commits[max(len(commits)-1, 0):]; {
	case err != nil:
		return nil, "", err
	case before == Untestable:
		return last, "there since " + prose.Rev(last[0]) + " or earlier: nothing before it builds", nil
	case before == NoDriver:
		return commits, "reachable by this driver since " + prose.Rev(last[0]) + ": it does not build before that, so the fault itself may be older", nil
	}
	return commits, named("introduced", commits), nil
}

// fix searches from the faulty commit to the tip of the default branch, or to the pin if that is newer.
func (s *search) fix(ctx context.Context, faulty string) (commits []string, sentence string, err error) {
	tip, err := s.history.Resolve("head")
	if err != nil {
		return nil, "", err
	}
	if ahead, _ := s.history.IsAncestor(tip, s.claim.Target.Pin.Rev); ahead {
		tip = s.claim.Target.Pin.Rev
	}
	if contains, err := s.history.IsAncestor(faulty, tip); err != nil || !contains {
		return nil, "no fix was looked for, since " + prose.Rev(faulty) + " is not on the default branch", err
	}
	line, err := s.lineFrom(faulty, tip)
	if err != nil {
		return nil, "", err
	}
	for stride, newest := 0, len(line)-1; ; stride = max(2*stride, 1) {
		i := max(newest-stride, 0)
		switch answer, err := s.test(ctx, line[i]); {
		case err != nil:
			return nil, "", err
		case answer == Faulty && i == newest:
			return nil, "not fixed at the head, " + prose.Rev(tip), nil
		case answer == Faulty:
			return nil, "not fixed at " + prose.Rev(line[i]) + ", and the head cannot be tested", nil
		case answer == Clean:
			commits, _, err = s.narrow(ctx, line[:i+1], func(a Answer) bool { return a == Clean })
			if err != nil {
				return nil, "", err
			}
			return commits, named("fixed", commits), nil
		}
	}
}

// lineFrom lists from, and then the first-parent commits of tip that descend from it.
func (s *search) lineFrom(from, tip string) ([]string, error) {
	between, err := s.history.Between(from, tip)
	if err != nil {
		return nil, err
	}
	firstParent := map[string]string{}
	for _, c := range between {
		descends := func(p string) bool { return p == from || firstParent[p] != "" }
		if slices.ContainsFunc(c.Parents, descends) {
			firstParent[c.Hash] = c.Parents[0]
		}
	}
	var line []string
	for at := tip; firstParent[at] != ""; at = firstParent[at] {
		line = append(line, at)
	}
	line = append(line, from)
	slices.Reverse(line)
	return line, nil
}

// narrow returns the commits of a line that may be the first new one, and the answer of the one
// before them. If that is a single merge, it goes on into the branch that was merged.
func (s *search) narrow(ctx context.Context, line []string, isNew func(Answer) bool) ([]string, Answer, error) {
	// When looking for a fix, a driver that no longer builds says nothing.
	decides := func(a Answer) bool { return a != Untestable && (a != NoDriver || isNew(Faulty)) }
	lastOld, firstNew, err := boundary(len(line), func(i int) (bool, bool, error) {
		answer, err := s.test(ctx, line[i])
		return isNew(answer), decides(answer), err
	})
	if err != nil {
		return nil, Untestable, err
	}
	found, before := line[lastOld+1:firstNew+1], s.answers[line[lastOld]]
	merge, err := s.history.Commit(line[firstNew])
	if err != nil || len(found) > 1 || len(merge.Parents) != 2 {
		return found, before, err
	}
	branch, err := s.branch(merge, line[lastOld])
	if err != nil || len(branch) < 2 {
		return found, before, err
	}
	for i, wantNew := range map[int]bool{0: false, len(branch) - 1: true} {
		if answer, err := s.test(ctx, branch[i]); err != nil || !decides(answer) || isNew(answer) != wantNew {
			return found, before, err
		}
	}
	return s.narrow(ctx, branch, isNew)
}

// branch lists what a merge brought in, after the commit where it forked or the known old one on it.
func (s *search) branch(merge source.Commit, old string) ([]string, error) {
	merged, err := s.history.Between(merge.Parents[0], merge.Parents[1])
	if err != nil {
		return nil, err
	}
	parent := map[string]string{}
	for _, c := range merged {
		if len(c.Parents) > 0 {
			parent[c.Hash] = c.Parents[0]
		}
	}
	line := []string{merge.Parents[1]}
	for at := line[0]; parent[at] != "" && at != old; at = parent[at] {
		line = append(line, parent[at])
	}
	slices.Reverse(line)
	return line, nil
}

func (s *search) test(ctx context.Context, commit string) (Answer, error) {
	if answer, ok := s.answers[commit]; ok {
		return answer, nil
	}
	answer, why := s.try(ctx, commit)
	if ctx.Err() != nil {
		return Untestable, ctx.Err()
	}
	if s.answers[commit] = answer; answer == Untestable {
		s.skipped = append(s.skipped, commit)
	}
	why, _, _ = strings.Cut(why, "\n")
	s.say("%s: %s", prose.Rev(commit), why)
	return answer, nil
}

func (s *search) try(ctx context.Context, commit string) (answer Answer, why string) {
	claim, err := s.At(ctx, s.claim, commit)
	if err != nil {
		return Untestable, "passed over: " + err.Error()
	}
	build, err := s.TC.Build(ctx, claim.Target, claim.Tree, claim.Config)
	if err != nil {
		return Untestable, "passed over: " + err.Error()
	}
	if claim.Tree.Pin.Digest != s.claim.Tree.Pin.Digest {
		defer build.Discard() //nolint:errcheck // it is only a cache
	}
	library, err := build.Library(ctx, s.flavour)
	if err != nil {
		return Untestable, "passed over: " + err.Error()
	}
	p, err := library.Replayer(ctx, claim.Driver)
	if err != nil && len(library.Failed) > 0 {
		return Untestable, "passed over: " + err.Error()
	}
	if err != nil {
		return NoDriver, "the driver does not build here"
	}
	defer p.Close()
	runs, err := p.RunAll(ctx, slices.Repeat([][]byte{claim.Input}, s.runs), toolchain.Replay{Leaks: true})
	if err != nil {
		return Untestable, "passed over: " + err.Error()
	}
	for _, run := range runs {
		if _, shows := evidence.Showing(run, claim.Known); shows {
			return Faulty, "has the fault"
		}
	}
	for _, run := range runs {
		if run.Err != nil || run.Died() {
			return Untestable, "passed over: it fails in another way"
		}
	}
	return Clean, "runs clean"
}
