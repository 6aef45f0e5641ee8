package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/research"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

func (a *app) commitCommand() *cli.Command {
	return &cli.Command{
		Name: "commit", Usage: "audit, then commit those targets' paths and nothing else", ArgsUsage: "TARGET… | ID… | --all",
		Description: "Naming findings commits their targets without the other findings. Duplicates go with their primary.\nWith --all, a target that is held or fails its audit holds back no other.",
		Flags: []cli.Flag{
			toggle("all", "take every target"), &cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: "the commit's `SUBJECT`"},
			&cli.StringSliceFlag{Name: "only", Usage: "of the findings, commit only this `ID`; repeat it for more"},
			&cli.StringSliceFlag{Name: "except", Usage: "leave this finding uncommitted (`ID`); repeat it for more"},
		},
		Action: a.inWorkspace(0, many, a.commit),
	}
}

// targetOrFinding resolves a word to a target, with id "", or else to a finding.
func targetOrFinding(w *workspace.Workspace, word string) (target, id string, err error) {
	target, noTarget := w.ResolveTarget(word)
	if noTarget == nil {
		return target, "", nil
	}
	if target, id, err = w.LocateFinding(word); err != nil {
		return "", "", failure.Input("%w, and %v", noTarget, err.Error()).Hint("%s", cmp.Or(failure.HintOf(noTarget), failure.HintOf(err)))
	}
	return target, id, nil
}

// toCommit reads the arguments. Ids that follow --except go with it, as in `--except A B`.
func toCommit(c *cli.Context, w *workspace.Workspace) (names []string, choice review.Choice, err error) {
	ids := slices.Concat(c.StringSlice("only"), c.StringSlice("except"))
	for _, word := range c.Args().Slice() {
		target, id, err := targetOrFinding(w, word)
		if err != nil {
			return nil, choice, err
		}
		if id != "" {
			ids = append(ids, id)
		} else if !slices.Contains(names, target) {
			names = append(names, target)
		}
	}
	switch {
	case c.IsSet("only") && c.IsSet("except"):
		return nil, choice, usage(c, "give --only or --except, not both")
	case c.Bool("all") && len(names) > 0, !c.Bool("all") && len(names) == 0 && (len(ids) == 0 || c.IsSet("except")):
		return nil, choice, usage(c, "name one or more targets, or give --all")
	case c.Bool("all"):
		if names, err = w.TargetNames(); err != nil {
			return nil, choice, err
		}
	}
	for i, short := range ids {
		var target string
		if target, ids[i], err = w.LocateFinding(short); err != nil {
			return nil, choice, err
		}
		if !slices.Contains(names, target) && c.IsSet("except") {
			return nil, choice, usage(c, "%s is a finding of %s, which is not being committed", ids[i], target)
		} else if !slices.Contains(names, target) {
			names = append(names, target)
		}
	}
	if c.IsSet("except") {
		return names, review.Choice{Except: ids}, nil
	}
	return names, review.Choice{Only: ids}, nil
}

func (a *app) commit(c *cli.Context, w *workspace.Workspace) error {
	names, choice, err := toCommit(c, w)
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return failure.Input("there are no targets to commit")
	case c.Bool("all"):
		return a.commitEach(c, w, names, choice)
	}
	if err := a.lock(c, w, names...); err != nil {
		return err
	}
	return a.committed(research.CommitChosen(c.Context, w, names, c.String("message"), choice))
}

// commitEach commits the targets that are free and sound, and then reports the others.
func (a *app) commitEach(c *cli.Context, w *workspace.Workspace, names []string, choice review.Choice) error {
	if err := w.RequireTrust(); err != nil {
		return err
	}
	var free []string
	var held error
	for _, name := range slices.Sorted(slices.Values(names)) {
		if err := a.lock(c, w, name); err != nil {
			held = errors.Join(held, err)
		} else {
			free = append(free, name)
		}
	}
	if len(free) == 0 {
		return held
	}
	return errors.Join(held, a.committed(research.CommitSound(c.Context, w, free, c.String("message"), choice)))
}

func (a *app) committed(c research.Committed, err error) error {
	if err != nil && len(c.Audit.Problems) == 0 && c.Commit == "" {
		return err
	}
	return cmp.Or(a.show(c, func() {
		a.problems(c.Audit.Problems)
		if c.Commit != "" {
			a.say("Committed %s as %s.", prose.Count(c.Files, "file"), prose.Rev(c.Commit))
		} else if err == nil {
			a.say("Nothing to commit.")
		}
		for _, id := range c.Tied {
			if slices.Contains(c.Left, id) {
				a.say("%s stays out too, since it is linked to one that does.", id)
			} else if c.Commit != "" {
				a.say("%s went in too, since it is linked to one that did.", id)
			}
		}
		if len(c.Left) > 0 {
			a.say("Left uncommitted: %s.", prose.Few(c.Left, 8))
		}
	}), err)
}
