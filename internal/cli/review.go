package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

func (a *app) reviewCommands() []*cli.Command {
	reason := text("reason", "why, for the next worker (`TEXT`)")
	return []*cli.Command{
		{
			Name: "review", Usage: "show what changed and what waits for you; in a terminal, step through it", ArgsUsage: "[TARGET…]",
			Flags:  []cli.Flag{toggle("list", "only show it"), toggle("deferred", "step through deferred findings too")},
			Action: a.inWorkspace(0, many, a.review),
			Subcommands: []*cli.Command{
				{Name: "accept", Usage: "confirm a finding, or mark it fixed if that is proposed", ArgsUsage: "ID", Action: a.decidingFinding(a.acceptFinding)},
				{Name: "defer", Usage: "put a finding off until its evidence moves", ArgsUsage: "ID", Flags: []cli.Flag{reason}, Action: a.decidingFinding(a.deferFinding)},
				{
					Name: "diff", Usage: "show uncommitted changes, or workers' edits to a recipe or map", ArgsUsage: "[ID | TARGET [recipe|map]]",
					Description: "With no argument it shows the signers, the catalogue and the methodology.", Action: a.inWorkspace(0, 2, a.reviewDiff),
				},
				{Name: "undo", Usage: "take back workers' edits, keeping their text", ArgsUsage: "TARGET recipe|map --reason TEXT", Flags: []cli.Flag{reason}, Action: a.deciding(2, a.undo)},
				{
					Name: "reopen", Usage: "overrule the word that a technique does not apply", ArgsUsage: "TARGET MODULE TECHNIQUE --reason TEXT",
					Flags: []cli.Flag{reason}, Action: a.deciding(3, a.reopen),
				},
				{Name: "seen", Usage: "take a target's notes out of the review", ArgsUsage: "TARGET", Action: a.deciding(1, a.seen)},
			},
		},
		a.commitCommand(),
		{Name: "log", Usage: "tell a finding's history, field by field", ArgsUsage: "ID", Action: a.inWorkspace(1, 1, a.log)},
	}
}

func (a *app) targetAcceptCommand() *cli.Command {
	return &cli.Command{
		Name: "accept", Usage: "accept an agent's recipe and proposals", ArgsUsage: "NAME",
		Description: "With no flags it takes everything, and shows what that is. `anvil review diff NAME recipe` shows the recipe first.",
		Flags: []cli.Flag{
			toggle("recipe", "take the recipe"), &cli.StringSliceFlag{Name: "take", Usage: "take this header or consumer (`NAME`)"},
			&cli.StringSliceFlag{Name: "reject", Usage: "turn down this header or consumer (`NAME`)"}, text("reason", "why it is turned down (`TEXT`)"),
		},
		Action: a.deciding(1, func(c *cli.Context, w *workspace.Workspace, name string) error {
			return a.rule(c, w, name, review.Ruling{Recipe: c.Bool("recipe"), Take: c.StringSlice("take"), Reject: c.StringSlice("reject"), Reason: c.String("reason")})
		}),
	}
}

// alone runs a person's decision while no worker has the target, not even across commands.
func alone(c *cli.Context, w *workspace.Workspace, target string, decide func() error) error {
	lock, err := w.LockAsWorker(c.Command.HelpName, target)
	if err != nil {
		return err
	}
	return cmp.Or(decide(), lock.Release())
}

func (a *app) deciding(args int, run func(*cli.Context, *workspace.Workspace, string) error) cli.ActionFunc {
	return a.inWorkspace(args, args, func(c *cli.Context, w *workspace.Workspace) error {
		name, err := w.ResolveTarget(c.Args().First())
		if err != nil {
			return err
		}
		return alone(c, w, name, func() error { return run(c, w, name) })
	})
}

func (a *app) decidingFinding(run func(w *workspace.Workspace, f record.Finding, reason string) error) cli.ActionFunc {
	return a.inWorkspace(1, 1, func(c *cli.Context, w *workspace.Workspace) error {
		target, id, err := w.LocateFinding(c.Args().First())
		if err != nil {
			return err
		}
		return alone(c, w, target, func() error {
			doc, err := w.ResolveFinding(id)
			if err != nil {
				return err
			}
			return run(w, doc.Value, c.String("reason"))
		})
	})
}

func (a *app) review(c *cli.Context, w *workspace.Workspace) error {
	names, err := resolveTargets(w, c.Args().Slice())
	if err != nil {
		return err
	}
	report, err := review.Queue(c.Context, w, names...)
	if err != nil {
		return err
	}
	if err := a.show(report, func() { a.overview(report, len(names) > 0) }); err != nil {
		return err
	}
	_, typing := widthOf(a.stdin)
	if _, watching := widthOf(a.stdout); !typing || !watching || a.json || c.Bool("list") || !w.Trusted() {
		return nil
	}
	return a.walk(c, w, report)
}

func (a *app) acceptFinding(w *workspace.Workspace, f record.Finding, _ string) error {
	return a.changed(review.Accept(w, f))
}

func (a *app) deferFinding(w *workspace.Workspace, f record.Finding, reason string) error {
	if err := review.Defer(w, f, reason); err != nil {
		return err
	}
	return a.show(findings.RowOf(f), func() { a.say("%s is deferred until its evidence moves.", f.ID) })
}

func (a *app) rule(c *cli.Context, w *workspace.Workspace, name string, ruling review.Ruling) error {
	decisions, err := review.Rule(c.Context, w, name, ruling)
	if err != nil {
		return err
	}
	return a.show(decisions, func() {
		if len(decisions) == 0 {
			a.say("%s has no recipe or proposal waiting.", name)
		}
		for _, d := range decisions {
			a.say("You %s.", review.Sentence(d))
			if d.Text != "" {
				a.say("%s", indent(d.Text))
			}
		}
	})
}

func partArg(c *cli.Context) (review.Part, error) {
	part, ok := record.Choose(c.Args().Get(1), review.Parts)
	if !ok {
		return part, usage(c, "found %q, want recipe or map", c.Args().Get(1))
	}
	return part, nil
}

func (a *app) undo(c *cli.Context, w *workspace.Workspace, name string) error {
	part, err := partArg(c)
	if err != nil {
		return err
	}
	return a.undone(review.Undo(c.Context, w, name, part, c.String("reason")))
}

func (a *app) undone(e *review.Edit, err error) error {
	if err != nil {
		return err
	}
	return a.show(e, func() {
		a.say("%sThat edit to the %s of %s is undone. Its text is kept in your session's record.", e.Diff(), e.Part, e.Target)
		if e.Part == review.TheRecipe {
			a.next("anvil verify --all %s, since findings made with that recipe are now stale", e.Target)
		}
	})
}

func (a *app) reopen(c *cli.Context, w *workspace.Workspace, name string) error {
	d, err := review.Reopen(w, name, c.Args().Get(1), c.Args().Get(2), c.String("reason"))
	if err != nil {
		return err
	}
	return a.show(d, func() { a.say("You %s.", review.Sentence(d)) })
}

func (a *app) seen(_ *cli.Context, w *workspace.Workspace, name string) error {
	it, err := review.Seen(w, name)
	if err != nil {
		return err
	}
	return a.show(it, func() {
		a.lines("  ", it.Details, many)
		a.say("Marked as seen: %s.", it.Title)
	})
}

func (a *app) reviewDiff(c *cli.Context, w *workspace.Workspace) error {
	paths := review.SharedPaths()
	if c.Args().Present() {
		target, id, err := targetOrFinding(w, c.Args().First())
		switch {
		case err != nil:
			return err
		case c.NArg() > 1:
			part, err := partArg(c)
			if err != nil {
				return err
			}
			return a.partDiff(c, w, target, part)
		case id != "":
			paths = review.FindingPaths(target, id)
		default:
			paths = workspace.OwnedPaths(target)
		}
	}
	diffs, err := review.Diff(w, paths)
	if err != nil {
		return err
	}
	return a.show(diffs, func() { a.diffs(diffs) })
}

func (a *app) diffs(diffs []review.FileDiff) {
	if len(diffs) == 0 {
		a.say("Nothing there is uncommitted.")
	}
	for _, d := range diffs {
		a.say("%s", strings.TrimSuffix(d.Diff, "\n"))
	}
}

func (a *app) partDiff(c *cli.Context, w *workspace.Workspace, target string, part review.Part) error {
	e, err := review.WorkersEdit(c.Context, w, target, part)
	if err != nil {
		return err
	}
	return a.show(e, func() {
		if e == nil || e.Before == e.After {
			a.say("The %s of %s is as a person or anvil left it.", part, target)
		} else {
			a.say("%s", strings.TrimSuffix(e.Diff(), "\n"))
		}
	})
}

// lines prints at most limit lines of untrusted text, each on one line, and counts the rest.
func (a *app) lines(margin string, all []string, limit int) {
	for _, line := range all[:min(len(all), limit)] {
		a.say("%s%s", margin, prose.Line(line))
	}
	if len(all) > limit {
		a.say("%sand %d more", margin, len(all)-limit)
	}
}
