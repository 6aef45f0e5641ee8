package triage

import (
	"bytes"
	"context"
	"slices"
	"time"

	"anvil/internal/crash"
	"anvil/internal/toolchain"
)

const (
	minimiseRuns = 4000
	minimiseTime = 20 * time.Second
	minimiseStep = 48 // candidates tried at once
)

// minimise removes ever smaller pieces for as long as the same fault shows on the same line.
func minimise(ctx context.Context, p *toolchain.Program, input []byte, fault toolchain.Fault) ([]byte, error) {
	kind := fault.Report.Kind
	// An input cut down to the edge of a limit would reproduce on this machine only.
	if fault.AtNoOnePlace() {
		return input, nil
	}
	how := toolchain.Replay{Time: time.Second, Leaks: kind == crash.Leak}
	deadline, budget := time.Now().Add(minimiseTime), minimiseRuns
	holds := func(run toolchain.Run) bool {
		f, ok := run.Fault()
		return ok && f.Signature.Equal(fault.Signature) && f.Stack[0] == fault.Stack[0] && f.Report.Access == fault.Report.Access
	}
	for size := len(input) / 2; size > 0; {
		shrunk := false
		// From the end, since a parser's bug seldom needs what comes after it.
		for end := len(input); end > 0; {
			if budget <= 0 || time.Now().After(deadline) {
				return input, nil
			}
			var candidates [][]byte
			var starts []int
			stride := size
			if len(input) <= 2*minimiseStep {
				stride = 1 // a record seldom starts on a multiple of its size
			}
			for ; end > 0 && len(candidates) < minimiseStep; end -= stride {
				start := max(end-size, 0)
				candidates, starts = append(candidates, slices.Concat(input[:start], input[end:])), append(starts, start)
			}
			runs, err := p.RunAll(ctx, candidates, how)
			if err != nil {
				return nil, err
			}
			budget -= len(runs)
			if i := slices.IndexFunc(runs, holds); i >= 0 {
				input, end, shrunk = candidates[i], starts[i], true
			}
		}
		switch {
		case size > 8:
			size = min(size/2, len(input))
		case size > 1 || !shrunk:
			size = min(size-1, len(input))
		}
	}
	return input, nil
}

// Neighbours are inputs a small change away: one of them is usually harmless, and others show
// whether a fix goes deeper than the one input.
func Neighbours(input []byte, kind crash.Kind) [][]byte {
	var near [][]byte
	most := 48
	if kind == crash.Timeout || len(input) > 64<<10 {
		most = 4 // each of these may be as slow or as large as the input
	}
	step := max(len(input)/most, 1)
	for at := len(input) - 1; at >= 0; at -= step {
		near = append(near, input[:at])
		for _, b := range []byte{0, input[at] - 1, input[at] + 1} {
			if b != input[at] {
				changed := slices.Clone(input)
				changed[at] = b
				near = append(near, changed)
			}
		}
	}
	for _, tail := range [][]byte{{0}, {'\n'}, make([]byte, 64), bytes.Repeat([]byte("a"), 300), make([]byte, 4096)} {
		near = append(near, slices.Concat(input, tail))
	}
	return append(near, []byte("a"), []byte("plain text\n"), make([]byte, 64))
}
