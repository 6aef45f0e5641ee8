package backend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	probeTime = time.Minute
	// A tool call can hold a fuzzing run or a pause. The job's own clock is what ends it.
	toolTime = 24 * time.Hour
	goOn     = "The connection was interrupted. Go on from where you were."
)

// cli drives an agent's own program.
type cli struct {
	*backend
	oldest  string // the version that the flags and events were tested on
	install string
	// loggedIn finds whether the program has credentials, without a request.
	loggedIn func(ctx context.Context, program string) bool
	attach   func(s *session) (harness, error)
}

// harness is what differs between the programs.
type harness interface {
	// say gives the model a message, and starts the program if need be.
	say(text string) error
	// poll reads what the program has written since the last time, and tells the session.
	poll()
}

func (c *cli) program() (string, error) {
	name := cmp.Or(c.Command, c.Backend)
	path, err := exec.LookPath(name)
	if err != nil {
		return "", c.blocked("the program %s was not found", name).Hint("run `%s`, or set command under profiles.%s in %s", c.install, c.Profile.Name, c.configFile)
	}
	return filepath.Abs(path)
}

func (c *cli) preflight(ctx context.Context, self string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	program, err := c.program()
	if err != nil {
		return err
	}
	out, err := probe(ctx, program, baseEnvironment(), "--version").Output()
	if err != nil {
		return c.blocked("%s --version: %v", program, err).Hint("run `%s`", c.install)
	}
	if slices.Compare(version(string(out)), version(c.oldest)) < 0 {
		return c.blocked("%s is version %q, and anvil needs %s or later", program, strings.TrimSpace(string(out)), c.oldest).Hint("run `%s`", c.install)
	}
	if !c.loggedIn(ctx, program) {
		return c.blocked("not logged in").Hint("run `%s` and log in (anvil needs the login in a file for codex), or set %s", c.Backend, c.vendor.keyVariable)
	}
	return c.probeBridge(ctx, self)
}

func probe(ctx context.Context, program string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", env, time.Second
	return cmd
}

func version(text string) (numbers []int) {
	for part := range strings.SplitSeq(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text), ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}

// probeBridge sends a word through the command that the CLI will start to reach our tools.
func (c *cli) probeBridge(ctx context.Context, self string) error {
	dir, listener, err := c.listen()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	cmd := probe(ctx, self, baseEnvironment(), bridgeArgs(listener)...)
	cmd.Stdin = strings.NewReader("echo")
	if out, err := cmd.Output(); string(out) != "echo" {
		return c.deadBridge(self, fmt.Sprint("it gave no answer; ", cmp.Or(err, io.EOF)))
	}
	return nil
}

func (b *backend) deadBridge(self, why string) error {
	return b.blocked("anvil's tools did not reach the agent: %s", why).Hint("check that `%s mcp` can start; was anvil moved or replaced during the run?", self)
}

// listen makes a folder that only this user can enter, and a socket in it.
func (c *cli) listen() (string, net.Listener, error) {
	dir, err := os.MkdirTemp("", "anvil-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	var listener net.Listener
	if err == nil {
		if listener, err = net.Listen("unix", filepath.Join(dir, "mcp")); err == nil {
			return dir, listener, nil
		}
		_ = os.Remove(dir)
	}
	return "", nil, c.blocked("no socket for the tools: %v", err).Hint("set TMPDIR to a writable folder with a short path")
}

func bridgeArgs(l net.Listener) []string { return []string{"mcp", "--socket", l.Addr().String()} }

// baseEnvironment is what a program needs to start, find its login and reach the network.
func baseEnvironment() []string {
	return inherit("PATH", "HOME", "USER", "LOGNAME", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
}

func inherit(names ...string) []string {
	env := []string{} // nil would mean everything
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
