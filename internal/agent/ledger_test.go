package agent

import (
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Workers spend as the API loop does: look at the caps, then make one request.
func TestLedgerUnderConcurrency(t *testing.T) {
	const workers, mostUSD, mostTokens = 8, 0.2, 1000
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		run := Caps{USD: 1 + 20*r.Float64(), Tokens: 10_000 + r.Int64N(100_000), Turns: 10 + r.IntN(300)}
		job := Caps{USD: 0.1 + 3*r.Float64(), Tokens: 1000 + r.Int64N(20_000), Turns: 1 + r.IntN(40)}
		l := NewLedger(run)
		var (
			wg     sync.WaitGroup
			closed [workers]Spend
		)
		for w := range workers {
			wg.Go(func() {
				r := rand.New(rand.NewPCG(seed, uint64(w+1)))
				for !l.Exhausted(job) {
					a, ok := l.Reserve(job)
					if !ok {
						runtime.Gosched()
						continue
					}
					var told Spend
					a.OnCharge(func(total Spend) { told = total })
					for _, over := a.Reached(); !over && r.IntN(10) > 0; _, over = a.Reached() {
						a.Charge(Spend{USD: mostUSD * r.Float64(), OutputTokens: r.Int64N(mostTokens), Turns: 1})
						runtime.Gosched()
					}
					lost := r.IntN(10) == 0
					a.SetUnreported(lost)
					spent := a.Close()
					if lost && (spent.USD < a.Reserved().USD-1e-9 || !spent.Estimated) || !lost && spent.USD != told.USD || a.Close() != spent {
						t.Errorf("seed %d: closed with %+v, after %+v of %+v", seed, spent, told, a.Reserved())
					}
					closed[w] = closed[w].Add(spent)
				}
			})
		}
		wg.Wait()
		var sum Spend
		for _, s := range closed {
			sum = sum.Add(s)
		}
		got := l.Spent()
		if math.Abs(got.USD-sum.USD) > 1e-9 || got.Tokens() != sum.Tokens() || got.Turns != sum.Turns || got.Time != sum.Time {
			t.Fatalf("seed %d: the ledger has %+v, and the jobs %+v", seed, got, sum)
		}
		if got.USD > run.USD+workers*mostUSD || got.Tokens() > run.Tokens+workers*mostTokens || got.Turns > run.Turns {
			t.Fatalf("seed %d: spent %+v of %+v", seed, got, run)
		}
	}
}

func TestReserveTakesWhatIsLeft(t *testing.T) {
	l, job := NewLedger(Caps{USD: 5}), Caps{USD: 3}
	first, _ := l.Reserve(job)
	second, _ := l.Reserve(job)
	if _, ok := l.Reserve(job); ok || l.Exhausted(job) || first.Reserved().USD != 3 || second.Reserved().USD != 2 {
		t.Fatalf("reserved %+v and %+v; a third: %v", first.Reserved(), second.Reserved(), ok)
	}
	first.Charge(Spend{USD: 2.875})
	first.Close()
	second.Charge(Spend{USD: 2})
	if second.Close(); !l.Exhausted(job) {
		t.Error("a job would start on 12 cents of its $3")
	}
	if _, ok := NewLedger(Caps{USD: 0.01, Time: time.Minute}).Reserve(job); !ok {
		t.Error("a small run gets no job at all")
	}
}

func TestPausesCountAgainstTheRunOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, job := time.Now(), Caps{Time: 30 * time.Minute}
		l := NewLedger(Caps{Time: 3 * time.Hour})
		a, _ := l.Reserve(job)
		time.Sleep(10 * time.Minute)
		l.Pause(start.Add(time.Hour))
		l.Pause(start.Add(20 * time.Minute))
		time.AfterFunc(time.Minute, func() { l.Pause(start.Add(2 * time.Hour)) })
		if !a.Wait(t.Context()) || time.Since(start) != 2*time.Hour || a.Left().Time != 20*time.Minute {
			t.Fatalf("after %s, the job has %s left", time.Since(start), a.Left().Time)
		}
		later, _ := l.Reserve(job)
		time.Sleep(20 * time.Minute)
		if outcome, _ := a.Reached(); outcome.Ending != OutOfTime || later.Left().Time != 10*time.Minute {
			t.Fatalf("got %+v, and a later job has %s left", outcome, later.Left().Time)
		}
		if l.Pause(start.Add(4 * time.Hour)); later.Wait(t.Context()) || !l.Exhausted(job) {
			t.Error("a pause past the deadline was waited for")
		}
	})
}
