// Package triage turns crashing inputs into minimised, distinct, verified findings.
package triage

import (
	"context"
	"sync"
	"time"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
)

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

	programs toolchain.Programs
	settled  map[string]Verdict // by signature
	harmless [][]byte           // inputs that turned out to run clean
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
func (s *Sorter) Close() { s.programs.Close() }

func (s *Sorter) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	link := (*toolchain.Library).Replayer
	if flavour == toolchain.Release {
		link = (*toolchain.Library).Inspected // the search for a control needs to see the driver's calls
	}
	return s.programs.Get(ctx, s.Build, flavour, s.Driver, link)
}

// Sort groups inputs by fault and files each new bug. It returns a verdict for every input.
func (s *Sorter) Sort(ctx context.Context, inputs [][]byte) ([]Verdict, []*Bug, error) {
	verdicts, bugs, err := s.group(ctx, inputs)
	if err != nil {
		return nil, nil, err
	}
	for _, bug := range bugs {
		if bug.Verdict, err = s.judge(ctx, bug, inputs); err != nil {
			return nil, nil, err
		}
		for _, i := range bug.Inputs {
			verdicts[i] = bug.Verdict
		}
	}
	return verdicts, bugs, nil
}

// mostTries is how many of a bug's inputs get a turn before it counts as not reproduced.
const mostTries = 3

// judge settles each signature once.
func (s *Sorter) judge(ctx context.Context, bug *Bug, inputs [][]byte) (v Verdict, err error) {
	key := bug.fault.Signature.Key()
	if v, ok := s.settled[key]; ok {
		if v.Fate == Filed {
			v.Fate = Known
		}
		return v, nil
	}
	for _, i := range bug.Inputs[:min(len(bug.Inputs), mostTries)] {
		if v, err = s.settle(ctx, bug, inputs[i]); err != nil {
			return v, err
		}
		// Another input may yet show an unsteady fault well; a hang costs too much to try twice.
		if v.Fate != Unsteady || bug.fault.Report.Kind == crash.Timeout {
			if s.settled == nil {
				s.settled = map[string]Verdict{}
			}
			s.settled[key] = v
			break
		}
	}
	return v, nil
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
