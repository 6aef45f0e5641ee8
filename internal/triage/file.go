package triage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Names of a finding's inputs in its folder.
const (
	InputName   = "input"
	ControlName = "control"
)

// settle minimises a bug's smallest input, finds a control, climbs the ladder and files what holds.
func (s *Sorter) settle(ctx context.Context, bug *Bug, inputs [][]byte) (Verdict, error) {
	s.Filing.Lock()
	defer s.Filing.Unlock()
	if v, err := s.known(bug.fault); err != nil || v.Fate == Known {
		return v, err
	}
	s.Checker.TC.Progress("%s: verifying %s", s.Build.Target.Name, bug.Title)
	p, err := s.program(ctx, bug.flavour)
	if err != nil {
		return Verdict{}, err
	}
	original := inputs[bug.Inputs[0]]
	small, err := minimise(ctx, p, original, bug.fault)
	if err != nil {
		return Verdict{}, err
	}
	// A fault that comes and goes can be lost in minimising, so the input as found gets a turn too.
	var e *evidence.Examination
	for _, input := range slices.CompactFunc([][]byte{small, original}, slices.Equal) {
		claim := evidence.Claim{Target: s.Build.Target, Tree: s.Build.Tree, Driver: s.Driver, Input: input}
		if s.Build.Config != record.DefaultConfig {
			claim.Config = s.Build.Config
		}
		if claim.Control, err = s.findControl(ctx, input, bug); err != nil {
			return Verdict{}, err
		}
		if claim.Control == nil && s.Generated {
			return Verdict{Fate: NotTargets, Detail: bug.Title + ": the harness fails on every input tried"}, nil
		}
		if e, err = s.Checker.Climb(ctx, claim, nil); err != nil {
			return Verdict{}, err
		}
		if e.Fault != nil {
			break
		}
	}
	switch first := e.Drafts[0]; {
	case first.Outcome == record.CouldNotRun:
		return Verdict{Fate: CouldNotRun, Detail: first.Summary}, nil
	case e.Fault == nil:
		return Verdict{Fate: Unsteady, Detail: first.Summary}, nil
	case e.Misuse != "":
		return Verdict{Fate: NotTargets, Detail: bug.Title + ": the harness causes it: " + e.Misuse}, nil
	// Reading past an input that went in through a struct is the one doubt that a harness of anvil's does not earn.
	case e.Doubt != "" && s.Generated && e.Fault.Report.Class().Impact != crash.MemoryRead:
		return Verdict{Fate: NotTargets, Detail: bug.Title + ": the harness may cause it: " + e.Doubt}, nil
	}
	if v, err := s.known(*e.Fault); err != nil || v.Fate == Known {
		return v, err
	}
	bug.Minimised = len(e.Input)
	return s.file(e, len(original))
}

// known finds a finding, whatever its status, that already is this bug.
func (s *Sorter) known(fault toolchain.Fault) (Verdict, error) {
	w := s.Checker.WS
	rubric, err := workspace.Read[record.Rubric](w.Reader, workspace.RubricPath)
	if err != nil {
		return Verdict{}, err
	}
	severity := rubric.Value.Severity[string(fault.Report.Class().Impact)]
	docs, _ := w.Findings(s.Build.Target.Name)
	for _, exact := range []bool{true, false} {
		for _, f := range workspace.Values(docs) {
			same := fault.Signature.Equal(toolchain.Live(f.Signature)) || fault.Signature.Equal(toolchain.Live(f.Assert))
			if !exact {
				same = sameBug(fault, f) && f.Severity.Height() >= severity.Height()
			}
			if same && f.Evidence.Height() >= record.Reproduced.Height() {
				v := Verdict{Fate: Known, Finding: f.ID, Evidence: f.Evidence, Detail: f.Title}
				if f.Status == record.Duplicate {
					v.Finding = f.DuplicateOf
				}
				return v, nil
			}
		}
	}
	return Verdict{}, nil
}

// sameBug sees through what splits one mistake into several signatures: a wrapper around the
// entry point, where a bad index happens to land, and the shape of a recursion.
func sameBug(fault toolchain.Fault, f record.Finding) bool {
	a, b := fault.Signature, toolchain.Live(f.Signature)
	if a.Kind == crash.StackOverflow || b.Kind == crash.StackOverflow {
		return a.Kind == b.Kind && slices.ContainsFunc(a.Frames, func(name string) bool { return slices.Contains(b.Frames, name) })
	}
	top := fault.Stack[0]
	sameCaller := len(a.Frames) < 2 || len(b.Frames) < 2 || a.Frames[1] == b.Frames[1]
	return top.File == f.File && top.Line == f.Line && top.Function == f.Function && sameCaller && (a.Kind == crash.Leak) == (b.Kind == crash.Leak)
}

func (s *Sorter) file(e *evidence.Examination, originalSize int) (Verdict, error) {
	f := record.Finding{Title: e.Fault.Title(), Technique: s.Technique, Config: e.Config, Driver: s.Driver.Name, Input: InputName}
	files := map[string][]byte{f.Driver: s.Driver.Source, InputName: e.Input}
	if e.Control != nil {
		f.Control, files[ControlName] = ControlName, e.Control
	}
	body := fmt.Sprintf("Found with `%s`. The input has %s", s.Driver.Name, prose.Count(len(e.Input), "byte"))
	if originalSize > len(e.Input) {
		body += fmt.Sprintf(", cut down from %d", originalSize)
	}
	f, err := s.Session.File(f, body+".\n", files)
	if err != nil {
		return Verdict{}, err
	}
	result, err := s.Checker.Record(f, e)
	return Verdict{Fate: Filed, Finding: f.ID, Evidence: result.Evidence, Detail: f.Title}, err
}

// mostControls bounds the search for a control.
const mostControls = 96

// findControl returns an input that runs clean through the same entry point, or nil. Of those it
// takes the one that gets furthest through the driver, and then the most trustworthy.
func (s *Sorter) findControl(ctx context.Context, input []byte, bug *Bug) ([]byte, error) {
	library, err := s.Build.Library(ctx, toolchain.Release)
	if err != nil {
		return nil, err
	}
	p, err := library.Inspected(ctx, s.Driver)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	var candidates [][]byte
	if s.Controls != nil {
		candidates = s.Controls()
	}
	candidates = candidates[:min(len(candidates), mostControls):min(len(candidates), mostControls)]
	for _, set := range [][][]byte{candidates, Neighbours(input, bug.fault.Report.Kind)} {
		runs, err := p.RunAll(ctx, set, toolchain.Replay{Time: time.Second, Leaks: bug.fault.Report.Kind == crash.Leak})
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
			return append([]byte{}, set[best]...), nil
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
