package findings

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"anvil/internal/evidence"
	"anvil/internal/record"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// Verify checks findings one target at a time, under that target's lock, on the pin or else at rev.
// A target that someone else holds makes its findings "could not run", and stops no other.
func Verify(ctx context.Context, checker *evidence.Checker, chosen []record.Finding, rev string) iter.Seq2[evidence.Result, error] {
	chosen = slices.SortedStableFunc(slices.Values(chosen), func(a, b record.Finding) int { return cmp.Compare(a.Target, b.Target) })
	return func(yield func(evidence.Result, error) bool) {
		for len(chosen) > 0 {
			n := slices.IndexFunc(chosen, func(f record.Finding) bool { return f.Target != chosen[0].Target })
			if n < 0 {
				n = len(chosen)
			}
			if !verifyTarget(ctx, checker, chosen[:n], rev, yield) {
				return
			}
			chosen = chosen[n:]
		}
	}
}

func verifyTarget(ctx context.Context, checker *evidence.Checker, chosen []record.Finding, rev string, yield func(evidence.Result, error) bool) bool {
	lock, held := checker.WS.Lock("anvil verify", chosen[0].Target)
	if held == nil {
		defer lock.Release() //nolint:errcheck // the kernel releases it with the process
	}
	for _, f := range chosen {
		if held != nil && !yield(evidence.Unchecked(f, held), nil) || held == nil && !yield(VerifyOne(ctx, checker, f, rev)) {
			return false
		}
	}
	return true
}

// VerifyOne is Verify for a caller that holds the lock.
func VerifyOne(ctx context.Context, checker *evidence.Checker, f record.Finding, rev string) (evidence.Result, error) {
	doc, err := workspace.Read[record.Finding](checker.WS.Reader, workspace.FindingPath(f))
	if err != nil {
		return evidence.Result{}, err
	}
	f = doc.Value
	if rev != "" {
		return checker.VerifyAt(ctx, f, rev)
	}
	// A first build finds the public headers and tools. If it fails, the check says so in its receipt.
	if f.Driver != "" {
		if _, err := targets.Build(ctx, checker.WS, checker.TC, f.Target, f.Config); errors.Is(err, context.Canceled) {
			return evidence.Result{}, err
		}
	}
	return checker.Verify(ctx, f)
}
