package fixcheck

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

var thorough = toolchain.Replay{Leaks: true, Output: true}

// faultGone replays the reproducer on the patched source, with asserts off and on.
func (c *check) faultGone(ctx context.Context) (bool, error) {
	const gone, replaced = "fault is gone after", "no other fault takes its place"
	now, err := c.Reproduce(ctx, c.after.Claim, record.CheckFix)
	if err != nil {
		return false, err
	}
	switch d := now.Drafts[0]; {
	case d.Runs == 0:
		c.draft.Body = d.Body
		return c.add(evidence.Part(gone, record.CouldNotRun, "with the patch, %s", d.Summary)), nil
	case d.Hits > 0:
		c.draft.Body = d.Body
		return c.add(evidence.Part(gone, record.DidNotHold, "with the patch, the fault still shows in %d of %d runs", d.Hits, d.Runs)), nil
	default:
		c.draft.Runs = d.Runs
		c.add(evidence.Part(gone, record.Held, "it shows in none of %d runs", d.Runs))
	}
	for _, flavour := range []toolchain.Flavour{toolchain.Release, toolchain.Debug} {
		was, is, err := c.both(ctx, flavour, c.before.Input)
		if err != nil {
			return false, err
		}
		if what := c.newTrouble(was, is); what != "" {
			return c.add(evidence.Part(replaced, record.DidNotHold, "with the patch, the %s build %s", flavour, what)), nil
		}
	}
	return c.add(evidence.Part(replaced, record.Held, "the input runs to its end with asserts on and off")), nil
}

func (c *check) both(ctx context.Context, flavour toolchain.Flavour, input []byte) (was, is toolchain.Run, err error) {
	for _, pair := range []struct {
		side *side
		run  *toolchain.Run
	}{{&c.before, &was}, {&c.after, &is}} {
		p, err := pair.side.program(ctx, flavour)
		if err != nil {
			return was, is, err
		}
		if *pair.run, err = p.Run(ctx, input, thorough); err != nil {
			return was, is, err
		}
	}
	return was, is, nil
}

// newTrouble describes what is wrong with a patched run. What the unpatched run also reported
// and survived is not the patch's doing, and nor is a leak that the control has too.
func (c *check) newTrouble(was, is toolchain.Run) string {
	for _, f := range is.Faults {
		old := slices.ContainsFunc(slices.Concat(was.Faults, c.backgroundFaults), func(o toolchain.Fault) bool {
			return o.Report.Kind == f.Report.Kind && o.Where == f.Where
		})
		leak := f.Report.Kind == crash.Leak
		if f.Report.Fatal && !leak || f.Origin == toolchain.Own && !old {
			c.draft.Body += prose.Fenced(f.Text())
			return "shows " + f.Title()
		}
	}
	if is.Died() {
		return is.Ending()
	}
	if i := slices.IndexFunc(is.Calls, func(call toolchain.Call) bool { return !call.Returned }); i >= 0 && !is.LostCalls {
		return "ends the process inside " + is.Calls[i].Function
	}
	return ""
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
		case is.Calls[i].Result != call.Result:
			return fmt.Sprintf("%s returned %s and now returns %s", call.Function, call.Result, is.Calls[i].Result)
		}
	}
	switch {
	case exitOf(was) != exitOf(is):
		return fmt.Sprintf("the driver exited with %d and now with %d", was.Exit, is.Exit)
	case !bytes.Equal(was.Stdout, is.Stdout):
		return "the driver prints something else"
	}
	return ""
}

// exitOf leaves out the exit code that a leak report sets.
func exitOf(run toolchain.Run) int {
	if slices.ContainsFunc(run.Faults, func(f toolchain.Fault) bool { return f.Report.Kind == crash.Leak }) {
		return 0
	}
	return run.Exit
}

func (c *check) controlSame(ctx context.Context) error {
	const name = "control behaves the same"
	if c.before.Control == nil {
		c.add(evidence.Part(name, record.CouldNotRun, "the finding has no control input; add one with `anvil finding set ID --control FILE`"))
		return nil
	}
	c.draft.Hashes.Control = receipt.Hash(c.before.Control)
	was, is, err := c.both(ctx, toolchain.Release, c.before.Control)
	if err != nil {
		return err
	}
	again, _, err := c.both(ctx, toolchain.Release, c.before.Control)
	switch differs := difference(was, is); {
	case err != nil:
		return err
	case was.Died():
		c.add(evidence.Part(name, record.CouldNotRun, "the control does not run clean even without the patch"))
	case differs != "" && difference(was, again) != "":
		c.add(evidence.Part(name, record.CouldNotRun, "the control does not behave the same from run to run: %s", difference(was, again)))
	case differs != "":
		c.add(evidence.Part(name, record.DidNotHold, "on the control input, %s", differs))
	case c.newTrouble(was, is) != "":
		c.add(evidence.Part(name, record.DidNotHold, "the control input now %s", c.newTrouble(was, is)))
	default:
		c.add(evidence.Part(name, record.Held, "the same calls, results, output and exit code"))
	}
	return nil
}

// learnBackground notes what the unpatched control reports, such as a leak that the driver itself causes.
func (c *check) learnBackground(ctx context.Context) error {
	if c.before.Control == nil {
		return nil
	}
	runs, err := c.before.runAll(ctx, toolchain.Release, [][]byte{c.before.Control}, thorough)
	if err == nil {
		c.backgroundFaults = runs[0].Faults
	}
	return err
}
