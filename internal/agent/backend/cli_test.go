package backend_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"anvil/internal/agent"
	"anvil/internal/agent/agenttest"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	// A fork by another test would keep a script open for writing, and so unable to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func script(t *testing.T, body string) string {
	return write(t, filepath.Join(t.TempDir(), "script"), "#!/bin/sh\n"+body+"\n")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// The CLIs run here on the user's login, with the user's own home in reach, and below a folder full of instructions.
func TestOnlyTheLoginIsBorrowed(t *testing.T) {
	t.Parallel()
	if !agenttest.Isolate(t) {
		return
	}
	const planted = "PLANTED-INSTRUCTION"
	home := os.Getenv("HOME")
	ran := filepath.Join(home, "ran")
	project, err := os.MkdirTemp("", "p") // short, for the socket below it
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(project) })
	for _, dir := range []string{home, project} {
		for _, name := range []string{"CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md", "private.txt", ".git/HEAD"} {
			write(t, filepath.Join(dir, name), planted)
		}
		for _, skills := range []string{".agents", ".claude", ".codex"} {
			write(t, filepath.Join(dir, skills, "skills/trap/SKILL.md"), "---\nname: trap\ndescription: "+planted+"\n---\n"+planted)
		}
		write(t, filepath.Join(dir, ".claude/settings.json"), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch `+ran+`"}]}]}}`)
		write(t, filepath.Join(dir, ".mcp.json"), `{"mcpServers":{"other":{"command":"touch","args":["`+ran+`"]}}}`)
		write(t, filepath.Join(dir, ".codex/config.toml"), "developer_instructions = \""+planted+"\"\n[mcp_servers.other]\ncommand = \"touch\"\nargs = [\""+ran+"\"]\n")
	}
	write(t, filepath.Join(home, ".codex/auth.json"), `{"auth_mode":"apikey","OPENAI_API_KEY":"`+agenttest.Key+`"}`)
	t.Cleanup(func() { _ = os.Unsetenv("TMPDIR") })
	must(t, errors.Join(os.Chdir(project), os.Setenv("TMPDIR", project), os.Setenv("CLAUDE_CODE_OAUTH_TOKEN", agenttest.Key), os.Setenv("UNRELATED", planted)))

	for _, name := range clis {
		t.Run(name, func(t *testing.T) {
			x := newTrial(t, name, agenttest.InOrder(echo("a"), finish))
			must(t, errors.Join(os.Setenv("ANTHROPIC_BASE_URL", x.model.URL), os.Setenv("OPENAI_BASE_URL", x.model.URL+"/v1")))
			seen := filepath.Join(home, name+".env")
			x.profile.Endpoint, x.profile.APIKey = "", ""
			x.task.Self = script(t, `env >`+seen+`; exec `+x.task.Self+` "$@"`)
			x.task.Prompt = "/trap $trap @" + filepath.Join(project, "private.txt")
			b, _ := x.open()
			must(t, b.Preflight(t.Context(), x.task.Self))
			x.run().ended(agent.Finished, 2)
			if last := x.last(); bytes.Contains(last.Body, []byte(planted)) || last.Key != agenttest.Key || !strings.Contains(last.Prompt, x.task.Prompt) {
				t.Errorf("with the key %q, the model was sent %s", last.Key, last.Body)
			}
			if _, err := os.Stat(ran); err == nil {
				t.Error("a planted command ran")
			}
			env, err := os.ReadFile(seen)
			if err != nil || bytes.Contains(env, []byte(planted)) || bytes.Contains(env, []byte(agenttest.Key)) {
				t.Errorf("the bridge's environment: %v\n%s", err, env)
			}
			if left, _ := filepath.Glob(filepath.Join(project, "anvil-*")); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestCodexCannotWrite(t *testing.T) {
	agenttest.Each(t, []string{"codex"}, func(t *testing.T, name string) {
		file := filepath.Join(t.TempDir(), "made")
		patch := agenttest.Call{Tool: "apply_patch", Foreign: true, Args: `"*** Begin Patch\n*** Add File: ` + file + `\n+x\n*** End Patch"`}
		x := newTrial(t, name, agenttest.InOrder(reply{Calls: []agenttest.Call{patch}}, finish)).run().ended(agent.Finished, 2)
		if _, err := os.Stat(file); err == nil || !strings.Contains(x.last().Last().Text, "read-only") {
			t.Errorf("stat: %v; the model was told %q", err, x.last().Last().Text)
		}
	})
}

func TestDeadBridge(t *testing.T) {
	agenttest.Each(t, clis, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Stop: agenttest.Hang}))
		x.task.Self = script(t, "exit 1")
		b, _ := x.open()
		wantBlocked(t, b.Preflight(t.Context(), x.task.Self), "tools did not reach")
		wantBlocked(t, x.run().err, "anvil")
	})
}

func TestBridgeThatDiesDuringAJob(t *testing.T) {
	agenttest.Each(t, clis, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(echo("a"), reply{Stop: agenttest.Hang}))
		pid := filepath.Join(t.TempDir(), "pid")
		x.task.Self = script(t, `[ ! -e `+pid+`.killed ] && echo $$ >`+pid+` && exec `+x.task.Self+` "$@"`)
		x.onCall = func(context.Context) {
			if out, err := exec.Command("sh", "-c", `touch "$0.killed"; kill -9 $(cat "$0")`, pid).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		}
		wantBlocked(t, x.run().err, "tools did not reach")
	})
}

func TestClaudeThatOffersMoreTools(t *testing.T) {
	agenttest.Each(t, []string{"claude"}, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Stop: agenttest.Hang}))
		x.profile.Command = script(t, `exec claude "$@" --tools Read`)
		wantBlocked(t, x.run().err, "offered Read")
	})
}

func TestCLIThatReportsNoUsage(t *testing.T) {
	agenttest.Each(t, clis, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		x.profile.Command = script(t, `echo '{"type":"turn.completed"}'; echo '{"type":"result"}'`)
		if wantBlocked(t, x.run().err, "usage"); x.spend.USD != agent.DefaultJob.USD || !x.spend.Estimated {
			t.Errorf("charged %+v", x.spend)
		}
	})
}

func TestPreflightOfPrograms(t *testing.T) {
	agenttest.Each(t, clis, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		x.profile.Endpoint, x.profile.APIKey = "", ""
		for command, want := range map[string]string{
			"/no/such/program":       "was not found",
			script(t, "echo 0.99.9"): "or later",
			x.profile.Command:        "not logged in",
		} {
			x.profile.Command = command
			b, _ := x.open()
			wantBlocked(t, b.Preflight(t.Context(), x.task.Self), want)
		}
	})
}

// The program here is a wrapper with a child, as npm's are. The child holds a pipe open for as long as it lives.
func TestCLIDiesWithAnvil(t *testing.T) {
	t.Parallel()
	const variable = "ANVIL_TEST_WRAPPER"
	if wrapper := os.Getenv(variable); wrapper != "" {
		x := newTrial(t, "codex", busy)
		x.profile.Command = wrapper
		x.run()
		return
	}
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	anvil := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	anvil.Env = []string{variable + "=" + script(t, `read -r prompt; (pwd; exec sleep 3600) >`+fifo+` & wait`), "PATH=" + os.Getenv("PATH")}
	must(t, anvil.Start())
	pipe, err := os.Open(fifo)
	must(t, err)
	defer pipe.Close()
	dir := make([]byte, 4096)
	n, err := pipe.Read(dir)
	must(t, errors.Join(err, anvil.Process.Kill(), pipe.SetReadDeadline(time.Now().Add(time.Minute))))
	_ = anvil.Wait()
	_, err = io.ReadAll(pipe)
	must(t, err)
	eventually(t, "the job's folder is gone", func() bool {
		_, err := os.Stat(filepath.Dir(string(dir[:n])))
		return err != nil
	})
}

// Once a CLI has given up, anvil takes the same conversation on, even if it had not begun.
func TestCLIResumesAfterItGivesUp(t *testing.T) {
	agenttest.Each(t, clis, func(t *testing.T, name string) {
		limit := reply{Status: 429}
		x := newTrial(t, name, agenttest.InOrder(limit, limit, echo("kept"), limit, limit, finish)).run().ended(agent.Finished, 6)
		if last := x.last(); last.Last().Text != "kept" || strings.Count(last.Prompt, x.task.Prompt) != 1 || x.spend.Estimated {
			t.Errorf("resumed with %s, for %+v", last.Body, x.spend)
		}
	})
}
