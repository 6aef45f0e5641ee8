package research

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"anvil/internal/agent"
	"anvil/internal/prose"
)

// defaultAgents is how many agents work at once. They mostly wait on the network.
const defaultAgents = 2

// dispatcher hands jobs to agents, one at a time on each target.
type dispatcher struct {
	*Loop
	ledger *agent.Ledger
	end    time.Time

	mu      sync.Mutex
	changed *sync.Cond
	waiting []*stint
	busy    int
	paying  int    // jobs that hold a reservation
	stopped string // why no more jobs start
	done    int
	cost    agent.Spend // of the jobs that are done
}

func (l *Loop) dispatch(ctx context.Context, stints []*stint, end time.Time) {
	caps := l.Agents.Caps
	caps.Time = max(time.Until(end), l.For/2) // a slow build must not leave the agents with nothing
	d := &dispatcher{Loop: l, ledger: agent.NewLedger(caps), end: time.Now().Add(caps.Time)}
	d.changed = sync.NewCond(&d.mu)
	d.waiting = slices.DeleteFunc(slices.Clone(stints), func(s *stint) bool { return s.Err != nil })
	var workers sync.WaitGroup
	for range cmp.Or(l.Jobs, defaultAgents) {
		workers.Go(func() {
			for s := d.pick(ctx); s != nil; s = d.pick(ctx) {
				d.putBack(s, d.turn(ctx, s))
			}
		})
	}
	workers.Wait()
	for _, s := range d.waiting {
		s.retire(ctx, d.stopped)
	}
}

// pick takes the free target with the best claim. Each job that reproduces nothing weakens a claim.
func (d *dispatcher) pick(ctx context.Context) *stint {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.waiting) == 0 && d.busy > 0 && d.stopped == "" {
		d.changed.Wait()
	}
	if ctx.Err() != nil {
		d.stopped = "interrupted"
	}
	if len(d.waiting) == 0 || d.stopped != "" {
		return nil
	}
	claim := func(s *stint) float64 { return s.weight * math.Pow(0.6, float64(s.barren)) }
	best := slices.MaxFunc(d.waiting, func(a, b *stint) int { return cmp.Compare(claim(a), claim(b)) })
	d.waiting = slices.DeleteFunc(d.waiting, func(s *stint) bool { return s == best })
	d.busy++
	return best
}

func (d *dispatcher) putBack(s *stint, more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.busy--; more {
		d.waiting = append(d.waiting, s)
	}
	d.changed.Broadcast()
}

// turn does one job on a target, and reports whether it may have more.
func (d *dispatcher) turn(ctx context.Context, s *stint) (more bool) {
	job, board, err := s.next(ctx)
	if s.Err = errors.Join(s.Err, err); job == nil {
		why := "no job is left for an agent"
		switch {
		case cmp.Or(err, s.unbuilt) != nil:
			why = "the target cannot be worked on as it is"
		case s.dry >= mostDry:
			why = fmt.Sprintf("%d jobs in a row got nowhere", s.dry)
		}
		s.retire(ctx, why)
		return false
	}
	account := d.reserve(d.Agents.role(job).Caps)
	if account == nil {
		return true
	}
	outcome, err := s.work(ctx, job, board, account)
	d.settle(account.Close(), outcome, err)
	if s.Err = errors.Join(s.Err, err); err == nil && job.Bootstrap() && ctx.Err() == nil {
		s.Err = errors.Join(s.Err, s.afterBootstrap(ctx, d.end))
	}
	return true
}

// reserve sets a job's caps aside, waiting if others hold what it needs. It starts no job that
// the time or money left would probably cut short, since that earns nothing.
func (d *dispatcher) reserve(caps agent.Caps) *agent.Account {
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; d.stopped == ""; d.changed.Wait() {
		usual := float64(max(d.done, 1))
		if left := time.Until(d.end); left <= 0 || left < time.Duration(float64(d.cost.Time)/usual) {
			d.stopped = "the time for the run is up"
			break
		}
		if account, ok := d.ledger.Reserve(caps); ok && account.Reserved().USD >= min(d.cost.USD/usual, caps.Or(agent.DefaultJob).USD) {
			d.paying++
			account.OnCharge(func(agent.Spend) { d.Progress.Status(d.end, "spent "+Cost(stored(d.ledger.Spent()))) })
			return account
		} else if ok {
			account.Close()
		}
		if d.paying == 0 || d.ledger.Exhausted(caps) {
			d.stopped = "the budget for the run is spent"
			break
		}
	}
	d.changed.Broadcast()
	return nil
}

// settle counts a finished job, and stops the run on what would stop every later one too.
func (d *dispatcher) settle(spend agent.Spend, outcome agent.Outcome, failed error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.paying, d.done, d.cost = d.paying-1, d.done+1, d.cost.Add(spend)
	switch {
	case failed != nil:
		d.stopped = cmp.Or(d.stopped, prose.Clip(prose.Line(failed.Error()), 300))
	case outcome.Ending == agent.RateLimited:
		d.stopped = cmp.Or(d.stopped, "a rate limit lasts past the end of the run")
	}
	d.changed.Broadcast()
}
