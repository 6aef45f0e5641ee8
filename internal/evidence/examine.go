// Package evidence runs the checks behind each executed rung. Nothing that a worker says is an
// input to them: only a driver, its inputs, and what anvil sees when it runs them.
package evidence

import (
	"context"
	"fmt"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Checker runs checks for one workspace.
type Checker struct {
	WS *workspace.Workspace
	TC *toolchain.Toolchain
}

// Claim is a reproducer, and the build on which it is said to fault.
type Claim struct {
	Target  record.Target
	Tree    *source.Tree
	Config  string
	Driver  toolchain.Driver
	Input   []byte
	Control []byte // nil if there is none; an empty input is not nil
	// Known is the fault that earlier checks saw. Unset, the gravest one that shows is taken.
	Known crash.Signature
}

// Examination is what the checks made of a claim.
type Examination struct {
	Claim
	Drafts []receipt.Draft
	// Fault is set if the first rung held.
	Fault   *toolchain.Fault
	Flavour toolchain.Flavour // the one that shows it
	// Misuse says how the driver caused the fault, and Doubt how it may have.
	Misuse, Doubt string
	// Reachability says in a sentence how the fault was reached.
	Reachability string

	checker  *Checker
	build    *toolchain.Build
	programs toolchain.Programs
	trials   map[toolchain.Flavour]trial
	samples  map[toolchain.Flavour]toolchain.Run
	run      toolchain.Run // one that showed it
}

// Climb runs each check in turn, as far as they hold or are waived. The only error is a cancelled context.
func (c *Checker) Climb(ctx context.Context, claim Claim, waived map[record.Rung]string) (*Examination, error) {
	e := c.examination(claim)
	defer e.programs.Close()
	checks := []func(context.Context, *receipt.Draft) error{e.reproduceAndCompare, e.public, e.consumers, e.platform}
	for i, rung := range record.Executed {
		asked := rung != record.RealApplication || len(claim.Target.Consumers) > 0
		asked = asked && (rung != record.PlatformShown || len(claim.Target.Platforms) > 0)
		held := false
		if asked {
			held = e.check(ctx, record.Check(rung), checks[i])
		}
		if e.Fault == nil || !held && waived[rung] == "" {
			break
		}
	}
	return e, ctx.Err()
}

// Reproduce runs the first check alone.
func (c *Checker) Reproduce(ctx context.Context, claim Claim, as record.Check) (*Examination, error) {
	e := c.examination(claim)
	defer e.programs.Close()
	e.check(ctx, as, e.reproduce)
	return e, ctx.Err()
}

func (c *Checker) examination(claim Claim) *Examination {
	return &Examination{Claim: claim, checker: c, trials: map[toolchain.Flavour]trial{}, samples: map[toolchain.Flavour]toolchain.Run{}}
}

// Draft starts a receipt with all that ties it to this claim.
func (c *Checker) Draft(claim Claim, check record.Check) receipt.Draft {
	recipe, _ := toolchain.Recipe(claim.Target, claim.Config)
	return receipt.Draft{Receipt: record.Receipt{
		Check: check, Rev: claim.Tree.Pin.Rev, Config: claim.Config, RecipeChangedIn: claim.Target.Build.ChangedIn, Toolchain: c.TC.Version, Sandbox: c.TC.Box.Describe(),
		Hashes: record.Hashes{
			Source: claim.Tree.Pin.Digest, Recipe: receipt.Hash([]byte(recipe)),
			Driver: receipt.Hash(claim.Driver.Source), Input: receipt.Hash(claim.Input),
		},
	}}
}

// check turns any error into "could not run", so that no failure of anvil's reads as a verdict.
func (e *Examination) check(ctx context.Context, name record.Check, run func(context.Context, *receipt.Draft) error) bool {
	d := e.checker.Draft(e.Claim, name)
	if err := run(ctx, &d); err != nil {
		e.checker.Blocked(&d, err)
	}
	if e.build != nil {
		d.Dependencies = e.build.Dependencies
	}
	e.Drafts = append(e.Drafts, d)
	return d.Outcome == record.Held
}

// Blocked marks a draft as could not run. The cause's first line is its summary.
func (c *Checker) Blocked(d *receipt.Draft, err error) {
	text := strings.ReplaceAll(err.Error(), c.WS.Root+"/", "")
	first, rest, _ := strings.Cut(text, "\n")
	if hint := failure.HintOf(err); hint != "" {
		rest = strings.TrimLeft(rest+"\nhint: "+hint, "\n")
	}
	d.Outcome, d.Hits, d.Runs, d.Summary = record.CouldNotRun, 0, 0, prose.Line(strings.TrimSuffix(first, ":"))
	if rest != "" {
		d.Body = prose.Fenced(rest)
	}
}

func conclude(d *receipt.Draft, outcome record.Outcome, format string, args ...any) error {
	d.Outcome, d.Summary = outcome, prose.Line(fmt.Sprintf(format, args...))
	return nil
}

// Settle sets a draft's outcome from its parts: a no outweighs a part that could not run.
func Settle(d *receipt.Draft, held string) {
	for _, outcome := range []record.Outcome{record.DidNotHold, record.CouldNotRun} {
		for _, part := range d.Parts {
			if part.Outcome == outcome {
				d.Outcome, d.Summary = outcome, part.Detail
				return
			}
		}
	}
	d.Outcome, d.Summary = record.Held, prose.Line(held)
}

// Part makes one condition's result.
func Part(name string, outcome record.Outcome, format string, args ...any) record.Part {
	return record.Part{Name: name, Outcome: outcome, Detail: prose.Line(fmt.Sprintf(format, args...))}
}

// program builds the driver in one flavour, once.
func (e *Examination) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	return e.programs.Get(ctx, e.build, flavour, e.Driver, (*toolchain.Library).Inspected)
}

// ClaimOf loads a finding's reproducer against its target's present pin.
func (c *Checker) ClaimOf(ctx context.Context, f record.Finding, ledger *receipt.Ledger) (claim Claim, err error) {
	if f.Driver == "" || f.Input == "" {
		return claim, failure.No("finding %s has no reproducer", f.ID).Hint("attach one with `anvil finding set %s --driver FILE --input FILE`", f.ID)
	}
	target, err := c.WS.Target(f.Target)
	if err != nil {
		return claim, err
	}
	claim = Claim{Target: target.Value, Config: f.Config, Driver: toolchain.Driver{Name: f.Driver}}
	if claim.Driver.Source, err = c.WS.Attachment(f, f.Driver); err != nil {
		return claim, err
	}
	if claim.Input, err = c.WS.Attachment(f, f.Input); err != nil {
		return claim, err
	}
	if f.Control != "" {
		control, err := c.WS.Attachment(f, f.Control)
		if err != nil {
			return claim, err
		}
		claim.Control = append([]byte{}, control...)
	}
	// A key made by older rules cannot be compared, so the fault is keyed afresh.
	if shown, ok := ledger.Held(record.Reproduced); ok && shown.Signature.Version == crash.SignatureVersion {
		claim.Known = toolchain.Live(shown.Signature)
	}
	claim.Tree, err = c.WS.Tree(ctx, claim.Target)
	return claim, err
}
