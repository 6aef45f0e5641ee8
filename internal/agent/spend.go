package agent

import (
	"cmp"
	"math"
	"time"
)

// Spend is what some work used.
type Spend struct {
	USD          float64
	InputTokens  int64 // not served from the provider's cache
	CachedTokens int64
	OutputTokens int64
	Turns        int           // requests that a model answered
	Time         time.Duration // summed over workers
	Estimated    bool          // some of it was charged without a report, or at a guessed price
}

// Tokens counts tokens of every kind.
func (s Spend) Tokens() int64 { return s.InputTokens + s.CachedTokens + s.OutputTokens }

// Add returns the sum of two spends.
func (s Spend) Add(o Spend) Spend {
	return Spend{
		USD: s.USD + o.USD, InputTokens: s.InputTokens + o.InputTokens, CachedTokens: s.CachedTokens + o.CachedTokens,
		OutputTokens: s.OutputTokens + o.OutputTokens, Turns: s.Turns + o.Turns, Time: s.Time + o.Time,
		Estimated: s.Estimated || o.Estimated,
	}
}

// Caps bound a run or a job. A zero field stands for its default, never for "no limit".
// It converts from config.Limits.
type Caps struct {
	USD    float64
	Tokens int64
	Turns  int
	Time   time.Duration // by the clock, however many workers there are
}

// The caps that apply where the user has set none.
var (
	DefaultRun = Caps{USD: 10, Tokens: 500_000_000, Turns: 10_000, Time: 8 * time.Hour}
	DefaultJob = Caps{USD: 3, Tokens: 8_000_000, Turns: 80, Time: 45 * time.Minute}
)

// Or fills c's zero fields from other.
func (c Caps) Or(other Caps) Caps {
	return Caps{cmp.Or(c.USD, other.USD), cmp.Or(c.Tokens, other.Tokens), cmp.Or(c.Turns, other.Turns), cmp.Or(c.Time, other.Time)}
}

// less returns what is left of c after s. Time is left alone: it passes, and is not drawn on.
func (c Caps) less(s Spend) Caps {
	// Ten dimes fall a hair short of a dollar, which must not buy another request.
	return Caps{max(math.Round((c.USD-s.USD)*1e9)/1e9, 0), max(c.Tokens-s.Tokens(), 0), max(c.Turns-s.Turns, 0), c.Time}
}

func (c Caps) within(o Caps) Caps {
	return Caps{min(c.USD, o.USD), min(c.Tokens, o.Tokens), min(c.Turns, o.Turns), min(c.Time, o.Time)}
}

// inFull is the spend that would use all of c.
func (c Caps) inFull() Spend {
	return Spend{USD: c.USD, InputTokens: c.Tokens, Turns: c.Turns, Estimated: true}
}
