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
	learned, err := research.Learn(c.Context, w, name, research.ContextSize, true)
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
