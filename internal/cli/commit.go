package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/research"
	"anvil/internal/workspace"
)

func (a *app) reviewCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "commit", Usage: "audit, then commit those targets' paths and nothing else", ArgsUsage: "TARGET… | --all",
			Flags:  []cli.Flag{toggle("all", "take every target"), &cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: "the commit's `SUBJECT`"}},
			Action: a.inWorkspace(0, many, a.commit),
		},
	}
}

func (a *app) commit(c *cli.Context, w *workspace.Workspace) error {
	names, err := named(c, w, w.TargetNames)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return failure.Input("there are no targets to commit")
	}
	if err := a.lock(c, w, names...); err != nil {
		return err
	}
	committed, err := research.Commit(c.Context, w, names, c.String("message"))
	if err != nil && len(committed.Audit.Problems) == 0 {
		return err
	}
	return cmp.Or(a.show(committed, func() {
		a.problems(committed.Audit.Problems)
		if committed.Commit != "" {
			a.say("Committed %s as %s.", prose.Count(committed.Files, "file"), prose.Rev(committed.Commit))
		} else if err == nil {
			a.say("Nothing to commit.")
		}
	}), err)
}
