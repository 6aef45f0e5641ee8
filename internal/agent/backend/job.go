package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"anvil/internal/agent"
)

const (
	mostOutput   = 32_000 // tokens in one reply
	mostTries    = 3      // in a row, for faults that waiting is not known to mend
	mostIdle     = 8      // replies in a row that reach none of our tools
	firstBackoff = 500 * time.Millisecond
	mostBackoff  = 10 * time.Minute
)

// job holds the rules that are the same for every back end: caps, loops, pauses and retries.
type job struct {
	*backend
	agent.Task
	tools []agent.Tool

	// A CLI's tool calls run beside the reading of its events.
	mu        sync.Mutex
	progress  agent.Progress
	looped    string
	idle      int
	pauses    int   // since the last reply
	strikes   int   // since the last reply
	size      int64 // tokens that the next request will hold
	lastFault string
	lastWords string
}

func newJob(b *backend, t agent.Task) *job {
	if t.Done == nil {
		t.Done = func() bool { return false }
	}
	if t.Note == nil {
		t.Note = func(string, ...any) {}
	}
	j := &job{backend: b, Task: t, tools: t.Tools.Tools(), size: tokensIn(len(t.System) + len(t.Prompt))}
	for _, tool := range j.tools {
		j.size += tokensIn(len(tool.Description) + len(tool.Schema))
	}
	return j
}

func (j *job) run(ctx context.Context) (agent.Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go j.keepTime(ctx, cancel)

	err := j.converse(ctx)
	e, ended := errors.AsType[*ending](err)
	switch {
	case j.Done():
		return agent.Outcome{Ending: agent.Finished}, nil
	case ended:
		return agent.Outcome(*e), nil
	case ctx.Err() != nil:
		return agent.Outcome(*stopped(ctx)), nil
	}
	return agent.Outcome{Ending: agent.Failed, Detail: err.Error()}, err
}

func (j *job) converse(ctx context.Context) error {
	c, err := j.begin(ctx, j)
	if err != nil {
		return err
	}
	defer c.close()
	for err == nil {
		if err = j.gate(ctx); err == nil {
			err = c.advance(ctx)
		}
		if f, ok := errors.AsType[*fault](err); ok && ctx.Err() == nil {
			err = j.mend(ctx, f)
		}
	}
	return err
}

// keepTime looks again on waking, because a pause moves the deadline.
func (j *job) keepTime(ctx context.Context, cancel context.CancelCauseFunc) {
	for left := j.Account.Left().Time; left > 0; left = j.Account.Left().Time {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(left, 10*time.Millisecond)):
		}
	}
	cancel(new(ending(j.Account.TimeUp())))
}

// stopped says why ctx ended.
func stopped(ctx context.Context) *ending {
	if e, ok := errors.AsType[*ending](context.Cause(ctx)); ok {
		return e
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &ending{Ending: agent.OutOfTime, Detail: "the run's time is up"}
	}
	return &ending{Ending: agent.Interrupted}
}

// gate returns nil once another request may be made.
func (j *job) gate(ctx context.Context) error {
	if j.Done() {
		return end(agent.Finished, "")
	}
	if err := j.overrun(); err != nil {
		return err
	}
	if !j.Account.Wait(ctx) {
		j.mu.Lock()
		defer j.mu.Unlock()
		return end(agent.RateLimited, "the pause would outlast the run. "+j.lastFault)
	}
	if ctx.Err() != nil {
		return stopped(ctx)
	}
	return nil
}

// overrun reports a loop or a cap.
func (j *job) overrun() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.looped != "" {
		return end(agent.Looping, j.looped)
	}
	if j.idle >= mostIdle {
		return end(agent.Looping, fmt.Sprintf("%d replies in a row used none of the tools", j.idle))
	}
	if outcome, reached := j.Account.Reached(); reached {
		return new(ending(outcome))
	}
	return nil
}

// call runs one of the model's tool calls, unless the job is already over.
func (j *job) call(ctx context.Context, name string, args json.RawMessage) (text string, failed bool) {
	switch {
	case j.Done() || ctx.Err() != nil:
		return "The job is over.", true
	case !slices.ContainsFunc(j.tools, func(t agent.Tool) bool { return t.Name == name }):
		text, failed = fmt.Sprintf("There is no tool called %q. Use one of those that you were offered.", name), true
	case !isObject(args):
		text, failed = "The arguments are not a JSON object. Send the call again with one.", true
	default:
		text, failed = j.Tools.Call(ctx, name, args)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	warning, loop := j.progress.Observe(name, args, text, failed)
	if loop != "" {
		j.looped = loop
	}
	j.idle, j.size = 0, j.size+tokensIn(len(text))
	// Providers reject an empty result.
	return cmp.Or(text+warning, "(no output)"), failed
}

func isObject(args json.RawMessage) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(args, &fields) == nil && fields != nil
}

// replied charges a finished reply.
func (j *job) replied(p price, u usage) {
	if p.guessed && j.price.guessed {
		j.priceNote.Do(func() {
			j.Note("no price is known for %s: counting $%g and $%g per million tokens in and out; set `price` in %s", j.Model, p.input, p.output, j.configFile)
		})
	}
	spend := p.of(u)
	j.answered.Store(true)
	j.mu.Lock()
	j.idle, j.pauses, j.strikes, j.size = j.idle+1, 0, 0, spend.Tokens()
	j.mu.Unlock()
	j.Account.Charge(spend)
}

// lost charges a request whose cost was never reported, as if nothing was cached and the reply was full.
func (j *job) lost() {
	j.mu.Lock()
	spend := j.price.of(usage{cacheWrite: j.size, output: j.outputLimit()})
	j.mu.Unlock()
	spend.Estimated = true
	j.Account.Charge(spend)
}
