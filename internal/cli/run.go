package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"anvil/internal/agent"
	"anvil/internal/agent/backend"
	"anvil/internal/config"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/sitting"
	"anvil/internal/tools"
	"anvil/internal/workspace"
)

func (a *app) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "work on targets: build, fuzz, read, verify, write back, commit", ArgsUsage: "NAME… | --all",
		Flags: []cli.Flag{
			toggle("all", "take every active target"),
			text("for", "the `TIME` for the whole run, such as 90s, 5m or 8h (default: 30m, or 2h with an agent)"),
			&cli.StringFlag{Name: "agent", Value: record.Builtin, Usage: "the `WORKER`: builtin, claude, codex, anthropic, openai, or a profile"},
			text("budget", "the most that agents may spend, in `USD` (default: 10)"),
			&cli.UintFlag{Name: "jobs", Usage: "work on `N` targets at once", DefaultText: "half the cores, or 2 agents"},
			text("module", "work on this `MODULE` only"), text("technique", "use this `TECHNIQUE` only"), text("config", "build this configuration (`NAME`) only"),
			toggle("unattended", "leave the commit to the morning"), toggle("dry-run", "make the free checks, and show the plan with an estimate"),
		},
		Action: a.inWorkspace(0, many, a.run),
	}
}

// agents opens the back ends that --agent names. It returns nil for the built-in worker.
func agents(c *cli.Context, w *workspace.Workspace) (all *research.Agents, err error) {
	caps := agent.Caps(w.Config.Limits)
	if c.IsSet("budget") {
		if caps.USD, err = strconv.ParseFloat(strings.TrimPrefix(c.String("budget"), "$"), 64); err != nil || !(caps.USD > 0 && caps.USD < 1e9) {
			return nil, failure.Input("--budget %s is not an amount of dollars above zero", c.String("budget"))
		}
	}
	name := c.String("agent")
	if name == record.Builtin {
		return nil, nil
	}
	all = &research.Agents{Caps: caps, Toolbox: func(s *sitting.Sitting) agent.Toolbox { return tools.For(s) }}
	for role, into := range map[string]*research.Role{config.BootstrapRole: &all.Bootstrap, config.ResearchRole: &all.Research} {
		if into.Backend, into.Caps, err = backend.Open(w.Config, name, role); err != nil {
			return nil, err
		}
	}
	all.Self, err = os.Executable()
	return all, err
}

func (a *app) run(c *cli.Context, w *workspace.Workspace) (err error) {
	loop := &research.Loop{Progress: a.progress, Options: research.Options{
		For: 30 * time.Minute, Jobs: int(min(c.Uint("jobs"), 256)), Module: c.String("module"), Technique: c.String("technique"), Config: c.String("config"),
		Unattended: c.Bool("unattended"), All: c.Bool("all"),
	}}
	if loop.Agents, err = agents(c, w); err != nil {
		return err
	}
	if loop.Agents != nil {
		loop.For = cmp.Or(loop.Agents.Caps.Time, 2*time.Hour)
	}
	if c.IsSet("for") {
		if loop.For, err = duration(c, "for"); err != nil {
			return err
		}
	}
	names, err := named(c, w, func() ([]string, error) { return research.Active(w) })
	if err != nil {
		return err
	}
	if loop.Checker, err = a.checker(c, w); err != nil {
		return err
	}
	if c.Bool("dry-run") {
		plan, err := loop.Plan(c.Context, names)
		if plan == nil {
			return err
		}
		return cmp.Or(a.show(plan, func() { a.showPlan(plan) }), err)
	}
	summaries, err := loop.Run(c.Context, names)
	if err != nil {
		return err
	}
	errs := []error{c.Err()}
	for _, s := range summaries {
		errs = append(errs, s.Err)
	}
	// The worst goes first, since it decides the exit code.
	first := worst(errs)
	errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, first) })
	return cmp.Or(a.show(summaries, func() { a.showRun(summaries, loop.Options) }), errors.Join(first, errors.Join(errs...)))
}

func (a *app) showPlan(plan *research.Plan) {
	a.say("For up to %s, with %s:", time.Duration(plan.Seconds)*time.Second, plan.Worker)
	for _, t := range plan.Targets {
		a.say("\n%s (%.0f%% of the run)\n  free: %s", t.Target, 100*t.Share, t.Builtin)
		for _, j := range t.Jobs {
			a.say("  then: %s, with %s (%s)", prose.Line(j.String()), j.Worker, research.Cost(j.Estimate))
		}
	}
	if plan.Budget > 0 {
		a.say("\nThese first jobs come to %s. The run stops at $%.2f.", research.Cost(plan.Estimate), plan.Budget)
	}
	for _, warning := range plan.Warnings {
		a.say("Note: %s.", warning)
	}
}

func (a *app) showRun(summaries []research.Summary, options research.Options) {
	var found int
	var spend record.Spend
	for _, s := range summaries {
		found, spend = found+len(s.Findings), spend.Add(s.Spend)
		a.say("\n%s: %s after %s, with %s", s.Target, s.Outcome, time.Duration(s.Spend.Seconds)*time.Second, prose.Count(len(s.Findings), "new finding"))
		for _, f := range s.Findings {
			a.say("  %s  %s  %s  %s (%s)", f.ID, cmp.Or(f.Severity, "-"), f.Evidence, prose.Line(f.Title), prose.Line(f.Place()))
		}
		// With one target, a failure is the command's own last word.
		if s.Outcome != record.Failed || len(summaries) > 1 || s.Spend.Turns > 0 {
			a.say("%s", indent(cmp.Or(s.Handoff, s.Error)))
		}
		a.problems(s.Problems)
		if s.Commit != "" {
			a.say("  Committed as %s.", prose.Rev(s.Commit))
		}
	}
	if spend.Turns > 0 || spend.USD > 0 {
		a.say("\nSpent %s.", research.Cost(spend))
	}
	switch {
	case len(summaries) == 0:
		a.say("No target is active.")
	case options.Unattended:
		a.next("anvil review")
	case found > 0:
		a.next("anvil finding list")
	case summaries[0].Err == nil:
		a.next("anvil context %s", summaries[0].Target)
	}
}
