package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/openai/openai-go/v3"

	"anvil/internal/agent"
)

// chat speaks Chat Completions, as most local servers do.
type chat struct {
	service openai.ChatCompletionService
	own     bool // OpenAI's own endpoint, which has renamed the output limit
}

func (c *chat) send(ctx context.Context, j *job, history []turn) (reply, *fault) {
	stream := c.service.NewStreaming(ctx, c.request(j, history))
	defer stream.Close()
	var (
		r      reply
		finish string
		slots  []int64 // the stream's index for each of r.calls
	)
	for stream.Next() {
		chunk := stream.Current()
		// Some servers repeat a running total in every chunk, which the SDK's accumulator would add up.
		if u := chunk.Usage; u.PromptTokens > 0 {
			r.usage = inclusiveUsage(u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.PromptTokensDetails.CacheWriteTokens, u.CompletionTokens)
		}
		for _, choice := range chunk.Choices {
			r.text, r.reason, finish = r.text+choice.Delta.Content, r.reason+choice.Delta.Refusal, cmp.Or(choice.FinishReason, finish)
			for _, part := range choice.Delta.ToolCalls {
				i := slices.Index(slots, part.Index)
				if i < 0 {
					i, slots = len(slots), append(slots, part.Index)
					r.calls = append(r.calls, toolCall{id: fmt.Sprintf("call_%d_%d", len(history), i)})
				}
				call := &r.calls[i]
				call.id, call.name = cmp.Or(part.ID, call.id), cmp.Or(part.Function.Name, call.name)
				call.args = append(call.args, part.Function.Arguments...)
			}
		}
	}
	for i := range r.calls {
		r.calls[i].args = agent.Arguments(r.calls[i].args)
	}
	switch {
	case finish == "content_filter" || r.reason != "":
		r.stop, r.reason = declined, cmp.Or(r.reason, finish)
	case finish == "" || stream.Err() != nil:
		return reply{}, openAIFault(stream.Err())
	case finish == "length":
		r.stop = truncated
	}
	return r, nil
}

func (c *chat) request(j *job, history []turn) openai.ChatCompletionNewParams {
	request := openai.ChatCompletionNewParams{
		Model:         j.Model,
		Messages:      []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(j.System), openai.UserMessage(j.Prompt)},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	if c.own {
		request.MaxCompletionTokens, request.Store = openai.Int(j.outputLimit()), openai.Bool(false)
	} else {
		request.MaxTokens = openai.Int(j.outputLimit())
	}
	for _, t := range j.tools {
		request.Tools = append(request.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: t.Name, Description: openai.String(t.Description), Parameters: parameters(t),
		}))
	}
	for _, t := range history {
		said := openai.AssistantMessage(t.text)
		request.Messages = append(request.Messages, said)
		for _, call := range t.calls {
			said.OfAssistant.ToolCalls = append(said.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
				OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
					ID: call.id, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.name, Arguments: string(call.sendable())},
				},
			})
			request.Messages = append(request.Messages, openai.ToolMessage(call.result, call.id))
		}
		if t.answer != "" {
			request.Messages = append(request.Messages, openai.UserMessage(t.answer))
		}
	}
	return request
}
