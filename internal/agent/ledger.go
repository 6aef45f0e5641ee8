package agent

import (
	"sync"
	"time"
)

// A job that gets less than this share of what it asked for would be cut off before it did anything.
const leastShare = 0.1

// Ledger holds one run's caps for all of its workers. It is safe for concurrent use.
type Ledger struct {
	caps     Caps
	deadline time.Time

	mu     sync.Mutex
	spent  Spend
	open   map[*Account]struct{}
	resume time.Time
	pauses time.Duration // the length of all pauses, up to resume
}

// NewLedger starts the run's clock.
func NewLedger(run Caps) *Ledger {
	run = run.Or(DefaultRun)
	return &Ledger{caps: run, deadline: time.Now().Add(run.Time), open: map[*Account]struct{}{}}
}

// Reserve sets a job's caps aside, or what is left if that is less. It reports false if under
// a tenth of a job is left. More may come free while other accounts are open: see Exhausted.
func (l *Ledger) Reserve(job Caps) (*Account, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.spent
	for a := range l.open {
		taken = taken.Add(a.caps.less(a.spent).inFull())
	}
	caps, ok := l.share(job, taken)
	if !ok {
		return nil, false
	}
	a := &Account{ledger: l, caps: caps, opened: time.Now(), pausedBefore: l.paused()}
	l.open[a] = struct{}{}
	return a, true
}

// Exhausted reports whether Reserve would fail even if every open account closed now.
func (l *Ledger) Exhausted(job Caps) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.share(job, l.spent)
	return !ok
}

func (l *Ledger) share(job Caps, taken Spend) (Caps, bool) {
	job = job.Or(DefaultJob).within(l.caps)
	left := l.caps.less(taken)
	left.Time = time.Until(l.deadline) - l.pauseLeft()
	enough := func(have, want float64) bool { return have > 0 && have >= want*leastShare }
	return job.within(left), enough(left.USD, job.USD) && enough(float64(left.Tokens), float64(job.Tokens)) &&
		enough(float64(left.Turns), float64(job.Turns)) && enough(float64(left.Time), float64(job.Time))
}

// Spent is everything charged so far. An account's time is added when it closes.
func (l *Ledger) Spent() Spend {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spent
}

// Pause holds back every worker's next request until the given time.
func (l *Ledger) Pause(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if longer := time.Until(until) - l.pauseLeft(); longer > 0 {
		l.resume, l.pauses = until, l.pauses+longer
	}
}

func (l *Ledger) pauseLeft() time.Duration { return max(0, time.Until(l.resume)) }

// paused is how long the run has stood still so far.
func (l *Ledger) paused() time.Duration { return l.pauses - l.pauseLeft() }
