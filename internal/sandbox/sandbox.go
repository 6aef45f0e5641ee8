// Package sandbox runs untrusted code under bubblewrap, with no network, no view of the
// user's files, and limits on what it may use. There is no unsandboxed fallback.
package sandbox

import (
	"context"
	"io"
	"os/exec"
	"strings"
	"time"

	"anvil/internal/failure"
)

// Options is the user's configuration of the sandbox.
type Options struct {
	Limits   Limits   // defaults for every command
	ReadOnly []string // host folders mounted at the same path; their bin/ goes first on PATH
	Hide     []string // host folders kept out of sight even under /usr, such as the workspace
}

// Mount shows a host file or folder inside the sandbox. Mounts apply in order.
type Mount struct {
	Host, At string
	Writable bool
}

// Command is one run in a fresh sandbox.
type Command struct {
	Args   []string
	Dir    string   // inside the sandbox; /tmp if empty
	Env    []string // KEY=VALUE, over PATH, HOME, TMPDIR, LANG and TZ
	Mounts []Mount
	Stdin  io.Reader
	Limits Limits

	// Stdout and Stderr, if set, receive the stream in place of the Result, and
	// Limits.Output does not apply to it. They may be the same writer.
	Stdout, Stderr io.Writer
}

// Result is how a command ended.
type Result struct {
	ExitCode       int // 128+N after signal N; never 0 if Stopped is set
	Stdout, Stderr []byte
	Stopped        Stop
	Took           time.Duration

	limits Limits
}

// OK reports whether the command ended by itself with exit code 0.
func (r Result) OK() bool { return r.Stopped == "" && r.ExitCode == 0 }

// Err names the limit that stopped the command, if one did.
func (r Result) Err() error {
	if r.Stopped == "" {
		return nil
	}
	return failure.Blocked("stopped at the sandbox's %s limit of %s", r.Stopped, r.limits.value(r.Stopped)).
		Hint("if the work really needs more, raise that limit in anvil's config")
}

// Sandbox starts commands. It is safe for concurrent use.
type Sandbox struct {
	bwrap   string
	version string
	limits  Limits
	view    *view

	// Options that bubblewrap gained after 0.6.
	canSize, canDisableUserns bool
}

// New finds bubblewrap and proves that it can start a command.
func New(ctx context.Context, o Options) (*Sandbox, error) {
	if err := o.Limits.check(); err != nil {
		return nil, err
	}
	bwrap, err := findBwrap()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{bwrap: bwrap, limits: o.Limits.or(defaultLimits)}
	if s.view, err = newView(o); err != nil {
		return nil, err
	}
	if s.version, err = s.ask(ctx, "--version"); err != nil {
		return nil, err
	}
	help, err := s.ask(ctx, "--help")
	if err != nil {
		return nil, err
	}
	s.canSize = strings.Contains(help, "--size ")
	s.canDisableUserns = strings.Contains(help, "--disable-userns ")

	probe, err := s.Run(ctx, Command{Args: []string{"/bin/sh", "-c", ":"}, Limits: defaultLimits})
	if err != nil {
		return nil, err
	}
	if !probe.OK() {
		return nil, cannotStart("a shell inside it failed: " + string(probe.Stderr))
	}
	return s, nil
}

func (s *Sandbox) ask(ctx context.Context, flag string) (string, error) {
	out, err := exec.CommandContext(ctx, s.bwrap, flag).Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		return "", failure.Blocked("%s %s: %w", s.bwrap, flag, err).Hint(installHint)
	}
	return strings.TrimSpace(string(out)), nil
}

// Run runs c and returns once every process it started is gone. An error means that there
// is no verdict: the sandbox did not start, Args[0] is not there, one of c's streams
// failed, or ctx ended. In the last two cases the Result still holds the output so far.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	if err := c.check(); err != nil {
		return Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	c.Limits = c.Limits.or(s.limits)
	return s.run(ctx, c)
}

// Describe is one line for receipts.
func (s *Sandbox) Describe() string { return s.version + ", no network" }

// LookPath reports where a program is found inside the sandbox, before any Command's mounts.
func (s *Sandbox) LookPath(name string) (string, bool) {
	for _, file := range candidates(name, s.view.path) {
		if _, err := exec.LookPath(file); err == nil && s.view.shows(file) {
			return file, true
		}
	}
	return "", false
}
