package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/agent"
)

type claudeUsage struct {
	Input      int64 `json:"input_tokens"`
	Cached     int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
	Creation   struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// claudeEvent is the union of the stream-json events that matter here.
type claudeEvent struct {
	Type, Subtype, Status string

	Tools   []string
	Servers []struct{ Name, Status string } `json:"mcp_servers"`

	Event claudeStreamEvent

	Message struct{ Content []struct{ Text string } }
	Error   string

	Delay       int64 `json:"retry_delay_ms"`
	RetryStatus int   `json:"error_status"`
	Limit       struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	Result      string
	Errors      []string
	IsError     bool   `json:"is_error"`
	StopReason  string `json:"stop_reason"`
	ErrorStatus int    `json:"api_error_status"`
	APIError    string `json:"api_error"`
}

type claudeStreamEvent struct {
	Type    string
	Message struct {
		Model string
		Usage claudeUsage
	}
	Delta struct {
		StopReason  string                       `json:"stop_reason"`
		StopDetails struct{ Explanation string } `json:"stop_details"`
	}
	Usage json.RawMessage
}

func (c *claude) read(line []byte) {
	s := c.session
	var e claudeEvent
	// A field of another type in some other event leaves the rest readable.
	_ = json.Unmarshal(line, &e)
	switch e.Type {
	case "system":
		c.system(e)
	case "stream_event":
		c.stream(e.Event)
	case "assistant":
		c.code = e.Error
		for _, block := range e.Message.Content {
			if e.Error == "" {
				s.lastWords = cmp.Or(block.Text, s.lastWords)
			}
		}
	case "rate_limit_event":
		if e.Limit.Status == "rejected" {
			c.resetsAt = e.Limit.ResetsAt
		}
	case "result":
		c.result(e)
	}
}

func (c *claude) system(e claudeEvent) {
	s := c.session
	switch {
	case e.Subtype == "init":
		if err := c.checkTools(e); err != nil {
			s.finish(err)
		}
	case e.Status == "requesting":
		s.inFlight = true
	case e.Subtype == "api_retry":
		c.failed()
		s.inFlight = true
		if why := fmt.Sprint("HTTP ", e.RetryStatus); classify(e.RetryStatus, e.Error, "").kind == limited {
			s.pause(time.Duration(e.Delay)*time.Millisecond, why)
		}
	}
}

func (c *claude) checkTools(e claudeEvent) error {
	s := c.session
	for _, name := range e.Tools {
		if !slices.ContainsFunc(s.tools, func(t agent.Tool) bool { return claudeToolPrefix+t.Name == name }) {
			return s.blocked("the model was offered %s, which is not one of anvil's tools", name).Hint("use a version that docs/backends.md names, and check for managed settings")
		}
	}
	if len(e.Tools) < len(s.tools) {
		return s.deadBridge(s.Self, fmt.Sprintf("%d of %d were offered; servers: %v", len(e.Tools), len(s.tools), e.Servers))
	}
	return nil
}

func (c *claude) stream(e claudeStreamEvent) {
	s := c.session
	switch e.Type {
	case "message_start":
		c.failed()
		s.inFlight, c.begun, c.usage = true, true, e.Message.Usage
		// The profile may name an alias, such as "opus".
		if c.price.guessed {
			c.price = priceOf(e.Message.Model, nil)
		}
	case "message_delta":
		if !c.begun || e.Delta.StopReason == "" {
			return
		}
		// Its counts are totals, and those that it leaves out stand.
		_ = json.Unmarshal(e.Usage, &c.usage)
		u := c.usage
		c.begun = false
		s.report(c.price, usage{u.Input, u.Cached, u.CacheWrite - u.Creation.Hour, u.Creation.Hour, u.Output})
		switch e.Delta.StopReason {
		case "refusal":
			s.finish(&fault{kind: refusal, words: e.Delta.StopDetails.Explanation})
		case "model_context_window_exceeded":
			s.finish(end(agent.ContextFull, "the model's context window is full"))
		}
	}
}

// failed ends a request that brought no whole reply. Only one that the model had begun costs anything.
func (c *claude) failed() {
	c.session.inFlight, c.begun = c.begun, false
	c.session.dropRequest()
}

func (c *claude) result(e claudeEvent) {
	s := c.session
	wasCut := c.begun
	c.failed()
	if !e.IsError {
		if e.StopReason == "pause_turn" {
			s.finish(&fault{kind: cut, words: "the model paused its turn"})
		}
		s.completed()
		return
	}
	f := classify(e.ErrorStatus, c.code+" "+e.APIError, cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype))
	switch {
	case e.StopReason == "refusal":
		f.kind = refusal
	case f.kind == rejected && wasCut, e.APIError == "connection_failed" && wasCut:
		f.kind = cut
	case e.APIError == "connection_failed":
		f.kind = unreachable
	case f.kind == limited && c.resetsAt != 0:
		f.after, c.resetsAt = time.Until(time.Unix(c.resetsAt, 0)), 0
	}
	s.finish(f)
}
