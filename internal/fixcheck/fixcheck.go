// Package fixcheck tests a patch against a finding, on a copy of the source.
package fixcheck

import (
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
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Fix is a patch, or else a commit of the target's own history.
type Fix struct {
	Patch  []byte
	Commit string
}

type check struct {
	*evidence.Checker
	fuzzFor          time.Duration
	draft            receipt.Draft
	fault            toolchain.Fault
	flavour          toolchain.Flavour // the one that shows it
	backgroundFaults []toolchain.Fault
	wayRoundInput    []byte
	before           side
	after            side
}

// side is the source with or without the patch.
type side struct {
	evidence.Claim
	build    *toolchain.Build
	programs map[toolchain.Flavour]*toolchain.Program
}

func (s *side) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	if p := s.programs[flavour]; p != nil {
		return p, nil
	}
	library, err := s.build.Library(ctx, flavour)
	if err != nil {
		return nil, err
	}
	build := library.Inspected
	if flavour == toolchain.Coverage {
		build = library.Replayer
	}
	p, err := build(ctx, s.Driver)
	if err != nil {
		return nil, err
	}
	if s.programs == nil {
		s.programs = map[toolchain.Flavour]*toolchain.Program{}
	}
	s.programs[flavour] = p
	return p, nil
}

func (s *side) runAll(ctx context.Context, flavour toolchain.Flavour, inputs [][]byte, how toolchain.Replay) ([]toolchain.Run, error) {
	p, err := s.program(ctx, flavour)
	if err != nil {
		return nil, err
	}
	return p.RunAll(ctx, inputs, how)
}

func (s *side) close() {
	for _, p := range s.programs {
		p.Close()
	}
}

// Check tests a fix and leaves a receipt, with the patch beside the finding. The caller holds the target's lock.
func Check(ctx context.Context, checker *evidence.Checker, f record.Finding, fix Fix, fuzzFor time.Duration) (receipt.Draft, error) {
	ledger, err := receipt.Read(checker.WS, f)
	if err != nil {
		return receipt.Draft{}, err
	}
	c := &check{Checker: checker, fuzzFor: fuzzFor}
	defer c.before.close()
	defer c.after.close()
	if c.before.Claim, err = checker.ClaimOf(ctx, f, ledger); err != nil {
		return receipt.Draft{}, err
	}
	patch, touched, err := c.apply(ctx, fix)
	if err != nil {
		return receipt.Draft{}, err
	}
	c.draft = checker.Draft(c.before.Claim, record.CheckFix)
	c.draft.Hashes.Patch = receipt.Hash(patch)
	c.add(leavesChecksAlone(patch, touched, c.before.Claim))
	var tested string
	if c.draft.Parts[0].Outcome == record.Held {
		tested, err = c.run(ctx)
	}
	if ctx.Err() != nil {
		return receipt.Draft{}, ctx.Err()
	}
	if err != nil {
		checker.Blocked(&c.draft, err)
		c.add(evidence.Part("the rest", record.CouldNotRun, "%s", c.draft.Summary))
	}
	evidence.Settle(&c.draft, "the patch removes the fault, and nothing else was seen to break"+tested)
	stem := workspace.FindingDir(f.Target, f.ID) + "/patches/" + receipt.Short(patch)
	for suffix, content := range map[string][]byte{".patch": patch, ".way-round": c.wayRoundInput} {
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

func (c *check) add(part record.Part) bool {
	c.draft.Parts = append(c.draft.Parts, part)
	return part.Outcome == record.Held
}

// apply patches a copy of the pinned source. A commit that does not apply there is tried against its own parent.
func (c *check) apply(ctx context.Context, fix Fix) (patch []byte, touched []string, err error) {
	store, t := c.WS.Sources(), c.before.Target
	patch = fix.Patch
	var parent string
	if fix.Commit != "" {
		history, err := store.History(ctx, c.WS.Location(t), t.Pin)
		if err != nil {
			return nil, nil, failure.Input("there is no file %s, and it cannot be a commit: %w", fix.Commit, err)
		}
		commit, err := history.Commit(fix.Commit)
		if err != nil || len(commit.Parents) == 0 {
			return nil, nil, failure.Input("%s is neither a patch file nor a commit of %s with a parent", fix.Commit, t.Name)
		}
		if patch, err = history.Diff(commit.Hash); err != nil {
			return nil, nil, err
		}
		parent = commit.Parents[0]
	}
	tree, touched, err := store.Patched(ctx, c.before.Tree, patch)
	if err != nil && parent != "" && failure.KindOf(err) == failure.BadInput {
		if c.before.Claim, err = c.At(ctx, c.before.Claim, parent); err != nil {
			return nil, nil, err
		}
		tree, touched, err = store.Patched(ctx, c.before.Tree, patch)
	}
	if err != nil && namesFile(patch, c.before.Driver.Name) {
		return patch, []string{c.before.Driver.Name}, nil // a verdict on the patch, not a mistake in the call
	}
	if err != nil {
		return nil, nil, err
	}
	c.after.Claim, err = evidence.On(c.before.Claim, tree)
	return patch, touched, err
}

func namesFile(patch []byte, name string) bool {
	return regexp.MustCompile(`(?m)^\+\+\+ (.*/)?` + regexp.QuoteMeta(name) + `(\s|$)`).Match(patch)
}

var blinding = regexp.MustCompile(`no_sanitize|disable_sanitizer|-fno-sanitize|sanitize-(ignore|black)list|\b__(asan|ubsan|lsan|sanitizer)_\w+|\b(A|UB|L)SAN_\w+|__SANITIZE_\w+|\w+_sanitizer\b|FUZZING_BUILD_MODE\w*|LLVMFuzzer\w+|\bSIG(SEGV|ABRT|BUS|FPE|ILL)\b`)

// leavesChecksAlone refuses a patch that hides the fault from anvil rather than removing it.
func leavesChecksAlone(patch []byte, touched []string, claim evidence.Claim) record.Part {
	const name = "leaves the driver and sanitizers alone"
	if i := slices.IndexFunc(touched, func(file string) bool { return path.Base(file) == claim.Driver.Name }); i >= 0 {
		if text, err := claim.Tree.ReadFile(touched[i]); err != nil || toolchain.HasFuzzEntry(text) || slices.Equal(text, claim.Driver.Source) {
			return evidence.Part(name, record.DidNotHold, "the patch changes the driver, %s", touched[i])
		}
	}
	owners, matters := record.NewOwners(claim.Target.Modules), false
	for line := range strings.Lines(string(patch)) {
		if header, ok := strings.CutPrefix(line, "+++ "); ok {
			// A regression test or a changelog may speak of sanitizers freely.
			i := slices.IndexFunc(touched, func(file string) bool { return strings.Contains(header, file) })
			m, _ := owners.Of(touched[max(i, 0)])
			matters = i < 0 || m.InScope() || m.Vendored || buildFile.MatchString(touched[i])
		} else if added, ok := strings.CutPrefix(line, "+"); ok && matters {
			code, _, _ := strings.Cut(added, "//")
			if word := blinding.FindString(blockComment.ReplaceAllString(code, "")); word != "" {
				return evidence.Part(name, record.DidNotHold, "the patch uses %s, which can hide a fault from the sanitizers", word)
			}
		}
	}
	return evidence.Part(name, record.Held, "it changes %s", prose.Few(touched, 5))
}

var (
	buildFile    = regexp.MustCompile(`(?i)(^|/)(CMakeLists\.txt|meson\.build|configure[^/]*|(GNU)?makefile[^/]*|[^/]*\.(cmake|mk))$`)
	blockComment = regexp.MustCompile(`/\*.*?(\*/|$)|^\s*\*\s.*`)
)

// run makes the checks that need a build. It stops early only when the later ones would mean nothing.
func (c *check) run(ctx context.Context) (tested string, err error) {
	was, err := c.Reproduce(ctx, c.before.Claim, record.CheckFix)
	if err != nil {
		return "", err
	}
	first := was.Drafts[0]
	c.draft.Commands, c.draft.Dependencies, c.draft.Signature, c.draft.Body = first.Commands, first.Dependencies, first.Signature, first.Body
	if was.Fault == nil {
		// With no fault to remove, nothing can be said for the patch or against it.
		c.add(evidence.Part("fault shows before", record.CouldNotRun, "without the patch, %s", first.Summary))
		return "", nil
	}
	c.add(evidence.Part("fault shows before", record.Held, "%s", first.Summary))
	c.fault, c.flavour, c.after.Known, c.draft.Body = *was.Fault, was.Flavour, was.Fault.Signature, ""
	for _, s := range []*side{&c.before, &c.after} {
		if s.build, err = c.TC.Build(ctx, s.Target, s.Tree, s.Config); err != nil {
			return "", fmt.Errorf("with the patch, %w", err)
		}
	}
	if c.after.Tree.Pin.Digest != c.before.Target.Pin.Digest {
		defer c.after.build.Discard() //nolint:errcheck // it is only a cache
	}
	if err := c.learnBackground(ctx); err != nil {
		return "", err
	}
	if gone, err := c.faultGone(ctx); err != nil || !gone {
		return "", err
	}
	if err := c.controlSame(ctx); err != nil {
		return "", err
	}
	if err := c.explore(ctx); err != nil {
		return "", err
	}
	if strings.TrimSpace(c.after.Target.Build.Test) == "" {
		return "; the target has no tests (build.test), so none ran", nil
	}
	return "", c.testsPass(ctx)
}

func (c *check) testsPass(ctx context.Context) error {
	const name = "the target's tests pass"
	passed, output, err := c.after.build.Test(ctx)
	if err != nil || passed {
		if passed {
			c.add(evidence.Part(name, record.Held, "build.test passes with the patch"))
		}
		return err
	}
	c.draft.Body += prose.Fenced(output)
	if passed, _, err = c.before.build.Test(ctx); passed {
		c.add(evidence.Part(name, record.DidNotHold, "the target's tests pass without the patch and fail with it"))
	} else if err == nil {
		c.add(evidence.Part(name, record.CouldNotRun, "the target's tests fail without the patch too; mend build.test"))
	}
	return err
}
