package agenttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

const mcpPrefix = "mcp__anvil__"

var (
	nestedTool = regexp.MustCompile("(?m)^### `(\\w+)`")
	execCall   = regexp.MustCompile(`tools\.(\w+)\(`)
)

// item is a message, a block or a call in any of the three APIs, whose field names do not clash.
type item struct {
	Type, Role, ID, Name, Text, Description string
	Content, Output                         items
	Input                                   json.RawMessage
	Tools                                   []item
	Function                                *item
	ToolCalls                               []item `json:"tool_calls"`
	CallID                                  string `json:"call_id"`
	ToolUseID                               string `json:"tool_use_id"`
	ToolCallID                              string `json:"tool_call_id"`
	IsError                                 bool   `json:"is_error"`
}

// items is a list, or a string that stands for one text block.
type items []item

func (list *items) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*list = items{{Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]item)(list))
}

func (list items) text() (text string) {
	for _, it := range list {
		text += it.Text
	}
	return text
}

type parser struct {
	Request
	open map[string]string // calls that have no result yet, by id
	err  error
}

// parse also holds a client to the providers' rule that calls and results pair up.
func parse(body []byte) (Request, error) {
	var wire struct {
		Model, Instructions     string
		System, Messages, Input items
		Tools                   []item
	}
	p := parser{open: map[string]string{}}
	p.err = json.Unmarshal(body, &wire)
	p.Body, p.Model, p.System = body, wire.Model, wire.Instructions+wire.System.text()
	p.offer(wire.Tools)
	p.read(append(wire.Messages, wire.Input...))
	if len(p.open) > 0 {
		p.err = fmt.Errorf("calls with no result: %v", p.open)
	}
	return p.Request, p.err
}

func (p *parser) offer(tools []item) {
	for _, t := range tools {
		t = *cmp.Or(t.Function, &t)
		if t.Type == "namespace" {
			p.offer(t.Tools)
			continue
		}
		name, ours := strings.CutPrefix(cmp.Or(t.Name, t.Type), mcpPrefix)
		if p.Tools = append(p.Tools, name); ours {
			p.prefix = mcpPrefix
		}
		if t.Type == "custom" && name == "exec" {
			p.exec = true
			for _, match := range nestedTool.FindAllStringSubmatch(t.Description, -1) {
				p.offer([]item{{Name: match[1]}})
			}
		}
	}
}

func (p *parser) read(list items) {
	for _, it := range list {
		switch it.Type {
		case "additional_tools":
			p.offer(it.Tools)
		case "tool_use", "function_call", "function":
			p.open[cmp.Or(it.CallID, it.ID)] = cmp.Or(it.Function, &it).Name
		case "custom_tool_call":
			p.open[it.CallID] = string(execCall.FindSubmatch(it.Input)[1])
		case "tool_result", "function_call_output":
			p.result(cmp.Or(it.ToolUseID, it.CallID), it.Content.text()+it.Output.text(), it.IsError)
		case "custom_tool_call_output":
			text := it.Output.text()
			_, printed, _ := strings.Cut(text, "Output:\n")
			printed, ok := strings.CutPrefix(printed, "ok:")
			p.result(it.CallID, strings.TrimPrefix(printed, "failed:"), !ok)
		}
		switch it.Role {
		case "tool":
			p.result(it.ToolCallID, it.Content.text(), false)
		case "system", "developer":
			p.System += it.Content.text()
		case "user":
			p.Prompt += it.Content.text()
			p.read(it.Content)
		case "assistant":
			p.read(append(it.Content, it.ToolCalls...))
		}
	}
}

func (p *parser) result(id, text string, failed bool) {
	name, open := p.open[id]
	if !open {
		p.err = fmt.Errorf("a result for no call: %q", id)
	}
	delete(p.open, id)
	p.Results = append(p.Results, Result{strings.TrimPrefix(name, mcpPrefix), text, failed})
}
