package fixcheck

import (
	"context"
	"slices"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// noWayRound blames the patch for an input that still reaches the fault, or that only the patched
// code fails on. The library's other bugs are not its business.
func (c *check) noWayRound(ctx context.Context, pairs []pair, fuzzer fuzz.Yield) (err error) {
	var old []toolchain.Fault
	for _, p := range pairs {
		old = append(old, p.was.Faults...)
	}
	var others []string
	slow := 0
	for _, p := range pairs {
		// Being slow on a busy machine is no fault, so a few such inputs get the full limit.
		if p.is.Limit == "time" && (p.was.Limit == "" || c.fault.Report.Kind == crash.Timeout) {
			if slow++; slow > 3 {
				continue
			}
			if p.is, err = c.after.run(ctx, c.flavour, p.input); err != nil {
				return err
			}
		}
		if why := c.blame(p, old); why != "" {
			c.wayRound = append([]byte{}, p.input...)
			c.add(partNoWayRound, record.DidNotHold, "%s; the input, of %s, is kept beside the patch", why, prose.Count(len(p.input), "byte"))
			return nil
		}
		if f, ok := p.is.Fault(); ok && p.is.Died() && !slices.Contains(others, f.Title()) {
			others = append(others, f.Title())
		}
	}
	var note string
	if len(others) > 0 {
		note = "; it did meet faults that are there without the patch too: " + prose.Few(others, 5)
	}
	if fuzzer.Stuck != "" || fuzzer.Executions == 0 {
		c.add(partNoWayRound, record.CouldNotRun, "the fuzzer did not get going: %s", fuzzer.Stuck)
	} else {
		c.add(partNoWayRound, record.Held, "none in %s runs%s", prose.Large(fuzzer.Executions), note)
	}
	return nil
}

// blame says what the patch does wrong with one input, or "".
func (c *check) blame(p pair, old []toolchain.Fault) string {
	hit := slices.IndexFunc(p.was.Faults, c.isTheFault)
	if hit < 0 && (p.was.Died() || c.before.exitsIn(p.was) != "") {
		return ""
	}
	if hit < 0 {
		// New leaks and undefined behaviour count, but not from a place that has them anyway.
		if what := c.trouble(p.is, old); what != "" {
			return "an input that was harmless now " + what
		}
		return ""
	}
	for _, f := range p.is.Faults {
		if f.Keyed() && (c.sameAfter(f, p.was.Faults[hit]) || kills(f) && c.inPatch(f)) {
			c.draft.Body += prose.Fenced(f.Text())
			return "another input that reached the fault still gives " + f.Title()
		}
	}
	if function := c.after.exitsIn(p.is); function != "" {
		return "another input that reached the fault now ends the process inside " + function
	}
	return ""
}

// isTheFault recognises the fault in the unpatched code. On the line of a shared helper, such as a
// copy routine, it takes the same caller or the same object of the target's to be the same bug.
func (c *check) isTheFault(f toolchain.Fault) bool {
	if !f.Keyed() || !sameSort(f, c.fault) {
		return false
	}
	if f.AtNoOnePlace() {
		return f.Signature.Equal(c.fault.Signature) || f.Signature.Near(c.fault.Signature)
	}
	a, b := f.Signature.Frames, c.fault.Signature.Frames
	shared := min(len(a), len(b))
	if triage.SamePlace(f.Stack[0], c.fault.Stack[0]) {
		return slices.Equal(a[:shared], b[:shared]) || c.sameObject(f.Report, c.fault.Report)
	}
	// One missing bound lets the same object be overrun from the next line too, as by a terminator.
	return f.Stack[0].Function == c.fault.Stack[0].Function && f.Report.Access == c.fault.Report.Access && c.sameObject(f.Report, c.fault.Report)
}

// sameObject reports whether two faults are beside an object that the target made in one place.
func (c *check) sameObject(a, b crash.Report) bool {
	// Two frames, since the first is often a wrapper around malloc.
	made := func(r crash.Report) []record.Frame {
		path := c.before.programs[c.flavour].Path(r.Allocated)
		return path[:min(len(path), 2)]
	}
	if len(made(a)) > 0 {
		return slices.Equal(made(a), made(b))
	}
	return a.Region != nil && b.Region != nil && a.Region.Name != "" && a.Region.Name == b.Region.Name && a.Region.Owner == b.Region.Owner
}

func sameSort(a, b toolchain.Fault) bool { return triage.SameSort(a.Report.Kind, b.Report.Kind) }

// sameAfter reports whether a fault of the patched code is one that the input had before.
func (c *check) sameAfter(is, was toolchain.Fault) bool {
	if is.AtNoOnePlace() {
		return sameSort(is, was) && (evidence.SameFault(is.Signature, was.Signature) || is.Signature.Near(was.Signature))
	}
	// With its callers, since the input may now get further and meet another bug in the same helper.
	for i := range min(len(is.Signature.Frames), len(was.Signature.Frames)) {
		if is.Signature.Frames[i] != was.Signature.Frames[i] {
			return false
		}
	}
	at := was.Stack[0]
	at.File, at.Line = is.Stack[0].File, c.change(at.File).moved[at.Line] // no line if the patch rewrote it
	return sameSort(is, was) && triage.SamePlace(is.Stack[0], at)
}

// inPatch reports whether a fault is on a line that the patch wrote, or in a function that such a line calls.
func (c *check) inPatch(f toolchain.Fault) bool {
	return slices.ContainsFunc(f.Stack[:min(len(f.Stack), 2)], func(at record.Frame) bool { return at.Line > 0 && c.change(at.File).from[at.Line] == 0 })
}
