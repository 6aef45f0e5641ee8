package fixcheck

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/api"
	"anvil/internal/evidence"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/sandbox"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// mostCompared bounds the inputs that are replayed on both sides.
const mostCompared = 1500

var quick = toolchain.Replay{Time: 2 * time.Second, Output: true}

type fuzzed struct {
	fuzz.Yield
	corpus [][]byte
}

// explore fuzzes both sides from the reproducer. The unpatched side supplies other ways to the
// fault, and harmless inputs that use the same code.
func (c *check) explore(ctx context.Context) error {
	c.TC.Progress("%s: fuzzing around the reproducer for %s", c.before.Target.Name, c.fuzzFor)
	near := triage.Neighbours(c.before.Input, c.fault.Report.Kind)
	seeds, err := fuzz.Seeds(c.WS, c.before.Target.Name, c.before.Tree)
	if err != nil {
		return err
	}
	if seeds = seeds[:min(len(seeds), 16)]; c.before.Control != nil {
		seeds = append(seeds, c.before.Control)
	}
	near = slices.Concat(seeds, near)
	runs, err := c.before.runAll(ctx, toolchain.Release, near, quick)
	if err != nil {
		return err
	}
	var harmless, harmful [][]byte
	for i, run := range runs {
		if run.Died() {
			harmful = append(harmful, near[i])
		} else {
			harmless = append(harmless, near[i])
		}
	}
	var was, is fuzzed
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { was, err = c.fuzz(groupCtx, &c.before, harmless); return err })
	group.Go(func() (err error) {
		is, err = c.fuzz(groupCtx, &c.after, slices.Concat(near, [][]byte{c.before.Input}))
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.noWayRound(ctx, slices.Concat(is.Crashes, was.Crashes, harmful), is); err != nil {
		return err
	}
	// The patched corpus goes further than the other, which keeps crashing.
	return c.featureStays(ctx, slices.Concat(harmless, was.corpus, is.corpus))
}

func (c *check) fuzz(ctx context.Context, s *side, seeds [][]byte) (f fuzzed, err error) {
	library, err := s.build.Library(ctx, c.flavour)
	if err != nil {
		return f, err
	}
	job := fuzz.Job{For: c.fuzzFor, ValueProfile: true}
	if job.Program, err = library.Fuzzer(ctx, s.Driver); err != nil {
		return f, err
	}
	defer job.Program.Close()
	if job.Dictionary, err = fuzz.Dictionary(s.Target, s.Tree); err != nil {
		return f, err
	}
	dir, err := c.TC.TempDir("corpus")
	if err != nil {
		return f, err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // the toolchain's Close removes it too
	job.Corpus = fuzz.Corpus(filepath.Join(dir, "corpus"))
	if err := job.Corpus.Add(seeds); err != nil {
		return f, err
	}
	f.Yield, err = fuzz.Run(ctx, c.TC, job)
	f.corpus = job.Corpus.Inputs()
	return f, err
}

// noWayRound blames the patch for an input that still reaches the fault, or that only the patched
// code dies on. The library's other bugs are not its business.
func (c *check) noWayRound(ctx context.Context, suspects [][]byte, is fuzzed) error {
	const name = "a short fuzz finds no way round"
	after, err := c.after.runAll(ctx, c.flavour, suspects, quick)
	if err != nil {
		return err
	}
	var faulting []int
	var inputs [][]byte
	for i, run := range after {
		if _, ok := run.Fault(); ok {
			faulting, inputs = append(faulting, i), append(inputs, suspects[i])
		}
	}
	before, err := c.before.runAll(ctx, c.flavour, inputs, quick)
	if err != nil {
		return err
	}
	others := false
	for k, i := range faulting {
		now, _ := after[i].Fault()
		again := slices.IndexFunc(after[i].Faults, c.isTheFault)
		hitBefore := slices.ContainsFunc(before[k].Faults, func(f toolchain.Fault) bool { return f.Keyed() && f.Stack[0] == c.fault.Stack[0] })
		switch {
		case again >= 0 && (hitBefore || c.fault.AtNoOnePlace()):
			return c.wayRound(name, inputs[k], after[i].Faults[again], "the same fault still shows on another input")
		case after[i].Died() && after[i].Limit == "" && !before[k].Died() && before[k].Err == nil:
			return c.wayRound(name, inputs[k], now, "an input that was harmless now gives "+now.Title())
		}
		others = others || after[i].Died()
	}
	if is.Stuck != "" || is.Executions == 0 {
		c.add(evidence.Part(name, record.CouldNotRun, "the fuzzer did not get going: %s", is.Stuck))
		return nil
	}
	note := map[bool]string{true: "; it did meet other faults that the patch does not concern"}[others]
	c.add(evidence.Part(name, record.Held, "none in %s runs%s", prose.Large(is.Executions), note))
	return nil
}

// isTheFault goes by function, since the patch moves lines, and allows a bad access to land elsewhere.
func (c *check) isTheFault(f toolchain.Fault) bool {
	sameSort := f.Report.Kind == c.fault.Report.Kind || f.Report.Fatal && c.fault.Report.Fatal && !f.AtNoOnePlace() && !c.fault.AtNoOnePlace()
	return f.Keyed() && (evidence.SameFault(f.Signature, c.fault.Signature) || sameSort && f.Stack[0].Function == c.fault.Stack[0].Function)
}

func (c *check) wayRound(name string, input []byte, f toolchain.Fault, what string) error {
	c.wayRoundInput = append([]byte{}, input...)
	c.draft.Body += prose.Fenced(f.Text())
	c.add(evidence.Part(name, record.DidNotHold, "%s, of %s, kept beside the patch", what, prose.Count(len(input), "byte")))
	return nil
}

// featureStays asks whether harmless inputs that used the faulting code still use it, and still
// get the same answers. A patch that turns the feature off passes every other check.
func (c *check) featureStays(ctx context.Context, inputs [][]byte) error {
	const name = "the feature still works"
	inputs = inputs[:min(len(inputs), mostCompared)]
	before, err := c.before.runAll(ctx, toolchain.Release, inputs, quick)
	if err != nil {
		return err
	}
	after, err := c.after.runAll(ctx, toolchain.Release, inputs, quick)
	if err != nil {
		return err
	}
	var harmless, unchanged [][]byte
	for i, run := range before {
		if _, faulty := evidence.Showing(run, c.fault.Signature); run.Err != nil || run.Died() || faulty {
			continue
		}
		if harmless = append(harmless, inputs[i]); difference(run, after[i]) == "" {
			unchanged = append(unchanged, inputs[i])
		}
	}
	var lines [3]toolchain.Lines
	for i, m := range []struct {
		side   *side
		inputs [][]byte
	}{{&c.before, harmless}, {&c.before, unchanged}, {&c.after, harmless}} {
		p, err := m.side.program(ctx, toolchain.Coverage)
		if err != nil {
			return err
		}
		measured, err := p.Measure(ctx, m.inputs)
		if err != nil {
			return err
		}
		lines[i] = measured.Lines
	}
	if why := c.turnedOff(lines[0], lines[1], lines[2]); why != "" {
		c.add(evidence.Part(name, record.DidNotHold, "the patch turns the feature off: %s", why))
	} else if len(harmless) == 0 {
		c.add(evidence.Part(name, record.CouldNotRun, "no harmless input was found to compare"))
	} else {
		c.add(evidence.Part(name, record.Held, "%d of %s get the same answers, and the faulting code still runs for them", len(unchanged), prose.Count(len(harmless), "harmless input")))
	}
	return nil
}

// turnedOff takes the lines that harmless inputs ran before, those of them that inputs with
// unchanged answers ran, and the lines that harmless inputs run now.
func (c *check) turnedOff(ran, ranUnchanged, runs toolchain.Lines) string {
	// The innermost frame that harmless input gets to stands for the feature. A shared helper on
	// top, such as a copy routine, runs for other features too, so its callers are asked as well.
	for _, at := range c.fault.Stack[:min(len(c.fault.Stack), 3)] {
		was, _ := c.before.Tree.ReadFile(at.File)
		is, _ := c.after.Tree.ReadFile(at.File)
		old, now := strings.Split(string(was), "\n"), strings.Split(string(is), "\n")
		if !ran[at.File][at.Line] || at.Line > len(old) {
			continue
		}
		if !ranUnchanged[at.File][at.Line] {
			return "every harmless input that used " + at.Function + " in this way now gets another answer"
		}
		name := api.Unqualified(at.Function)
		oldRun, _ := within(old, name, ran[at.File], "")
		nowRun, kept := within(now, name, runs[at.File], old[at.Line-1])
		ranInFile, _ := ran.Count(at.File)
		runsInFile, _ := runs.Count(at.File)
		switch {
		case len(kept) > 0 && !slices.ContainsFunc(kept, func(line int) bool { return runs[at.File][line] }):
			return "the faulting code in " + at.Function + " is still there, but no input runs it any more"
		case len(kept) == 0 && oldRun >= 4 && 2*nowRun <= oldRun && 2*(ranInFile-runsInFile) >= oldRun:
			return "most of " + at.Function + " is gone, and nothing runs in its place"
		}
	}
	return ""
}

// within counts the lines of a function that ran, and finds those that read the same as text.
// A function runs from an unindented line that names it to the next unindented brace.
func within(file []string, function string, ran map[int]bool, text string) (count int, same []int) {
	inside := false
	for i, line := range file {
		trimmed := strings.TrimSpace(line)
		if !inside {
			inside = (strings.Contains(line, function+"(") || strings.Contains(line, function+" (")) && !strings.HasSuffix(trimmed, ";") && strings.HasPrefix(line, trimmed)
		}
		if !inside {
			continue
		}
		if ran[i+1] {
			count++
		}
		if _, runnable := ran[i+1]; runnable && text != "" && trimmed == strings.TrimSpace(text) {
			same = append(same, i+1)
		}
		inside = !strings.HasPrefix(line, "}")
	}
	return count, same
}
