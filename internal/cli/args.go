package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/failure"
)

// flagsFirst puts a command line in the order that the flag library needs: command, flags,
// arguments. People type flags anywhere.
func flagsFirst(root *cli.App, args []string) ([]string, error) {
	var path, flags, rest []string
	commands, known := root.Commands, root.Flags
	var runs bool // the command so far does something itself, even if it has subcommands
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case strings.HasPrefix(arg, "-") && arg != "-":
			flags = append(flags, arg)
			if takesValue(known, commands, strings.TrimLeft(arg, "-")) {
				if i++; i == len(args) {
					return nil, failure.Input("the flag %s needs a value", arg)
				}
				flags = append(flags, args[i])
			}
		case arg == "help" && len(commands) > 0:
			flags = append(flags, "--help")
		case len(commands) > 0:
			at := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
			if at < 0 && runs {
				rest, commands = append(rest, arg), nil
				continue
			} else if at < 0 {
				return nil, failure.Input("unknown command %q", strings.Join(append(path, arg), " ")).Hint("the commands here are %s", namesOf(commands))
			}
			runs = commands[at].Action != nil
			path, known, commands = append(path, arg), commands[at].Flags, commands[at].Subcommands
		default:
			rest = append(rest, arg)
		}
	}
	if slices.Contains(flags, "--help") || slices.Contains(flags, "-h") || len(args) == 0 {
		return append(path, "--help"), nil
	}
	if len(commands) > 0 && !runs {
		return nil, failure.Input("a command is missing after %q", strings.Join(append([]string{"anvil"}, path...), " ")).Hint("the commands here are %s", namesOf(commands))
	}
	return slices.Concat(path, flags, []string{"--"}, rest), nil
}

// takesValue also asks the commands further down, since a flag may come before its command.
func takesValue(flags []cli.Flag, commands []*cli.Command, name string) bool {
	for _, f := range flags {
		if slices.Contains(f.Names(), name) {
			return f.(cli.DocGenerationFlag).TakesValue()
		}
	}
	return slices.ContainsFunc(commands, func(c *cli.Command) bool { return takesValue(c.Flags, c.Subcommands, name) })
}

func namesOf(commands []*cli.Command) string {
	names := make([]string, len(commands))
	for i, c := range commands {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

func text(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func toggle(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}
