package triage

import (
	"context"
	"fmt"
	"slices"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/record"
)

// Names of a finding's inputs in its folder.
const (
	InputName   = "input"
	ControlName = "control"
)

// settle minimises one of a bug's inputs, finds a control, climbs the ladder and files what holds.
func (s *Sorter) settle(ctx context.Context, bug *Bug, original []byte) (Verdict, error) {
	s.Filing.Lock()
	defer s.Filing.Unlock()
	if v, ok := s.known(bug.fault, record.PublicAPI); ok {
		return v, nil
	}
	s.Checker.TC.Progress("%s: verifying %s", s.Build.Target.Name, bug.Title)
	p, err := s.program(ctx, bug.flavour)
	if err != nil {
		return Verdict{}, err
	}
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
	reached := record.Reproduced
	if len(e.Drafts) > 1 && e.Drafts[1].Outcome == record.Held {
		reached = record.PublicAPI
	}
	if v, ok := s.known(*e.Fault, reached); ok {
		return v, nil
	}
	bug.Minimised = len(e.Input)
	return s.file(e, len(original))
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
