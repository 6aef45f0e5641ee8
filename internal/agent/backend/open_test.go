package backend_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"anvil/internal/agent"
	"anvil/internal/agent/agenttest"
	"anvil/internal/agent/backend"
	"anvil/internal/config"
	"anvil/internal/failure"
)

func TestUsualVariables(t *testing.T) {
	t.Parallel()
	if !agenttest.Isolate(t) {
		return
	}
	for name, prefix := range map[string]string{"anthropic": "ANTHROPIC", "openai": "OPENAI", "claude": "ANTHROPIC", "codex": "OPENAI"} {
		x := newTrial(t, name, agenttest.InOrder(finish))
		endpoint := x.profile.Endpoint
		x.profile = config.Profile{}
		b, _ := x.open()
		wantBlocked(t, b.Preflight(t.Context(), x.task.Self), name)

		must(t, errors.Join(os.Setenv(prefix+"_API_KEY", agenttest.Key), os.Setenv(prefix+"_BASE_URL", endpoint)))
		if key := x.run().ended(agent.Finished, 1).last().Key; key != agenttest.Key {
			t.Errorf("%s sent the key %q", name, key)
		}
		x.done.Store(false)
		x.profile.Endpoint = endpoint
		if x.run().ended(agent.Finished, 2).last().Key == agenttest.Key {
			t.Errorf("%s sent the vendor's key to a profile's endpoint", name)
		}
		must(t, errors.Join(os.Unsetenv(prefix+"_API_KEY"), os.Unsetenv(prefix+"_BASE_URL")))
	}
}

func TestBadEndpoint(t *testing.T) {
	for _, endpoint := range []string{"localhost:8080", "ftp://host", "https://user:hunter2@host", "https://host/?key=hunter2"} {
		_, _, err := backend.Open(&config.Config{Agents: config.Agents{Profiles: map[string]config.Profile{"openai": {Endpoint: endpoint}}}}, "openai", "")
		if failure.KindOf(err) != failure.BadInput || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", endpoint, err)
		}
	}
}

func TestEstimate(t *testing.T) {
	estimate := func(p config.Profile, promptBytes int) agent.Spend {
		b, _, err := backend.Open(&config.Config{Agents: config.Agents{Profiles: map[string]config.Profile{"anthropic": p}}}, "anthropic", "")
		must(t, err)
		return b.Estimate(promptBytes)
	}
	usual := estimate(config.Profile{}, 30_000)
	if usual.USD < 0.1 || usual.USD > agent.DefaultJob.USD || usual.Estimated || estimate(config.Profile{}, 90_000).USD <= usual.USD {
		t.Errorf("got %+v", usual)
	}
	if got := estimate(config.Profile{Model: "of-no-known-price"}, 30_000); !got.Estimated || got.USD <= usual.USD {
		t.Errorf("with a guessed price, got %+v", got)
	}
	if got := estimate(config.Profile{Limits: config.Limits{Turns: 2}}, 30_000); got.Turns != 2 {
		t.Errorf("with two turns, got %+v", got)
	}
}
