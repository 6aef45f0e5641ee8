package triage

import (
	"context"
	"slices"
	"time"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/toolchain"
)

const (
	mostControls = 96 // bounds each kind of candidate
	controlStep  = 32 // candidates compared at once
)

// findControl returns an input that runs clean through the same entry point, or nil. Of the first
// batch that has any, it takes the one that gets furthest through the driver, and then the most trustworthy.
func (s *Sorter) findControl(ctx context.Context, input []byte, bug *Bug) ([]byte, error) {
	p, err := s.program(ctx, toolchain.Release)
	if err != nil {
		return nil, err
	}
	var trusted [][]byte
	if s.Controls != nil {
		trusted = s.Controls()
	}
	kind := bug.fault.Report.Kind
	batches := slices.Concat(
		[][][]byte{trusted[:min(len(trusted), mostControls)]},
		slices.Collect(slices.Chunk(slices.Concat(s.harmless, Neighbours(input, kind)), controlStep)))
	for _, batch := range batches {
		runs, err := p.RunAll(ctx, batch, toolchain.Replay{Time: time.Second, Leaks: kind == crash.Leak})
		if err != nil {
			return nil, err
		}
		best := -1
		for i, run := range runs {
			fit := evidence.Unfit(p, run, bug.fault.Signature, bug.fault.Entry()) == ""
			if fit && (best < 0 || reach(run) > reach(runs[best])) {
				best = i
			}
		}
		if best >= 0 {
			return append([]byte{}, batch[best]...), nil
		}
	}
	return nil, nil
}

// reach scores how far a run got through the driver, and marks down one with any report.
func reach(run toolchain.Run) int {
	called := map[string]bool{}
	for _, call := range run.Calls {
		called[call.Function] = true
	}
	return 2*len(called) - min(len(run.Faults), 1)*3
}
