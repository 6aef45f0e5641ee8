package evidence

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

// A fault must show in hitsNeeded of at most mostRuns fresh sandboxes.
const (
	hitsNeeded = 3
	mostRuns   = 10
	steadyRate = 0.9
	// All ten runs are made unless they are slow, since three hits say little about a rate.
	slowRun = 2 * time.Second
)

var replay = toolchain.Replay{Leaks: true, Output: true}

// trial is one input's runs on one program.
type trial []toolchain.Run

// repeat runs an input in fresh sandboxes. Once they prove slow, it stops when settled says so.
func repeat(ctx context.Context, run func(context.Context) (toolchain.Run, error), settled func(trial) bool) (trial, error) {
	var t trial
	for _, size := range []int{hitsNeeded, mostRuns - hitsNeeded} {
		started, batch := time.Now(), make(trial, size)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(max(runtime.NumCPU(), hitsNeeded))
		for i := range batch {
			group.Go(func() (err error) {
				batch[i], err = run(ctx)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if t = append(t, batch...); time.Since(started) > slowRun && settled(t) {
			break
		}
	}
	return t, nil
}

func (t trial) count(is func(toolchain.Run) bool) (n int) {
	for _, run := range t {
		if is(run) {
			n++
		}
	}
	return n
}

// SameFault reports whether two signatures are one fault seen on two revisions or builds, where
// its callers may have been renamed.
func SameFault(a, b crash.Signature) bool {
	return a.Kind == b.Kind && len(a.Frames) > 0 && len(b.Frames) > 0 && a.Frames[0] == b.Frames[0]
}

// Showing returns the fault of a run that is s, if there is one.
func Showing(run toolchain.Run, s crash.Signature) (toolchain.Fault, bool) {
	if f, ok := run.Shows(s); ok {
		return f, true
	}
	i := slices.IndexFunc(run.Faults, func(f toolchain.Fault) bool { return f.Keyed() && SameFault(f.Signature, s) })
	if i < 0 {
		return toolchain.Fault{}, false
	}
	return run.Faults[i], true
}

// hits returns how many runs show s, and the first of them.
func (t trial) hits(s crash.Signature) (n int, run toolchain.Run, fault toolchain.Fault) {
	for _, r := range slices.Backward(t) {
		if f, ok := Showing(r, s); ok {
			n, run, fault = n+1, r, f
		}
	}
	return n, run, fault
}

// commonest is the fault of the target's own that most runs show.
func (t trial) commonest() (best toolchain.Fault, found bool) {
	most := 0
	for _, run := range t {
		if f, ok := run.Fault(); ok {
			if n, _, _ := t.hits(f.Signature); n > most {
				most, best = n, f
			}
		}
	}
	return best, most > 0
}

func (e *Examination) trial(ctx context.Context, flavour toolchain.Flavour) (trial, error) {
	if t, ok := e.trials[flavour]; ok {
		return t, nil
	}
	p, err := e.program(ctx, flavour)
	if err != nil {
		return nil, err
	}
	t, err := repeat(ctx, func(ctx context.Context) (toolchain.Run, error) { return p.Run(ctx, e.Input, replay) }, func(t trial) bool {
		f, _ := t.commonest()
		n, _, _ := t.hits(f.Signature)
		return n == len(t) || t.count(func(r toolchain.Run) bool { return r.Limit != "" }) == len(t)
	})
	if err == nil {
		e.trials[flavour] = t
	}
	return t, err
}

// Gravity orders what one input can show in the two sanitized flavours; the lowest is its key.
// So an assert that guards a real fault is keyed on that fault. It is -1 for what does not count.
func Gravity(f toolchain.Fault, flavour toolchain.Flavour) int {
	debug, kind := flavour == toolchain.Debug, f.Report.Kind
	switch {
	case debug && kind == crash.Timeout:
		return -1 // unoptimised code is merely slow
	case kind == crash.Leak:
		return 4
	case f.Report.Fatal && !debug:
		return 0
	case f.Report.Fatal && kind != crash.Assertion:
		return 1
	case !debug:
		return 2
	}
	return 3
}

// choose picks the fault that the claim is about, and the flavour that shows it best.
func (e *Examination) choose(ctx context.Context) (s crash.Signature, flavour toolchain.Flavour, err error) {
	best, most := -1, 0
	for _, fl := range []toolchain.Flavour{toolchain.Release, toolchain.Debug} {
		t, err := e.trial(ctx, fl)
		if err != nil {
			return s, flavour, err
		}
		f, found := t.commonest()
		if e.Known.Kind != "" {
			var n int
			n, _, f = t.hits(e.Known)
			found = n > 0
		}
		n, _, _ := t.hits(f.Signature)
		gravity := Gravity(f, fl)
		if found && gravity >= 0 && (best < 0 || most < hitsNeeded && n > most || gravity < best && n >= hitsNeeded) {
			best, most, s, flavour = gravity, n, f.Signature, fl
		}
		if most >= hitsNeeded && (best == 0 || e.Known.Kind != "") {
			break
		}
	}
	return s, flavour, nil
}

func (e *Examination) reproduce(ctx context.Context, d *receipt.Draft) (err error) {
	if len(e.Input) > toolchain.MaxInputSize {
		return failure.Blocked("the input is over the limit of %d MiB", toolchain.MaxInputSize>>20)
	}
	if e.build, err = e.checker.TC.Build(ctx, e.Target, e.Tree, e.Config); err != nil {
		return err
	}
	if refusal, err := e.refusal(ctx, toolchain.Release); err != nil || refusal != "" {
		return cmp.Or(err, conclude(d, record.DidNotHold, "%s", refusal))
	}
	signature, flavour, err := e.choose(ctx)
	if err != nil {
		return err
	}
	if flavour == "" {
		return e.nothingShown(d)
	}
	if refusal, err := e.refusal(ctx, flavour); err != nil || refusal != "" {
		return cmp.Or(err, conclude(d, record.DidNotHold, "%s", refusal))
	}
	hits, run, fault := e.trials[flavour].hits(signature)
	d.Hits, d.Runs = hits, len(e.trials[flavour])
	d.Flaky = float64(d.Hits) < steadyRate*float64(d.Runs)
	d.Signature, d.Stack = toolchain.Stored(fault.Signature), CallPath(fault)
	d.Commands, d.Body = append(slices.Clone(e.programs[flavour].Commands), replay.Command()), prose.Fenced(fault.Text())
	if hits < hitsNeeded {
		return conclude(d, record.DidNotHold, "%s showed in only %d of %d runs, and %d are needed", fault.Title(), d.Hits, d.Runs, hitsNeeded)
	}
	e.Fault, e.Flavour, e.run = &fault, flavour, run
	if d.Entry, err = e.entry(ctx); err != nil {
		e.Fault = nil
		return err
	}
	e.Reachability = fmt.Sprintf("Reached from a driver through %s, which the public headers do not declare.", d.Entry.Function)
	if d.Entry.Public {
		e.Reachability = fmt.Sprintf("Reached from a driver through the public function %s.", d.Entry.Function)
	}
	return conclude(d, record.Held, "%s showed in %d of %d runs of the %s build%s", fault.Title(), d.Hits, d.Runs, flavour, map[bool]string{true: ", so it is flaky"}[d.Flaky])
}

// CallPath is a fault's own frames with each repeat left out, so that recursion stays short.
func CallPath(f toolchain.Fault) []record.Frame {
	seen := map[record.Frame]bool{}
	return slices.DeleteFunc(slices.Clone(f.Stack), func(frame record.Frame) bool {
		repeat := seen[frame]
		seen[frame] = true
		return repeat
	})
}

// nothingShown says what happened in place of a fault in the target's own code.
func (e *Examination) nothingShown(d *receipt.Draft) error {
	runs := slices.Concat(e.trials[toolchain.Release], e.trials[toolchain.Debug])
	d.Runs, d.Commands = len(runs), append(slices.Clone(e.programs[toolchain.Release].Commands), replay.Command())
	var note string
	if edited := slices.DeleteFunc(slices.Clone(e.build.Edited), func(f string) bool { return !toolchain.IsNative(f) }); len(edited) > 0 {
		note = "; the recipe's edits to " + prose.Few(edited, 3) + " were undone, since anvil builds only the pinned source"
	}
	for _, run := range runs {
		if len(run.Faults) == 0 || e.Known.Kind != "" && !run.Died() {
			continue
		}
		f := run.Faults[0]
		d.Body = prose.Fenced(f.Text())
		// Marks the run as not clean, so that it never reads as a fix.
		d.Signature = record.Signature{Version: crash.SignatureVersion, Kind: string(f.Report.Kind), Frames: []string{f.Where}}
		switch {
		case f.Origin == toolchain.Unmapped:
			return failure.Blocked("the fault is in %s, which is in no module", f.Where).Hint("run `anvil map %s`", e.Target.Name)
		case f.Origin == toolchain.Own && f.Unkeyed != "":
			return failure.Blocked("%s", f.Unkeyed)
		case f.Origin == toolchain.Own && e.Known.Kind != "":
			d.Signature = toolchain.Stored(f.Signature)
			return conclude(d, record.DidNotHold, "the recorded fault does not show, but a different one does: %s", f.Title())
		case f.Origin == toolchain.Own:
			return conclude(d, record.DidNotHold, "only the unoptimised build is slow on this input")
		}
		whose := map[toolchain.Origin]string{
			toolchain.InDriver:  "the driver's own code, or a copy of target code inside it",
			toolchain.Borrowed:  "vendored or third-party code that the driver calls itself",
			toolchain.Generated: "code that the recipe generated",
			toolchain.InRuntime: "no code of the target's",
		}
		return conclude(d, record.DidNotHold, "the %s is not the target's: it is in %s%s", f.Title(), whose[f.Origin], note)
	}
	i := max(slices.IndexFunc(runs, toolchain.Run.Died), 0)
	if runs[i].Died() {
		d.Signature = record.Signature{Version: crash.SignatureVersion, Kind: string(crash.UnknownCrash), Frames: []string{}}
	}
	if strings.Contains(string(runs[i].Stderr)+string(runs[i].Stdout), "Sanitizer") {
		note += "; a report that the driver prints itself does not count"
	}
	return conclude(d, record.DidNotHold, "no sanitizer saw a fault in %d runs: the driver %s%s", d.Runs, runs[i].Ending(), note)
}
