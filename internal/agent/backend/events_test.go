package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"testing"
	"time"

	"anvil/internal/agent"
	"anvil/internal/config"
)

type noTools struct{}

func (noTools) Tools() []agent.Tool                                          { return nil }
func (noTools) Call(context.Context, string, json.RawMessage) (string, bool) { return "", true }

// replay reads events as both programs' parsers would; each ignores the other's.
func replay(events []byte) (*session, agent.Spend) {
	account, _ := agent.NewLedger(agent.Caps{}).Reserve(agent.Caps{})
	b := &backend{price: price{input: 1, cached: 1, cacheWrite: 1, output: 1}}
	s := &session{job: newJob(b, agent.Task{Tools: noTools{}, Account: account})}
	first, second := &claude{session: s, price: b.price}, &codex{session: s}
	for line := range bytes.Lines(events) {
		first.read(line)
		second.read(line)
	}
	return s, account.Close()
}

const (
	claudeReply = `{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":20}}}}}
{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":400}}}
`
	claudeLimit = `{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":32503680000}}
{"type":"result","is_error":true,"api_error_status":429,"result":"limit reached"}
`
	codexReply = `{"type":"event_msg","payload":{"type":"task_started"}}
{"type":"token_usage_record","payload":{"usage":{"input_tokens":10,"cached_input_tokens":4,"output_tokens":1}}}
`
	codexEnd = `{"type":"event_msg","payload":{"type":"task_complete",`
)

func TestEventsThatTheScriptedModelCannotCause(t *testing.T) {
	if _, spend := replay([]byte(claudeReply)); math.Round(spend.USD*1e6) != 1+10+2*20+400 || spend.InputTokens != 31 {
		t.Errorf("a write to the hour's cache cost %+v", spend)
	}
	for events, want := range map[string]faultKind{
		claudeLimit: limited,
		codexReply + codexEnd + `"last_agent_message":null}}`:                                               refusal,
		codexEnd + `"error":{"message":"stream disconnected: content_filter","codex_error_info":"other"}}}`: refusal,
		codexEnd + `"error":{"message":"limit","codex_error_info":"usage_limit_exceeded"}}}`:                limited,
	} {
		s, _ := replay([]byte(events))
		if f, ok := errors.AsType[*fault](s.result); !ok || f.kind != want || (events == claudeLimit) != (f.after > time.Hour) {
			t.Errorf("got %#v from %s", s.result, events)
		}
	}
}

func FuzzEvents(f *testing.F) {
	for _, seed := range []string{claudeReply, claudeLimit, codexReply, `{"type":"system","subtype":"api_retry","error_status":429,"retry_delay_ms":5}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, events []byte) {
		s, spend := replay(events)
		if !(spend.USD >= 0) || spend.InputTokens < 0 || spend.CachedTokens < 0 || spend.OutputTokens < 0 || spend.Turns < s.reports {
			t.Errorf("charged %+v for %d replies", spend, s.reports)
		}
		if e, ok := errors.AsType[*ending](s.result); ok && e.Ending == agent.Finished && s.reports == 0 {
			t.Error("finished with nothing paid for")
		}
	})
}

func TestPrices(t *testing.T) {
	var list map[string]config.Price
	if err := json.Unmarshal(listPrices, &list); err != nil {
		t.Fatal(err)
	}
	unknown := priceOf("unknown", nil)
	for model := range list {
		if p := priceOf(model+"-20261231", nil); p.guessed || p.cached <= 0 || p.input >= unknown.input || p.cached >= unknown.cached || p.output >= unknown.output {
			t.Errorf("%s costs %+v, and an unknown model %+v", model, p, unknown)
		}
	}
	if priceOf(anthropicDefaults.model, nil).guessed || priceOf(openAIDefaults.model, nil).guessed || !priceOf("gpt-5.5-pro", nil).guessed {
		t.Error("a default model has no price, or a longer name borrowed one")
	}
}
