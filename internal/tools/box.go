// Package tools is everything that a worker can do, written once for MCP, the API loop and the command line.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/google/jsonschema-go/jsonschema"

	"anvil/internal/agent"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/sitting"
	"anvil/internal/workspace"
)

// longestResult is under what either agent CLI would cut.
const longestResult = 36 << 10

// Box is the tools, bound to one worker. It takes one call at a time.
type Box struct {
	sitting *sitting.Sitting
	env     sitting.Env
	// chooses is set for the user's own agent, which opens its targets itself.
	chooses bool
	first   string // the target that it starts on, if one was named
	lock    *workspace.Lock
}

// For returns the tools of a sitting that is already open.
func For(s *sitting.Sitting) *Box { return &Box{sitting: s, env: s.Env} }

// Own returns the tools for the user's own agent. It holds no target until it first calls one.
func Own(env sitting.Env, target string) *Box { return &Box{env: env, chooses: true, first: target} }

// Tool is one tool's definition.
type Tool struct {
	Name, Description string
	ReadOnly          bool
	// Schema is made on first use, so that other commands do not pay for it.
	Schema func() *jsonschema.Schema
	run    func(context.Context, *Box, []byte) (string, error)
}

func define[A any](name, description string, readOnly bool, run func(context.Context, *Box, A) (string, error)) Tool {
	return Tool{
		Name: name, Description: description, ReadOnly: readOnly,
		Schema: sync.OnceValue(func() *jsonschema.Schema {
			schema, err := jsonschema.For[A](nil)
			if err != nil {
				panic(err)
			}
			// Some providers refuse a list of types, and an object with no properties.
			for _, p := range schema.Properties {
				if len(p.Types) > 0 {
					p.Type, p.Types = p.Types[len(p.Types)-1], nil
				}
			}
			if schema.Properties == nil {
				schema.Properties = map[string]*jsonschema.Schema{}
			}
			return schema
		}),
		run: func(ctx context.Context, b *Box, raw []byte) (string, error) {
			var args A
			if err := json.Unmarshal(raw, &args); err != nil {
				return "", failure.Input("%w", err)
			}
			return run(ctx, b, args)
		},
	}
}

func (b *Box) offered() []Tool {
	if b.chooses {
		return append([]Tool{openTarget}, All...)
	}
	return All
}

// Tools lists what the worker is offered.
func (b *Box) Tools() []agent.Tool {
	var tools []agent.Tool
	for _, t := range b.offered() {
		schema, _ := json.Marshal(t.Schema())
		tools = append(tools, agent.Tool{Name: t.Name, Description: t.Description, Schema: schema, ReadOnly: t.ReadOnly})
	}
	return tools
}

// Call runs a tool for a model. An error comes back as text that says how to mend the call.
func (b *Box) Call(ctx context.Context, name string, args json.RawMessage) (text string, failed bool) {
	text, err := b.Run(ctx, name, args)
	if err != nil {
		// The worker has no use for the user's paths, and its provider need not see them.
		text = strings.ReplaceAll(strings.TrimSpace(err.Error()+"\n"+failure.HintOf(err)), b.env.WS.Root+"/", "")
		if b.sitting != nil {
			text = b.sitting.Masker.Text(text)
		}
	}
	return prose.Clip(prose.Text(text), longestResult), err != nil
}

// Run runs a tool.
func (b *Box) Run(ctx context.Context, name string, args json.RawMessage) (string, error) {
	offered := b.offered()
	i := slices.IndexFunc(offered, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		names := make([]string, len(offered))
		for i, t := range offered {
			names[i] = t.Name
		}
		return "", failure.Input("there is no tool %q", name).Hint("the tools are %s", strings.Join(names, ", "))
	}
	if b.sitting == nil && name != openTarget.Name {
		if b.first == "" {
			return "", failure.Input("no target is open").Hint("call open_target first")
		}
		if err := b.open(ctx, b.first); err != nil {
			return "", err
		}
	}
	job := &sitting.Job{}
	if b.sitting != nil && b.sitting.Managed {
		job = b.sitting.Job()
	}
	if job.Calls++; job.Handoff != "" || job.Unsaved != nil {
		return "", failure.Input("this job is over")
	}
	raw, err := b.normalise(offered[i], agent.Arguments(args))
	if err != nil {
		return "", err
	}
	text, err := offered[i].run(ctx, b, raw)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO) {
		job.Unsaved = failure.Blocked("the agent's call of %s was not saved: %w", name, err).Hint("free some disk; the next run does the job again")
	}
	if b.sitting != nil {
		text = b.sitting.Masker.Known(text)
	}
	return text, err
}

// normalise checks arguments against a tool's schema. It takes what can mean only one thing, such
// as a number in quotes, and masks secrets in whatever may reach a record.
func (b *Box) normalise(t Tool, raw json.RawMessage) ([]byte, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(raw, &given); err != nil {
		return nil, failure.Input("the arguments are not a JSON object: %w", err)
	}
	schema := t.Schema()
	names := slices.Sorted(maps.Keys(schema.Properties))
	args := map[string]json.RawMessage{}
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name, known := record.Choose(key, names)
		if !known {
			problems = append(problems, fmt.Sprintf("%s has no argument %q", t.Name, key))
		} else if value := given[key]; string(value) != "null" {
			if args[name] = b.coerce(value, schema.Properties[name].Type, t.masks(name)); args[name] == nil {
				problems = append(problems, fmt.Sprintf("%s must be of type %s", name, schema.Properties[name].Type))
			}
		}
	}
	for _, name := range schema.Required {
		if value, ok := args[name]; !ok || string(bytes.ReplaceAll(value, []byte(" "), nil)) == `""` {
			problems = append(problems, name+" is required")
		}
	}
	if len(problems) > 0 {
		return nil, failure.Input("%s", strings.Join(problems, "; ")).Hint("%s takes: %s", t.Name, strings.Join(append(names, "nothing else"), ", "))
	}
	return json.Marshal(args)
}

// masks leaves alone the arguments that are code or data for the sandbox: a test token in a driver must stay as written.
func (t Tool) masks(argument string) bool {
	return !t.ReadOnly && !slices.Contains([]string{"command", "content", "hex"}, argument)
}

// coerce returns nil for a value that is not plainly of the type.
func (b *Box) coerce(value json.RawMessage, kind string, mask bool) json.RawMessage {
	var text string
	quoted := json.Unmarshal(value, &text) == nil
	if !quoted {
		text = string(value)
	}
	var out any
	var err error
	switch composite := !quoted && (value[0] == '[' || value[0] == '{'); {
	case kind == "array" && composite:
		var items []string
		err = json.Unmarshal(value, &items)
		out = items
	case composite:
		return nil
	case kind == "array":
		out = []string{text}
	case kind == "integer":
		out, err = strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0"))
	case kind == "boolean":
		out, err = strconv.ParseBool(text)
	case mask && b.sitting != nil:
		out = b.sitting.Masker.Text(text)
	default:
		out = text
	}
	encoded, unencoded := json.Marshal(out)
	if err != nil || unencoded != nil {
		return nil
	}
	return encoded
}

// ownWorker names the user's own agent in the record.
const ownWorker = "own agent (mcp)"

func (b *Box) open(ctx context.Context, words string) error {
	name, err := b.env.WS.ResolveTarget(words)
	switch {
	case err != nil:
		return err
	case b.sitting != nil && b.sitting.Name == name:
		return nil
	case b.sitting != nil && b.sitting.Session.Written():
		return failure.Input("%s is still open", b.sitting.Name).Hint("call hand_off first")
	}
	if err := b.release(); err != nil {
		return err
	}
	lock, s, err := research.Open(ctx, b.env.WS, "anvil mcp", name, ownWorker)
	if err == nil {
		b.lock, b.sitting = lock, sitting.New(b.env, s, false)
	}
	return err
}

func (b *Box) release() error {
	lock := b.lock
	if b.lock, b.sitting = nil, nil; lock == nil {
		return nil
	}
	return lock.Release()
}

// Close ends a session that the user's own agent left open. Its work stays, uncommitted, for the review.
func (b *Box) Close(ctx context.Context) (err error) {
	if b.chooses && b.sitting != nil && b.sitting.Session.Written() {
		_, err = research.End(ctx, b.sitting, record.Interrupted, "The agent left without handing off.", false)
	}
	return errors.Join(err, b.release())
}
