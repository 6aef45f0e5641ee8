// Package agent is what the research loop knows of a model: a back end that runs one
// job with the tools that it is handed, and a ledger that bounds what all jobs spend.
package agent

import (
	"context"
	"encoding/json"
)

// Tool describes one thing that a worker can do.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // a JSON Schema of type "object"
	ReadOnly    bool
}

// Toolbox is everything that a worker can do. This package makes one call at a time.
type Toolbox interface {
	Tools() []Tool
	// Call returns text for the model. When failed is set, the text says how to mend the call.
	Call(ctx context.Context, name string, args json.RawMessage) (text string, failed bool)
}

// Task is one job for a model.
type Task struct {
	System  string // the same for every job, so that providers can cache it
	Prompt  string
	Tools   Toolbox
	Account *Account
	Self    string                           // anvil's own path, which an agent CLI starts as `Self mcp --socket PATH`
	Done    func() bool                      // optional: true once the job's closing tool was called
	Note    func(format string, args ...any) // optional: progress for the person
}

// Ending is why a job stopped.
type Ending string

// The ways in which a job can end. Only Finished says that the model got to the end.
const (
	Finished    Ending = "finished" // Done became true, or the model had no more to say
	Refused     Ending = "refused"
	OutOfBudget Ending = "out-of-budget" // dollars or tokens
	OutOfTurns  Ending = "out-of-turns"
	OutOfTime   Ending = "out-of-time"
	Looping     Ending = "looping"
	RateLimited Ending = "rate-limited" // the pause would pass the run's deadline
	ContextFull Ending = "context-full"
	Interrupted Ending = "interrupted"
	Failed      Ending = "failed"
)

// Outcome is how a job ended.
type Outcome struct {
	Ending    Ending
	Detail    string // the provider's words, or what looped
	LastWords string // the model's final text
}

// Backend runs jobs on one model. It is safe for concurrent use.
type Backend interface {
	Name() string
	// Preflight finds what would stop every job, and makes no paid request.
	Preflight(ctx context.Context, self string) error
	// Run returns an error only for what no later job could get past.
	// It makes no tool call after it has returned, and leaves the account open.
	Run(ctx context.Context, t Task) (Outcome, error)
	// Estimate is a rough cost of one job.
	Estimate(promptBytes int) Spend
}
