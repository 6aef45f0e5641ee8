package agent

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Account is one job's reservation.
type Account struct {
	ledger       *Ledger
	caps         Caps
	opened       time.Time
	pausedBefore time.Duration

	telling sync.Mutex // keeps the totals that onCharge sees in order

	// The ledger's lock guards the rest.
	spent      Spend
	unreported bool
	onCharge   func(Spend)
}

// Reserved is what to charge if the job is never heard of again.
func (a *Account) Reserved() Spend {
	s := a.caps.inFull()
	s.Time = a.caps.Time
	return s
}

// OnCharge has tell called with the account's running total after each charge.
func (a *Account) OnCharge(tell func(total Spend)) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.onCharge = tell
}

// Charge adds spend that has happened, so it never refuses. Time is the account's own to measure.
func (a *Account) Charge(s Spend) {
	a.telling.Lock()
	defer a.telling.Unlock()
	s.Time = 0
	a.ledger.mu.Lock()
	a.spent, a.ledger.spent = a.spent.Add(s), a.ledger.spent.Add(s)
	total, tell := a.spent, a.onCharge
	a.ledger.mu.Unlock()
	if tell != nil {
		total.Time = time.Since(a.opened)
		tell(total)
	}
}

// SetUnreported says whether there is spend of unknown size, for which Close takes the whole reservation.
func (a *Account) SetUnreported(unreported bool) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.unreported = unreported
}

// Close gives the unused part of the reservation back, and returns all that the job spent.
func (a *Account) Close() Spend {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.open[a]; open {
		delete(l.open, a)
		var rest Spend
		if a.unreported {
			rest = a.caps.less(a.spent).inFull()
		}
		rest.Time = time.Since(a.opened)
		a.spent, l.spent = a.spent.Add(rest), l.spent.Add(rest)
	}
	return a.spent
}

// Left is what the job may still use. Pauses count against the run's time, and not the job's.
func (a *Account) Left() Caps {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	left := a.caps.less(a.spent)
	left.Time = max(0, min(a.caps.Time+l.paused()-a.pausedBefore-time.Since(a.opened), time.Until(l.deadline)))
	return left
}

// Reached names the cap that forbids another request, if there is one.
func (a *Account) Reached() (Outcome, bool) {
	switch left := a.Left(); {
	case left.USD == 0:
		return Outcome{Ending: OutOfBudget, Detail: fmt.Sprintf("the job used its $%.2f", a.caps.USD)}, true
	case left.Tokens == 0:
		return Outcome{Ending: OutOfBudget, Detail: fmt.Sprintf("the job used its %d tokens", a.caps.Tokens)}, true
	case left.Turns == 0:
		return Outcome{Ending: OutOfTurns, Detail: fmt.Sprintf("the job used its %d turns", a.caps.Turns)}, true
	case left.Time == 0:
		return a.TimeUp(), true
	}
	return Outcome{}, false
}

// TimeUp is the outcome of a job whose time has run out.
func (a *Account) TimeUp() Outcome {
	return Outcome{Ending: OutOfTime, Detail: fmt.Sprintf("the job used its %s", a.caps.Time.Round(time.Second))}
}

// Pause pauses the account's ledger.
func (a *Account) Pause(until time.Time) { a.ledger.Pause(until) }

// Wait sits out any pause, or until ctx ends. It reports false at once if the pause would outlast the run.
func (a *Account) Wait(ctx context.Context) bool {
	l := a.ledger
	for ctx.Err() == nil {
		l.mu.Lock()
		pause := l.pauseLeft()
		l.mu.Unlock()
		if pause == 0 {
			break
		}
		if pause >= time.Until(l.deadline) {
			return false
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return true
}
