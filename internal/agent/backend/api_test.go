package backend_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"anvil/internal/agent"
	"anvil/internal/agent/agenttest"
	"anvil/internal/config"
)

func TestRequestsCacheWellAndStoreNothing(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(echo("a"), echo("b"), finish)).run().ended(agent.Finished, 3)
		var before []json.RawMessage
		for _, r := range x.model.Requests() {
			var body struct{ Messages, Input []json.RawMessage }
			must(t, json.Unmarshal(r.Body, &body))
			now := slices.Concat(body.Messages, body.Input)
			if !slices.EqualFunc(before, now[:len(before)], func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
				t.Errorf("%s is not a prefix of %s", before, now)
			}
			before = now
		}
		body := string(x.last().Body)
		if name == "anthropic" && strings.Count(body, `"cache_control"`) != 2 || name == "responses" && !strings.Contains(body, `"store":false`) {
			t.Errorf("sent %s", body)
		}
	})
}

func TestConversationStaysBounded(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		x := newTrial(t, name, func(r request) reply {
			if r.Number == 30 {
				return finish
			}
			next := agenttest.Use("echo", map[string]any{"text": fmt.Sprint(r.Number), "pad": 6000})
			next.Usage = &agenttest.Usage{Input: int64(len(r.Body) / 3), Output: 10}
			return next
		})
		x.profile.ContextTokens, x.profile.Price = 20_000, &config.Price{Input: new(0.0), Output: new(0.0)}
		x.run().ended(agent.Finished, 31)
		for _, r := range x.model.Requests()[1:] {
			if len(r.Body)/3 > 16_000 || len(r.Last().Text) < 6000 || r.Prompt != x.task.Prompt {
				t.Fatalf("request %d has %d bytes, and its newest result %d", r.Number, len(r.Body), len(r.Last().Text))
			}
		}
		if x.spend.USD != 0 || x.spend.Estimated {
			t.Errorf("a free model cost %+v", x.spend)
		}
	})
}

func TestFullWindowDropsOldResultsFirst(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		full := reply{Status: 400, Text: "the request exceeds the available context size"}
		if name == "anthropic" {
			full = reply{Stop: agenttest.WindowFull}
		}
		long := echo(strings.Repeat("long ", 100))
		x := newTrial(t, name, agenttest.InOrder(long, echo("new"), full, finish)).run().ended(agent.Finished, 4)
		if got := x.last().Results; !strings.Contains(got[0].Text, "dropped") || got[1].Text != "new" {
			t.Errorf("went on with %+v", got)
		}
		newTrial(t, name, agenttest.InOrder(long, echo("new"), full)).run().ended(agent.ContextFull, 4)
	})
}

func TestTruncatedCallIsNotRun(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		half := reply{Stop: agenttest.MaxTokens, Calls: []agenttest.Call{{Tool: "echo", Args: `{"text":"ha`}}}
		x := newTrial(t, name, agenttest.InOrder(half, finish)).run().ended(agent.Finished, 2)
		if len(x.last().Results) > 0 || !strings.Contains(x.last().Prompt, "output limit") || x.spend.Estimated {
			t.Errorf("went on with %s, for %+v", x.last().Body, x.spend)
		}
		newTrial(t, name, agenttest.InOrder(half)).run().ended(agent.Looping, 8)
	})
}

func TestPausedTurnGoesOn(t *testing.T) {
	agenttest.Each(t, []string{"anthropic", "claude"}, func(t *testing.T, name string) {
		newTrial(t, name, agenttest.InOrder(reply{Stop: agenttest.PauseTurn, Text: "so far"}, finish)).run().ended(agent.Finished, 2)
	})
}

func TestBadArgumentsGoBackToTheModel(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		for _, args := range []string{`{"text":`, `[1]`} {
			x := newTrial(t, name, agenttest.InOrder(agenttest.Use("echo", args), agenttest.Use("finish", ""))).run().ended(agent.Finished, 2)
			if !strings.Contains(x.last().Last().Text, "JSON object") && x.last().Last().Text != "give text" {
				t.Errorf("%s: the model was told %q", args, x.last().Last().Text)
			}
		}
	})
}

func TestNothingRunsAfterTheClosingTool(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(reply{Calls: slices.Concat(finish.Calls, echo("late").Calls)})).run().ended(agent.Finished, 1)
		if len(x.echoed) > 0 {
			t.Errorf("ran %q", x.echoed)
		}
	})
}

func TestUnknownSpendIsNeverFree(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		x := newTrial(t, name, agenttest.InOrder(finish))
		x.profile.Model = "unheard-of"
		if x.run(); x.spend.USD != 0.0255 || !x.spend.Estimated || !strings.Contains(x.notes, "no price") {
			t.Errorf("an unknown model cost %+v; notes: %s", x.spend, x.notes)
		}
		x = newTrial(t, name, agenttest.InOrder(reply{Calls: finish.Calls, Usage: &agenttest.Usage{}}))
		if x.run(); x.spend.USD == 0 || !x.spend.Estimated {
			t.Errorf("a reply with no usage cost %+v", x.spend)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		var times []time.Time
		x := newTrial(t, name, func(r request) reply {
			times = append(times, time.Now())
			return agenttest.InOrder(reply{Status: 429, RetryAfter: "1"}, finish)(r)
		})
		if x.run().ended(agent.Finished, 2); times[1].Sub(times[0]) < time.Second {
			t.Errorf("asked again after %s", times[1].Sub(times[0]))
		}
		for _, after := range []string{"86400", time.Now().Add(24 * time.Hour).UTC().Format(http.TimeFormat)} {
			x = newTrial(t, name, agenttest.InOrder(reply{Status: 429, RetryAfter: after, Text: "slow down"})).run().ended(agent.RateLimited, 1)
			if _, ok := x.ledger.Reserve(agent.Caps{}); ok || !strings.Contains(x.outcome.Detail, "slow down") {
				t.Errorf("got %+v, and another job: %v", x.outcome, ok)
			}
		}
	})
}

func TestErrorsThatWaitingDoesNotMend(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		newTrial(t, name, agenttest.InOrder(reply{Status: 500})).run().ended(agent.Failed, 3)
		newTrial(t, name, agenttest.InOrder(reply{Status: 400})).run().ended(agent.Failed, 1)
		broke := reply{Status: 429, Code: "insufficient_quota", Text: "your credit balance is too low"}
		wantBlocked(t, newTrial(t, name, agenttest.InOrder(broke)).run().err, "no credit")
	})
}

func TestServersThatAreNotQuiteRight(t *testing.T) {
	agenttest.Each(t, apis, func(t *testing.T, name string) {
		x := newTrial(t, name, busy)
		through := func(handler http.HandlerFunc) *trial {
			server := httptest.NewServer(handler)
			defer server.Close()
			x.profile.Endpoint = server.URL
			return x.run()
		}
		through(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, x.model.URL+"/v1/messages", http.StatusTemporaryRedirect)
		}).ended(agent.Failed, 0)
		wantBlocked(t, through(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, "<html>\n\x1b[2Jgo away "+agenttest.Key)
		}).err, `\x1b[2Jgo away [key]`)
	})
}
