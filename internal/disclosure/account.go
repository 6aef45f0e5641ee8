package disclosure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Account is all that may be said of a finding outside the workspace. Its text has been through the
// veil, and its Evidence is what receipts back, whatever the record claims.
type Account struct {
	record.Finding
	Of      record.Target
	Score   float64         // of the CVSS vector, if there is one
	Shown   record.Receipt  // the newest that reproduced it; its ID is empty if none did
	Trace   string          // the sanitizer's report in that receipt
	Bisect  record.Receipt  // the newest bisection that held, likewise
	Steps   []Step          // each rung, then the other checks that were run
	Waivers []Waiver        // lowest rung first
	Reports []record.Report // those that cover it
	Changed time.Time       // its newest receipt or event
	Veil    *Veil
}

// Step is what one check showed.
type Step struct {
	Check   record.Check
	Outcome string
	Summary string
	Details []string
}

// Waiver is a rung that a person excused.
type Waiver struct {
	Rung   record.Rung `json:"rung"`
	Reason string      `json:"reason"`
}

// Accounts weighs the receipts of findings that are to be shown together, and keeps their order.
func Accounts(w *workspace.Workspace, findings []record.Finding) ([]Account, error) {
	signers, err := w.Signers()
	if err != nil {
		return nil, err
	}
	var targets []record.Target
	index, reports := map[string]int{}, map[string][]record.Report{}
	for _, f := range findings {
		if _, read := index[f.Target]; read {
			continue
		}
		target, err := w.Target(f.Target)
		if err != nil {
			return nil, err
		}
		docs, problems := w.Reports(f.Target)
		if err := workspace.Unusable(problems); err != nil {
			return nil, err
		}
		index[f.Target], targets = len(targets), append(targets, target.Value)
		for _, r := range workspace.Values(docs) {
			for _, id := range r.Findings {
				reports[id] = append(reports[id], r)
			}
		}
	}
	veil, err := newVeil(w, findings, targets)
	if err != nil {
		return nil, err
	}
	accounts, errs := make([]Account, len(findings)), make([]error, len(findings))
	workspace.Each(len(findings), func(i int) {
		f := findings[i]
		receipts, _ := w.Receipts(f.Target, f.ID) // one that cannot be read backs nothing
		accounts[i] = Account{Finding: f, Of: targets[index[f.Target]], Reports: reports[f.ID], Changed: f.Created, Veil: veil}
		errs[i] = accounts[i].fill(receipt.Weigh(w.Reader, f, receipts, signers))
	})
	return accounts, cmp.Or(errs...)
}

func (a *Account) fill(ledger *receipt.Ledger) (err error) {
	if a.CVSS != "" {
		if a.Score, err = Score(a.CVSS); err != nil {
			return fmt.Errorf("finding %s: %w", a.ID, err)
		}
	}
	a.Evidence = ledger.Rung()
	a.Shown, _ = ledger.Held(record.Reproduced)
	for _, doc := range ledger.Counted {
		r := doc.Value
		if r.ID == a.Shown.ID {
			a.Trace = strings.Trim(doc.Body, "`\n")
		}
		if r.Check == record.CheckBisect && r.Outcome == record.Held {
			a.Bisect = r
		}
		a.touch(r.Time)
	}
	for _, r := range a.Reports {
		for _, e := range r.Timeline {
			a.touch(e.Date.Time())
		}
	}
	if a.File == "" && len(a.Shown.Stack) > 0 {
		a.File, a.Line, a.Function = a.Shown.Stack[0].File, a.Shown.Stack[0].Line, a.Shown.Stack[0].Function
	}
	for _, text := range []*string{&a.Title, &a.Cause, &a.Reachability, &a.Function, &a.Trace, &a.Bisect.Summary} {
		*text = a.Veil.Text(*text)
	}
	a.Title = prose.Line(a.Title)
	a.climb(ledger)
	return nil
}

func (a *Account) touch(t time.Time) {
	if t.After(a.Changed) {
		a.Changed = t
	}
}

func (a *Account) climb(ledger *receipt.Ledger) {
	waivers := ledger.Waivers()
	a.Waivers = []Waiver{}
	for _, check := range record.Checks {
		rung := record.Rung(check)
		held, holds := ledger.Held(rung)
		latest, tried := ledger.Latest(check)
		switch {
		case waivers[rung] != "":
			a.Waivers = append(a.Waivers, Waiver{rung, a.Veil.Text(waivers[rung])})
			step := Step{Check: check, Outcome: "waived, so not shown", Summary: a.Veil.Text(waivers[rung])}
			if tried {
				step.Details = []string{"when tried" + a.recount(latest)}
			}
			a.Steps = append(a.Steps, step)
		case holds:
			step := a.step(held)
			if latest.ID != held.ID {
				step.Details = append(step.Details, "tried again"+a.recount(latest))
			}
			a.Steps = append(a.Steps, step)
		case tried:
			a.Steps = append(a.Steps, a.step(latest))
		case slices.Contains(record.Executed, rung):
			a.Steps = append(a.Steps, Step{Check: check, Outcome: "not tried"})
		}
	}
}

func (a *Account) recount(r record.Receipt) string {
	return a.Veil.Text(fmt.Sprintf(" on %s, it %s: %s", Revision(r), r.Outcome.Spelled(), r.Summary))
}

func (a *Account) step(r record.Receipt) Step {
	s := Step{Check: r.Check, Outcome: r.Outcome.Spelled(), Summary: a.Veil.Text(r.Summary)}
	add := func(format string, args ...any) {
		s.Details = append(s.Details, a.Veil.Text(fmt.Sprintf(format, args...)))
	}
	switch r.Check {
	case record.Check(record.DisclosureReady), record.CheckBisect:
		return s // a sign-off's parts repeat the rungs, and a bisection has a section of its own
	case record.CheckFix:
		s.Summary = "a patch was tested on a copy"
		if r.Outcome == record.Held {
			s.Summary += ", and " + a.Veil.Text(r.Summary)
		}
		return s // its parts tell of the target's other findings
	}
	if Revision(r) != Revision(a.Shown) {
		add("checked on %s", Revision(r))
	}
	for _, part := range r.Parts {
		add("%s: %s (%s)", part.Name, part.Outcome.Spelled(), part.Detail)
	}
	for _, f := range r.Flavours {
		add("%s: %s (%s)", f.Name, map[record.Outcome]string{record.Held: "shows it", record.DidNotHold: "does not show it", record.CouldNotRun: "could not run"}[f.Outcome], f.Saw)
	}
	for _, c := range r.Consumers {
		add("%s: %s (%s)", c.Name, strings.ReplaceAll(string(c.Result), "-", " "), c.Detail)
	}
	return s
}

// Revision names the source that a receipt is about.
func Revision(r record.Receipt) string {
	if r.Rev != "" {
		return "commit " + r.Rev
	}
	return "the source tree with digest " + r.Hashes.Source
}

// Names splits the public ids into those that are surely this finding's, and those of a report that
// covers other findings too.
func (a *Account) Names() (own, shared []string) {
	own = slices.Clone(a.CVEs)
	for _, r := range a.Reports {
		for _, id := range slices.Concat(r.CVEs, r.GHSAs) {
			if len(r.Findings) == 1 {
				own = withID(own, id)
			} else {
				shared = withID(shared, id)
			}
		}
	}
	return own, slices.DeleteFunc(shared, func(id string) bool { return slices.Contains(own, id) })
}
