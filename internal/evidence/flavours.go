package evidence

import (
	"context"
	"slices"
	"sync"

	"anvil/internal/crash"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

// reproduceAndCompare also says which kinds of build show the fault. That informs a person, and moves no rung.
func (e *Examination) reproduceAndCompare(ctx context.Context, d *receipt.Draft) error {
	if err := e.reproduce(ctx, d); err != nil || e.Fault == nil {
		return err
	}
	failed := e.sampleAll(ctx)
	isUB := func(f toolchain.Fault) bool { return f.Report.Tool == crash.UBSan }
	for _, view := range []struct {
		name    string
		flavour toolchain.Flavour
		sees    func(toolchain.Fault) bool
	}{
		{"debug with ASan", toolchain.Debug, func(f toolchain.Fault) bool { return !isUB(f) }},
		{"debug with UBSan", toolchain.Debug, isUB},
		{"release with sanitizers", toolchain.Release, func(toolchain.Fault) bool { return true }},
		{"release with no sanitizer", toolchain.Plain, nil},
	} {
		seen := record.FlavourSeen{Name: view.name, Outcome: record.DidNotHold}
		run, err := e.samples[view.flavour], failed[view.flavour]
		faults := slices.DeleteFunc(slices.Clone(run.Faults), func(f toolchain.Fault) bool { return view.sees == nil || !view.sees(f) })
		same := slices.IndexFunc(faults, e.atSamePlace)
		switch {
		case err != nil:
			seen.Outcome, seen.Saw = record.CouldNotRun, prose.Clip(prose.Line(err.Error()), 200)
		case view.sees == nil:
			if seen.Saw = run.Ending(); run.Died() {
				seen.Outcome = record.Held
			}
		case same >= 0:
			seen.Outcome, seen.Saw = record.Held, faults[same].Title()
		case len(faults) > 0:
			seen.Saw = faults[0].Title()
		default:
			seen.Saw = "no report"
		}
		d.Flavours = append(d.Flavours, seen)
	}
	return nil
}

// atSamePlace allows for two sanitizers, or two callers, having different words for one fault.
func (e *Examination) atSamePlace(f toolchain.Fault) bool {
	return f.Keyed() && (SameFault(f.Signature, e.Fault.Signature) || f.Stack[0] == e.Fault.Stack[0])
}

// sampleAll keeps one run of each flavour. They go side by side, since a hang costs each its whole time limit.
func (e *Examination) sampleAll(ctx context.Context) map[toolchain.Flavour]error {
	flavours := []toolchain.Flavour{toolchain.Release, toolchain.Debug, toolchain.Plain}
	runs, errs := make([]toolchain.Run, len(flavours)), make([]error, len(flavours))
	var group sync.WaitGroup
	for i, flavour := range flavours {
		group.Go(func() { runs[i], errs[i] = e.sample(ctx, flavour) })
	}
	group.Wait()
	failed := map[toolchain.Flavour]error{}
	for i, flavour := range flavours {
		e.samples[flavour], failed[flavour] = runs[i], errs[i]
	}
	return failed
}

// sample returns a run on one flavour, and prefers one that shows the fault.
func (e *Examination) sample(ctx context.Context, flavour toolchain.Flavour) (toolchain.Run, error) {
	if t := e.trials[flavour]; t != nil {
		if n, run, _ := t.hits(e.Fault.Signature); n > 0 {
			return run, nil
		}
		return t[0], nil
	}
	// One look at a flavour needs no guards.
	library, err := e.build.Library(ctx, flavour)
	if err != nil {
		return toolchain.Run{}, err
	}
	p, err := library.Replayer(ctx, e.Driver)
	if err != nil {
		return toolchain.Run{}, err
	}
	defer p.Close()
	return p.Run(ctx, e.Input, replay)
}

// guardingAssert is the assertion that hides a release build's fault in the debug build, if there is one.
func (e *Examination) guardingAssert() record.Signature {
	debug := e.samples[toolchain.Debug]
	if f, ok := debug.Fault(); ok && f.Report.Kind == crash.Assertion && e.Flavour == toolchain.Release {
		return toolchain.Stored(f.Signature)
	}
	return record.Signature{}
}
