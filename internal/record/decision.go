package record

import "time"

// Decision is what a person said in a review, where no other record has a place for it.
type Decision struct {
	Action Action `json:"action"`
	// Subject is a finding's id, or a part of the target such as "recipe" or "consumer NAME".
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason,omitempty"`
	// Evidence is a deferred finding's rung at the time. When that moves, the finding comes back.
	Evidence Rung `json:"evidence,omitempty"`
	// Text is what was taken, or taken out.
	Text string `json:"text,omitempty"`
}

// Action is the kind of a decision.
type Action string

// The decisions.
const (
	Deferred Action = "deferred"
	Taken    Action = "taken"
	Rejected Action = "rejected"
	Undone   Action = "undone"
)
