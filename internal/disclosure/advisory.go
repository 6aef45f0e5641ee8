package disclosure

import (
	"cmp"
	"slices"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Advisory drafts what a person might send or publish about a report's findings, leaving out any
// that has been withdrawn since. A report with nothing but findings will do. The timeline stays private.
func Advisory(w *workspace.Workspace, r record.Report) (string, error) {
	var findings []record.Finding
	for _, id := range r.Findings {
		doc, err := w.ResolveFinding(id)
		if err != nil {
			return "", err
		}
		if !doc.Value.Status.Withdrawn() {
			findings = append(findings, doc.Value)
		}
	}
	if len(findings) == 0 {
		return "", failure.Input("there is nothing to tell: every finding is dropped, a duplicate or set aside")
	}
	accounts, err := Accounts(w, findings)
	if err != nil {
		return "", err
	}
	// A title that anvil made from the count follows the count.
	if r.Title == countedTitle(len(r.Findings), r.Target) {
		if r.Title = countedTitle(len(accounts), r.Target); len(accounts) == 1 {
			r.Title = ""
		}
	}
	var p Page
	first := accounts[0]
	p.Line("# %s\n", cmp.Or(first.Veil.Text(r.Title), first.Title))
	p.Field("Project", first.Target, first.Of.Pin.Upstream)
	p.Field("To", first.Veil.Text(cmp.Or(r.Contact, first.Of.Policy.Contact)))
	p.Field("Ids", slices.Concat(r.CVEs, r.GHSAs)...)
	p.Field("Credit", first.Veil.Text(r.Credit))
	p.Field("Reported", string(r.Reported))
	p.Field("Disclosure deadline", string(r.Due))
	p.Field("Fixed", string(r.Fixed))
	p.Field("Published", string(r.Published))
	for _, a := range accounts {
		if len(accounts) == 1 {
			p.Line("")
			a.Tell(&p, 2)
		} else {
			p.Line("\n## %s\n", a.Title)
			a.Tell(&p, 3)
		}
	}
	return p.String(), nil
}
