package fixcheck

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/crash"
	"anvil/internal/fuzz"
	"anvil/internal/sandbox"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// mostKept bounds the inputs that are taken from each side's corpus.
const mostKept = 400

// pair is one input's runs without the patch and with it.
type pair struct {
	input   []byte
	was, is toolchain.Run
}

type fuzzed struct {
	fuzz.Yield
	corpus [][]byte
}

// explore fuzzes both sides from the reproducer, and compares them on all that turned up. The
// unpatched side supplies other ways to the fault, and harmless inputs that use the same code.
func (c *check) explore(ctx context.Context) error {
	c.TC.Progress("%s: fuzzing around the reproducer for %s", c.before.Target.Name, c.fuzzFor)
	seeds, err := fuzz.Seeds(c.WS, c.before.Target.Name, c.before.Tree)
	if err != nil {
		return err
	}
	if seeds = seeds[:min(len(seeds), 16)]; c.before.Control != nil {
		seeds = append(seeds, c.before.Control)
	}
	pairs, err := c.compare(ctx, nil, slices.Concat([][]byte{c.before.Input}, seeds, triage.Neighbours(c.before.Input, c.fault.Report.Kind)))
	if err != nil {
		return err
	}
	// A seed that crashes would only cost the fuzzer a restart.
	survivors := func(run func(pair) toolchain.Run) (inputs [][]byte) {
		for _, p := range pairs {
			if !run(p).Died() {
				inputs = append(inputs, p.input)
			}
		}
		return inputs
	}
	var was, is fuzzed
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		was, err = c.fuzz(groupCtx, &c.before, survivors(func(p pair) toolchain.Run { return p.was }))
		return err
	})
	group.Go(func() (err error) {
		is, err = c.fuzz(groupCtx, &c.after, survivors(func(p pair) toolchain.Run { return p.is }))
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if pairs, err = c.compare(ctx, pairs, slices.Concat(is.Crashes, was.Crashes, was.corpus, is.corpus)); err != nil {
		return err
	}
	if err := c.noWayRound(ctx, pairs, is.Yield); err != nil {
		return err
	}
	return c.featureStays(ctx, pairs)
}

func (c *check) quick() toolchain.Replay {
	return toolchain.Replay{Time: 2 * time.Second, Output: true, Leaks: c.fault.Report.Kind == crash.Leak || c.aboutLifetime()}
}

// aboutLifetime reports whether the fault is one that a fix can turn into a leak.
func (c *check) aboutLifetime() bool { return c.fault.Report.Class().Impact == crash.Lifetime }

// compare adds a pair for each input that has none.
func (c *check) compare(ctx context.Context, pairs []pair, inputs [][]byte) ([]pair, error) {
	seen := map[string]bool{}
	for _, p := range pairs {
		seen[string(p.input)] = true
	}
	inputs = slices.DeleteFunc(inputs, func(input []byte) bool {
		repeat := seen[string(input)]
		seen[string(input)] = true
		return repeat
	})
	was, err := c.before.runAll(ctx, c.flavour, inputs, c.quick())
	if err != nil {
		return nil, err
	}
	is, err := c.after.runAll(ctx, c.flavour, inputs, c.quick())
	if err != nil {
		return nil, err
	}
	for i, input := range inputs {
		if was[i].Err == nil && is[i].Err == nil {
			pairs = append(pairs, pair{input, was[i], is[i]})
		}
	}
	return pairs, nil
}

func (c *check) fuzz(ctx context.Context, s *side, seeds [][]byte) (f fuzzed, err error) {
	library, err := s.build.Library(ctx, c.flavour)
	if err != nil {
		return f, err
	}
	job := fuzz.Job{For: c.fuzzFor, ValueProfile: true, Leaks: c.fault.Report.Kind == crash.Leak}
	if job.Program, err = library.Fuzzer(ctx, s.Driver); err != nil {
		return f, err
	}
	defer job.Program.Close()
	if job.Dictionary, err = fuzz.Dictionary(s.Target, s.Tree); err != nil {
		return f, err
	}
	dir, err := c.TC.TempDir("corpus")
	if err != nil {
		return f, err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // the toolchain's Close removes it too
	job.Corpus = fuzz.Corpus(filepath.Join(dir, "corpus"))
	if err := job.Corpus.Add(seeds); err != nil {
		return f, err
	}
	f.Yield, err = fuzz.Run(ctx, c.TC, job)
	all := job.Corpus.Inputs()
	for i := range min(len(all), mostKept) { // evenly, from the smallest to the largest
		f.corpus = append(f.corpus, all[i*len(all)/min(len(all), mostKept)])
	}
	return f, err
}
