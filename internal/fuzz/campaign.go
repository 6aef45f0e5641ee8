package fuzz

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/evidence"
	"anvil/internal/harness"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// The techniques that the built-in worker performs.
const (
	ShippedHarnesses = "shipped-harnesses"
	APIFuzzing       = "api-fuzzing"
)

// Progress shows a person what is going on.
type Progress interface {
	// Note is a line that stays.
	Note(format string, args ...any)
	// Status replaces the last status, and counts down to until.
	Status(until time.Time, text string)
}

// Plan is one configuration's fuzzing in one research session.
type Plan struct {
	Checker  *evidence.Checker
	Session  *session.Session
	Build    *toolchain.Build
	Progress Progress
	For      time.Duration
	Started  time.Time // when For began, which was before the build
	// Techniques are those to perform, with the share of lines at which each completes.
	Techniques map[string]float64
	// Scores is the ranking, by module.
	Scores map[string]float64
	// Module, if set, keeps only the harnesses that reach it.
	Module string
	// Harness, if set, is the only one to run: a file in the target's harnesses folder.
	Harness string
	// Cores is how many harnesses run at once; the default is one on each.
	Cores int
	// Earlier is each harness's last record. One that stalled on the same code rests.
	Earlier map[string]record.HarnessRun
}

// Result is what a campaign has to tell.
type Result struct {
	Harnesses  []record.HarnessRun
	Attempts   []record.Attempt
	Rested     int      // harnesses that earlier sessions had run until they stalled
	Measured   bool     // whether Unreached was measured
	Unreached  []string // public functions that nothing ran
	Unwritten  []harness.Skip
	TurnedAway []string // faults that are no finding, each with why
	SeenAgain  []string // findings that were hit again
}

type campaign struct {
	Plan
	owners     *record.Owners
	library    *toolchain.Library
	seeds      [][]byte
	dictionary []byte
	topScore   float64
	deadline   time.Time
	filing     sync.Mutex

	mu      sync.Mutex
	runners []*runner
	result  Result
}

// Campaign runs the harnesses that a target has, then writes its own for the public functions
// that those do not call. With an error it still returns what was done, as unfinished.
func Campaign(ctx context.Context, plan Plan) (Result, error) {
	c := &campaign{Plan: plan, owners: record.NewOwners(plan.Build.Target.Modules), topScore: 0.01}
	for _, score := range plan.Scores {
		c.topScore = max(c.topScore, score)
	}
	defer func() {
		for _, r := range c.runners {
			r.close()
		}
	}()
	err := c.run(ctx)
	if err == nil {
		err = c.conclude(ctx)
	}
	if err != nil {
		c.result.Attempts = c.unfinished(err)
	}
	c.result.Harnesses = c.records()
	return c.result, err
}

func (c *campaign) run(ctx context.Context) (err error) {
	b := c.Build
	if c.library, err = b.Library(ctx, toolchain.Release); err != nil {
		return err
	}
	if c.seeds, err = Seeds(c.Checker.WS, b.Target.Name, b.Tree); err != nil {
		return err
	}
	if c.dictionary, err = Dictionary(b.Target, b.Tree); err != nil {
		return err
	}
	if err := c.enlistExisting(); err != nil {
		return err
	}
	for _, flavour := range []toolchain.Flavour{toolchain.Debug, toolchain.Coverage} {
		if _, err := b.Library(ctx, flavour); err != nil {
			return err
		}
	}
	// A slow build must not leave a run with no fuzzing at all.
	left := max(c.For-time.Since(c.Started), c.For/2)
	end := time.Now().Add(left)
	if _, writes := c.Techniques[APIFuzzing]; writes && c.Harness == "" {
		c.deadline = time.Now().Add(max(left/2, shortestTurn))
		if err := c.share(ctx, func(r *runner) bool { return r.slices == 0 }); err != nil {
			return err
		}
		if err := c.enlistWritten(ctx); err != nil {
			return err
		}
	}
	c.deadline = time.Now().Add(max(time.Until(end), shortestTurn))
	return c.share(ctx, func(*runner) bool { return true })
}

// Shipped lists the libFuzzer harnesses in a target's source.
func Shipped(b *toolchain.Build) (map[string]toolchain.Driver, error) {
	owners, drivers := record.NewOwners(b.Target.Modules), map[string]toolchain.Driver{}
	for _, f := range b.Tree.Files {
		if m, _ := owners.Of(f.Path); !toolchain.IsDriverName(f.Path) || m.Vendored || f.Link != "" {
			continue
		}
		source, err := b.Tree.ReadFile(f.Path)
		if err != nil {
			return nil, err
		}
		if toolchain.HasFuzzEntry(source) {
			drivers[f.Path] = toolchain.Driver{Name: path.Base(f.Path), Source: source}
		}
	}
	return drivers, nil
}

func (c *campaign) enlistExisting() error {
	if _, wanted := c.Techniques[ShippedHarnesses]; wanted {
		shipped, err := Shipped(c.Build)
		if err != nil {
			return err
		}
		for _, file := range slices.Sorted(maps.Keys(shipped)) {
			c.enlist(&runner{name: file, technique: ShippedHarnesses, driver: shipped[file], promise: 1})
		}
	}
	// The target's own harnesses serve whichever other technique is being performed.
	for technique := range c.Techniques {
		if technique == ShippedHarnesses {
			continue
		}
		files, err := c.Checker.WS.Files(workspace.HarnessesDir(c.Build.Target.Name))
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if toolchain.IsDriverName(name) && (c.Harness == "" || c.Harness == name) {
				c.enlist(&runner{name: "harnesses/" + name, technique: technique, driver: toolchain.Driver{Name: name, Source: files[name]}, promise: 1})
			}
		}
	}
	return nil
}

// enlistWritten gives most time to functions that no harness reaches. A likely parser gets some
// even if one does, since a harness that pads or terminates its input hides a short over-read.
func (c *campaign) enlistWritten(ctx context.Context) error {
	public, err := c.Build.API(ctx)
	if err != nil {
		return err
	}
	var planned []harness.Harness
	planned, c.result.Unwritten = harness.Plan(public, c.library.Defines, c.Build.IncludeName)
	called := map[string]bool{}
	for _, r := range c.runners {
		if r.state != record.Unusable {
			maps.Copy(called, toolchain.ReadC(r.driver.Source).Words())
		}
	}
	for _, h := range planned {
		r := c.writtenRunner(h, h.Name)
		if called[h.Entry.Base()] {
			r.promise *= 0.4
		}
		if !called[h.Entry.Base()] || h.Promise >= 0.5 {
			c.enlist(r)
		}
	}
	return nil
}

func (c *campaign) writtenRunner(h harness.Harness, name string) *runner {
	file, _ := c.Build.Original(c.library.Defined[h.Entry.Symbol])
	home, _ := c.owners.Of(file)
	driver := toolchain.Driver{Name: name + map[bool]string{false: ".c", true: ".cc"}[h.CXX], Source: []byte(h.Source)}
	return &runner{name: name, technique: APIFuzzing, driver: driver, written: &h, promise: max(h.Promise, 0.01), home: home.Name}
}

var notInFileName = regexp.MustCompile(`[^\w.-]+`)

// enlist adds a harness, and resumes it from its last record.
func (c *campaign) enlist(r *runner) {
	r.state, r.edges = record.Growing, map[toolchain.Flavour]int{}
	r.corpus = Corpus(c.Checker.WS.Cache("corpus", c.Build.Target.Name, notInFileName.ReplaceAllString(r.name, "_")))
	if was, ok := c.Earlier[r.name]; ok && was.State == record.Stalled && was.Fingerprint == c.fingerprint(r, was.Modules) {
		r.edges[toolchain.Release], r.quiet = was.Edges, time.Duration(was.Quiet)*time.Second
		// The second makes up for the record's rounding.
		if r.rested = r.quiet+time.Second > c.patience(r); r.rested {
			r.state = record.Stalled
		} else if len(r.corpus.Inputs()) == 0 {
			r.edges[toolchain.Release], r.quiet = 0, 0
		}
	}
	c.runners = append(c.runners, r)
}

// fingerprint changes with anything that could let a stalled harness get further.
func (c *campaign) fingerprint(r *runner, modules []string) string {
	parts := []string{string(r.driver.Source), c.Build.Recipe, strings.Join(c.Build.Dependencies, " ")}
	for _, seed := range c.seeds {
		parts = append(parts, nameOf(seed))
	}
	for _, f := range c.Build.Tree.Files {
		// Any header may be compiled into the code that it reaches.
		if m, _ := c.owners.Of(f.Path); slices.Contains(modules, m.Name) || m.InScope() && toolchain.IsNative(f.Path) && !toolchain.IsDriverName(f.Path) {
			parts = append(parts, f.Hash)
		}
	}
	return receipt.Short([]byte(strings.Join(parts, "\x00")))
}

func (c *campaign) ran() bool {
	return slices.ContainsFunc(c.runners, func(r *runner) bool { return r.slices > 0 })
}

// conclude measures every harness, the resting ones too, since a module's share is of them all.
func (c *campaign) conclude(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	ran := c.ran()
	for _, r := range slices.Clone(c.runners) {
		if r.rested {
			c.result.Rested++
		}
		group.Go(func() error {
			if r.rested && ran && len(r.corpus.Inputs()) > 0 {
				defer r.close()
				return c.measure(groupCtx, r)
			}
			return c.retire(groupCtx, r)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.report(ctx)
}

func (c *campaign) records() []record.HarnessRun {
	var runs []record.HarnessRun
	for _, r := range c.runners {
		if r.rested {
			continue
		}
		modules := slices.Sorted(maps.Keys(r.modules))
		run := record.HarnessRun{
			Name: r.name, State: r.state, Reason: r.reason, Seconds: int(r.spent.Round(time.Second).Seconds()), Quiet: int(r.quiet.Seconds()),
			Executions: r.executions, Edges: r.edges[toolchain.Release], Modules: modules,
		}
		if r.state == record.Stalled {
			run.Fingerprint = c.fingerprint(r, modules)
		}
		if c.Build.Config != record.DefaultConfig {
			run.Config = c.Build.Config
		}
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b record.HarnessRun) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return runs
}
