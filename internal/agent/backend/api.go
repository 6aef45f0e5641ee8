package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"anvil/internal/agent"
)

const (
	// The default stays under the size at which providers charge more for a token.
	defaultContext = 200_000
	requestTime    = 15 * time.Minute

	dropped = "[This result was dropped to save room. Call the tool again if you need it.]"
	cutOff  = "Your reply reached the output limit, and no tool call in it was run. Go on in smaller steps."
)

// turn is one reply, and our answer to it.
type turn struct {
	text     string
	calls    []toolCall
	verbatim []json.RawMessage // the reply as the provider wants it back, with its sealed reasoning
	answer   string            // said after the calls' results
}

type toolCall struct {
	id, name string
	args     json.RawMessage
	result   string
	failed   bool
}

// sendable is the arguments, unless the provider would reject the whole conversation for them.
func (c toolCall) sendable() json.RawMessage {
	if isObject(c.args) {
		return c.args
	}
	return json.RawMessage("{}")
}

type stopReason int

const (
	complete stopReason = iota
	paused
	truncated
	overflowed
	declined
)

type reply struct {
	turn
	stop   stopReason
	reason string // for a refusal
	usage  usage
}

// dialect makes one request in a provider's wire format.
type dialect interface {
	send(ctx context.Context, j *job, history []turn) (reply, *fault)
}

// api is anvil's own loop of requests and tool calls.
type api struct {
	*backend
	dialect
}

// noRedirects keeps keys and source from following a redirect to another host.
func noRedirects() *http.Client {
	return &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (b *backend) contextLimit() int64 { return cmp.Or(int64(b.ContextTokens), defaultContext) }
func (b *backend) outputLimit() int64  { return min(mostOutput, b.contextLimit()/4) }

func (a *api) preflight(context.Context, string) error {
	if a.APIKey == "" && a.Endpoint == "" {
		return a.blocked("no API key").Hint("set %s, or api_key under profiles.%s in %s", a.vendor.keyVariable, a.Profile.Name, a.configFile)
	}
	return nil
}

func (a *api) begin(ctx context.Context, j *job) (conversation, error) {
	return &loop{job: j, dialect: a.dialect}, a.preflight(ctx, j.Self)
}

type loop struct {
	*job
	dialect
	history []turn
}

func (l *loop) close() {}

func (l *loop) advance(ctx context.Context) error {
	if l.size > l.contextLimit()-l.outputLimit() {
		l.shrink()
	}
	requestCtx, cancel := context.WithTimeout(ctx, requestTime)
	r, f := l.send(requestCtx, l.job, l.history)
	cancel()
	if f != nil {
		if f.kind == cut || f.begun {
			l.lost()
		}
		if f.kind == tooLong && l.shrink() {
			return nil
		}
		return f
	}
	l.charge(r)
	l.lastWords = cmp.Or(r.text, l.lastWords)

	switch r.stop {
	case declined:
		return &fault{kind: refusal, words: r.reason}
	case overflowed:
		if !l.shrink() {
			return end(agent.ContextFull, "the model's context window is full")
		}
		return nil
	case truncated:
		r.turn = turn{text: cmp.Or(r.text, "…"), answer: cutOff}
	case complete:
		if len(r.calls) == 0 {
			return end(agent.Finished, "")
		}
	}
	for i := range r.calls {
		c := &r.calls[i]
		c.result, c.failed = l.call(ctx, c.name, c.args)
	}
	l.history = append(l.history, r.turn)
	return nil
}

// charge counts the bytes itself where a server reports no usage.
func (l *loop) charge(r reply) {
	p := l.price
	if r.usage == (usage{}) {
		bytes := len(r.text)
		for _, c := range r.calls {
			bytes += len(c.args)
		}
		r.usage, p.guessed = usage{input: l.size, output: tokensIn(bytes)}, true
	}
	l.replied(p, r.usage)
}

// shrink drops the oldest tool results until the conversation is half its size, and reports whether
// there were any. One large cut spoils the provider's cache once, where many small ones would each time.
func (l *loop) shrink() bool {
	before := l.size
	for _, t := range l.history[:max(len(l.history)-1, 0)] {
		for i := range t.calls {
			if saved := len(t.calls[i].result) - len(dropped); saved > 0 && l.size > before/2 {
				t.calls[i].result = dropped
				l.size -= tokensIn(saved)
			}
		}
	}
	if l.size == before {
		return false
	}
	// Sealed reasoning can be bound to the text that came before it.
	for i := range l.history {
		l.history[i].verbatim = nil
	}
	return true
}
