package fuzz

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"anvil/internal/coverage"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// native lists the C and C++ files of each module that the campaign is about.
func (c *campaign) native() (modules []string, files map[string][]source.File) {
	files = c.owners.Files(c.Build.Tree)
	for _, m := range c.Build.Target.Modules {
		files[m.Name] = slices.DeleteFunc(coverage.Code(files[m.Name]), func(f source.File) bool { return !toolchain.IsNative(f.Path) })
		if m.InScope() && len(files[m.Name]) > 0 && (c.Module == "" || c.Module == m.Name) {
			modules = append(modules, m.Name)
		}
	}
	return modules, files
}

func (c *campaign) attempt(module, technique string, outcome record.AttemptOutcome, reason string) record.Attempt {
	a := record.Attempt{Module: module, Technique: technique, Outcome: outcome, Reason: reason}
	if c.Build.Config != record.DefaultConfig {
		a.Config = c.Build.Config
	}
	return a
}

// unfinished records a campaign that was cut off. It earns no coverage.
func (c *campaign) unfinished(cause error) (attempts []record.Attempt) {
	reason := prose.Clip(prose.Line(cause.Error()), 200)
	if errors.Is(cause, context.Canceled) {
		reason = "interrupted"
	}
	modules, _ := c.native()
	for _, technique := range slices.Sorted(maps.Keys(c.Techniques)) {
		for _, module := range modules {
			if slices.ContainsFunc(c.runners, func(r *runner) bool { return r.technique == technique && r.modules[module] > 0 }) {
				attempts = append(attempts, c.attempt(module, technique, record.Unfinished, reason))
			}
		}
	}
	return attempts
}

// report turns the measurements into one attempt for each module and technique.
func (c *campaign) report(ctx context.Context) error {
	library, err := c.Build.Library(ctx, toolchain.Coverage)
	if err != nil {
		return err
	}
	all, err := library.AllLines(ctx)
	if err != nil {
		return err
	}
	docs, _ := c.Checker.WS.Findings(c.Build.Target.Name)
	moduleOf := map[string]string{}
	for _, f := range workspace.Values(docs) {
		moduleOf[f.ID] = f.Module
	}
	modules, files := c.native()
	compiled := c.library.Compiled()
	for _, technique := range slices.Sorted(maps.Keys(c.Techniques)) {
		runners := slices.DeleteFunc(slices.Clone(c.runners), func(r *runner) bool { return r.technique != technique })
		if len(runners) > 0 && !slices.ContainsFunc(runners, func(r *runner) bool { return !r.rested }) {
			continue // nothing new was tried, and the earlier attempts stand
		}
		lines := toolchain.Lines{}
		lines.Add(all)
		for _, r := range runners {
			lines.Add(r.reach.Lines)
		}
		for _, module := range modules {
			a := c.attempt(module, technique, record.Unfinished, "")
			for _, r := range runners {
				if r.modules[module] > 0 {
					a.Executions += r.executions
				}
				a.Findings = append(a.Findings, slices.DeleteFunc(slices.Clone(r.findings), func(id string) bool { return moduleOf[id] != module })...)
			}
			c.judge(&a, files[module], lines, compiled, len(runners))
			if a.LinesRun == 0 || a.Executions > 0 {
				c.result.Attempts = append(c.result.Attempts, a)
			}
		}
	}
	if c.ran() {
		if err := c.rememberLines(all); err != nil {
			return err
		}
	}
	return c.findUnreached(ctx)
}

// judge sets an attempt's outcome from its module's measured lines. A source file that the build
// left out was not seen, so no share of the others completes it.
func (c *campaign) judge(a *record.Attempt, files []source.File, lines toolchain.Lines, compiled map[string]bool, harnesses int) {
	seen, every := map[string]string{}, map[string]string{}
	var unbuilt []string
	for _, f := range files {
		ran, all := lines.Count(f.Path)
		a.LinesRun, a.Lines, every[f.Path] = a.LinesRun+ran, a.Lines+all, record.ShortHash(f.Hash)
		if compiled[f.Path] || !toolchain.IsDriverName(f.Path) {
			seen[f.Path] = every[f.Path]
		} else {
			unbuilt = append(unbuilt, f.Path)
		}
	}
	switch needed := c.Techniques[a.Technique]; {
	case harnesses == 0 && a.Technique == ShippedHarnesses:
		a.Outcome, a.Reason, a.Files, a.Lines = record.NotApplicable, "the target ships no libFuzzer harness", every, 0
	case a.Lines == 0 && len(unbuilt) > 0:
		a.Reason = "the build leaves it out"
	case a.LinesRun == 0:
		a.Reason = "no harness reached it"
	case a.Share() < needed:
		a.Outcome, a.Files, a.Reason = record.Partial, seen, fmt.Sprintf("%.0f%% of its lines ran, and %.0f%% are needed", 100*a.Share(), 100*needed)
	default:
		if a.Outcome, a.Files = record.Completed, seen; len(unbuilt) > 0 {
			a.Reason = "the build leaves out " + prose.Few(unbuilt, 3)
		}
	}
}

func (c *campaign) findUnreached(ctx context.Context) error {
	if !c.ran() && len(c.runners) > 0 {
		return nil
	}
	public, err := c.Build.API(ctx)
	if err != nil {
		return err
	}
	reached := map[string]bool{}
	for _, f := range public.Functions {
		if c.library.Defines(f.Symbol) && !f.Inline && !f.Constructor && !f.Destructor {
			reached[f.Name] = reached[f.Name] || slices.ContainsFunc(c.runners, func(r *runner) bool { return r.reach.Functions[f.Symbol] })
		}
	}
	maps.DeleteFunc(reached, func(_ string, ran bool) bool { return ran })
	c.result.Unreached, c.result.Measured = slices.Sorted(maps.Keys(reached)), true
	return nil
}
