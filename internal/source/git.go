package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"anvil/internal/failure"
)

// setting is one git configuration value, which overrides every file.
type setting struct{ key, value string }

// A repository's own configuration is untrusted: nothing in it may start a program or write.
var safeSettings = []setting{
	{"core.hooksPath", os.DevNull},
	{"core.fsmonitor", "false"},
	{"core.useReplaceRefs", "false"},
	{"advice.graftFileDeprecated", "false"},
	{"gc.auto", "0"},
	{"maintenance.auto", "false"},
	{"http.lowSpeedLimit", "1"},
	{"http.lowSpeedTime", "120"},
}

var safeEnv = []string{
	"LC_ALL=C",
	"GIT_ALLOW_PROTOCOL=", // also stops lazy fetches in a git too old for the next line
	"GIT_NO_LAZY_FETCH=1",
	"GIT_NO_REPLACE_OBJECTS=1",
	"GIT_GRAFT_FILE=" + os.DevNull,
	"GIT_OPTIONAL_LOCKS=0",
	"GIT_TERMINAL_PROMPT=0",
	"GIT_ASKPASS=",
	"SSH_ASKPASS_REQUIRE=never",
	"GCM_INTERACTIVE=never",
}

// The only git variables inherited are those that say how the user reaches a server.
var keptEnv = regexp.MustCompile(`^GIT_(SSH|SSL_|PROXY_|HTTP_|EXEC_PATH=|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)=)`)

// call is one run of git.
type call struct {
	repo     repo
	args     []string
	stdin    io.Reader
	settings []setting
	network  bool
}

func (c call) command(ctx context.Context) *exec.Cmd {
	// Naming the git directory keeps git from discovering one around the cache.
	args := []string{"--no-pager", "--git-dir=" + c.repo.gitDir}
	if c.repo.workTree != "" {
		args = append(args, "--work-tree="+c.repo.workTree, "-C", c.repo.workTree)
	} else if c.repo.url == "" {
		// A removed submodule's configuration names a work tree that is gone, which git dies on.
		args = append(args, "--work-tree="+c.repo.gitDir)
	}
	cmd := exec.CommandContext(ctx, "git", append(args, c.args...)...)
	cmd.Stdin = c.stdin
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !keptEnv.MatchString(v)
	})
	cmd.Env = append(cmd.Env, safeEnv...)
	settings := slices.Concat(safeSettings, c.settings)
	cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
	for i, s := range settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	if c.network {
		cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL="+strings.Join(transports, ":"))
		// Without a terminal ssh cannot prompt, and the helpers die with the group.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	return cmd
}

// gitError is git's own account of why it exited.
type gitError struct {
	code int
	text string
}

func (e *gitError) Error() string { return e.text }

// exitedWith reports whether err is git's exit with that code.
func exitedWith(err error, code int) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && e.code == code
}

func (c call) explain(ctx context.Context, err error, stderr string) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !exited:
		return failure.Blocked("cannot run git: %w", err).Hint("install git 2.31 or later")
	}
	var causes []string
	for line := range strings.Lines(redact(stderr)) {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "fatal: "), "error: ")
		if line != "" && !strings.HasPrefix(line, "hint:") && len(causes) < 3 {
			causes = append(causes, line)
		}
	}
	if len(causes) == 0 {
		causes = append(causes, fmt.Sprintf("git %s: %v", c.args[0], err))
	}
	return &gitError{exit.ExitCode(), strings.Join(causes, "; ")}
}

func (c call) output(ctx context.Context) (string, error) {
	var stdout, stderr strings.Builder
	cmd := c.command(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	return stdout.String(), c.explain(ctx, err, stderr.String())
}

// stream hands git's output to read as it comes, and stops git if read gives up.
func (c call) stream(ctx context.Context, read func(*bufio.Reader) error) error {
	var stderr bytes.Buffer
	cmd := c.command(ctx)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return c.explain(ctx, err, "")
	}
	err = read(bufio.NewReaderSize(stdout, 1<<16))
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	// When the output ended early, git knows why.
	if cause := c.explain(ctx, cmd.Wait(), stderr.String()); cause != nil {
		return cause
	}
	return err
}

// fields splits output whose items each end in NUL.
func fields(out string) []string {
	items := strings.Split(out, "\x00")
	return items[:len(items)-1]
}
