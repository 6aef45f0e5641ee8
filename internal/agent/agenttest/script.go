// Package agenttest is a scripted model on loopback, and a safe place to run real agent CLIs against it.
package agenttest

import "encoding/json"

// Script picks the model's next reply. Calls to it never overlap.
type Script func(Request) Reply

// Request is the conversation so far, in the same form whichever API carried it.
type Request struct {
	Number  int // of requests before this one, failed ones included
	Path    string
	Key     string
	Model   string
	System  string
	Prompt  string   // everything that the user said
	Tools   []string // all that were offered, with any inside Codex's `exec`; anvil's go by their bare names
	Results []Result // of this conversation's tool calls, oldest first
	Body    []byte

	prefix string // before the names of anvil's tools
	exec   bool   // they are reached through JavaScript
}

// Last is the newest result, or a zero one.
func (r Request) Last() Result {
	if len(r.Results) == 0 {
		return Result{}
	}
	return r.Results[len(r.Results)-1]
}

// Result is what a tool call returned.
type Result struct {
	Tool   string
	Text   string
	Failed bool // only Messages and Codex's `exec` carry this
}

// Call is a call to one of anvil's tools, or to one of the client's own.
type Call struct {
	Tool    string
	Args    any  // a string is sent as it is; anything else as JSON
	Foreign bool // the client's own: for Codex, one inside `exec`
}

func (c Call) arguments() string {
	if c.Args == nil {
		return "{}"
	}
	if text, ok := c.Args.(string); ok {
		return text
	}
	return encode(c.Args)
}

// Stop is an unusual end to a reply.
type Stop int

// The ways in which a reply can stop.
const (
	Normally   Stop = iota
	Refusal         // the provider's filter stops it; Text is the reason
	MaxTokens       // it reaches the output limit
	PauseTurn       // Messages only
	WindowFull      // Messages only
	Cut             // the connection closes part way
	Hang            // it starts, and then nothing comes
)

// Reply is what the model does next.
type Reply struct {
	Text       string
	Calls      []Call
	Stop       Stop
	Status     int // an HTTP error in place of a reply; Text is its message
	Code       string
	RetryAfter string
	Usage      *Usage // nil means DefaultUsage; a zero one is not reported
}

// Usage counts tokens. Input does not include Cached.
type Usage struct{ Input, Cached, Output int64 }

// DefaultUsage is what a reply reports unless it says otherwise.
var DefaultUsage = Usage{Input: 1000, Cached: 2000, Output: 100}

// Use is a reply that calls one tool.
func Use(tool string, args any) Reply { return Reply{Calls: []Call{{Tool: tool, Args: args}}} }

// InOrder answers each request with the next reply, and then repeats the last.
func InOrder(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(r.Number, len(replies)-1)] }
}

// object is JSON on its way out.
type object = map[string]any

func encode(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}
