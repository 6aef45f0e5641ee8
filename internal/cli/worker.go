package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"anvil/internal/agent"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/session"
	"anvil/internal/sitting"
	"anvil/internal/tools"
	"anvil/internal/workspace"
)

func (a *app) workerCommands() []*cli.Command {
	return []*cli.Command{
		a.runCommand(),
		{
			Name: "mcp", Usage: "serve the worker's tools over stdio, to any MCP client", ArgsUsage: "[TARGET]",
			Flags: []cli.Flag{&cli.StringFlag{Name: "socket", Hidden: true}}, Action: a.mcp,
		},
		{Name: "session", Usage: "hold a target for a research session across commands", Subcommands: []*cli.Command{
			{
				Name: "start", Usage: "begin a session, and keep other workers off the target", ArgsUsage: "TARGET",
				Flags: []cli.Flag{&cli.StringFlag{Name: "worker", Value: session.Person, Usage: "who is working (`NAME`)"}}, Action: a.inWorkspace(1, 1, a.startSession),
			},
			{
				Name: "end", Usage: "close the session, audit, commit and free the target", ArgsUsage: "TARGET",
				Flags:  []cli.Flag{text("handoff", "what the next worker should know (`TEXT`)"), toggle("no-commit", "leave the commit for later")},
				Action: a.onTarget(1, 1, a.endSession),
			},
		}},
		{Name: "tool", Usage: "call one of the worker's tools, as an agent would", Subcommands: a.toolCommands()},
	}
}

func (a *app) env(c *cli.Context, w *workspace.Workspace) sitting.Env {
	checker := sync.OnceValues(func() (*evidence.Checker, error) { return a.checker(c, w) })
	return sitting.Env{WS: w, Progress: a.progress, Checker: func(context.Context) (*evidence.Checker, error) { return checker() }}
}

func (a *app) mcp(c *cli.Context) error {
	if c.IsSet("socket") {
		return agent.Bridge(c.Context, c.String("socket"), a.stdin, a.stdout)
	}
	return a.inWorkspace(0, 1, func(c *cli.Context, w *workspace.Workspace) error {
		names, err := resolveTargets(w, c.Args().Slice())
		if err = cmp.Or(err, w.RequireTrust()); err != nil {
			return err
		}
		box := tools.Own(a.env(c, w), strings.Join(names, ""))
		err = agent.Serve(c.Context, box, sitting.Rules+"\n\nStart with open_target, then next_job. End with hand_off.", a.stdin, a.stdout)
		return errors.Join(err, box.Close(context.WithoutCancel(c.Context)))
	})(c)
}

func (a *app) startSession(c *cli.Context, w *workspace.Workspace) error {
	name, err := w.ResolveTarget(c.Args().First())
	if err != nil {
		return err
	}
	s, err := research.Hold(c.Context, w, name, cmp.Or(prose.Line(c.String("worker")), session.Person))
	if err != nil {
		return err
	}
	defer a.next("anvil context %s; when you are done, anvil session end %[1]s --handoff TEXT", name)
	return a.show(s, func() { a.say("%s", s.ID) })
}

func (a *app) endSession(c *cli.Context, w *workspace.Workspace, name string) error {
	s, err := research.Held(a.env(c, w), name)
	if err != nil {
		return err
	}
	handoff := cmp.Or(c.String("handoff"), s.Session.Value().Handoff, "No note.")
	committed, err := research.End(c.Context, s, record.Finished, handoff, !c.Bool("no-commit"))
	if err != nil && len(committed.Audit.Problems) == 0 {
		return err
	}
	return cmp.Or(a.show(committed, func() {
		if a.problems(committed.Audit.Problems); err != nil {
			a.say("The session stays open, for you to mend these.")
		} else if committed.Commit != "" {
			a.say("Ended the session on %s, and committed it as %s.", name, prose.Rev(committed.Commit))
		} else {
			a.say("Ended the session on %s.", name)
		}
	}), err)
}

func dashed(name string) string { return strings.ReplaceAll(name, "_", "-") }

// toolCommands gives each tool a twin, whose flags are its arguments.
func (a *app) toolCommands() (commands []*cli.Command) {
	for _, tool := range tools.All {
		summary, _, _ := strings.Cut(tool.Description, ". ")
		command := &cli.Command{
			Name: dashed(tool.Name), Usage: strings.TrimSuffix(summary, "."), Description: tool.Description, ArgsUsage: "TARGET",
			Action: a.inWorkspace(1, 1, func(c *cli.Context, w *workspace.Workspace) error { return a.callTool(c, w, tool) }),
		}
		if command.Name != tool.Name {
			command.Aliases = []string{tool.Name}
		}
		schema := tool.Schema()
		for _, name := range schema.PropertyOrder {
			switch p := schema.Properties[name]; p.Type {
			case "boolean":
				command.Flags = append(command.Flags, toggle(dashed(name), p.Description))
			case "array":
				command.Flags = append(command.Flags, &cli.StringSliceFlag{Name: dashed(name), Usage: p.Description})
			default:
				command.Flags = append(command.Flags, text(dashed(name), p.Description))
			}
		}
		commands = append(commands, command)
	}
	return commands
}

type toolResult struct {
	Text string `json:"text"`
}

func (a *app) callTool(c *cli.Context, w *workspace.Workspace, tool tools.Tool) error {
	name, err := w.ResolveTarget(c.Args().First())
	if err != nil {
		return err
	}
	s, err := a.toolSitting(c, w, name, tool.ReadOnly)
	if err != nil {
		return err
	}
	args := map[string]json.RawMessage{}
	for argument, p := range tool.Schema().Properties {
		if flag := dashed(argument); c.IsSet(flag) && p.Type == "array" {
			args[argument], _ = json.Marshal(c.StringSlice(flag))
		} else if c.IsSet(flag) {
			args[argument], _ = json.Marshal(c.String(flag))
		}
	}
	raw, _ := json.Marshal(args)
	text, err := tools.For(s).Run(c.Context, tool.Name, raw)
	if err != nil {
		return err
	}
	return a.show(toolResult{text}, func() { a.say("%s", strings.TrimRight(text, "\n")) })
}

// toolSitting lets anyone read. A tool that writes belongs to the session that holds the target.
func (a *app) toolSitting(c *cli.Context, w *workspace.Workspace, name string, readOnly bool) (*sitting.Sitting, error) {
	if !readOnly {
		if err := a.lock(c, w, name); err != nil {
			return nil, err
		}
		return research.Held(a.env(c, w), name)
	}
	target, err := w.Target(name)
	if err != nil {
		return nil, err
	}
	return sitting.New(a.env(c, w), session.Draft(w, target.Value, session.Person), false), nil
}
