package site

import (
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/findings"
	"anvil/internal/receipt"
	"anvil/internal/record"
)

// step is one rung of a finding's ladder.
type step struct {
	Head  template.HTML // opens its list item
	Says  string
	Parts []record.Part
}

// stepHead is made of anvil's own words alone. Receipt is a number on the page, or 0.
func stepHead(r record.Rung, state string, receipt int) template.HTML {
	head := `<li class="` + state + `"><h3>` + words(r)
	if state != unchecked {
		head += " " + string(chip(state))
	}
	if receipt > 0 {
		head += ` <a href="#r` + strconv.Itoa(receipt) + `">receipt</a>`
	}
	return template.HTML(head + "</h3>")
}

const (
	unchecked = "unchecked"
	waived    = "waived"
)

// ladder gives each rung the receipt that backs it, or else its waiver, or else its latest check.
func ladder(d *findings.Detail) []step {
	steps := make([]step, 0, len(record.Ladder))
	for _, r := range record.Ladder[1:] {
		shown, ok := d.Ledger.Held(r)
		if reason := d.Waivers[r]; reason != "" {
			steps = append(steps, step{Head: stepHead(r, waived, 0), Says: reason})
			continue
		}
		if !ok {
			shown, ok = d.Ledger.Latest(record.Check(r))
		}
		if !ok {
			steps = append(steps, step{Head: stepHead(r, unchecked, 0)})
			continue
		}
		number := 1 + slices.IndexFunc(d.Ledger.Counted, func(doc *record.Doc[record.Receipt]) bool { return doc.Value.ID == shown.ID })
		steps = append(steps, step{stepHead(r, string(shown.Outcome), number), shown.Summary, shown.Parts})
	}
	return steps
}

type receiptView struct {
	Number               int
	Outcome              template.HTML
	Check, Time, Summary string
	Facts                facts
	Commands, Log        string
}

// receiptViews lists every receipt that counts, failures too, newest first.
func receiptViews(ledger *receipt.Ledger) (views []receiptView) {
	for i, doc := range slices.Backward(ledger.Counted) {
		r := &doc.Value
		v := receiptView{i + 1, chip(r.Outcome), words(r.Check), when(r.Time), r.Summary, make(facts, 0, 12), strings.Join(r.Commands, "\n\n"), doc.Body}
		if r.Runs > 0 {
			v.Facts.add("Hits", fmt.Sprintf("%d of %d runs", r.Hits, r.Runs))
		}
		// A rung's parts stand in the ladder.
		if record.Rung(r.Check).Height() < 0 {
			for _, part := range r.Parts {
				v.Facts.add(part.Name, words(part.Outcome)+": "+part.Detail)
			}
		}
		addRange(&v.Facts, r.Range)
		for _, f := range [...][2]string{
			{"Waives", string(r.Waives)}, {"Revision", r.Rev}, {"Configuration", r.Config}, {"Toolchain", r.Toolchain}, {"Sandbox", r.Sandbox},
			{"Dependencies", join(r.Dependencies)}, {"Source", r.Hashes.Source}, {"Recipe", r.Hashes.Recipe}, {"Driver", r.Hashes.Driver},
			{"Input", r.Hashes.Input}, {"Control", r.Hashes.Control}, {"Patch", r.Hashes.Patch}, {"Signed by", r.Signer}, {"Receipt", r.ID},
		} {
			v.Facts.add(f[0], f[1])
		}
		views = append(views, v)
	}
	return views
}

func addRange(fs *facts, r record.Range) {
	fs.add("Introduced in", strings.Join(r.Introduced, " or "))
	fs.add("Fixed in", strings.Join(r.Fixed, " or "))
	fs.add("Releases", join(r.Releases))
}
