package fixcheck

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

var thorough = toolchain.Replay{Leaks: true, Output: true}

func (c *check) showsBefore(ctx context.Context) (bool, error) {
	e, err := c.Reproduce(ctx, c.before.Claim, record.CheckFix)
	if err != nil {
		return false, err
	}
	first := e.Drafts[0]
	c.draft.Commands, c.draft.Dependencies, c.draft.Signature = first.Commands, first.Dependencies, first.Signature
	if e.Fault == nil {
		// With no fault to remove, nothing can be said for the patch or against it.
		c.draft.Body = first.Body
		return c.add(partShowsBefore, record.CouldNotRun, "without the patch, %s", first.Summary), nil
	}
	c.fault, c.flavour, c.flaky = *e.Fault, e.Flavour, first.Hits < first.Runs
	return c.add(partShowsBefore, record.Held, "%s", first.Summary), nil
}

// gone replays the reproducer on the patched source. One run goes first, since a hang is slow to repeat.
func (c *check) gone(ctx context.Context) (bool, error) {
	for _, times := range []int{1, map[bool]int{false: 9, true: 49}[c.flaky]} {
		runs, err := c.after.runAll(ctx, c.flavour, slices.Repeat([][]byte{c.before.Input}, times), thorough)
		if err != nil {
			return false, err
		}
		for _, run := range runs {
			if c.draft.Runs++; run.Err != nil {
				return false, run.Err
			}
			if f, shows := evidence.Showing(run, c.fault.Signature); shows {
				c.draft.Hits, c.draft.Body = 1, prose.Fenced(f.Text())
				return c.add(partGone, record.DidNotHold, "with the patch, the fault still shows"), nil
			}
		}
		if runs[0].Limit != "" {
			break
		}
	}
	return c.add(partGone, record.Held, "it shows in none of %s", prose.Count(c.draft.Runs, "run")), nil
}

// noOther runs the reproducer with asserts off and on.
func (c *check) noOther(ctx context.Context) (bool, error) {
	for _, flavour := range []toolchain.Flavour{toolchain.Release, toolchain.Debug} {
		is, err := c.after.run(ctx, flavour, c.before.Input)
		if err != nil {
			return false, err
		}
		// What the unpatched code also reports and survives is not the patch's doing.
		var old []toolchain.Fault
		for _, input := range [][]byte{c.before.Input, c.before.Control} {
			if input != nil && len(is.Faults) > 0 {
				was, err := c.before.run(ctx, flavour, input)
				if err != nil {
					return false, err
				}
				old = append(old, was.Faults...)
			}
		}
		if flavour == toolchain.Debug && is.Limit == "time" {
			continue // unoptimised code is merely slow
		}
		if what := c.trouble(is, old); what != "" {
			return c.add(partNoOther, record.DidNotHold, "with the patch, the %s build %s", flavour, what), nil
		}
	}
	return c.add(partNoOther, record.Held, "the input runs to its end with asserts on and off"), nil
}

// trouble describes what is wrong with a patched run, and adds its report to the receipt.
func (c *check) trouble(is toolchain.Run, old []toolchain.Fault) string {
	for _, f := range is.Faults {
		known := slices.ContainsFunc(old, func(o toolchain.Fault) bool { return o.Report.Kind == f.Report.Kind && o.Where == f.Where })
		if kills(f) || f.Origin == toolchain.Own && !known {
			c.draft.Body += prose.Fenced(f.Text())
			return "shows " + f.Title()
		}
	}
	if is.Died() {
		return is.Ending()
	}
	if function := c.after.exitsIn(is); function != "" {
		return "ends the process inside " + function
	}
	return ""
}

func kills(f toolchain.Fault) bool { return f.Report.Fatal && f.Report.Kind != crash.Leak }

// exitsIn names the public function from which a run that did not die never came back.
func (s *side) exitsIn(run toolchain.Run) string {
	p := s.programs[toolchain.Release]
	i := slices.IndexFunc(run.Calls, func(call toolchain.Call) bool { return !call.Returned })
	if i < 0 || run.LostCalls || run.Died() || !slices.ContainsFunc([]string{"exit", "_exit", "_Exit", "quick_exit"}, p.Library.Needs) {
		return ""
	}
	// A library that reports errors by longjmp does not return either, but the driver goes on.
	if jumps := slices.ContainsFunc(p.Facts.Undefined, func(symbol string) bool { return strings.Contains(symbol, "setjmp") }); jumps && i < len(run.Calls)-1 {
		return ""
	}
	return run.Calls[i].Function
}

// difference says how two runs of one input differ as the driver sees them, or "".
func difference(was, is toolchain.Run) string {
	if is.Died() || is.Err != nil {
		return "it no longer runs clean"
	}
	for i, call := range was.Calls {
		switch {
		case i >= len(is.Calls) || is.Calls[i].Function != call.Function:
			return "the driver no longer calls " + call.Function
		case call.Returned && !is.Calls[i].Returned:
			return call.Function + " no longer returns"
		case is.Calls[i].Result != call.Result:
			return fmt.Sprintf("%s returned %s and now returns %s", call.Function, call.Result, is.Calls[i].Result)
		}
	}
	switch {
	case was.Exit != is.Exit && !leaks(was) && !leaks(is): // a leak report sets the exit code
		return fmt.Sprintf("the driver exited with %d and now with %d", was.Exit, is.Exit)
	case !bytes.Equal(was.Stdout, is.Stdout) && !leaks(was) && !leaks(is): // and loses buffered output
		return "the driver prints something else"
	}
	return ""
}

func leaks(run toolchain.Run) bool {
	return slices.ContainsFunc(run.Faults, func(f toolchain.Fault) bool { return f.Report.Kind == crash.Leak })
}

func (c *check) controlSame(ctx context.Context) error {
	if c.before.Control == nil {
		c.add(partControl, record.CouldNotRun, "the finding has no control input; add one with `anvil finding set ID --control FILE`")
		return nil
	}
	c.draft.Hashes.Control = receipt.Hash(c.before.Control)
	var runs [3]toolchain.Run
	for i, s := range []*side{&c.before, &c.before, &c.after} {
		var err error
		if runs[i], err = s.run(ctx, toolchain.Release, c.before.Control); err != nil {
			return err
		}
	}
	was, again, is := runs[0], runs[1], runs[2]
	if was.Died() {
		c.add(partControl, record.CouldNotRun, "the control does not run clean even without the patch")
		return nil
	}
	switch what, differs := c.trouble(is, was.Faults), difference(was, is); {
	case what != "" && (differs != "" || c.before.exitsIn(was) == ""):
		c.add(partControl, record.DidNotHold, "the control input now %s", what)
	case differs != "" && difference(was, again) != "":
		c.add(partControl, record.CouldNotRun, "the control does not behave the same from run to run: %s", difference(was, again))
	case differs != "":
		c.add(partControl, record.DidNotHold, "on the control input, %s", differs)
	default:
		c.add(partControl, record.Held, "the same calls, results, output and exit code")
	}
	return nil
}
