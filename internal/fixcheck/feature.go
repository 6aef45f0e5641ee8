package fixcheck

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// usage is the lines that harmless inputs run.
type usage struct {
	before    toolchain.Lines
	unchanged toolchain.Lines // before, by those inputs that still get the same answers
	after     toolchain.Lines
}

// featureStays asks whether harmless inputs that used the faulting code still use it, and still
// get the same answers. A patch that turns the feature off passes every other check.
func (c *check) featureStays(ctx context.Context, pairs []pair) (err error) {
	var harmless, unchanged, changed [][]byte
	var first []toolchain.Run
	for _, p := range pairs {
		if p.was.Died() || p.is.Limit != "" || slices.ContainsFunc(p.was.Faults, c.isTheFault) {
			continue
		}
		if harmless = append(harmless, p.input); difference(p.was, p.is) == "" {
			unchanged = append(unchanged, p.input)
		} else {
			changed, first = append(changed, p.input), append(first, p.was)
		}
	}
	// An answer that differs from run to run says nothing of the patch.
	second, err := c.before.runAll(ctx, c.flavour, changed, c.quick())
	if err != nil {
		return err
	}
	same := len(unchanged)
	for i, run := range second {
		if difference(first[i], run) != "" {
			unchanged = append(unchanged, changed[i])
		}
	}
	var u usage
	if u.before, err = c.before.measure(ctx, harmless); err != nil {
		return err
	}
	if u.unchanged = u.before; len(unchanged) < len(harmless) {
		if u.unchanged, err = c.before.measure(ctx, unchanged); err != nil {
			return err
		}
	}
	if u.after, err = c.after.measure(ctx, harmless); err != nil {
		return err
	}
	stack, err := c.callPath(ctx)
	if err != nil {
		return err
	}
	if why := c.turnedOff(c.used(stack, u.before), u); why != "" {
		c.add(partFeature, record.DidNotHold, "the patch turns the feature off: %s", why)
		return nil
	}
	unseen, err := c.unseen(ctx, stack, u.before)
	if err != nil {
		return err
	}
	if unseen != "" {
		c.add(partFeature, record.CouldNotRun, "no harmless input was found that uses %s; give the finding a control that does", unseen)
	} else {
		c.add(partFeature, record.Held, "%d of %s get the same answers, and the faulting code or its replacement still runs", same, prose.Count(len(harmless), "harmless input"))
	}
	return nil
}

// callPath takes the fault's frames from the debug build if the optimiser lost a line.
func (c *check) callPath(ctx context.Context) ([]record.Frame, error) {
	stack := evidence.CallPath(c.fault)
	if !slices.ContainsFunc(stack, func(at record.Frame) bool { return at.Line == 0 }) {
		return stack, nil
	}
	run, err := c.before.run(ctx, toolchain.Debug, c.before.Input)
	if f, ok := run.Fault(); ok && triage.SamePlace(f.Stack[0], stack[0]) {
		stack = evidence.CallPath(f)
	}
	return stack, err
}

// upward lists the lines from a frame's own up to the head of its function.
func (c *check) upward(at record.Frame) (lines []int) {
	const longest = 500
	old := c.change(at.File).old
	head := regexp.MustCompile(`\b` + regexp.QuoteMeta(api.Unqualified(at.Function)) + `\s*\([^;]*(\{.*)?$`)
	for line := min(at.Line, len(old)); line > max(at.Line-longest, 0); line-- {
		if lines = append(lines, line); head.MatchString(strings.TrimSpace(old[line-1])) {
			break
		}
	}
	return lines
}

// used is the fault's call path as far as harmless inputs share it, innermost first. Where none
// gets to a frame's own line, the nearest working line above it stands in.
func (c *check) used(stack []record.Frame, ran toolchain.Lines) (path []record.Frame) {
	for _, at := range stack {
		lines := c.upward(at)
		if i := slices.IndexFunc(lines, func(line int) bool {
			return ran[at.File][line] && (line == at.Line || works(c.change(at.File).old, line))
		}); i >= 0 {
			at.Line = lines[i]
			path = append(path, at)
		}
	}
	return path
}

// unseen names a function of the call path that no harmless input entered, and that the
// reproducer no longer enters. Whether it still works cannot be told.
func (c *check) unseen(ctx context.Context, stack []record.Frame, ran toolchain.Lines) (string, error) {
	for _, at := range stack {
		lines := c.upward(at)
		if len(lines) == 0 || slices.ContainsFunc(lines, func(line int) bool { return ran[at.File][line] }) {
			continue
		}
		now, err := c.after.measure(ctx, [][]byte{c.before.Input})
		if !slices.ContainsFunc(lines, func(line int) bool { return now[at.File][c.change(at.File).moved[line]] }) {
			return at.Function, err
		}
	}
	return "", nil
}

func (c *check) turnedOff(path []record.Frame, u usage) string {
	if i := slices.IndexFunc(path, func(at record.Frame) bool { return !u.unchanged[at.File][at.Line] }); i >= 0 {
		return "every harmless input that used " + path[i].Function + " in this way now gets another answer"
	}
	// The same answers prove little when the driver sees little. The outermost line that stopped
	// running is where the patch cut the path, and something must do its work now.
	for _, at := range slices.Backward(path) {
		line, kept := c.change(at.File).moved[at.Line]
		if kept && u.after[at.File][line] {
			continue
		}
		lost, gained := c.work(u)
		kind := c.fault.Report.Kind
		// A second free or a wrong assert is mended by deleting it.
		deletable := c.aboutLifetime() || kind == crash.Leak || kind == crash.Assertion || kind == crash.Abort
		switch {
		case deletable && lost <= 2:
		case kept && 2*gained <= lost:
			return "the faulting code in " + at.Function + " is still there, but no input runs it any more"
		case gained == 0 && lost > 0:
			return "the faulting code in " + at.Function + " is gone, and nothing runs in its place"
		}
		break
	}
	return ""
}

// work counts the working lines that harmless inputs ran and no longer do, and the reverse.
func (c *check) work(u usage) (lost, gained int) {
	only := func(file string, ran, other toolchain.Lines, text []string, counterpart map[int]int) (n int) {
		for line, did := range ran[file] {
			if did && !other[file][counterpart[line]] && works(text, line) {
				n++
			}
		}
		return n
	}
	for file := range u.before {
		lost += only(file, u.before, u.after, c.change(file).old, c.change(file).moved)
	}
	for file := range u.after {
		gained += only(file, u.after, u.before, c.change(file).now, c.change(file).from)
	}
	return lost, gained
}
