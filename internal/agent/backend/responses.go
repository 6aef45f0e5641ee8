package backend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"anvil/internal/agent"
)

// responsesAPI speaks OpenAI's Responses API, and has the provider store nothing.
type responsesAPI struct{ service responses.ResponseService }

func (a *responsesAPI) send(ctx context.Context, j *job, history []turn) (reply, *fault) {
	stream := a.service.NewStreaming(ctx, responsesRequest(j, history))
	defer stream.Close()
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.completed", "response.incomplete":
			return responsesReply(event.Response), nil
		case "response.failed":
			return reply{}, streamFault(string(event.Response.Error.Code), event.Response.Error.Message)
		case "error":
			return reply{}, streamFault(event.Code, event.Message)
		}
	}
	return reply{}, openAIFault(stream.Err())
}

func responsesReply(response responses.Response) reply {
	u := response.Usage
	r := reply{usage: inclusiveUsage(u.InputTokens, u.InputTokensDetails.CachedTokens, u.InputTokensDetails.CacheWriteTokens, u.OutputTokens)}
	for _, item := range response.Output {
		r.verbatim = append(r.verbatim, json.RawMessage(item.RawJSON()))
		switch item.Type {
		case "function_call":
			call := item.AsFunctionCall()
			r.calls = append(r.calls, toolCall{id: call.CallID, name: call.Name, args: agent.Arguments([]byte(call.Arguments))})
		case "message":
			for _, part := range item.Content {
				r.text, r.reason = r.text+part.Text, r.reason+part.Refusal
			}
		}
	}
	switch why := response.IncompleteDetails.Reason; {
	case why == "content_filter" || r.reason != "":
		r.stop, r.reason = declined, cmp.Or(r.reason, why)
	case why != "":
		r.stop = truncated
	}
	return r
}

func responsesRequest(j *job, history []turn) responses.ResponseNewParams {
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(j.Prompt, responses.EasyInputMessageRoleUser)}
	for _, t := range history {
		for _, item := range t.verbatim {
			input = append(input, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		if t.verbatim == nil {
			if t.text != "" {
				input = append(input, responses.ResponseInputItemParamOfMessage(t.text, responses.EasyInputMessageRoleAssistant))
			}
			for _, c := range t.calls {
				input = append(input, responses.ResponseInputItemParamOfFunctionCall(string(c.sendable()), c.id, c.name))
			}
		}
		for _, c := range t.calls {
			result := responses.ResponseInputItemParamOfFunctionCallOutput(c.result)
			result.OfFunctionCallOutput.CallID = openai.String(c.id)
			input = append(input, result)
		}
		if t.answer != "" {
			input = append(input, responses.ResponseInputItemParamOfMessage(t.answer, responses.EasyInputMessageRoleUser))
		}
	}
	request := responses.ResponseNewParams{
		Model: j.Model, Instructions: openai.String(j.System), Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input},
		MaxOutputTokens: openai.Int(j.outputLimit()), Store: openai.Bool(false),
		Include:        []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		PromptCacheKey: openai.String(fmt.Sprintf("anvil-%.8x", sha256.Sum256([]byte(j.System)))),
	}
	for _, t := range j.tools {
		request.Tools = append(request.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: t.Name, Description: openai.String(t.Description), Parameters: parameters(t), Strict: openai.Bool(false),
		}})
	}
	return request
}
