package backend_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.yaml.in/yaml/v3"

	"anvil/internal/agent"
	"anvil/internal/agent/agenttest"
	"anvil/internal/agent/backend"
	"anvil/internal/config"
	"anvil/internal/failure"
)

// TestMain lets the test binary stand in for `anvil mcp --socket PATH`.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "mcp" {
		if agent.Bridge(context.Background(), os.Args[3], os.Stdin, os.Stdout) != nil {
			os.Exit(3)
		}
		return
	}
	m.Run()
}

type (
	reply   = agenttest.Reply
	request = agenttest.Request
)

var (
	apis   = []string{"anthropic", "openai", "responses"}
	clis   = []string{"claude", "codex"}
	finish = agenttest.Use("finish", nil)
)

func echo(text string) reply { return agenttest.Use("echo", map[string]string{"text": text}) }

// busy never repeats itself and never stops.
func busy(r request) reply { return echo(fmt.Sprint("step ", r.Number)) }

// trial is one job against a scripted model. It is the job's toolbox too.
type trial struct {
	t       *testing.T
	name    string
	model   *agenttest.Model
	profile config.Profile
	ledger  *agent.Ledger
	task    agent.Task
	ctx     context.Context
	onCall  func(ctx context.Context)

	done   atomic.Bool
	mu     sync.Mutex
	echoed []string
	notes  string

	outcome agent.Outcome
	err     error
	spend   agent.Spend
}

func newTrial(t *testing.T, name string, script agenttest.Script) *trial {
	x := &trial{t: t, name: name, model: agenttest.Start(t, script), ledger: agent.NewLedger(agent.Caps{}), ctx: t.Context()}
	var cfg config.Config
	must(t, yaml.Unmarshal([]byte(x.model.Config()), &cfg))
	x.profile = cfg.Profiles[name]
	self, err := os.Executable()
	must(t, err)
	x.task = agent.Task{System: "the system text", Prompt: "the prompt", Tools: x, Self: self, Done: x.done.Load, Note: func(format string, args ...any) {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.notes += fmt.Sprintf(format+"\n", args...)
	}}
	return x
}

func (x *trial) Tools() []agent.Tool {
	return []agent.Tool{
		{Name: "echo", Description: "Say it back.", Schema: []byte(`{"type":"object","properties":{"text":{"type":"string"}}}`), ReadOnly: true},
		{Name: "finish", Description: "End the job.", Schema: []byte(`{"type":"object","properties":{}}`)},
	}
}

func (x *trial) Call(ctx context.Context, name string, raw json.RawMessage) (string, bool) {
	if x.onCall != nil {
		x.onCall(ctx)
	}
	if name == "finish" {
		x.done.Store(true)
		return "closed", false
	}
	var args struct {
		Text string
		Pad  int
	}
	if json.Unmarshal(raw, &args) != nil || args.Text == "" {
		return "give text", true
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.echoed = append(x.echoed, args.Text)
	return args.Text + strings.Repeat(".", args.Pad), false
}

func (x *trial) open() (agent.Backend, agent.Caps) {
	b, caps, err := backend.Open(&config.Config{Agents: config.Agents{Profiles: map[string]config.Profile{x.name: x.profile}}}, x.name, "research")
	must(x.t, err)
	return b, caps
}

func (x *trial) run() *trial {
	b, caps := x.open()
	account, ok := x.ledger.Reserve(caps)
	if !ok {
		x.t.Fatal("no reservation")
	}
	x.task.Account = account
	x.outcome, x.err = b.Run(x.ctx, x.task)
	x.spend = account.Close()
	if said := fmt.Sprint(x.outcome, x.err, x.notes); strings.Contains(said, agenttest.Key) {
		x.t.Errorf("the key got out: %s", said)
	}
	return x
}

// ended checks the ending, and how many requests it took; -1 stands for any number.
func (x *trial) ended(want agent.Ending, requests int) *trial {
	x.t.Helper()
	if got := len(x.model.Requests()); x.err != nil || x.outcome.Ending != want || requests >= 0 && got != requests {
		x.t.Fatalf("got %+v, error %v, after %d requests; want %s after %d\nnotes: %s", x.outcome, x.err, got, want, requests, x.notes)
	}
	return x
}

func (x *trial) last() request {
	all := x.model.Requests()
	return all[len(all)-1]
}

func wantBlocked(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || failure.KindOf(err) != failure.CouldNotRun || failure.HintOf(err) == "" || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v with the hint %q; want an error about %q, and a hint", err, failure.HintOf(err), words)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
