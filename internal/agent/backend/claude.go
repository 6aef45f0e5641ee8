package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"anvil/internal/agent"
	"anvil/internal/config"
)

const claudeToolPrefix = "mcp__" + agent.ServerName + "__"

func newClaude(b *backend, stated config.Profile) driver {
	tokens := []string{"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
	credentials := inherit(append(tokens, "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME")...)
	// With no key at all, Claude Code would send the user's login to the profile's endpoint.
	keyed := b.APIKey != "" || stated.Endpoint != ""
	if keyed {
		credentials = []string{"ANTHROPIC_API_KEY=" + cmp.Or(b.APIKey, "none")}
	}
	noKeys := map[string]string{"ANTHROPIC_API_KEY": ""}
	for _, name := range tokens {
		b.secrets, noKeys[name] = append(b.secrets, os.Getenv(name)), ""
	}
	return &cli{
		backend: b, oldest: "2.1.358", install: "npm install -g @anthropic-ai/claude-code",
		loggedIn: func(ctx context.Context, program string) bool {
			return keyed || probe(ctx, program, append(baseEnvironment(), credentials...), "auth", "status").Run() == nil
		},
		attach: func(s *session) (harness, error) {
			c := &claude{session: s, env: append(baseEnvironment(), credentials...), price: b.price}
			if keyed {
				c.env = append(c.env, "CLAUDE_CONFIG_DIR="+s.path("home"))
			}
			type server struct {
				Command string            `json:"command"`
				Args    []string          `json:"args"`
				Env     map[string]string `json:"env"`
			}
			servers, err := json.Marshal(map[string]map[string]server{"mcpServers": {agent.ServerName: {s.Self, bridgeArgs(s.listener), noKeys}}})
			return c, errors.Join(err, os.WriteFile(s.path("mcp.json"), servers, 0o600), os.WriteFile(s.path("system.md"), []byte(s.System), 0o600))
		},
	}
}

// claude is one Claude Code process, which takes messages on stdin for as long as the job lasts.
type claude struct {
	session *session
	env     []string

	// What is known of the reply that is streaming.
	begun bool
	price price
	usage claudeUsage

	code     string // of the last error
	resetsAt int64
}

func (c *claude) say(text string) error {
	s := c.session
	if s.cmd == nil {
		if err := s.start(s.program, c.args(), c.environment()); err != nil {
			return err
		}
	}
	content, err := json.Marshal(text)
	// A long message fills the pipe, and must not hold up the job's clock.
	go fmt.Fprintf(s.stdin, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", content) //nolint:errcheck // an exit is seen elsewhere
	return err
}

func (c *claude) poll() { c.session.stdout.lines(c.read) }

func (c *claude) args() []string {
	s := c.session
	return []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
		"--mcp-config", s.path("mcp.json"), "--strict-mcp-config", "--tools", "", "--allowedTools", claudeToolPrefix + "*",
		"--permission-mode", "dontAsk", "--setting-sources", "", "--disable-slash-commands", "--restricted",
		"--no-session-persistence", "--system-prompt-file", s.path("system.md"), "--model=" + s.Model,
	}
}

func (c *claude) environment() []string {
	env := []string{
		"ENABLE_TOOL_SEARCH=false",
		"CLAUDE_CODE_DISABLE_ATTACHMENTS=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
		"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		// Left alone, it answers a refusal by asking again, and then by asking another model.
		"CLAUDE_CODE_DISABLE_REFUSAL_RETRY=1",
		"CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK=1",
		"CLAUDE_CODE_NO_MODEL_FALLBACK=1",
		// These two make requests that do not show among its events.
		"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK=1",
		"DISABLE_COMPACT=1",
		// One retry lets it renew an expired login. The rest are anvil's.
		"CLAUDE_CODE_MAX_RETRIES=1",
		fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", mostOutput),
		fmt.Sprint("MCP_TOOL_TIMEOUT=", toolTime.Milliseconds()),
		fmt.Sprint("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=", toolTime.Milliseconds()),
	}
	if endpoint := c.session.Endpoint; endpoint != "" {
		env = append(env, "ANTHROPIC_BASE_URL="+endpoint)
	}
	return append(env, c.env...)
}
