package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

func (a *app) targetCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "target", Usage: "add, move, build and list targets", Subcommands: []*cli.Command{
			{
				Name: "add", Usage: "pin a git URL, a checkout or a folder; detect its build; map it", ArgsUsage: "NAME SOURCE",
				Flags: []cli.Flag{text("rev", "the `REV` to pin (default: HEAD)")}, Action: a.inWorkspace(2, 2, a.addTarget),
			},
			{
				Name: "update", Usage: "move the pin", ArgsUsage: "NAME",
				Flags: []cli.Flag{text("rev", "the `REV` to pin, or head or release (default: the source's HEAD)")}, Action: a.onTarget(1, 1, a.updateTarget),
			},
			{
				Name: "build", Usage: "build in the sandbox, and say what was left out", ArgsUsage: "NAME",
				Flags: []cli.Flag{text("config", "the configuration's `NAME` (default: each)")}, Action: a.onTarget(1, 1, a.buildTarget),
			},
			a.targetAcceptCommand(),
			{Name: "list", Usage: "list the targets", Action: a.inWorkspace(0, 0, a.listTargets)},
		}},
		{Name: "map", Usage: "extend a target's map to its whole tree, following renames", ArgsUsage: "NAME", Action: a.onTarget(1, 1, a.mapTarget)},
		{Name: "consumer", Usage: "name programs that use a target", Subcommands: []*cli.Command{{
			Name: "add", Usage: "add a consumer, or change its arguments", ArgsUsage: "TARGET NAME [-- ARGUMENT…]",
			Description: "{input} in an argument stands for the input's path. Arguments without it get the input on standard input.",
			Flags: []cli.Flag{
				text("tool", "one of the target's own tools, by the `FILE` that holds its main"),
				&cli.StringSliceFlag{Name: "source", Usage: "a `FILE` of an outside program; repeat it for each"},
				text("version", "the outside program's `VERSION`"), toggle("stdin", "with no arguments, pass the input on standard input"),
			},
			Action: a.onTarget(2, many, a.addConsumer),
		}}},
		{Name: "platform", Usage: "name stock programs that should die on an input", Subcommands: []*cli.Command{{
			Name: "add", Usage: "add a program with no sanitizer, by name or path", ArgsUsage: "TARGET PROGRAM [-- ARGUMENT…]",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "signal", Value: "SIGSEGV", Usage: "the `SIGNAL` that it must die with"},
				toggle("stdin", "with no arguments, pass the input on standard input"),
			},
			Action: a.onTarget(2, many, a.addPlatform),
		}}},
	}
}

func (a *app) addTarget(c *cli.Context, w *workspace.Workspace) error {
	name, typed := c.Args().Get(0), c.Args().Get(1)
	if err := targets.CheckName(name); err != nil {
		return err
	}
	if _, err := os.Stat(a.path(typed)); err == nil && typed != "" {
		typed = a.path(typed)
	}
	location, err := source.Locate(typed, a.dir)
	if err != nil {
		return err
	}
	if err := a.lock(c, w, name); err != nil {
		return err
	}
	added, err := targets.Add(c.Context, w, name, location, c.String("rev"))
	if err != nil {
		return err
	}
	t := added.Target
	inScope := len(slices.DeleteFunc(slices.Clone(t.Modules), func(m record.Module) bool { return !m.InScope() }))
	return a.show(added, func() {
		a.say("Added %s at %s: %s in %s, %d of them in scope.", name, t.Pin.Short(), prose.Count(added.Files, "file"), prose.Count(len(t.Modules), "module"), inScope)
		for _, note := range added.Notes {
			a.say("Note: %s", note)
		}
		if t.Build.Recipe == "" {
			a.say("It has no C or C++ to build. The map is in %s.", workspace.TargetPath(name))
			a.next("anvil rank %s", name)
			return
		}
		a.say("Build: %s. The recipe and the map are in %s, for you to edit.", t.Build.System, workspace.TargetPath(name))
		a.next("anvil run %s --for 5m", name)
	})
}

func (a *app) updateTarget(c *cli.Context, w *workspace.Workspace, name string) error {
	moved, err := targets.Update(c.Context, w, name, c.String("rev"))
	if err != nil {
		return err
	}
	return a.show(moved, func() {
		for _, note := range moved.Notes {
			a.say("Note: %s", note)
		}
		if !moved.Moved {
			a.say("%s is already at %s.", name, moved.Target.Pin.Short())
			return
		}
		a.say("Moved %s to %s. Changed, and so reopened: %s.", name, moved.Target.Pin.Short(), cmp.Or(prose.Few(moved.Changed, 12), "no module"))
		a.next("anvil map %s && anvil verify --all", name)
	})
}

func (a *app) buildTarget(c *cli.Context, w *workspace.Workspace, name string) error {
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	doc, err := w.Target(name)
	if err != nil {
		return err
	}
	configs := doc.Value.Build.ConfigNames()
	if c.IsSet("config") {
		configs = []string{c.String("config")}
	}
	var builds []targets.Built
	for _, config := range configs {
		built, err := targets.Build(c.Context, w, checker.TC, name, config)
		if err != nil {
			return err
		}
		builds = append(builds, built)
	}
	return a.show(builds, func() {
		for _, b := range builds {
			a.say("%s (%s) builds: %s.", name, b.Config, prose.Count(b.Files, "file"))
			for _, line := range []struct {
				lead  string
				items []string
			}{
				{"modules left out", b.LeftOut}, {"public headers", b.PublicHeaders}, {"tools", b.Tools}, {"dependencies", b.Dependencies},
				{"edits undone", b.Edited}, {"the recipe changes the code, so nothing will verify", b.Injected},
			} {
				if len(line.items) > 0 {
					a.say("  %s: %s", line.lead, prose.Few(line.items, 20))
				}
			}
			for _, file := range slices.Sorted(maps.Keys(b.Failed)) {
				a.say("  %s does not compile with the sanitizers:\n%s", file, indent(b.Failed[file]))
			}
		}
	})
}

type targetRow struct {
	Name     string              `json:"name"`
	Status   record.TargetStatus `json:"status"`
	Priority record.Priority     `json:"priority"`
	Source   string              `json:"source"`
	Pin      source.Pin          `json:"pin"`
	Build    string              `json:"build"`
	Modules  int                 `json:"modules"`
	Findings int                 `json:"findings"`
}

func (a *app) listTargets(_ *cli.Context, w *workspace.Workspace) error {
	names, err := w.TargetNames()
	if err != nil {
		return err
	}
	list := []targetRow{}
	var rows [][]string
	var errs []error
	for _, name := range names {
		doc, err := w.Target(name)
		if errs = append(errs, err); err != nil {
			continue
		}
		t, findings := doc.Value, len(w.FindingIDs(name))
		list = append(list, targetRow{name, t.Status, cmp.Or(t.Priority, "normal"), t.Source, t.Pin, t.Build.System, len(t.Modules), findings})
		rows = append(rows, []string{name, string(t.Status), string(cmp.Or(t.Priority, "normal")), t.Pin.Short(), t.Build.System, strconv.Itoa(findings), t.Source})
	}
	return cmp.Or(a.show(list, func() { a.table("NAME STATUS PRIORITY PIN BUILD FINDINGS SOURCE", rows) }), worst(errs))
}

func (a *app) mapTarget(c *cli.Context, w *workspace.Workspace, name string) error {
	mapped, err := targets.Map(c.Context, w, name)
	if err != nil {
		return err
	}
	a.progress.Note("%s: %s, %s placed, %d renamed, %d gone", name, prose.Count(len(mapped.Added), "new module"), prose.Count(mapped.Placed, "file"), mapped.Renamed, mapped.Removed)
	if len(mapped.Dropped) > 0 {
		a.progress.Note("no file is left in %s", prose.Few(mapped.Dropped, 12))
	}
	return a.show(mapped, func() {
		var rows [][]string
		for _, m := range mapped.Modules {
			about := strings.Join(m.Patterns, ", ")
			if !m.InScope() {
				about = "out of scope: " + m.OutOfScope
			}
			rows = append(rows, []string{m.Name, fmt.Sprint(m.Files), fmt.Sprint(m.Lines), about})
		}
		a.table("MODULE FILES LINES PATTERNS", rows)
	})
}

// programArgs are those after the first two; with none, the program gets the input's path.
func programArgs(c *cli.Context) []string {
	if args := c.Args().Slice()[2:]; len(args) > 0 || c.Bool("stdin") {
		return args
	}
	return []string{record.InputArg}
}

func (a *app) addConsumer(c *cli.Context, w *workspace.Workspace, name string) error {
	files := map[string][]byte{}
	for _, typed := range c.StringSlice("source") {
		content, err := a.readFile(typed)
		if err != nil {
			return err
		}
		if files[filepath.Base(typed)] != nil {
			return usage(c, "two sources are named %s", filepath.Base(typed))
		}
		files[filepath.Base(typed)] = content
	}
	consumer := record.Consumer{Name: c.Args().Get(1), Tool: strings.TrimPrefix(c.String("tool"), "./"), Version: c.String("version"), Args: programArgs(c)}
	if err := targets.SetConsumer(c.Context, w, name, consumer, files); err != nil {
		return err
	}
	defer a.next("anvil verify --all")
	return a.show(consumer, func() { a.say("%s is a consumer of %s.", consumer.Name, name) })
}

func (a *app) addPlatform(c *cli.Context, w *workspace.Workspace, name string) error {
	platform := record.Platform{Program: c.Args().Get(1), Signal: c.String("signal"), Args: programArgs(c)}
	if strings.Contains(platform.Program, "/") {
		platform.Program = a.path(platform.Program)
	}
	platform, err := targets.SetPlatform(w, name, platform)
	if err != nil {
		return err
	}
	defer a.next("anvil verify --all")
	return a.show(platform, func() {
		a.say("%s is a platform program of %s, pinned to %s.", platform.Program, name, platform.Signal)
	})
}
