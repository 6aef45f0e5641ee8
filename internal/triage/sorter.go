// Package triage turns crashing inputs into minimised, distinct, verified findings.
package triage

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
)

// groupingTime is enough to tell a hang for grouping. Verification then allows the full limit.
const groupingTime = 2 * time.Second

// Sorter triages one driver's inputs on one build. Close it when done.
type Sorter struct {
	Checker   *evidence.Checker
	Session   *session.Session
	Build     *toolchain.Build
	Driver    toolchain.Driver
	Technique string
	// Generated is set for a harness that anvil wrote, which gets no benefit of the doubt.
	Generated bool
	// Controls returns inputs that are likely to run clean, the most trustworthy first.
	Controls func() [][]byte
	// Filing is held while a finding is compared with the others and filed. Sorters of one target share it.
	Filing *sync.Mutex

	programs map[toolchain.Flavour]*toolchain.Program
	settled  map[string]Verdict
}

// Fate is what became of an input or a bug.
type Fate string

// The fates.
const (
	Filed       Fate = "filed"
	Known       Fate = "known"
	NoFault     Fate = "no fault"
	NotTargets  Fate = "not the target's"
	Unsteady    Fate = "did not reproduce"
	CouldNotRun Fate = "could not run"
	Skipped     Fate = "skipped"
)

// Verdict is a fate with its reason.
type Verdict struct {
	Fate     Fate        `json:"fate"`
	Finding  string      `json:"finding,omitempty"`
	Evidence record.Rung `json:"evidence,omitempty"`
	Detail   string      `json:"detail,omitempty"`
}

// Bug is a group of inputs with one signature.
type Bug struct {
	Verdict
	Title     string `json:"title"`
	Inputs    []int  `json:"-"`
	Count     int    `json:"inputs"`
	Size      int    `json:"smallest_bytes"`
	Minimised int    `json:"minimised_bytes,omitempty"`

	fault   toolchain.Fault
	flavour toolchain.Flavour
}

// Close removes the sorter's programs.
func (s *Sorter) Close() {
	for _, p := range s.programs {
		p.Close()
	}
	s.programs = nil
}

func (s *Sorter) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	if p := s.programs[flavour]; p != nil {
		return p, nil
	}
	library, err := s.Build.Library(ctx, flavour)
	if err != nil {
		return nil, err
	}
	p, err := library.Replayer(ctx, s.Driver)
	if err != nil {
		return nil, err
	}
	if s.programs == nil {
		s.programs = map[toolchain.Flavour]*toolchain.Program{}
	}
	s.programs[flavour] = p
	return p, nil
}

// Sort groups inputs by fault and files each new bug. It returns a verdict for every input.
func (s *Sorter) Sort(ctx context.Context, inputs [][]byte) ([]Verdict, []*Bug, error) {
	verdicts, bugs, err := s.group(ctx, inputs)
	if err != nil {
		return nil, nil, err
	}
	for _, bug := range bugs {
		key := bug.fault.Signature.Key()
		if earlier, ok := s.settled[key]; ok {
			if bug.Verdict = earlier; earlier.Fate == Filed {
				bug.Fate = Known
			}
		} else if bug.Verdict, err = s.settle(ctx, bug, inputs); err != nil {
			return nil, nil, err
		}
		if s.settled == nil {
			s.settled = map[string]Verdict{}
		}
		// Another input may yet show an unsteady fault well; a hang costs too much to try twice.
		if bug.Fate != Unsteady || bug.fault.Report.Kind == crash.Timeout {
			s.settled[key] = bug.Verdict
		}
		for _, i := range bug.Inputs {
			verdicts[i] = bug.Verdict
		}
	}
	return verdicts, bugs, nil
}

// Faulting keeps the inputs that kill the release build outright. It is for made-up inputs so
// large that being slow on them is no fault.
func (s *Sorter) Faulting(ctx context.Context, inputs [][]byte) (faulting [][]byte, err error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	p, err := s.program(ctx, toolchain.Release)
	if err != nil {
		return nil, err
	}
	runs, err := p.RunAll(ctx, inputs, toolchain.Replay{Time: time.Second})
	for i, run := range runs {
		if run.Died() && run.Limit == "" {
			faulting = append(faulting, inputs[i])
		}
	}
	return faulting, err
}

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
	for _, flavour := range []toolchain.Flavour{toolchain.Release, toolchain.Debug} {
		if len(pending) == 0 {
			break
		}
		p, err := s.program(ctx, flavour)
		if err != nil {
			return nil, nil, err
		}
		runs, err := p.RunAll(ctx, pick(inputs, pending), toolchain.Replay{Time: groupingTime, Leaks: !s.Generated && flavour == toolchain.Release})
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
	return verdicts, gather(inputs, seen), nil
}

func pick(inputs [][]byte, indexes []int) [][]byte {
	picked := make([][]byte, len(indexes))
	for k, i := range indexes {
		picked[k] = inputs[i]
	}
	return picked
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

// harm prefers the plainest face of a bad index: a write to a read, and a named object to a wild address.
func harm(f toolchain.Fault) (n int) {
	if f.Report.Access == "write" {
		n += 2
	}
	if f.Report.Region != nil {
		n++
	}
	return n
}
