package fuzz

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

const (
	shortestTurn = 2 * time.Second
	longestTurn  = 10 * time.Minute
	// headStart keeps many unpromising harnesses from using up a short run on their first turns.
	headStart = 5 * time.Second
	// A harness with fewer edges than this has little left to find.
	fewEdges = 40
)

// patience is how long a harness may go without new coverage. It grows with the run, so that a
// night reopens what a five-minute run gave up on.
func (c *campaign) patience(r *runner) time.Duration {
	wait := float64(min(c.For/5, 30*time.Minute)) * max(r.promise, 0.1)
	if edges := r.edges[toolchain.Release]; edges > 0 && edges < fewEdges {
		wait /= 4
	}
	return max(time.Duration(wait), shortestTurn)
}

// weight is a harness's claim on time: its promise, times the ranking of the code that it runs.
func (c *campaign) weight(r *runner) float64 {
	if r.modules == nil {
		if score, ok := c.Scores[r.home]; ok && c.Module != "" {
			return r.promise * score * map[bool]float64{true: 10, false: 1}[r.home == c.Module]
		}
		return r.promise * c.topScore
	}
	if c.Module != "" && r.modules[c.Module] == 0 {
		return 0
	}
	var sum, lines float64
	for module, ran := range r.modules {
		sum, lines = sum+c.Scores[module]*float64(ran), lines+float64(ran)
	}
	return r.promise * max(sum/max(lines, 1), c.topScore/100)
}

// next picks the harness that has had least time for its weight. A second core joins a harness
// only when no other wants it.
func (c *campaign) next(wanted func(*runner) bool) (t turn, ok, wait bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := time.Until(c.deadline)
	var best float64
	for _, r := range c.runners {
		wait = wait || r.running > 0
		weight := c.weight(r)
		if r.state != record.Growing || weight == 0 || !wanted(r) || r.running > 0 && (r.modules == nil || r.quiet >= c.patience(r)) {
			continue
		}
		if due := (r.spent+headStart).Seconds()/weight + 1e9*float64(r.running); t.runner == nil || due < best {
			t.runner, best = r, due
		}
	}
	if t.runner == nil || left < time.Second {
		return t, false, wait && left >= time.Second
	}
	// Turns grow with a harness's history, so that reading its corpus stays a small part of each.
	length := min(max(t.spent, shortestTurn), longestTurn, max(c.patience(t.runner)-t.quiet, shortestTurn), left)
	t.first, t.flavour = t.slices == 0, toolchain.Release
	if t.slices%4 == 1 {
		t.flavour, length = toolchain.Debug, max(length/2, min(shortestTurn, left))
	}
	t.job = Job{
		Corpus: t.corpus, Dictionary: c.dictionary, For: length, Leaks: t.written == nil,
		ValueProfile: t.flavour == toolchain.Release && t.quiet > c.patience(t.runner)/2, Edges: t.edges[t.flavour],
	}
	t.slices++
	t.running++
	return t, true, false
}

// finish ends a turn, and retires the harness if it has stopped yielding with asserts both on and off.
func (c *campaign) finish(ctx context.Context, r *runner) error {
	c.mu.Lock()
	r.running--
	if r.state == record.Growing && r.running == 0 && r.slices >= 2 && r.quiet >= c.patience(r) {
		r.state = record.Stalled
	}
	retired := r.running == 0 && (r.state != record.Growing || c.weight(r) == 0)
	c.mu.Unlock()
	if !retired {
		return nil
	}
	return c.retire(ctx, r)
}

// retire takes a harness's last measurements and frees its programs.
func (c *campaign) retire(ctx context.Context, r *runner) error {
	defer r.close()
	if r.state == record.Unusable || !r.unmeasured {
		return nil
	}
	if r.edges[toolchain.Release] < fewEdges && r.promise < 0.5 {
		return c.measure(ctx, r)
	}
	deep, err := c.sorterOf(r).Faulting(ctx, stretched(r.corpus.Inputs()))
	if err != nil {
		return c.setAside(ctx, r, err)
	}
	if _, err := c.sort(ctx, r, deep); err != nil {
		return err
	}
	return c.measure(ctx, r)
}

// share runs the wanted harnesses on every core until they stall or time is up.
func (c *campaign) share(ctx context.Context, wanted func(*runner) bool) error {
	group, ctx := errgroup.WithContext(ctx)
	for range cmp.Or(c.Cores, runtime.NumCPU()) {
		group.Go(func() error {
			for ctx.Err() == nil {
				t, ok, wait := c.next(wanted)
				if !ok && !wait {
					return nil
				}
				if !ok {
					time.Sleep(50 * time.Millisecond)
					continue
				}
				c.showStatus(t)
				if err := c.play(ctx, t); err != nil {
					return err
				}
				if err := c.finish(ctx, t.runner); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (c *campaign) showStatus(t turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var executions int64
	var growing, findings int
	for _, r := range c.runners {
		executions, findings = executions+r.executions, findings+len(r.findings)
		if r.state == record.Growing {
			growing++
		}
	}
	c.Progress.Status(c.deadline, fmt.Sprintf("%s: fuzzing %s; %d of %s active, %s runs, %s",
		c.Build.Target.Name, t.name, growing, prose.Count(len(c.runners), "harness"), prose.Large(executions), prose.Count(findings, "new finding")))
}
