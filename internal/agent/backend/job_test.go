package backend_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"anvil/internal/agent"
	"anvil/internal/agent/agenttest"
	"anvil/internal/config"
)

// At this price a reply with the default usage costs 1 + 1 + 1 cents.
var threeCents = &config.Price{Input: new(10.0), Cached: new(5.0), Output: new(100.0)}

func TestJob(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		const odd = "naïve \"quoted\"\n\ttext \\ ✓"
		two := reply{Text: "two at once", Calls: append(echo(odd).Calls, echo("").Calls...)}
		x := newTrial(t, name, agenttest.InOrder(echo("first"), two, finish))
		x.profile.Price = threeCents
		b, _ := x.open()
		must(t, b.Preflight(t.Context(), x.task.Self))
		x.run().ended(agent.Finished, 3)

		last := x.last()
		carriesFailure := name != "openai" && name != "responses"
		want := []agenttest.Result{{Tool: "echo", Text: "first"}, {Tool: "echo", Text: odd}, {Tool: "echo", Text: "give text", Failed: carriesFailure}}
		if diff := cmp.Diff(want, last.Results, cmpopts.SortSlices(func(a, b agenttest.Result) bool { return a.Text < b.Text })); diff != "" {
			t.Error(diff)
		}
		if !strings.Contains(last.System, x.task.System) || last.Prompt != x.task.Prompt || last.Key != agenttest.Key || !strings.Contains(b.Name(), last.Model) {
			t.Errorf("%s sent %s", b.Name(), last.Body)
		}
		if name != "openai" && !strings.Contains(string(last.Body), "sealed-reasoning") {
			t.Error("the model's reasoning was not handed back")
		}
		offered := []string{"echo", "finish"}
		if name == "codex" {
			offered = []string{"apply_patch", "clock__curr_time", "echo", "exec", "finish", "list_mcp_resource_templates", "list_mcp_resources", "read_mcp_resource", "request_user_input_async", "wait"}
		}
		if diff := cmp.Diff(offered, x.model.Offered()); diff != "" {
			t.Error(diff)
		}
		s := x.spend
		if math.Abs(s.USD-0.09) > 1e-9 || s.InputTokens != 3000 || s.CachedTokens != 6000 || s.OutputTokens != 300 || s.Turns != 3 || s.Estimated {
			t.Errorf("spent %+v", s)
		}
		if x.outcome.LastWords != "two at once" {
			t.Errorf("last words: %q", x.outcome.LastWords)
		}
	})
}

// A model that stops may be declining in its own words, so it is never urged on.
func TestModelThatStops(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Text: "I will stop here."})).run().ended(agent.Finished, 1)
		if x.outcome.LastWords != "I will stop here." || x.spend.Turns != 1 || x.spend.Estimated {
			t.Errorf("got %+v for %+v", x.outcome, x.spend)
		}
	})
}

func TestLooping(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(echo("again"))).run().ended(agent.Looping, 5)
		if !strings.Contains(x.outcome.Detail, "echo") || !strings.Contains(x.last().Last().Text, "Do something else") {
			t.Errorf("got %+v, and the model was told %q", x.outcome, x.last().Last().Text)
		}
	})
}

func TestLoopingOnAToolThatIsNotOurs(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Calls: []agenttest.Call{{Tool: "Bash", Foreign: true}}}))
		x.onCall = func(context.Context) { t.Error("the toolbox was called") }
		x.run().ended(agent.Looping, -1)
	})
}

func TestCaps(t *testing.T) {
	for what, c := range map[string]struct {
		limits config.Limits
		want   agent.Ending
	}{
		"dollars": {config.Limits{USD: 0.05}, agent.OutOfBudget},
		"tokens":  {config.Limits{Tokens: 4000}, agent.OutOfBudget},
		"turns":   {config.Limits{Turns: 2}, agent.OutOfTurns},
	} {
		t.Run(what, func(t *testing.T) {
			agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
				x := newTrial(t, name, busy)
				x.profile.Price, x.profile.Limits = threeCents, c.limits
				x.run().ended(c.want, 2)
				if len(x.echoed) != 2 || x.spend.Turns != 2 || x.spend.Estimated {
					t.Errorf("ran %q for %+v", x.echoed, x.spend)
				}
			})
		})
	}
}

func TestTimeCap(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Stop: agenttest.Hang}))
		x.profile.Limits.Time = time.Second
		x.run().ended(agent.OutOfTime, -1)
	})
}

func TestCancelDuringARequest(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		ctx, cancel := context.WithCancel(t.Context())
		x := newTrial(t, name, func(request) reply {
			cancel()
			return reply{Stop: agenttest.Hang}
		})
		x.ctx = ctx
		x.run().ended(agent.Interrupted, 1)
		if !x.spend.Estimated || x.spend.OutputTokens != 32_000 {
			t.Errorf("the request was not charged in full: %+v", x.spend)
		}
	})
}

func TestCancelDuringATool(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		ctx, cancel := context.WithCancel(t.Context())
		x.ctx, x.onCall = ctx, func(ctx context.Context) {
			cancel()
			<-ctx.Done()
			time.Sleep(50 * time.Millisecond)
		}
		x.run().ended(agent.Interrupted, 1)
		if len(x.echoed) != 1 || x.spend.Estimated {
			t.Errorf("when Run returned, the tool had done %q, for %+v", x.echoed, x.spend)
		}
	})
}

func TestRefusal(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		refusal := reply{Stop: agenttest.Refusal, Text: "not this one", Calls: echo("never").Calls}
		x := newTrial(t, name, agenttest.InOrder(echo("kept"), refusal, finish)).run().ended(agent.Refused, 2)
		if x.outcome.Detail != "not this one" || !slices.Equal(x.echoed, []string{"kept"}) {
			t.Errorf("got %+v after %q", x.outcome, x.echoed)
		}
	})
}

func TestFaultsThatStopTheRun(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Status: 401, Text: "bad key " + agenttest.Key})).run()
		wantBlocked(t, x.err, "not accepted")
		if x.spend.USD != 0 {
			t.Errorf("spent %+v", x.spend)
		}
		wantBlocked(t, newTrial(t, name, agenttest.InOrder(reply{Status: 404})).run().err, "not found")
	})
}

func TestRateLimitsPauseAndResume(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(echo("kept"), reply{Status: 429}, reply{Status: 529}, finish)).run().ended(agent.Finished, 4)
		if x.last().Last().Text != "kept" || x.spend.Turns != 2 || x.spend.Estimated || !strings.Contains(x.notes, "pausing") {
			t.Errorf("resumed with %+v, for %+v; notes: %s", x.last().Results, x.spend, x.notes)
		}
	})
}

func TestPauseThatOutlastsTheRun(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		x.onCall = func(context.Context) { x.ledger.Pause(time.Now().Add(9 * time.Hour)) } // as another worker would
		x.run().ended(agent.RateLimited, 1)
	})
}

func TestCutStream(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(echo("kept"), reply{Stop: agenttest.Cut}, finish)).run().ended(agent.Finished, 3)
		if x.last().Last().Text != "kept" || x.spend.Turns != 3 || x.spend.OutputTokens != 32_200 || !x.spend.Estimated {
			t.Errorf("resumed with %+v, for %+v", x.last().Results, x.spend)
		}
	})
}

func TestStreamThatIsAlwaysCut(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Stop: agenttest.Cut}))
		x.profile.Limits.USD = 10
		if x.run().ended(agent.Failed, 3); x.spend.Turns != 3 {
			t.Errorf("charged %+v", x.spend)
		}
	})
}

func TestPromptTooLong(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		tooLong := reply{Status: 400, Code: "context_length_exceeded", Text: "prompt is too long: 9 tokens > 5 maximum"}
		newTrial(t, name, agenttest.InOrder(tooLong)).run().ended(agent.ContextFull, 1)
	})
}

func TestEndpointThatIsDown(t *testing.T) {
	agenttest.Each(t, agenttest.Agents, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		x.profile.Endpoint = "http://127.0.0.1:1" // in a network of the test's own
		if wantBlocked(t, x.run().err, "cannot be reached"); x.spend.USD != 0 {
			t.Errorf("spent %+v", x.spend)
		}
	})
}
