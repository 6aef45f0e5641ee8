package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"anvil/internal/agent"
	"anvil/internal/config"
)

const codexKeyVariable = "ANVIL_CODEX_KEY"

// codexConfig leaves the model our tools, and nothing that can read or change this machine.
// Retries are anvil's: Codex's own would ask again after a refusal by the content filter.
// The context window stays under the size at which a token costs more.
const codexConfig = `model = %[1]s
model_provider = "anvil"
model_instructions_file = %[2]s
model_context_window = 272000
approval_policy = "never"
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
project_doc_max_bytes = 0
project_root_markers = []
include_environment_context = false
include_permissions_instructions = false
web_search = "disabled"
agents.enabled = false
analytics.enabled = false
skills.bundled.enabled = false
skills.include_instructions = false

[features]
apps = false
browser_use = false
computer_use = false
daemon_auto_start = false
goals = false
hooks = false
image_generation = false
plugins = false
shell_snapshot = false
shell_tool = false
sleep_tool = false
tool_suggest = false
unbounded_connection_retries = false
unified_exec = false
view_image = false
code_mode.default_exec_yield_time_ms = %[5]d000

[mcp_servers.` + agent.ServerName + `]
command = %[3]s
args = %[4]s
required = true
default_tools_approval_mode = "approve"
omit_tools_from = ["deferred"]
startup_timeout_sec = 60
tool_timeout_sec = %[5]d

[model_providers.anvil]
name = "anvil"
request_max_retries = 0
stream_max_retries = 0
`

func newCodex(b *backend, stated config.Profile) driver {
	var login string
	if stated.Endpoint == "" && stated.APIKey == "" {
		home, _ := os.UserHomeDir()
		file, _ := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "auth.json"))
		// The order is Codex's own: its variable, then the login.
		if key := os.Getenv("CODEX_API_KEY"); key != "" {
			b.APIKey = key
		} else if _, err := os.Stat(file); err == nil {
			login, b.APIKey = file, ""
		}
	}
	return &cli{
		backend: b, oldest: "0.177.4", install: "npm install -g @openai/codex",
		loggedIn: func(context.Context, string) bool { return login != "" || b.APIKey != "" || b.Endpoint != "" },
		attach: func(s *session) (harness, error) {
			c := &codex{session: s}
			return c, c.makeHome(login)
		},
	}
}

// codex runs `codex exec` once for each message, in a home of its own.
type codex struct {
	session *session
	rollout *tail
	owed    int // tool calls that have no output yet
}

func (c *codex) makeHome(login string) (err error) {
	s := c.session
	text := fmt.Sprintf(codexConfig, toml(s.Model), toml(s.path("system.md")), toml(s.Self), toml(bridgeArgs(s.listener)), int(toolTime.Seconds()))
	if s.Endpoint != "" {
		text += "base_url = " + toml(s.Endpoint) + "\n"
	}
	if login != "" {
		// A link and not a copy, so that a renewed token reaches the user's own file.
		text, err = text+"requires_openai_auth = true\n", os.Symlink(login, s.path("home/auth.json"))
	} else if s.APIKey != "" {
		text += "env_key = " + toml(codexKeyVariable) + "\n"
	}
	return errors.Join(err, os.WriteFile(s.path("home/config.toml"), []byte(text), 0o600),
		os.WriteFile(s.path("system.md"), []byte(cmp.Or(s.System, "Use your tools.")), 0o600))
}

// toml spells strings and lists of them, which JSON and TOML write alike.
func toml[T string | []string](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (c *codex) say(text string) error {
	s := c.session
	args := []string{"exec", "--json", "--skip-git-repo-check", "--strict-config", "--ignore-rules", "-s", "read-only"}
	if s.cmd != nil {
		args = append(args, "resume", "--last")
	}
	// No setting stops Codex from loading a skill that the prompt happens to name from the user's HOME.
	env := append(baseEnvironment(), "HOME="+s.path("home"), "CODEX_HOME="+s.path("home"), codexKeyVariable+"="+s.APIKey)
	if err := s.start(s.program, append(args, "-"), env); err != nil {
		return err
	}
	go func(stdin io.WriteCloser) {
		_, _ = io.WriteString(stdin, text)
		_ = stdin.Close()
	}(s.stdin)
	return nil
}

// poll follows Codex's record of the thread. Its stdout has no usage until the end, and none after a failure.
func (c *codex) poll() {
	s := c.session
	var completed bool
	s.stdout.lines(func(line []byte) {
		var e struct{ Type string }
		completed = completed || json.Unmarshal(line, &e) == nil && e.Type == "turn.completed"
	})
	if c.rollout == nil {
		if found, _ := fs.Glob(os.DirFS(s.path("home")), "sessions/*/*/*/*.jsonl"); len(found) > 0 {
			c.rollout = &tail{path: s.path("home/" + found[0])}
		}
	}
	if c.rollout != nil {
		c.rollout.lines(c.read)
	}
	if completed && s.reports == 0 {
		s.finish(s.unmetered())
	}
}
