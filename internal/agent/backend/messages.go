package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"anvil/internal/agent"
)

// messages speaks Anthropic's Messages API.
type messages struct{ service anthropic.MessageService }

func newMessages(b *backend) dialect {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(noRedirects()), option.WithMaxRetries(0)}
	if b.Endpoint != "" {
		options = append(options, option.WithBaseURL(b.Endpoint))
	}
	if b.APIKey != "" {
		options = append(options, option.WithAPIKey(b.APIKey))
	}
	return &messages{anthropic.NewMessageService(options...)}
}

func (m *messages) send(ctx context.Context, j *job, history []turn) (reply, *fault) {
	stream := m.service.NewStreaming(ctx, messagesRequest(j, history))
	defer stream.Close()
	var message anthropic.Message
	begun := false
	for stream.Next() {
		begun = true
		if err := message.Accumulate(stream.Current()); err != nil {
			return reply{}, transportFault(err)
		}
	}
	if e, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		f := httpFault(e.Response, string(e.Type()), cmp.Or(e.Message, e.RawJSON()))
		f.begun = begun
		return reply{}, f
	}
	if message.StopReason == "" {
		return reply{}, transportFault(stream.Err())
	}

	u := message.Usage
	r := reply{usage: usage{input: u.InputTokens, cached: u.CacheReadInputTokens, cacheWrite: u.CacheCreationInputTokens, output: u.OutputTokens}}
	for _, block := range message.Content {
		verbatim := json.RawMessage(block.RawJSON())
		switch block.Type {
		case "text":
			if strings.TrimSpace(block.Text) == "" {
				continue // the API sends these, and rejects them
			}
			r.text += block.Text
		case "tool_use":
			c := toolCall{id: block.ID, name: block.Name, args: agent.Arguments(block.Input)}
			r.calls = append(r.calls, c)
			verbatim, _ = json.Marshal(anthropic.NewToolUseBlock(c.id, c.sendable(), c.name))
		}
		r.verbatim = append(r.verbatim, verbatim)
	}
	switch message.StopReason {
	case anthropic.StopReasonRefusal:
		r.stop, r.reason = declined, cmp.Or(message.StopDetails.Explanation, r.text)
	case anthropic.StopReasonMaxTokens:
		r.stop = truncated
	case anthropic.StopReasonPauseTurn:
		r.stop = paused
	case anthropic.StopReasonModelContextWindowExceeded:
		r.stop = overflowed
	}
	return r, nil
}

// messagesRequest marks two prefixes for the cache: tools and system text, which jobs share, and the whole.
func messagesRequest(j *job, history []turn) anthropic.MessageNewParams {
	cache := anthropic.NewCacheControlEphemeralParam()
	request := anthropic.MessageNewParams{
		Model: j.Model, MaxTokens: j.outputLimit(), CacheControl: cache,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(j.Prompt))},
	}
	if j.System != "" {
		request.System = []anthropic.TextBlockParam{{Text: j.System, CacheControl: cache}}
	}
	for _, t := range j.tools {
		request.Tools = append(request.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.Name, Description: anthropic.String(t.Description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Schema),
		}})
	}
	for _, t := range history {
		var said, answer []anthropic.ContentBlockParamUnion
		if t.text != "" {
			said = append(said, anthropic.NewTextBlock(t.text))
		}
		for _, c := range t.calls {
			said = append(said, anthropic.NewToolUseBlock(c.id, c.sendable(), c.name))
			answer = append(answer, anthropic.NewToolResultBlock(c.id, c.result, c.failed))
		}
		if t.verbatim != nil {
			said = nil
			for _, block := range t.verbatim {
				said = append(said, param.Override[anthropic.ContentBlockParamUnion](block))
			}
		}
		if t.answer != "" {
			answer = append(answer, anthropic.NewTextBlock(t.answer))
		}
		if said != nil {
			request.Messages = append(request.Messages, anthropic.NewAssistantMessage(said...))
		}
		if answer != nil {
			request.Messages = append(request.Messages, anthropic.NewUserMessage(answer...))
		}
	}
	return request
}
