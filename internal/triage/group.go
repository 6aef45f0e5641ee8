package triage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/toolchain"
)

// groupingTime is enough to suspect a hang. One that is to stand for others gets the full limit.
const groupingTime = 2 * time.Second

type sighting struct {
	fault   toolchain.Fault
	flavour toolchain.Flavour
	gravity int
}

// group replays every input on the release build, and on the debug build if it did not die there.
func (s *Sorter) group(ctx context.Context, inputs [][]byte) ([]Verdict, []*Bug, error) {
	verdicts, seen := make([]Verdict, len(inputs)), make([]*sighting, len(inputs))
	pending := make([]int, len(inputs))
	for i := range pending {
		pending[i], verdicts[i] = i, Verdict{Fate: NoFault}
	}
	slices.SortStableFunc(pending, func(a, b int) int { return len(inputs[a]) - len(inputs[b]) })
	for _, flavour := range []toolchain.Flavour{toolchain.Release, toolchain.Debug} {
		runs, err := s.replay(ctx, flavour, inputs, pending)
		if err != nil {
			return nil, nil, err
		}
		var alive []int
		for k, run := range runs {
			i := pending[k]
			if f, ok := run.Fault(); ok {
				if g := evidence.Gravity(f, flavour); g >= 0 && (seen[i] == nil || g < seen[i].gravity) {
					seen[i] = &sighting{f, flavour, g}
				}
			} else if verdicts[i].Fate == NoFault {
				verdicts[i] = unowned(run, flavour)
			}
			if !run.Died() {
				alive = append(alive, i)
			}
		}
		pending = alive
	}
	for _, i := range slices.Backward(pending) {
		if seen[i] == nil && verdicts[i].Fate == NoFault && len(s.harmless) < mostControls {
			s.harmless = append(s.harmless, inputs[i])
		}
	}
	return verdicts, gather(inputs, seen), nil
}

// replay runs the chosen inputs, which come smallest first.
func (s *Sorter) replay(ctx context.Context, flavour toolchain.Flavour, inputs [][]byte, chosen []int) ([]toolchain.Run, error) {
	if len(chosen) == 0 {
		return nil, nil
	}
	p, err := s.program(ctx, flavour)
	if err != nil {
		return nil, err
	}
	picked := make([][]byte, len(chosen))
	for k, i := range chosen {
		picked[k] = inputs[i]
	}
	leaks := !s.Generated && flavour == toolchain.Release
	runs, err := p.RunAll(ctx, picked, toolchain.Replay{Time: groupingTime, Leaks: leaks})
	// A generated harness's inputs come from anvil's own fuzzing, which has already allowed the full limit.
	if err != nil || flavour != toolchain.Release || s.Generated {
		return runs, err
	}
	// A slow input may end well, or in another fault. Once one truly hangs, the rest are taken to.
	hangs := map[string]bool{}
	for k, run := range runs {
		f, _ := run.Fault()
		_, settled := s.settled[f.Signature.Key()]
		if run.Limit != "time" || settled || hangs[f.Signature.Key()] {
			continue
		}
		again, err := p.RunAll(ctx, picked[k:k+1], toolchain.Replay{Leaks: leaks})
		if err != nil {
			return nil, err
		}
		runs[k], hangs[f.Signature.Key()] = again[0], again[0].Limit == "time"
	}
	return runs, nil
}

// unowned words a run that shows no fault of the target's own.
func unowned(run toolchain.Run, flavour toolchain.Flavour) Verdict {
	switch {
	case run.Err != nil:
		return Verdict{Fate: CouldNotRun, Detail: run.Err.Error()}
	case run.Limit == "time" && flavour == toolchain.Debug:
	case len(run.Faults) > 0 && run.Faults[0].Origin == toolchain.Unmapped:
		return Verdict{Fate: CouldNotRun, Detail: run.Faults[0].Title() + " is in no module; run `anvil map`"}
	case len(run.Faults) > 0 && run.Faults[0].Unkeyed != "":
		return Verdict{Fate: CouldNotRun, Detail: run.Faults[0].Unkeyed}
	case len(run.Faults) > 0:
		return Verdict{Fate: NotTargets, Detail: run.Faults[0].Title()}
	case run.Died():
		return Verdict{Fate: CouldNotRun, Detail: "the driver " + run.Ending() + " with no report"}
	}
	return Verdict{Fate: NoFault}
}

// gather makes one bug of each signature, gravest first, with its inputs smallest first.
func gather(inputs [][]byte, seen []*sighting) []*Bug {
	var order []int
	for i, sight := range seen {
		if sight != nil {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(seen[a].gravity-seen[b].gravity, harm(seen[b].fault)-harm(seen[a].fault), len(inputs[a])-len(inputs[b]))
	})
	var bugs []*Bug
	byKey := map[string]*Bug{}
	for _, i := range order {
		f := seen[i].fault
		bug := byKey[f.Signature.Key()]
		if bug == nil {
			bug = &Bug{Title: f.Title(), Size: len(inputs[i]), fault: f, flavour: seen[i].flavour}
			byKey[f.Signature.Key()], bugs = bug, append(bugs, bug)
		}
		bug.Inputs, bug.Count = append(bug.Inputs, i), bug.Count+1
	}
	return bugs
}

// harm prefers the plainest face of a bad index: a write to a read, and a live object's edge to
// freed memory or a wild address.
func harm(f toolchain.Fault) (n int) {
	if f.Report.Access == "write" {
		n += 2
	}
	if f.Report.Region != nil && f.Report.Class().Impact != crash.Lifetime {
		n++
	}
	return n
}
