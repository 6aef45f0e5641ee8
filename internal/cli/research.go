package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"anvil/internal/audit"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/workspace"
)

func (a *app) researchCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "audit", Usage: "check schemas, references, maps, coverage claims and receipts", ArgsUsage: "[TARGET…]", Action: a.inWorkspace(0, many, a.audit)},
		{Name: "rank", Usage: "order modules by what a sitting on each should yield", ArgsUsage: "[NAME]", Action: a.inWorkspace(0, 1, a.rank)},
		{Name: "context", Usage: "print what a worker loads", ArgsUsage: "NAME", Action: a.inWorkspace(1, 1, a.context)},
		{
			Name: "run", Usage: "work on targets: build, fuzz, verify, write back, commit", ArgsUsage: "NAME… | --all",
			Flags: []cli.Flag{
				toggle("all", "take every active target"),
				&cli.StringFlag{Name: "for", Value: "30m", Usage: "the `TIME` for the whole run, such as 90s, 5m or 8h"},
				&cli.StringFlag{Name: "agent", Value: record.Builtin, Usage: "the `WORKER`"},
				text("module", "work on this `MODULE` only"), text("technique", "use this `TECHNIQUE` only"), text("config", "build this configuration (`NAME`) only"),
				toggle("unattended", "leave the commit to the morning"),
			},
			Action: a.inWorkspace(0, many, a.run),
		},
	}
}

func (a *app) audit(c *cli.Context, w *workspace.Workspace) error {
	names, err := resolveTargets(w, c.Args().Slice())
	if err != nil {
		return err
	}
	var report audit.Report
	if len(names) > 0 {
		report, err = audit.Targets(c.Context, w, w.Reader, names)
	} else {
		report, err = audit.Workspace(c.Context, w)
	}
	if err != nil {
		return err
	}
	return cmp.Or(a.show(report, func() {
		a.problems(report.Problems)
		if report.Err() == nil {
			a.say("The audit holds: %s, %s, %s.", prose.Count(report.Targets, "target"), prose.Count(report.Findings, "finding"), prose.Count(report.Receipts, "receipt"))
		} else if len(report.Problems) > 0 {
			for _, what := range report.Unchecked {
				a.progress.Note("not checked: %s", what)
			}
		}
	}), report.Err())
}

func (a *app) problems(problems record.Problems) {
	for _, p := range problems {
		a.say("%s", prose.Line(p.String()))
	}
}

func (a *app) rank(c *cli.Context, w *workspace.Workspace) error {
	names, err := resolveTargets(w, c.Args().Slice())
	if err != nil {
		return err
	}
	board, err := rank.Load(w)
	if err != nil {
		return err
	}
	var rows []rank.Row
	if len(names) == 0 {
		rows, err = board.All(c.Context)
	} else if standing, err := board.Standing(c.Context, names[0]); err != nil {
		return err
	} else {
		rows = standing.Rows
	}
	return cmp.Or(a.show(rows, func() {
		var cells [][]string
		for _, r := range rows {
			cells = append(cells, []string{fmt.Sprintf("%.2f", r.Score), r.Target, r.Module, string(r.Coverage), fmt.Sprintf("%.0f", r.Weight*1000), r.Technique, strings.Join(r.Patterns, ", ")})
		}
		a.table("SCORE TARGET MODULE COVERAGE LINES NEXT PATTERNS", cells)
		if len(rows) > 0 {
			a.progress.Note("\n%s", prose.Line(rows[0].Reason))
		}
	}), err)
}

func (a *app) context(c *cli.Context, w *workspace.Workspace) error {
	name, err := w.ResolveTarget(c.Args().First())
	if err != nil {
		return err
	}
	learned, err := research.Learn(c.Context, w, name)
	if err != nil {
		return err
	}
	return a.show(learned, func() { a.say("%s", strings.TrimSpace(learned.Markdown())) })
}

// named takes the targets given as arguments, or with --all those that every returns.
func named(c *cli.Context, w *workspace.Workspace, every func() ([]string, error)) ([]string, error) {
	if c.Bool("all") == c.Args().Present() {
		return nil, usage(c, "name one or more targets, or give --all")
	}
	if c.Bool("all") {
		return every()
	}
	return resolveTargets(w, c.Args().Slice())
}

func duration(c *cli.Context, flag string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(c.String(flag)), " ", ""))
	if err != nil || d <= 0 {
		return 0, failure.Input("--%s %s is not a length of time", flag, c.String(flag)).Hint("write it with a unit, such as 90s, 5m or 8h")
	}
	return d, nil
}

func (a *app) run(c *cli.Context, w *workspace.Workspace) (err error) {
	options := research.Options{Module: c.String("module"), Technique: c.String("technique"), Config: c.String("config"), Unattended: c.Bool("unattended")}
	if options.For, err = duration(c, "for"); err != nil {
		return err
	}
	if c.String("agent") != record.Builtin {
		return failure.Input("there is no worker %q", c.String("agent")).Hint("this anvil has only --agent builtin")
	}
	names, err := named(c, w, func() ([]string, error) { return research.Active(c.Context, w) })
	if err != nil {
		return err
	}
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	summaries, err := (&research.Loop{Checker: checker, Progress: a.progress, Options: options}).Run(c.Context, names)
	if err != nil {
		return err
	}
	errs := []error{c.Context.Err()}
	for _, s := range summaries {
		errs = append(errs, s.Err)
	}
	return cmp.Or(a.show(append([]research.Summary{}, summaries...), func() { a.showRun(summaries, options) }), worst(errs))
}

func (a *app) showRun(summaries []research.Summary, options research.Options) {
	var found int
	for _, s := range summaries {
		found += len(s.Findings)
		a.say("\n%s: %s after %s, with %s", s.Target, s.Outcome, time.Duration(s.Seconds)*time.Second, prose.Count(len(s.Findings), "new finding"))
		for _, f := range s.Findings {
			a.say("  %s  %s  %s  %s (%s)", f.ID, f.Severity, f.Evidence, prose.Line(f.Title), prose.Line(f.Place()))
		}
		// With one target, the error is the command's own last word.
		if lines := s.Handoff; s.Err == nil || len(summaries) > 1 || s.Outcome == record.Interrupted {
			a.say("%s", indent(cmp.Or(lines, s.Error)))
		}
		a.problems(s.Problems)
		if s.Commit != "" {
			a.say("  Committed as %s.", prose.Rev(s.Commit))
		}
	}
	switch {
	case len(summaries) == 0:
		a.say("No target is active.")
	case options.Unattended:
		a.next("anvil finding list, then anvil commit --all")
	case found > 0:
		a.next("anvil finding list")
	case summaries[0].Err == nil:
		a.next("anvil context %s", summaries[0].Target)
	}
}
