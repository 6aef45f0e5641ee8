// Package cli reads flags and prints results. The work is done elsewhere.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"anvil/internal/config"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// app is one invocation.
type app struct {
	stdin    io.Reader
	stdout   io.Writer
	progress *progress
	dir      string // where anvil acts as if it had started
	json     bool
	cleanups []func() error
}

// Main runs one command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// The first signal lets work be written back; a second one ends the process.
	context.AfterFunc(ctx, stop)
	a := &app{stdin: stdin, stdout: stdout, progress: newProgress(stderr)}
	root := a.root(stderr)
	args, err := flagsFirst(root, args)
	if err == nil {
		err = root.RunContext(ctx, append([]string{"anvil"}, args...))
	}
	for _, cleanup := range slices.Backward(a.cleanups) {
		err = errors.Join(err, cleanup())
	}
	a.progress.Stop()
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) {
		err = failure.Blocked("interrupted")
	}
	fmt.Fprintln(stderr, prose.Text("anvil: "+err.Error()))
	if hint := failure.HintOf(err); hint != "" {
		fmt.Fprintln(stderr, prose.Text("hint: "+hint))
	}
	return int(failure.KindOf(err))
}

func (a *app) root(stderr io.Writer) *cli.App {
	root := &cli.App{
		Name: "anvil", Usage: "a workbench for defensive vulnerability research, whose every claim can be replayed",
		UsageText: "anvil [-C DIR] COMMAND [ARGUMENTS] [FLAGS]", Writer: a.stdout, ErrWriter: stderr,
		Description:               "Start with:\n  anvil init ws && cd ws\n  anvil target add NAME SOURCE\n  anvil run NAME --for 5m\n  anvil finding list\n\nExit codes: 0 done, 1 a check said no, 2 wrong usage or input, 3 could not run.",
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		Flags:                     globalFlags(),
		Commands:                  slices.Concat(a.setupCommands(), a.targetCommands(), a.researchCommands(), a.workerCommands(), a.findingCommands(), a.evidenceCommands(), a.reviewCommands(), a.siteCommands(), a.disclosureCommands()),
	}
	var finish func(commands []*cli.Command)
	finish = func(commands []*cli.Command) {
		for _, c := range commands {
			c.Flags, c.HideHelpCommand = append(c.Flags, globalFlags()...), true
			c.OnUsageError = func(c *cli.Context, err error, _ bool) error { return usage(c, "%w", err) }
			finish(c.Subcommands)
		}
	}
	finish(root.Commands)
	return root
}

func globalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "C", Usage: "act as if started in `DIR`"},
		&cli.BoolFlag{Name: "json", Usage: "print the result as JSON", DisableDefaultText: true},
	}
}

func usage(c *cli.Context, format string, args ...any) *failure.Error {
	return failure.Input(format, args...).Hint("usage: %s", strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage)+"; --help says more")
}

// many stands for no upper limit on a command's arguments.
const many = 1 << 30

// action checks the number of arguments and takes the global flags.
func (a *app) action(least, most int, run func(*cli.Context) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() < least {
			return usage(c, "too few arguments")
		}
		if c.NArg() > most {
			return usage(c, "unexpected argument %q", c.Args().Get(most))
		}
		var err error
		if a.dir, err = filepath.Abs(c.String("C")); err != nil {
			return err
		}
		a.json = c.Bool("json")
		return run(c)
	}
}

// inWorkspace is action for a command that needs a workspace.
func (a *app) inWorkspace(least, most int, run func(*cli.Context, *workspace.Workspace) error) cli.ActionFunc {
	return a.action(least, most, func(c *cli.Context) error {
		cfg, err := config.Load()
		if err != nil {
			return err
		}
		w, err := workspace.Open(a.dir, cfg)
		if err != nil {
			return err
		}
		a.cleanups = append(a.cleanups, w.Close)
		return run(c, w)
	})
}

// onTarget is inWorkspace for a command that writes the target named by its first argument.
func (a *app) onTarget(least, most int, run func(*cli.Context, *workspace.Workspace, string) error) cli.ActionFunc {
	return a.inWorkspace(least, most, func(c *cli.Context, w *workspace.Workspace) error {
		name, err := w.ResolveTarget(c.Args().First())
		if err != nil {
			return err
		}
		if err := a.lock(c, w, name); err != nil {
			return err
		}
		return run(c, w, name)
	})
}

// onFinding is inWorkspace for a command that writes the finding named by its first argument.
func (a *app) onFinding(least, most int, run func(*cli.Context, *workspace.Workspace, record.Finding) error) cli.ActionFunc {
	return a.inWorkspace(least, most, func(c *cli.Context, w *workspace.Workspace) error {
		doc, err := w.ResolveFinding(c.Args().First())
		if err != nil {
			return err
		}
		if err := a.lock(c, w, doc.Value.Target); err != nil {
			return err
		}
		// It may have changed while another worker held the lock.
		if doc, err = workspace.Read[record.Finding](w.Reader, doc.Path); err != nil {
			return err
		}
		return run(c, w, doc.Value)
	})
}

// lock holds targets until the command ends.
func (a *app) lock(c *cli.Context, w *workspace.Workspace, targets ...string) error {
	lock, err := w.Lock(c.Command.HelpName, targets...)
	if err == nil {
		a.cleanups = append(a.cleanups, lock.Release)
	}
	return err
}

// checker probes the sandbox and the compiler before any work.
func (a *app) checker(c *cli.Context, w *workspace.Workspace) (*evidence.Checker, error) {
	tc, err := toolchain.Open(c.Context, w, a.progress.Note)
	if err != nil {
		return nil, err
	}
	a.cleanups = append(a.cleanups, tc.Close)
	return &evidence.Checker{WS: w, TC: tc}, receipt.CanSign(w)
}

// path resolves a path that the user typed. As with git, -C moves where it starts from; but a
// file that is only to be found from where they stand is plainly the one meant.
func (a *app) path(typed string) string {
	if filepath.IsAbs(typed) {
		return typed
	}
	moved := filepath.Join(a.dir, typed)
	if _, err := os.Lstat(moved); err != nil {
		if _, err := os.Lstat(typed); err == nil {
			here, _ := filepath.Abs(typed)
			return here
		}
	}
	return moved
}

// readFile reads a file that the user named.
func (a *app) readFile(typed string) ([]byte, error) {
	f, err := os.Open(a.path(typed))
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, toolchain.MaxInputSize+1))
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	if len(content) > toolchain.MaxInputSize {
		return nil, failure.Input("%s is over the limit of %d MiB", typed, toolchain.MaxInputSize>>20)
	}
	return content, nil
}

func resolveTargets(w *workspace.Workspace, words []string) (names []string, err error) {
	for _, word := range words {
		name, err := w.ResolveTarget(word)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// worst picks the error that decides the exit code of a batch. Could not run outranks a no,
// since the batch's answer is then incomplete.
func worst(errs []error) (err error) {
	for _, e := range errs {
		if e != nil && (err == nil || failure.KindOf(e) > failure.KindOf(err)) {
			err = e
		}
	}
	return err
}
