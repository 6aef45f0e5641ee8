package bisect

import (
	"context"
	"slices"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/evidence"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
)

// test asks each commit once. After a cancellation every commit is untestable, so the search runs out.
func (s *search) test(ctx context.Context, commit string) Answer {
	if answer, ok := s.answers[commit]; ok || ctx.Err() != nil {
		return answer
	}
	answer, err := s.try(ctx, commit)
	said := map[Answer]string{Faulty: "has the fault", Clean: "runs clean", NoDriver: "the driver does not build here", Untestable: "passed over: it fails in another way"}[answer]
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		said = "passed over: " + strings.TrimSuffix(cause, ":")
	}
	if s.answers[commit] = answer; answer == Untestable {
		s.skipped = append(s.skipped, commit)
	}
	s.say("%s: %s", prose.Rev(commit), said)
	return answer
}

func (s *search) try(ctx context.Context, commit string) (Answer, error) {
	claim, err := s.At(ctx, s.claim, commit)
	if err != nil {
		return Untestable, err
	}
	build, err := s.build(ctx, claim)
	if err != nil {
		return Untestable, err
	}
	if claim.Tree.Pin.Digest != s.claim.Tree.Pin.Digest {
		defer build.Discard() //nolint:errcheck // it is only a cache
	}
	library, err := build.Library(ctx, s.shown.Flavour)
	if err != nil {
		return Untestable, err
	}
	p, err := library.Replayer(ctx, claim.Driver)
	if err != nil && len(library.Failed) > 0 {
		return Untestable, err
	}
	if err != nil {
		return NoDriver, nil //nolint:nilerr // that is the answer
	}
	defer p.Close()
	how := toolchain.Replay{Leaks: s.shown.Fault.Report.Kind == crash.Leak}
	runs, err := p.RunAll(ctx, slices.Repeat([][]byte{claim.Input}, s.runs), how)
	if err != nil {
		return Untestable, err
	}
	answer := Clean
	for _, run := range runs {
		if slices.ContainsFunc(run.Faults, func(f toolchain.Fault) bool { return s.isTheFault(f, claim.Tree) }) {
			return Faulty, nil
		}
		if run.Err != nil || run.Died() {
			answer, err = Untestable, run.Err
		}
	}
	return answer, err
}

// build falls back on detection, since a recipe written for the pin seldom suits all of history.
func (s *search) build(ctx context.Context, claim evidence.Claim) (*toolchain.Build, error) {
	t := claim.Target
	build, err := s.TC.Build(ctx, t, claim.Tree, claim.Config)
	if err == nil {
		return build, nil
	}
	if detected := toolchain.Detect(claim.Tree, t.Modules); detected.System != t.Build.System && detected.Recipe != "" {
		t.Build.System, t.Build.Recipe = detected.System, detected.Recipe
		return s.TC.Build(ctx, t, claim.Tree, claim.Config)
	}
	return nil, err
}

// isTheFault follows a fault through history, where its function can be renamed and a stray
// access can land on something else.
func (s *search) isTheFault(f toolchain.Fault, tree *source.Tree) bool {
	known := *s.shown.Fault
	if !f.Keyed() {
		return false
	}
	if evidence.SameFault(f.Signature, known.Signature) {
		return true
	}
	a, b := f.Report.Kind, known.Report.Kind
	if a == b && f.AtNoOnePlace() {
		return f.Signature.Near(known.Signature)
	}
	here, there := code(tree, f.Stack[0]), code(s.shown.Tree, known.Stack[0])
	if here == "" || there == "" {
		here, there = f.Stack[0].Function, known.Stack[0].Function
	}
	return here == there && triage.SameSort(a, b)
}

// code is a frame's line of source, without its spaces, or "" if the optimiser lost it.
func code(tree *source.Tree, at record.Frame) string {
	text, _ := tree.ReadFile(at.File)
	lines := strings.Split(string(text), "\n")
	if at.Line < 1 || at.Line > len(lines) {
		return ""
	}
	return strings.Join(strings.Fields(lines[at.Line-1]), "")
}
