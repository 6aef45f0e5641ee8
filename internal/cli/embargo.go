package cli

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v2"

	"anvil/internal/embargo"
	"anvil/internal/failure"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

func (a *app) embargoCommand() *cli.Command {
	change := func(do func(context.Context, *workspace.Workspace, string) error) cli.ActionFunc {
		return a.inWorkspace(1, 1, func(c *cli.Context, w *workspace.Workspace) error {
			if err := do(c.Context, w, c.Args().First()); err != nil {
				return err
			}
			return a.destinations(c, w)
		})
	}
	return &cli.Command{Name: "embargo", Usage: "say where the workspace may be pushed", Subcommands: []*cli.Command{
		{Name: "allow", Usage: "name a remote's URL private, so that the guard passes it", ArgsUsage: "REMOTE|URL", Action: change(embargo.Allow)},
		{Name: "revoke", Usage: "take that back", ArgsUsage: "REMOTE|URL", Action: change(embargo.Revoke)},
		{Name: "status", Usage: "list the remotes, and check the guard", Action: a.inWorkspace(0, 0, func(c *cli.Context, w *workspace.Workspace) error {
			return cmp.Or(a.destinations(c, w), embargo.Check(c.Context, w))
		})},
		{Name: "install", Usage: "put the pre-push guard in place again", Action: a.inWorkspace(0, 0, func(c *cli.Context, w *workspace.Workspace) error {
			if err := a.guard(c, w); err != nil {
				return err
			}
			return a.destinations(c, w)
		})},
	}}
}

func (a *app) destinations(c *cli.Context, w *workspace.Workspace) error {
	all, err := embargo.Destinations(c.Context, w)
	if err != nil {
		return err
	}
	rows := make([][]string, len(all))
	for i, d := range all {
		rows[i] = []string{d.Remote, map[bool]string{true: "private", false: "refused"}[d.Private], d.URL}
	}
	return a.show(all, func() { a.table("REMOTE PUSH URL", rows) })
}

func (a *app) guard(c *cli.Context, w *workspace.Workspace) error {
	note, err := embargo.Install(c.Context, w)
	if err != nil {
		return err
	}
	a.progress.Note("A pre-push guard refuses every remote until you name it private: anvil embargo allow REMOTE")
	if note != "" {
		a.progress.Note("%s", note)
	}
	return nil
}

// guardOrWarn is for commands whose own work stands without the guard. Doctor goes on saying that it is missing.
func (a *app) guardOrWarn(c *cli.Context, w *workspace.Workspace) {
	if err := a.guard(c, w); err != nil {
		a.progress.Note("warning: %v", err)
		a.progress.Note("hint: %s", cmp.Or(failure.HintOf(err), "mend that, and run `anvil embargo install`"))
	}
}

func guardProbe(c *cli.Context, w *workspace.Workspace) toolchain.Probe {
	if err := embargo.Check(c.Context, w); err != nil {
		return toolchain.Probe{Name: "push guard", Detail: err.Error(), Mend: failure.HintOf(err)}
	}
	return toolchain.Probe{Name: "push guard", OK: true, Detail: "only remotes that you named private can be pushed to"}
}
