package backend

import (
	"cmp"
	"encoding/json"
	"strings"
)

// codexEvent is the union of the lines that matter here in Codex's record of a thread.
type codexEvent struct {
	Type    string
	Payload struct {
		Type, Role string
		Content    []struct{ Text string }
		Usage      struct {
			Input      int64 `json:"input_tokens"`
			Cached     int64 `json:"cached_input_tokens"`
			CacheWrite int64 `json:"cache_write_input_tokens"`
			Output     int64 `json:"output_tokens"`
		}
		LastMessage *string `json:"last_agent_message"`
		Error       *codexError
	}
}

type codexError struct {
	Message string
	Info    json.RawMessage `json:"codex_error_info"` // a code, or an object from a code to its status
}

func (c *codex) read(line []byte) {
	s := c.session
	var e codexEvent
	// A field of another type in some other event leaves the rest readable.
	_ = json.Unmarshal(line, &e)
	switch p := e.Payload; {
	case e.Type == "token_usage_record":
		s.report(s.price, inclusiveUsage(p.Usage.Input, p.Usage.Cached, p.Usage.CacheWrite, p.Usage.Output))
	case p.Type == "task_started":
		s.inFlight, c.owed = true, 0
	case p.Type == "function_call" || p.Type == "custom_tool_call":
		c.owed++
	case p.Type == "function_call_output" || p.Type == "custom_tool_call_output":
		c.owed = max(c.owed-1, 0)
		s.inFlight = c.owed == 0
	case p.Type == "message" && p.Role == "assistant":
		for _, part := range p.Content {
			s.lastWords = cmp.Or(part.Text, s.lastWords)
		}
	case p.Type == "task_complete" && p.Error != nil:
		f := p.Error.fault()
		s.inFlight = s.inFlight && (f.kind == cut || f.kind == refusal)
		s.dropRequest()
		s.finish(f)
	case p.Type == "task_complete" && p.LastMessage == nil:
		s.finish(&fault{kind: refusal, words: "the reply was empty, which is how Codex passes on a refusal"})
	case p.Type == "task_complete":
		s.completed()
	}
}

func (e *codexError) fault() *fault {
	var byCode map[string]struct {
		Status int `json:"http_status_code"`
	}
	_ = json.Unmarshal(e.Info, &byCode)
	status := 0
	for _, detail := range byCode {
		status = detail.Status
	}
	f := classify(status, string(e.Info), e.Message)
	if f.kind == rejected && status == 0 {
		switch {
		case strings.Contains(string(e.Info), "connection_failed") || strings.Contains(e.Message, "error sending request"):
			f.kind = unreachable
		case strings.Contains(e.Message, "stream disconnected"):
			f.kind = cut
		}
	}
	return f
}
