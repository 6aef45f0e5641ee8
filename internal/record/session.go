package record

import (
	"math"
	"time"
)

// Session is one sitting of one worker on one target.
type Session struct {
	Format  int            `json:"format"`
	ID      string         `json:"id"`
	Target  string         `json:"target"`
	Worker  string         `json:"worker"`
	Outcome SessionOutcome `json:"outcome"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended,omitzero"`
	Rev     string         `json:"rev,omitempty"`
	// Bootstrapped is set once an agent has checked the map, the recipe and the attack surface.
	Bootstrapped bool     `json:"bootstrapped,omitempty"`
	Spend        Spend    `json:"spend,omitzero"`
	Findings     []string `json:"findings,omitempty"`
	Handoff      string   `json:"handoff,omitempty"`
	// Changes are an agent's edits to the target, each in a sentence, for the review.
	Changes   []string     `json:"changes,omitempty"`
	LeftOut   []string     `json:"left_out,omitempty"`
	Unreached []string     `json:"unreached,omitempty"`
	Harnesses []HarnessRun `json:"harnesses,omitempty"`
	Attempts  []Attempt    `json:"attempts,omitempty"`
	// Reviewed names the sessions whose changes and setbacks a person has seen.
	Reviewed  []string   `json:"reviewed,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
}

// SessionOutcome says how a session ended.
type SessionOutcome string

// A session is Running from its first write until it is closed.
const (
	Running     SessionOutcome = "running"
	Finished    SessionOutcome = "finished"
	Interrupted SessionOutcome = "interrupted"
	Failed      SessionOutcome = "failed"
)

// Spend is what a session cost.
type Spend struct {
	Seconds int     `json:"seconds,omitempty"`
	USD     float64 `json:"usd,omitempty"`
	Tokens  int64   `json:"tokens,omitempty"`
	Turns   int     `json:"turns,omitempty"`
	// Estimated is set if some of it was charged without a report or a known price.
	Estimated bool `json:"estimated,omitempty"`
}

// Add returns the sum of two spends, to a millionth of a dollar.
func (s Spend) Add(o Spend) Spend {
	return Spend{s.Seconds + o.Seconds, math.Round((s.USD+o.USD)*1e6) / 1e6, s.Tokens + o.Tokens, s.Turns + o.Turns, s.Estimated || o.Estimated}
}

// Attempt is one technique tried on one module.
type Attempt struct {
	Module     string            `json:"module"`
	Technique  string            `json:"technique"`
	Outcome    AttemptOutcome    `json:"outcome"`
	Reason     string            `json:"reason,omitempty"`
	Config     string            `json:"config,omitempty"`
	CutOff     bool              `json:"cut_off,omitempty"`    // by a cap, a loop or a failure
	Refused    bool              `json:"refused,omitempty"`    // by the model's provider
	LinesRead  int               `json:"lines_read,omitempty"` // that anvil served to the worker
	LinesRun   int               `json:"lines_run,omitempty"`
	Lines      int               `json:"lines,omitempty"`
	Executions int64             `json:"executions,omitempty"`
	Findings   []string          `json:"findings,omitempty"`
	Files      map[string]string `json:"files,omitempty"`
	// Read gives the lines served of each file that was read only in part, as in "1-200,350-400".
	Read map[string]string `json:"read,omitempty"`
}

// Share is the measured part of the module's lines that ran.
func (a Attempt) Share() float64 {
	if a.Lines == 0 {
		return 0
	}
	return float64(a.LinesRun) / float64(a.Lines)
}

// SelfReported reports whether only the worker's word stands behind a claim to have studied the code.
func (a Attempt) SelfReported() bool {
	return (a.Outcome == Completed || a.Outcome == Partial) && a.LinesRead == 0 && a.LinesRun == 0
}

// AttemptOutcome says how far an attempt got.
type AttemptOutcome string

// Unfinished covers work that was cut off, refused or never reached the code. It earns no coverage.
const (
	Completed     AttemptOutcome = "completed"
	Partial       AttemptOutcome = "partial"
	NotApplicable AttemptOutcome = "not-applicable"
	Unfinished    AttemptOutcome = "unfinished"
)

// ShortHash is the form in which an attempt stores a file's hash.
func ShortHash(hash string) string { return hash[:min(len(hash), 16)] }

// HarnessRun is how one harness fared, and so where the next run resumes.
type HarnessRun struct {
	Name        string       `json:"name"`
	Config      string       `json:"config,omitempty"`
	State       HarnessState `json:"state"`
	Reason      string       `json:"reason,omitempty"`
	Seconds     int          `json:"seconds,omitempty"`
	Quiet       int          `json:"quiet_seconds,omitempty"`
	Executions  int64        `json:"executions,omitempty"`
	Edges       int          `json:"edges,omitempty"`
	Modules     []string     `json:"modules,omitempty"`
	Fingerprint string       `json:"fingerprint,omitempty"`
}

// HarnessState says whether more fuzzing is likely to pay.
type HarnessState string

// An Unusable harness does not build, or causes its own faults.
const (
	Growing  HarnessState = "growing"
	Stalled  HarnessState = "stalled"
	Unusable HarnessState = "unusable"
)
