package agenttest

import "fmt"

func (r Request) callID(i int) string { return fmt.Sprintf("call_%d_%d", r.Number, i) }

func (r Request) name(c Call) string {
	if c.Foreign {
		return c.Tool
	}
	return r.prefix + c.Tool
}

// halves splits arguments as a stream does, so that a client has to join them.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func writeMessage(s *stream, req Request, r Reply) {
	s.event("message_start", object{"message": object{
		"id": fmt.Sprint("msg_", req.Number), "type": "message", "role": "assistant", "model": req.Model, "content": []object{},
		"usage": object{"input_tokens": r.Usage.Input, "cache_read_input_tokens": r.Usage.Cached, "output_tokens": 0},
	}})
	if s.breaks(r) {
		return
	}
	index := 0
	block := func(start object, deltas ...object) {
		s.event("content_block_start", object{"index": index, "content_block": start})
		for _, delta := range deltas {
			s.event("content_block_delta", object{"index": index, "delta": delta})
		}
		s.event("content_block_stop", object{"index": index})
		index++
	}
	block(object{"type": "thinking", "thinking": "", "signature": ""},
		object{"type": "thinking_delta", "thinking": "hm"}, object{"type": "signature_delta", "signature": "sealed-reasoning"})
	end := object{"stop_reason": "end_turn"}
	if r.Stop == Refusal {
		end["stop_details"] = object{"type": "refusal", "explanation": r.Text}
	} else if r.Text != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.Text})
	}
	for i, c := range r.Calls {
		args := halves(c.arguments())
		block(object{"type": "tool_use", "id": req.callID(i), "name": req.name(c), "input": object{}},
			object{"type": "input_json_delta", "partial_json": args[0]}, object{"type": "input_json_delta", "partial_json": args[1]})
		end["stop_reason"] = "tool_use"
	}
	if r.Stop != Normally {
		end["stop_reason"] = map[Stop]string{Refusal: "refusal", MaxTokens: "max_tokens", PauseTurn: "pause_turn", WindowFull: "model_context_window_exceeded"}[r.Stop]
	}
	s.event("message_delta", object{"delta": end, "usage": object{"output_tokens": r.Usage.Output}})
	s.event("message_stop", object{})
}

func writeChat(s *stream, req Request, r Reply) {
	chunk := func(delta object, finish any) {
		s.data(encode(object{"id": "chat", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}))
	}
	chunk(object{"role": "assistant"}, nil)
	if s.breaks(r) {
		return
	}
	finish := "stop"
	if r.Stop == Refusal {
		chunk(object{"refusal": r.Text}, nil)
	} else {
		chunk(object{"content": r.Text}, nil)
	}
	for i, c := range r.Calls {
		args := halves(c.arguments())
		chunk(object{"tool_calls": []object{{"index": i, "id": req.callID(i), "type": "function", "function": object{"name": c.Tool, "arguments": args[0]}}}}, nil)
		chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": args[1]}}}}, nil)
		finish = "tool_calls"
	}
	if r.Stop == MaxTokens {
		finish = "length"
	}
	chunk(object{}, finish)
	if u := *r.Usage; u != (Usage{}) {
		s.data(encode(object{"id": "chat", "choices": []object{}, "usage": object{
			"prompt_tokens": u.Input + u.Cached, "prompt_tokens_details": object{"cached_tokens": u.Cached}, "completion_tokens": u.Output,
		}}))
	}
	s.data("[DONE]")
}

// execScript calls a tool as Codex's models do, and prints its result for the parser to find.
const execScript = `const r = await tools.%s(%s); text((r.isError ? "failed:" : "ok:") + (r.content ? r.content.map(c => c.text).join("") : JSON.stringify(r)))`

func writeResponse(s *stream, req Request, r Reply) {
	response := object{"id": fmt.Sprint("resp_", req.Number)}
	s.event("response.created", object{"response": response})
	if s.breaks(r) {
		return
	}
	if r.Stop == Refusal {
		response["error"] = object{"code": "cyber_policy", "message": r.Text}
		s.event("response.failed", object{"response": response})
		return
	}
	output := []object{{"type": "reasoning", "id": fmt.Sprint("rs_", req.Number), "summary": []object{}, "encrypted_content": "sealed-reasoning"}}
	if r.Text != "" {
		output = append(output, object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": r.Text}}})
	}
	for i, c := range r.Calls {
		call := object{"type": "function_call", "call_id": req.callID(i), "name": req.name(c), "arguments": c.arguments()}
		if req.exec {
			call = object{"type": "custom_tool_call", "call_id": req.callID(i), "name": "exec", "input": fmt.Sprintf(execScript, req.name(c), c.arguments())}
		}
		output = append(output, call)
	}
	for i, it := range output {
		s.event("response.output_item.done", object{"output_index": i, "item": it})
	}
	u := *r.Usage
	response["output"], response["usage"] = output, object{
		"input_tokens": u.Input + u.Cached, "input_tokens_details": object{"cached_tokens": u.Cached},
		"output_tokens": u.Output, "total_tokens": u.Input + u.Cached + u.Output,
	}
	if r.Stop == MaxTokens {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
		s.event("response.incomplete", object{"response": response})
		return
	}
	s.event("response.completed", object{"response": response})
}
