package receipt

import (
	"slices"

	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Ledger is one finding's receipts, weighed.
type Ledger struct {
	// Counted are intact, by a signer, and about this finding's present driver and input. Oldest first.
	Counted []*record.Doc[record.Receipt]
	// Files are the hashes of the finding's driver, input, control and recipe as they now are.
	Files record.Hashes
	// Swapped names the files that differ from those of a receipt that held.
	Swapped  []string
	Problems record.Problems

	held map[record.Rung][]record.Receipt
}

// Weigh checks each receipt's seal, signer and subject.
func Weigh(r workspace.Reader, f record.Finding, receipts []*record.Doc[record.Receipt], signers []record.Signer) *Ledger {
	l := &Ledger{held: map[record.Rung][]record.Receipt{}}
	if len(receipts) == 0 {
		return l
	}
	hash := func(name string) string {
		if name == "" {
			return ""
		}
		content, err := r.Attachment(f, name)
		if err != nil {
			return "missing"
		}
		return Hash(content)
	}
	l.Files = record.Hashes{Driver: hash(f.Driver), Input: hash(f.Input), Control: hash(f.Control), Recipe: hash(workspace.RecipeCopy)}
	for _, doc := range receipts {
		v := doc.Value
		signer := slices.IndexFunc(signers, func(s record.Signer) bool { return s.Key == v.Signer })
		switch {
		case !Intact(doc):
			l.refuse(doc, "seal", "the receipt was changed after it was signed; restore it with git")
		case v.Finding != f.ID:
			l.refuse(doc, "finding", "this receipt is about %s, not %s", v.Finding, f.ID)
		case v.ID != workspace.Stem(doc.Path):
			l.refuse(doc, "id", "the receipt was renamed or copied from %s.md", v.ID)
		case signer < 0:
			l.refuse(doc, "signer", "this key is not in %s as committed", workspace.SignersPath)
		case !signers[signer].Withdrawn && l.concerns(v):
			l.count(doc)
		}
	}
	return l
}

func (l *Ledger) refuse(doc *record.Doc[record.Receipt], field, format string, args ...any) {
	l.Problems = append(l.Problems, doc.Locator().At(field, format, args...))
}

// concerns reports whether a receipt is about the finding's files as they now are.
func (l *Ledger) concerns(r record.Receipt) bool {
	same := true
	for _, file := range []struct{ name, then, now string }{
		{"driver", r.Hashes.Driver, l.Files.Driver}, {"input", r.Hashes.Input, l.Files.Input}, {"control", r.Hashes.Control, l.Files.Control},
	} {
		if file.then == file.now || file.name == "control" && file.then == "" {
			continue
		}
		same = false
		if r.Outcome == record.Held && !slices.Contains(l.Swapped, file.name) {
			l.Swapped = append(l.Swapped, file.name)
		}
	}
	return same
}

// count applies one receipt. Evidence belongs to its revision, so only zero hits on the same
// source and recipe takes back what an earlier receipt showed.
func (l *Ledger) count(doc *record.Doc[record.Receipt]) {
	l.Counted = append(l.Counted, doc)
	r := doc.Value
	rung := record.Rung(r.Check)
	switch {
	case rung.Height() < 0:
	case r.Outcome == record.Held:
		l.held[rung] = append(l.held[rung], r)
	case r.Outcome == record.DidNotHold && r.Runs > 0 && r.Hits == 0:
		l.held[rung] = slices.DeleteFunc(l.held[rung], func(earlier record.Receipt) bool { return SameRevision(earlier.Hashes, r.Hashes) })
	}
}

// SameRevision reports whether two checks ran on the same build.
func SameRevision(a, b record.Hashes) bool { return a.Source == b.Source && a.Recipe == b.Recipe }

// Held returns the newest receipt that backs a rung.
func (l *Ledger) Held(rung record.Rung) (record.Receipt, bool) {
	if held := l.held[rung]; len(held) > 0 {
		return held[len(held)-1], true
	}
	return record.Receipt{}, false
}

// Latest returns the newest receipt of a check, whatever its outcome.
func (l *Ledger) Latest(check record.Check) (record.Receipt, bool) {
	for _, doc := range slices.Backward(l.Counted) {
		if doc.Value.Check == check {
			return doc.Value, true
		}
	}
	return record.Receipt{}, false
}

// Waivers gives a person's reason for each rung that is excused and has not held since.
func (l *Ledger) Waivers() map[record.Rung]string {
	waived := map[record.Rung]string{}
	for _, doc := range l.Counted {
		if r := doc.Value; r.Check == record.CheckWaiver && len(l.held[r.Waives]) == 0 {
			waived[r.Waives] = r.Summary
		}
	}
	return waived
}

// Outstanding lists the executed rungs that have neither held nor been waived.
func (l *Ledger) Outstanding() []record.Rung {
	waived := l.Waivers()
	return slices.DeleteFunc(slices.Clone(record.Executed), func(r record.Rung) bool { return len(l.held[r]) > 0 || waived[r] != "" })
}

// Rung is the highest that held, with every executed rung below it held or waived.
func (l *Ledger) Rung() record.Rung {
	outstanding := l.Outstanding()
	best := record.Unverified
	for _, rung := range record.Ladder {
		if slices.Contains(outstanding, rung) {
			break
		}
		if len(l.held[rung]) > 0 && (rung != record.DisclosureReady || best != record.Unverified) {
			best = rung
		}
	}
	return best
}

// ContractPart names the part of public_api_reachable that weighs the driver's own conduct.
const ContractPart = "driver keeps the contract"

// DriverAtFault reports whether the last look at the driver saw it cause the fault. The fault
// then shows nothing about the target, unless a person has waived that.
func (l *Ledger) DriverAtFault() bool {
	last, _ := l.Latest(record.Check(record.PublicAPI))
	return slices.Contains(l.Outstanding(), record.PublicAPI) &&
		slices.ContainsFunc(last.Parts, func(p record.Part) bool { return p.Name == ContractPart && p.Outcome == record.DidNotHold })
}

// Stale reports whether the fault was last shown on another source or recipe than the present ones.
func (l *Ledger) Stale(now record.Hashes) bool {
	held := l.held[record.Reproduced]
	return len(held) > 0 && !slices.ContainsFunc(held, func(r record.Receipt) bool { return SameRevision(r.Hashes, now) })
}

// ProposedFixed reports whether the newest check, on this source, ran clean every time after the
// fault had shown on another.
func (l *Ledger) ProposedFixed(source string) bool {
	last, _ := l.Latest(record.Check(record.Reproduced))
	shown, ok := l.Held(record.Reproduced)
	return ok && Gone(last) && last.Hashes.Source == source && shown.Hashes.Source != source
}

// Gone reports whether a check saw no fault at all. A different fault is not a fix.
func Gone(r record.Receipt) bool {
	return r.Outcome == record.DidNotHold && r.Runs > 0 && r.Hits == 0 && r.Signature.Kind == ""
}

// WeighAll returns a ledger for each of a target's findings, in their order.
func WeighAll(r workspace.Reader, d *workspace.Dossier, signers []record.Signer) []*Ledger {
	ledgers := make([]*Ledger, len(d.Findings))
	workspace.Each(len(ledgers), func(i int) {
		// Where the record lies says whose receipts these are, whatever it claims.
		f := d.Findings[i].Value
		f.Target, f.ID = d.Name, workspace.Stem(d.Findings[i].Path)
		ledgers[i] = Weigh(r, f, d.Receipts[f.ID], signers)
	})
	return ledgers
}
