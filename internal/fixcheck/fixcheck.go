// Package fixcheck tests a patch against a finding, on a copy of the source.
package fixcheck

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Fix is a patch, or else a commit of the target's own history.
type Fix struct {
	Patch  []byte
	Commit string
}

// The parts of a check.
const (
	partUntouched   = "leaves the driver and sanitizers alone"
	partShowsBefore = "fault shows before"
	partGone        = "fault is gone after"
	partNoOther     = "no other fault takes its place"
	partControl     = "control behaves the same"
	partNoWayRound  = "a short fuzz finds no way round"
	partFeature     = "the feature still works"
	partTests       = "the target's tests pass"
)

type check struct {
	*evidence.Checker
	fuzzFor       time.Duration
	before, after side
	touched       []string
	draft         receipt.Draft
	fault         toolchain.Fault
	flavour       toolchain.Flavour // the one that shows it
	flaky         bool
	wayRound      []byte
	changes       map[string]change // by the file's path
}

// Check tests a fix and leaves a receipt, with the patch beside the finding. The caller holds the target's lock.
func Check(ctx context.Context, checker *evidence.Checker, f record.Finding, fix Fix, fuzzFor time.Duration) (receipt.Draft, error) {
	ledger, err := receipt.Read(checker.WS, f)
	if err != nil {
		return receipt.Draft{}, err
	}
	c := &check{Checker: checker, fuzzFor: fuzzFor, changes: map[string]change{}}
	defer c.before.programs.Close()
	defer c.after.programs.Close()
	if c.before.Claim, err = checker.ClaimOf(ctx, f, ledger); err != nil {
		return receipt.Draft{}, err
	}
	patch, err := c.apply(ctx, fix)
	if err != nil {
		return receipt.Draft{}, err
	}
	c.draft = checker.Draft(c.before.Claim, record.CheckFix)
	c.draft.Hashes.Patch = receipt.Hash(patch)
	if err := c.run(ctx); ctx.Err() != nil {
		return receipt.Draft{}, ctx.Err()
	} else if err != nil {
		checker.Blocked(&c.draft, err)
	}
	c.settle()
	stem := workspace.FindingDir(f.Target, f.ID) + "/patches/" + receipt.Short(patch)
	for suffix, content := range map[string][]byte{".patch": patch, ".way-round": c.wayRound} {
		if content == nil {
			continue
		}
		if err := checker.WS.WriteFile(stem+suffix, content); err != nil {
			return receipt.Draft{}, err
		}
	}
	issued, err := receipt.Issue(checker.WS, f, c.draft)
	if err != nil {
		return receipt.Draft{}, err
	}
	return receipt.Draft{Receipt: issued[0], Body: c.draft.Body}, nil
}

// run makes the checks in turn. It stops early only when the later ones would mean nothing.
func (c *check) run(ctx context.Context) (err error) {
	if !c.untouched() {
		return nil
	}
	if shows, err := c.showsBefore(ctx); err != nil || !shows {
		return err
	}
	if c.before.build, err = c.TC.Build(ctx, c.before.Target, c.before.Tree, c.before.Config); err != nil {
		return err
	}
	if c.after.build, err = c.TC.Build(ctx, c.after.Target, c.after.Tree, c.after.Config); err != nil {
		return fmt.Errorf("with the patch, %w", err)
	}
	defer c.after.build.Discard() //nolint:errcheck // it is only a cache
	if _, err := c.after.program(ctx, c.flavour); err != nil {
		return fmt.Errorf("with the patch, %w", err)
	}
	for _, passes := range []func(context.Context) (bool, error){c.gone, c.noOther} {
		if held, err := passes(ctx); err != nil || !held {
			return err
		}
	}
	for _, step := range []func(context.Context) error{c.controlSame, c.explore, c.testsPass} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// add reports a part, and whether it held.
func (c *check) add(name string, outcome record.Outcome, format string, args ...any) bool {
	c.draft.Parts = append(c.draft.Parts, evidence.Part(name, outcome, format, args...))
	return outcome == record.Held
}

func (c *check) hasTests() bool { return strings.TrimSpace(c.after.Target.Build.Test) != "" }

// settle lists the parts that were never reached, and sets the outcome.
func (c *check) settle() {
	const untried = "not tried"
	names := []string{partUntouched, partShowsBefore, partGone, partNoOther, partControl, partNoWayRound, partFeature}
	held := "the patch removes the fault, and nothing else was seen to break"
	if c.hasTests() {
		names = append(names, partTests)
	} else {
		held += "; the target has no tests (build.test), so none ran"
	}
	why := cmp.Or(c.draft.Summary, untried) // an error that stopped the check belongs to the part under way
	for _, name := range names[len(c.draft.Parts):] {
		c.add(name, record.CouldNotRun, "%s", why)
		why = untried
	}
	evidence.Settle(&c.draft, held)
}

func (c *check) testsPass(ctx context.Context) error {
	if !c.hasTests() {
		return nil
	}
	passed, output, err := c.after.build.Test(ctx)
	if err != nil {
		return err
	}
	if passed {
		c.add(partTests, record.Held, "build.test passes with the patch")
		return nil
	}
	c.draft.Body += prose.Fenced(output)
	switch passed, _, err = c.before.build.Test(ctx); {
	case err != nil:
		return err
	case passed:
		c.add(partTests, record.DidNotHold, "the target's tests pass without the patch and fail with it")
	default:
		c.add(partTests, record.CouldNotRun, "the target's tests fail without the patch too; mend build.test")
	}
	return nil
}

// apply patches a copy of the pinned source. A commit that does not apply there is tried against its own parent.
func (c *check) apply(ctx context.Context, fix Fix) (patch []byte, err error) {
	store, t := c.WS.Sources(), c.before.Target
	patch = fix.Patch
	var parent string
	if fix.Commit != "" {
		history, err := store.History(ctx, c.WS.Location(t), t.Pin)
		if err != nil {
			return nil, failure.Input("there is no file %s, and it cannot be a commit: %w", fix.Commit, err)
		}
		commit, err := history.Commit(fix.Commit)
		if err != nil || len(commit.Parents) == 0 {
			return nil, failure.Input("%s is neither a patch file nor a commit of %s with a parent", fix.Commit, t.Name)
		}
		if patch, err = history.Diff(commit.Hash); err != nil {
			return nil, err
		}
		parent = commit.Parents[0]
	}
	tree, touched, err := store.Patched(ctx, c.before.Tree, patch)
	if err != nil && parent != "" && failure.KindOf(err) == failure.BadInput {
		if c.before.Claim, err = c.At(ctx, c.before.Claim, parent); err != nil {
			return nil, err
		}
		tree, touched, err = store.Patched(ctx, c.before.Tree, patch)
	}
	if err != nil && namesFile(patch, c.before.Driver.Name) && !slices.ContainsFunc(c.before.Tree.Files, func(f source.File) bool { return path.Base(f.Path) == c.before.Driver.Name }) {
		c.after.Claim, c.touched = c.before.Claim, []string{c.before.Driver.Name}
		return patch, nil // a verdict on the patch, not a mistake in the call
	}
	if err != nil {
		return nil, err
	}
	c.touched = touched
	c.after.Claim, err = evidence.On(c.before.Claim, tree)
	// A patch cannot excuse itself from the tests by removing them.
	c.after.Target.Build.Test = cmp.Or(c.after.Target.Build.Test, c.before.Target.Build.Test)
	return patch, err
}

func namesFile(patch []byte, name string) bool {
	return regexp.MustCompile(`(?m)^\+\+\+ (.*/)?` + regexp.QuoteMeta(name) + `(\s|$)`).Match(patch)
}
