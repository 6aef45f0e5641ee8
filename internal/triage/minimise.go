package triage

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"anvil/internal/crash"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

const (
	minimiseTime = 20 * time.Second
	minimiseStep = 16 // candidates tried at once
	shortInput   = 64
	longInput    = 1024
)

// minimise cuts an input down for as long as the same fault shows on the same lines.
func minimise(ctx context.Context, p *toolchain.Program, input []byte, fault toolchain.Fault) ([]byte, error) {
	// An input cut down to the edge of a limit would reproduce on this machine only.
	if fault.AtNoOnePlace() {
		return input, nil
	}
	how := toolchain.Replay{Time: time.Second, Leaks: fault.Report.Kind == crash.Leak}
	// Two bugs under the same three functions differ only in the lines of the calls.
	top := func(f toolchain.Fault) []record.Frame { return f.Stack[:min(len(f.Stack), len(f.Signature.Frames))] }
	return shrink(input, time.Now().Add(minimiseTime), func(candidates [][]byte) (int, error) {
		runs, err := p.RunAll(ctx, candidates, how)
		return slices.IndexFunc(runs, func(run toolchain.Run) bool {
			f, ok := run.Fault()
			return ok && f.Signature.Equal(fault.Signature) && slices.Equal(top(f), top(fault)) && f.Report.Access == fault.Report.Access
		}), err
	})
}

// A cut is a piece to remove.
type cut struct{ start, end int }

// shrinker holds the smallest input so far. firstGood returns the first candidate that will do, or -1.
type shrinker struct {
	input     []byte
	deadline  time.Time
	firstGood func([][]byte) (int, error)
	tried     map[[sha256.Size]byte]bool // candidates repeat, as when any one of a run of bytes is cut
	err       error
}

// shrink removes pieces until none will go.
func shrink(input []byte, deadline time.Time, firstGood func([][]byte) (int, error)) ([]byte, error) {
	s := &shrinker{input: input, deadline: deadline, firstGood: firstGood, tried: map[[sha256.Size]byte]bool{}}
	for was := -1; was != len(s.input); {
		was = len(s.input)
		for size := (was + 1) / 2; size > 0; size /= 2 {
			for end := len(s.input); end > 0; {
				end = s.remove(evenPieces(end, size)).start
			}
		}
		s.remove(oddPieces(len(s.input)))
	}
	return s.input, s.err
}

// evenPieces start from the end, since a parser's bug seldom needs what comes after it.
func evenPieces(end, size int) (cuts []cut) {
	for ; end >= size && len(cuts) < longInput; end -= size {
		cuts = append(cuts, cut{end - size, end})
	}
	return cuts
}

// oddPieces are for records, which seldom start on a multiple of their size. A short input has
// every piece tried, largest first; a longer one its heads and its small pieces.
func oddPieces(n int) (cuts []cut) {
	for size := n; size > 0 && n <= longInput; size-- {
		for start := 0; start+size <= n && (start == 0 || n <= shortInput || size <= 8); start++ {
			cuts = append(cuts, cut{start, start + size})
		}
	}
	return cuts
}

// remove makes the first of the cuts that will do, and returns it, or else an empty one.
func (s *shrinker) remove(cuts []cut) cut {
	for len(cuts) > 0 && s.err == nil && time.Now().Before(s.deadline) {
		var batch []cut
		var candidates [][]byte
		for ; len(cuts) > 0 && len(batch) < minimiseStep; cuts = cuts[1:] {
			candidate := slices.Concat(s.input[:cuts[0].start], s.input[cuts[0].end:])
			if hash := sha256.Sum256(candidate); !s.tried[hash] {
				s.tried[hash], batch, candidates = true, append(batch, cuts[0]), append(candidates, candidate)
			}
		}
		var i int
		if i, s.err = s.firstGood(candidates); i >= 0 {
			s.input = candidates[i]
			return batch[i]
		}
	}
	return cut{}
}
