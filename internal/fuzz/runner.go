package fuzz

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"anvil/internal/failure"
	"anvil/internal/harness"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// runner is one harness and all that is known of how it fares. The campaign's lock guards what
// the scheduler reads; busy gives one worker the rest.
type runner struct {
	name      string
	technique string
	driver    toolchain.Driver
	written   *harness.Harness // nil unless anvil wrote it
	promise   float64
	home      string // the module that defines its entry point, if known

	state      record.HarnessState
	reason     string
	rested     bool // stalled in an earlier session, on this same code
	running    int
	slices     int
	spent      time.Duration
	quiet      time.Duration
	executions int64
	edges      map[toolchain.Flavour]int
	reach      toolchain.Measurement
	unmeasured bool
	modules    map[string]int // lines run in each
	findings   []string

	busy     sync.Mutex
	corpus   Corpus
	programs toolchain.Programs
	sorter   *triage.Sorter
}

func (r *runner) close() {
	r.programs.Close()
	if r.sorter != nil {
		r.sorter.Close()
	}
}

// program builds the harness for fuzzing or, in the Coverage flavour, for measuring.
func (c *campaign) program(ctx context.Context, r *runner, flavour toolchain.Flavour) (*toolchain.Program, error) {
	r.busy.Lock()
	defer r.busy.Unlock()
	link := (*toolchain.Library).Fuzzer
	if flavour == toolchain.Coverage {
		link = (*toolchain.Library).Replayer
	}
	return r.programs.Get(ctx, c.Build, flavour, r.driver, link)
}

// turn is one slice of time given to one harness.
type turn struct {
	*runner
	job     Job
	flavour toolchain.Flavour
	first   bool
}

// play fuzzes for one turn, and files what it finds. A harness that fails is set aside; any other error ends the campaign.
func (c *campaign) play(ctx context.Context, t turn) (err error) {
	if t.first {
		seeds := c.seeds
		if t.promise < 0.3 {
			seeds = seeds[:min(len(seeds), 8)]
		}
		if err := t.corpus.Add(slices.Concat(seeds, plainSeeds)); err != nil {
			return err
		}
	}
	if t.job.Program, err = c.program(ctx, t.runner, t.flavour); err != nil {
		return c.setAside(ctx, t.runner, err)
	}
	y, err := Run(ctx, c.Checker.TC, t.job)
	c.account(t, y)
	if err != nil {
		return err
	}
	crashes := y.Crashes
	if t.first {
		crashes = append(crashes, []byte{}) // the fuzzer passes over the empty input
	}
	own, err := c.sort(ctx, t.runner, crashes)
	switch {
	case err != nil:
		return err
	case own != "" && (t.written != nil || y.Stuck != ""):
		return c.setAside(ctx, t.runner, failure.No("%s", own))
	case y.Stuck != "":
		return c.setAside(ctx, t.runner, failure.No("the fuzzer cannot start: %s", y.Stuck))
	case t.first:
		return c.measure(ctx, t.runner)
	}
	return nil
}

func (c *campaign) account(t turn, y Yield) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.spent, t.executions, t.quiet = t.spent+y.Took, t.executions+y.Executions, t.quiet+y.Took
	// The debug build has edges of its own, so its first count is no growth.
	if y.Grew && (t.flavour == toolchain.Release || t.edges[t.flavour] > 0) {
		t.quiet = y.Quiet
	}
	t.edges[t.flavour], t.unmeasured = max(t.edges[t.flavour], y.Edges), true
}

func (c *campaign) sorterOf(r *runner) *triage.Sorter {
	if r.sorter == nil {
		r.sorter = &triage.Sorter{
			Checker: c.Checker, Session: c.Session, Build: c.Build, Driver: r.driver, Technique: r.technique, Generated: r.written != nil, Filing: &c.filing,
			Controls: func() [][]byte { return slices.Concat(c.seeds[:min(len(c.seeds), 32)], r.corpus.Inputs()) },
		}
	}
	return r.sorter
}

// sort triages crashes. It returns the first fault that was the harness's own doing, if any.
func (c *campaign) sort(ctx context.Context, r *runner, crashes [][]byte) (own string, err error) {
	if len(crashes) == 0 {
		return "", nil
	}
	r.busy.Lock()
	defer r.busy.Unlock()
	verdicts, bugs, err := c.sorterOf(r).Sort(ctx, crashes)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, bug := range bugs {
		if bug.Fate == triage.Filed {
			r.findings, r.quiet = append(r.findings, bug.Finding), 0
			c.Progress.Note("%s: %s %s (%s)", c.Build.Target.Name, bug.Finding, bug.Detail, bug.Evidence)
		}
	}
	for _, v := range verdicts {
		switch note := r.name + ": " + prose.Line(v.Detail); v.Fate {
		case triage.Known:
			c.result.SeenAgain = append(c.result.SeenAgain, v.Finding)
		case triage.NotTargets, triage.Unsteady, triage.CouldNotRun:
			if !slices.Contains(c.result.TurnedAway, note) {
				c.result.TurnedAway = append(c.result.TurnedAway, note)
			}
			if v.Fate == triage.NotTargets && own == "" && !strings.Contains(v.Detail, "leak") {
				own = v.Detail
			}
		}
	}
	return own, nil
}

// setAside gives a harness up, or falls back to its simpler form.
func (c *campaign) setAside(ctx context.Context, r *runner, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.state == record.Unusable {
		return nil
	}
	r.state, r.reason = record.Unusable, prose.Clip(prose.Line(cause.Error()), 600)
	if r.written != nil && r.written.Fallback != nil {
		simpler := c.writtenRunner(*r.written.Fallback, r.name+"-alone")
		simpler.promise = r.promise
		c.enlist(simpler)
	}
	return nil
}

// measure finds which lines the harness's corpus runs.
func (c *campaign) measure(ctx context.Context, r *runner) error {
	p, err := c.program(ctx, r, toolchain.Coverage)
	if err != nil {
		return c.setAside(ctx, r, err)
	}
	reach, err := p.Measure(ctx, r.corpus.Inputs())
	if err != nil {
		return err
	}
	modules := map[string]int{}
	for file := range reach.Lines {
		if ran, _ := reach.Lines.Count(file); ran > 0 {
			if m, ok := c.owners.Of(file); ok && m.InScope() {
				modules[m.Name] += ran
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.reach, r.modules, r.unmeasured = reach, modules, false
	return nil
}
