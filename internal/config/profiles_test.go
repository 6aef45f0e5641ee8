package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"anvil/internal/failure"
)

func loadProfiles(t *testing.T, text string) (*Config, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "anvil")
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(dir))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestProfiles(t *testing.T) {
	t.Setenv("TEST_HOST", "localhost")
	t.Setenv("TEST_KEY", "a${TEST_HOST}$b\n")
	c, err := loadProfiles(t, `
limits: {usd: 20, time: 2h}
roles: {bootstrap: local}
profiles:
  claude: {model: other}
  local:
    backend: openai
    model: small
    endpoint: http://${TEST_HOST}:8080/v1
    api_key: ${TEST_KEY}
    price: {input: 0, output: 0}
  unused: {backend: anthropic, api_key: "${TEST_UNSET}"}
`)
	if err != nil || c.Limits != (Limits{USD: 20, Time: 2 * time.Hour}) {
		t.Fatalf("got %+v, %v", c, err)
	}
	if p, err := c.Profile("claude", "research"); err != nil || p.Backend != Claude || p.Model != "other" {
		t.Errorf("got %+v, %v", p, err)
	}
	if p, err := c.Profile("codex", "bootstrap"); err != nil || p.Endpoint != "http://localhost:8080/v1" || p.APIKey != "a${TEST_HOST}$b" || *p.Price.Input != 0 {
		t.Errorf("got %+v, %v", p, err)
	}
	for name, want := range map[string]string{"unused": "${TEST_UNSET}", "cluade": "no agent called"} {
		if _, err := c.Profile(name, ""); failure.HintOf(err) == "" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadProfiles(t *testing.T) {
	for text, want := range map[string]string{
		`profiles: {a: {backend: openai, flavor: x}}`:          "flavor",
		`profiles: {a: {}}`:                                    "profiles.a.backend",
		`profiles: {builtin: {backend: claude}}`:               "profiles.builtin",
		`profiles: {openai: {price: {input: 1}}}`:              "both input and output",
		`profiles: {openai: {price: {input: -1, output: 1}}}`:  "not negative",
		`profiles: {openai: {dialect: old}}`:                   "chat or responses",
		`profiles: {openai: {command: x}}`:                     "profiles.openai.command",
		`profiles: {claude: {dialect: chat}}`:                  "profiles.claude.dialect",
		`profiles: {claude: {context_tokens: 9000}}`:           "profiles.claude.context_tokens",
		`profiles: {openai: {context_tokens: 3}}`:              "profiles.openai.context_tokens",
		`profiles: {claude: {limits: {usd: .nan, turns: 10}}}`: "finite",
		`limits: {usd: .inf}`:                                  "finite",
		`limits: {usd: 0}`:                                     "above zero",
		`limits: {dollars: 1}`:                                 "dollars",
		`roles: {research: nobody}`:                            "roles.research",
	} {
		if _, err := loadProfiles(t, text); failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
