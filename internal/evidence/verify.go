package evidence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/audit"
	"anvil/internal/codemap"
	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// State is what a check says of a fault on one revision.
type State string

// Gone and Different are said only of a fault that once showed.
const (
	Shows      State = "still there"
	Gone       State = "gone"
	Different  State = "a different fault"
	NotShown   State = "not shown"
	NotChecked State = "could not run"
)

// Result is one finding after verification.
type Result struct {
	ID       string        `json:"id"`
	Title    string        `json:"title"`
	Status   record.Status `json:"status"`
	Before   record.Rung   `json:"before"`
	Evidence record.Rung   `json:"evidence"`
	State    State         `json:"state"`
	// Next says what the next rung lacks.
	Next string `json:"next"`
	// Unaccepted lists what a candidate lacks to be accepted.
	Unaccepted    []string         `json:"unaccepted,omitempty"`
	ProposedFixed bool             `json:"proposed_fixed,omitempty"`
	DuplicateOf   string           `json:"duplicate_of,omitempty"`
	Detail        string           `json:"detail,omitempty"` // the tool's output, if a check could not run
	Receipts      []record.Receipt `json:"receipts"`
}

// Err is the result as an exit code.
func (r Result) Err() error {
	switch {
	case r.State == NotChecked:
		return failure.Blocked("%s could not be checked", r.ID)
	case r.Evidence.Height() < r.Before.Height():
		return failure.No("%s fell from %s to %s", r.ID, r.Before, r.Evidence)
	case r.Evidence == record.Unverified:
		return failure.No("%s stays unverified", r.ID)
	}
	return nil
}

func stateOf(r record.Receipt, known bool) State {
	switch {
	case r.Outcome == record.CouldNotRun:
		return NotChecked
	case r.Outcome == record.Held || known && r.Hits > 0:
		return Shows
	case known && receipt.Gone(r):
		return Gone
	case known && r.Runs > 0:
		return Different
	}
	return NotShown
}

// Verify climbs one finding's ladder on the pinned source and records what it saw. The caller holds the target's lock.
func (c *Checker) Verify(ctx context.Context, f record.Finding) (Result, error) {
	ledger, err := receipt.Read(c.WS, f)
	if err != nil {
		return Result{}, err
	}
	claim, err := c.ClaimOf(ctx, f, ledger)
	if err != nil {
		return c.unexamined(f, err)
	}
	e, err := c.Climb(ctx, claim, ledger.Waivers())
	if err != nil {
		return Result{}, err
	}
	return c.Record(f, e)
}

// Unchecked is the result when no check could even start.
func Unchecked(f record.Finding, cause error) Result {
	r := Result{ID: f.ID, Title: f.Title, Status: f.Status, Before: f.Evidence, Evidence: f.Evidence, State: NotChecked, Next: cause.Error(), Receipts: []record.Receipt{}}
	if hint := failure.HintOf(cause); hint != "" {
		r.Next += "; " + hint
	}
	if failure.KindOf(cause) == failure.SaidNo {
		r.State = NotShown
	}
	return r
}

// unexamined is for a finding with nothing to run, or no source to run it on. Its rung must still be backed.
func (c *Checker) unexamined(f record.Finding, cause error) (Result, error) {
	r := Unchecked(f, cause)
	doc, _, err := Sync(c.WS, f, nil)
	if err != nil {
		return r, err
	}
	r.Evidence = doc.Value.Evidence
	return r, nil
}

// VerifyAt asks whether the fault shows on another revision. It moves neither the pin nor a rung.
func (c *Checker) VerifyAt(ctx context.Context, f record.Finding, rev string) (Result, error) {
	ledger, err := receipt.Read(c.WS, f)
	if err != nil {
		return Result{}, err
	}
	claim, err := c.ClaimOf(ctx, f, ledger)
	if err != nil {
		return c.unexamined(f, err)
	}
	history, err := c.WS.Sources().History(ctx, c.WS.Location(claim.Target), claim.Target.Pin)
	if err != nil {
		return Result{}, err
	}
	commit, err := history.Resolve(rev)
	if err != nil {
		return Result{}, err
	}
	if claim, err = c.At(ctx, claim, commit); err != nil {
		return Result{}, err
	}
	e, err := c.Reproduce(ctx, claim, record.CheckRevision)
	if err != nil {
		return Result{}, err
	}
	d := e.Drafts[0]
	d.Summary = fmt.Sprintf("at %s: %s", rev, d.Summary)
	issued, err := receipt.Issue(c.WS, f, d)
	r := Result{ID: f.ID, Title: f.Title, Status: f.Status, Before: f.Evidence, Evidence: f.Evidence, State: stateOf(d.Receipt, claim.Known.Kind != ""), Receipts: issued}
	if r.State == NotChecked {
		r.Detail = unfenced(d.Body)
	}
	return r, err
}

// Record signs an examination's receipts and brings the finding up to date with them.
func (c *Checker) Record(f record.Finding, e *Examination) (Result, error) {
	issued, err := receipt.Issue(c.WS, f, e.Drafts...)
	if err != nil {
		return Result{}, err
	}
	var derive func(*record.Finding)
	if e.Fault != nil {
		if err := c.WS.WriteFile(workspace.FindingDir(f.Target, f.ID)+"/"+workspace.RecipeCopy, []byte(e.build.Recipe)); err != nil {
			return Result{}, err
		}
		catalogue, err := c.WS.SoundCatalogue()
		if err != nil {
			return Result{}, err
		}
		derive = func(f *record.Finding) { e.describe(f, catalogue) }
	}
	if _, _, err := Sync(c.WS, f, derive); err != nil {
		return Result{}, err
	}
	if err := Link(c.WS, f.Target); err != nil {
		return Result{}, err
	}
	doc, ledger, err := Sync(c.WS, f, nil)
	if err != nil {
		return Result{}, err
	}
	now := doc.Value
	r := Result{
		ID: f.ID, Title: now.Title, Status: now.Status, Before: f.Evidence, Evidence: now.Evidence, State: stateOf(issued[0], e.Known.Kind != ""),
		Next: Next(now, e.Target, ledger), ProposedFixed: ledger.ProposedFixed(e.Tree.Pin.Digest), DuplicateOf: now.DuplicateOf, Receipts: issued,
	}
	if last := e.Drafts[len(e.Drafts)-1]; last.Outcome == record.CouldNotRun {
		r.Detail = unfenced(last.Body)
	}
	if now.Status == record.Candidate && e.Fault != nil {
		sessions, _ := c.WS.Sessions(f.Target)
		r.Unaccepted = audit.Unaccepted(now, now.Evidence, audit.Told(sessions))
	}
	return r, nil
}

func unfenced(body string) string { return strings.Trim(body, "`\n") }

// describe fills in what was observed, and derives the rest where a person has not written it.
func (e *Examination) describe(f *record.Finding, catalogue *workspace.Catalogue) {
	first, class := e.Drafts[0], e.Fault.Report.Class()
	top := e.Fault.Stack[0]
	// The optimiser can merge accesses into one that has no line.
	if debug, ok := e.samples[toolchain.Debug].Fault(); ok && top.Line == 0 && debug.Stack[0].Function == top.Function {
		top = debug.Stack[0]
	}
	module, _ := record.NewOwners(e.Target.Modules).Of(top.File)
	text, _ := e.Tree.ReadFile(top.File)
	f.File, f.Line, f.Function, f.Module, f.Signature, f.Entry = top.File, top.Line, top.Function, module.Name, first.Signature, first.Entry
	f.CallPath = nil
	for _, frame := range slices.Backward(first.Stack) {
		f.CallPath = append(f.CallPath, frame.Function)
	}
	if f.CallPath = slices.Compact(f.CallPath); f.CallPath[0] != f.Entry.Function && e.Fault.CutOff() {
		f.CallPath = slices.Insert(f.CallPath, 0, f.Entry.Function)
	}
	f.CWE, f.Cause = cmp.Or(f.CWE, class.CWE), cmp.Or(f.Cause, class.Cause)
	f.Severity = cmp.Or(f.Severity, catalogue.Rubric.Value.Severity[string(class.Impact)])
	if f.Assert = e.guardingAssert(); f.Assert.Kind != "" {
		class.Impact = crash.FailedAssertion // the mistake was to trust the assert
	}
	if f.Pattern == "" {
		f.Pattern = codemap.Explain(explaining(catalogue, class), string(class.Impact), module, top.File, text, top.Line)
	}
	if f.Reachability == "" || strings.HasPrefix(f.Reachability, "Reached from a driver through ") || strings.HasPrefix(f.Reachability, "A caller that passes untrusted data ") {
		f.Reachability = e.Reachability
	}
}

// explaining narrows the patterns to those that name the fault's weakness too, if any does.
func explaining(catalogue *workspace.Catalogue, class crash.Class) []record.Pattern {
	patterns := workspace.Values(catalogue.Patterns)
	exact := slices.DeleteFunc(slices.Clone(patterns), func(p record.Pattern) bool {
		return !slices.Contains(p.CWEs, class.CWE) || !slices.Contains(p.Impacts, string(class.Impact))
	})
	// A bad access is only the symptom of mistakes that go by other names.
	if len(exact) == 0 || class.Impact == crash.MemoryRead || class.Impact == crash.MemoryWrite {
		return patterns
	}
	return exact
}

// Sync applies change, if any, then sets a finding's evidence, and whether it is accepted, from its receipts.
func Sync(w *workspace.Workspace, f record.Finding, change func(*record.Finding)) (*record.Doc[record.Finding], *receipt.Ledger, error) {
	sessions, _ := w.Sessions(f.Target)
	told := audit.Told(sessions)
	var ledger *receipt.Ledger
	var unread error
	doc, err := workspace.Update(w, workspace.FindingPath(f), func(f *record.Finding) {
		if change != nil {
			change(f)
		}
		if ledger, unread = receipt.Read(w, *f); unread != nil {
			return
		}
		f.Evidence, f.DriverAtFault, f.Session = ledger.Rung(), ledger.DriverAtFault(), cmp.Or(f.Session, told[f.ID])
		if f.Status == record.Candidate || f.Status == record.Accepted {
			if f.Status = record.Candidate; len(audit.Unaccepted(*f, f.Evidence, told)) == 0 {
				f.Status = record.Accepted
			}
		}
	})
	return doc, ledger, cmp.Or(err, unread)
}

// Next says in a sentence what a finding's next rung lacks.
func Next(f record.Finding, t record.Target, ledger *receipt.Ledger) string {
	if last, ok := ledger.Latest(record.Check(record.Reproduced)); ok && last.Outcome == record.DidNotHold && ledger.Rung().Height() >= record.Reproduced.Height() {
		return "the rung stands on an earlier revision; on this one, " + last.Summary
	}
	outstanding := ledger.Outstanding()
	if len(outstanding) == 0 {
		if ledger.Rung() == record.DisclosureReady {
			return "nothing: it is signed off"
		}
		return fmt.Sprintf("%s needs a person's sign-off: `anvil signoff %s`", record.DisclosureReady, f.ID)
	}
	rung := outstanding[0]
	last, tried := ledger.Latest(record.Check(rung))
	switch {
	case f.Driver == "" || f.Input == "":
		return fmt.Sprintf("%s needs a reproducer: `anvil finding set %s --driver FILE --input FILE`", rung, f.ID)
	case rung == record.RealApplication && len(t.Consumers) == 0:
		return fmt.Sprintf("%s needs a consumer, and the target names none: `anvil consumer add %s`", rung, t.Name)
	case rung == record.PlatformShown && len(t.Platforms) == 0:
		return fmt.Sprintf("%s needs a stock program, and the target names none: `anvil platform add %s`", rung, t.Name)
	case !tried || last.Outcome == record.Held:
		return fmt.Sprintf("%s has not been checked: `anvil verify %s`", rung, f.ID)
	case last.Outcome == record.CouldNotRun:
		return fmt.Sprintf("%s could not be checked: %s", rung, strings.Replace(last.Summary, "set ID ", "set "+f.ID+" ", 1))
	}
	return fmt.Sprintf("%s does not hold: %s", rung, last.Summary)
}

// Present returns the hashes of a target's source and recipe as they now are.
func Present(t record.Target, config string) record.Hashes {
	recipe, _ := toolchain.Recipe(t, config)
	return record.Hashes{Source: t.Pin.Digest, Recipe: receipt.Hash([]byte(recipe))}
}
