// Package backend runs jobs on the Claude Code and Codex CLIs, and on the Anthropic
// and OpenAI-compatible APIs. It alone imports the model SDKs, which are slow to build.
package backend

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"anvil/internal/agent"
	"anvil/internal/config"
	"anvil/internal/failure"
)

// vendor is what a profile falls back on.
type vendor struct {
	model, keyVariable, endpointVariable string
}

var (
	anthropicDefaults = vendor{"claude-opus-5-6", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}
	openAIDefaults    = vendor{"gpt-6.1-sol", "OPENAI_API_KEY", "OPENAI_BASE_URL"}
)

// driver is one way to reach a model.
type driver interface {
	preflight(ctx context.Context, self string) error
	begin(ctx context.Context, j *job) (conversation, error)
}

// conversation is one job's exchange with a model.
type conversation interface {
	// advance returns nil to be called again, an ending, a fault, or an error that stops the run.
	advance(ctx context.Context) error
	close()
}

type backend struct {
	config.Profile
	driver
	vendor     vendor
	configFile string
	caps       agent.Caps
	price      price
	secrets    []string

	answered  atomic.Bool // so the endpoint exists, and an outage is worth waiting out
	priceNote sync.Once
}

// Open returns a role's back end and its caps for one job. name is a back end or a profile.
func Open(cfg *config.Config, name, role string) (agent.Backend, agent.Caps, error) {
	p, err := cfg.Profile(name, role)
	if err != nil {
		return nil, agent.Caps{}, err
	}
	b := &backend{Profile: p, vendor: openAIDefaults, configFile: cfg.File(), caps: agent.Caps(p.Limits).Or(agent.DefaultJob)}
	if p.Backend == config.Claude || p.Backend == config.Anthropic {
		b.vendor = anthropicDefaults
	}
	// A vendor's key is never sent to an endpoint that a profile names.
	if p.Endpoint == "" {
		b.Endpoint, b.APIKey = os.Getenv(b.vendor.endpointVariable), cmp.Or(p.APIKey, strings.TrimSpace(os.Getenv(b.vendor.keyVariable)))
	}
	if b.Endpoint != "" && !isEndpoint(b.Endpoint) {
		// The value is not shown: a URL can hold a key.
		return nil, agent.Caps{}, failure.Input("the endpoint of %s is not an http or https URL without user or query", p.Name).
			Hint("check profiles.%s.endpoint and %s; for example, http://localhost:8080/v1", p.Name, b.vendor.endpointVariable)
	}
	b.Model = cmp.Or(p.Model, b.vendor.model)
	b.price = priceOf(b.Model, p.Price)
	switch p.Backend {
	case config.Claude:
		b.driver = newClaude(b, p)
	case config.Codex:
		b.driver = newCodex(b, p)
	case config.Anthropic:
		b.driver = &api{b, newMessages(b)}
	case config.OpenAI:
		b.driver = &api{b, newOpenAI(b)}
	}
	b.secrets = append(b.secrets, b.APIKey)
	return b, b.caps, nil
}

func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

func (b *backend) Name() string { return fmt.Sprintf("%s (%s)", b.Profile.Name, b.Model) }

func (b *backend) Preflight(ctx context.Context, self string) error { return b.preflight(ctx, self) }

func (b *backend) Run(ctx context.Context, t agent.Task) (agent.Outcome, error) {
	j := newJob(b, t)
	outcome, err := j.run(ctx)
	outcome.Detail, outcome.LastWords = b.quote(outcome.Detail), b.mask(j.lastWords)
	return outcome, err
}

// Estimate assumes 25 turns that each add a page of source and a short reply, within the job's caps.
// It is marked Estimated only if the price is a guess too.
func (b *backend) Estimate(promptBytes int) agent.Spend {
	const turns, page, reply, turnTime = 25, 2500, 600, 20 * time.Second
	var total agent.Spend
	next := usage{cacheWrite: tokensIn(promptBytes), output: reply}
	for total.Turns < min(turns, b.caps.Turns) && total.USD < b.caps.USD && total.Tokens() < b.caps.Tokens {
		total = total.Add(b.price.of(next))
		next.cached, next.cacheWrite = next.cached+next.cacheWrite, page+reply
	}
	total.Time = min(time.Duration(total.Turns)*turnTime, b.caps.Time)
	return total
}

// blocked reports what no later job could get past.
func (b *backend) blocked(format string, args ...any) *failure.Error {
	return failure.Blocked("%s: %s", b.Name(), b.quote(fmt.Sprintf(format, args...)))
}
