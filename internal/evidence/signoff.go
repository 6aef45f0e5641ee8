package evidence

import (
	"fmt"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// personal starts a receipt for a person's decision about a finding's present files.
func personal(w *workspace.Workspace, f record.Finding, check record.Check) (receipt.Draft, record.Target, *receipt.Ledger, error) {
	target, err := w.Target(f.Target)
	if err != nil {
		return receipt.Draft{}, record.Target{}, nil, err
	}
	ledger, err := receipt.Read(w, f)
	if err != nil {
		return receipt.Draft{}, target.Value, nil, err
	}
	if ledger.Rung() == record.Unverified {
		return receipt.Draft{}, target.Value, nil, failure.No("no receipt backs %s", f.ID).Hint("run `anvil verify %s` first", f.ID)
	}
	hashes := Present(target.Value, f.Config)
	hashes.Driver, hashes.Input = ledger.Files.Driver, ledger.Files.Input
	return receipt.Draft{Receipt: record.Receipt{Check: check, Outcome: record.Held, Rev: target.Value.Pin.Rev, Hashes: hashes}}, target.Value, ledger, receipt.CanSign(w)
}

// Waive excuses a rung that has not held. The reason stays with the finding wherever it goes.
func Waive(w *workspace.Workspace, f record.Finding, rung record.Rung, reason string) error {
	if !slices.Contains(record.Executed, rung) {
		return failure.Input("%s is not a rung that can be waived", rung)
	}
	if reason = prose.Line(reason); reason == "" {
		return failure.Input("a waiver needs a reason").Hint("give one with --reason")
	}
	d, _, ledger, err := personal(w, f, record.CheckWaiver)
	if err != nil {
		return err
	}
	if _, held := ledger.Held(rung); held {
		return failure.Input("%s holds for %s, so there is nothing to waive", rung, f.ID)
	}
	d.Waives, d.Summary = rung, reason
	if _, err := receipt.Issue(w, f, d); err != nil {
		return err
	}
	_, _, err = Sync(w, f, nil)
	return err
}

// SignOff is a person's word that a finding is ready to disclose. Its receipt lists what they were shown.
func SignOff(w *workspace.Workspace, f record.Finding) (record.Receipt, error) {
	if f.Status.Withdrawn() {
		return record.Receipt{}, failure.No("%s is %s, so it cannot be signed off", f.ID, f.Status)
	}
	d, target, ledger, err := personal(w, f, record.Check(record.DisclosureReady))
	if err != nil {
		return record.Receipt{}, err
	}
	if err := workspace.Unusable(ledger.Problems); err != nil {
		return record.Receipt{}, err
	}
	if target.Build.ChangedIn != "" {
		return record.Receipt{}, failure.No("an agent changed the recipe of %s, and no person has accepted that", f.Target).Hint("read it, then run `anvil target accept %s`", f.Target)
	}
	for _, rung := range record.Executed {
		if held, ok := ledger.Held(rung); ok && held.RecipeChangedIn != "" && held.Hashes.Recipe != d.Hashes.Recipe {
			return record.Receipt{}, failure.No("%s was shown with an agent's recipe, which is not the one that was accepted", rung).Hint("run `anvil verify %s`", f.ID)
		}
	}
	if outstanding := ledger.Outstanding(); len(outstanding) > 0 {
		names := make([]string, len(outstanding))
		for i, rung := range outstanding {
			names[i] = string(rung)
		}
		return record.Receipt{}, failure.No("neither held nor waived: %s", strings.Join(names, ", ")).
			Hint("%s; or excuse it with `anvil waive %s %s --reason TEXT`", Next(f, target, ledger), f.ID, outstanding[0])
	}
	waivers := ledger.Waivers()
	for _, rung := range record.Executed {
		if held, ok := ledger.Held(rung); ok {
			d.Parts = append(d.Parts, Part(string(rung), record.Held, "%s", held.Summary))
		} else {
			d.Parts = append(d.Parts, Part(string(rung), record.DidNotHold, "waived: %s", waivers[rung]))
		}
	}
	if ledger.Stale(d.Hashes) {
		d.Parts = append(d.Parts, Part("present pin", record.DidNotHold, "the fault has not been shown on the present pin and recipe"))
	}
	upstream := Part("upstream", record.CouldNotRun, "not checked: `anvil verify %s --rev head`", f.ID)
	if last, ok := ledger.Latest(record.CheckRevision); ok {
		upstream = Part("upstream", last.Outcome, "%s in %s, checked %s, %s", stateOf(last, true), prose.Rev(last.Rev), last.Time.Format("2006-01-02"), last.Summary)
	}
	d.Parts, d.Summary = append(d.Parts, upstream), fmt.Sprintf("signed off at %s, with %s", ledger.Rung(), prose.Count(len(waivers), "waiver"))
	issued, err := receipt.Issue(w, f, d)
	if err != nil {
		return record.Receipt{}, err
	}
	_, _, err = Sync(w, f, nil)
	return issued[0], err
}
