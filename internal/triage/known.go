package triage

import (
	"slices"

	"anvil/internal/crash"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// known finds a reproduced finding, whatever its status, that already is this bug. One below the
// given rung counts only if it has this same driver: another's may be weak, or plain wrong.
func (s *Sorter) known(fault toolchain.Fault, atLeast record.Rung) (Verdict, bool) {
	docs, _ := s.Checker.WS.Findings(s.Build.Target.Name)
	findings := slices.DeleteFunc(workspace.Values(docs), func(f record.Finding) bool {
		if f.Evidence.Height() < record.Reproduced.Height() || f.DriverAtFault {
			return true
		}
		if f.Evidence.Height() >= atLeast.Height() {
			return false
		}
		driver, _ := s.Checker.WS.Attachment(f, f.Driver)
		return !slices.Equal(driver, s.Driver.Source)
	})
	i := slices.IndexFunc(findings, func(f record.Finding) bool {
		return fault.Signature.Equal(toolchain.Live(f.Signature)) || fault.Signature.Equal(toolchain.Live(f.Assert))
	})
	if i < 0 {
		i = slices.IndexFunc(findings, func(f record.Finding) bool { return sameBug(fault, f) })
	}
	if i < 0 {
		return Verdict{}, false
	}
	if primary := slices.IndexFunc(findings, func(f record.Finding) bool { return f.ID == findings[i].DuplicateOf }); primary >= 0 {
		i = primary
	}
	return Verdict{Fate: Known, Finding: findings[i].ID, Evidence: findings[i].Evidence, Detail: findings[i].Title}, true
}

// sameBug sees through what splits one mistake into several signatures: another way in from the
// driver, where a bad index happens to land, and the shape of a recursion.
func sameBug(fault toolchain.Fault, f record.Finding) bool {
	a, b := fault.Signature, toolchain.Live(f.Signature)
	if a.Kind == crash.StackOverflow || b.Kind == crash.StackOverflow {
		return a.Kind == b.Kind && slices.ContainsFunc(a.Frames, func(name string) bool { return slices.Contains(b.Frames, name) })
	}
	if !SamePlace(fault.Stack[0], record.Frame{Function: f.Function, File: f.File, Line: f.Line}) {
		return false
	}
	for i := 1; i < min(len(a.Frames), len(b.Frames)); i++ {
		if wayIn := i > 1 && (a.Frames[i] == fault.Entry() || b.Frames[i] == f.Entry.Function); a.Frames[i] != b.Frames[i] && !wayIn {
			return false
		}
	}
	// Undefined behaviour on the line of a stray access is the same mistake, on a day when it hit nothing.
	undefined := !fault.Report.Fatal && a.Kind != crash.Leak
	return SameSort(a.Kind, b.Kind) || undefined && stray(b.Kind)
}

// SamePlace reports whether two frames may be one line. Optimised code has instructions with
// no line, and a wild access often faults on one.
func SamePlace(a, b record.Frame) bool {
	return a.File == b.File && a.Function == b.Function && (a.Line == b.Line || a.Line == 0 || b.Line == 0)
}

// SameSort reports whether one mistake can show as both kinds.
func SameSort(a, b crash.Kind) bool { return a == b || stray(a) && stray(b) }

// stray reports whether a kind is one of the names that ASan gives a bad access, which it picks
// by what the access lands on.
func stray(kind crash.Kind) bool {
	return slices.Contains([]crash.Kind{
		crash.HeapBufferOverflow, crash.StackBufferOverflow, crash.StackBufferUnderflow, crash.DynamicStackBufferOverflow, crash.GlobalBufferOverflow,
		crash.ContainerOverflow, crash.UseAfterFree, crash.UseAfterReturn, crash.UseAfterScope, crash.UseAfterPoison,
		crash.ParamOverlap, crash.NegativeSize, crash.UnknownCrash, crash.WildAccess, crash.BusError,
	}, kind)
}
