package findings

import (
	"anvil/internal/disclosure"
	"anvil/internal/evidence"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Row is a finding as a list shows it. Its first keys are there even when empty, for other programs.
type Row struct {
	record.Finding
	StaticVerdict string `json:"static_verdict"`
	File          string `json:"file"`
	Line          int    `json:"line"`
	Function      string `json:"function"`
	Path          string `json:"path"` // of the record, from the workspace's root
}

// RowOf returns a finding's row.
func RowOf(f record.Finding) Row {
	return Row{f, f.StaticVerdict, f.File, f.Line, f.Function, workspace.FindingPath(f)}
}

// Detail is a finding with all that is derived about it.
type Detail struct {
	Row
	Body string `json:"body"`
	// Backed is the rung that its receipts back, which the audit holds Evidence to.
	Backed        record.Rung            `json:"backed"`
	Next          string                 `json:"next"`
	Stale         bool                   `json:"stale"`
	ProposedFixed bool                   `json:"proposed_fixed"`
	Waivers       map[record.Rung]string `json:"waivers"`
	Duplicates    []string               `json:"duplicates"`
	Similar       []string               `json:"similar"`
	Known         []disclosure.Hint      `json:"known"` // advisories that it resembles; Load fills it in
	CVSSScore     float64                `json:"cvss_score,omitempty"`
	Receipts      []record.Receipt       `json:"receipts"`
	Report        string                 `json:"report"`

	Ledger *receipt.Ledger `json:"-"`
}

// Describe derives a finding's detail from its receipts and its target's other findings.
func Describe(doc *record.Doc[record.Finding], t record.Target, ledger *receipt.Ledger, siblings []record.Finding) Detail {
	f := doc.Value
	d := Detail{
		Row: RowOf(f), Body: doc.Body, Backed: ledger.Rung(), Next: evidence.Next(f, t, ledger), Waivers: ledger.Waivers(),
		Stale: ledger.Stale(evidence.Present(t, f.Config)), ProposedFixed: f.Status.Open() && ledger.ProposedFixed(t.Pin.Digest),
		Duplicates: []string{}, Similar: evidence.Similar(f, siblings), Receipts: workspace.Values(ledger.Counted), Ledger: ledger,
	}
	if f.CVSS != "" {
		d.CVSSScore, _ = disclosure.Score(f.CVSS) // the audit reports a bad vector
	}
	for _, other := range siblings {
		if other.DuplicateOf == f.ID {
			d.Duplicates = append(d.Duplicates, other.ID)
		}
	}
	shown, _ := ledger.Held(record.Reproduced)
	for _, r := range ledger.Counted {
		if r.Value.ID == shown.ID {
			d.Report = r.Body
		}
	}
	return d
}

// Load is Describe for one finding on disk.
func Load(w *workspace.Workspace, doc *record.Doc[record.Finding]) (Detail, error) {
	target, err := w.Target(doc.Value.Target)
	if err != nil {
		return Detail{}, err
	}
	ledger, err := receipt.Read(w, doc.Value)
	if err != nil {
		return Detail{}, err
	}
	siblings, _ := w.Findings(doc.Value.Target)
	advisories, _ := w.Advisories(doc.Value.Target)
	d := Describe(doc, target.Value, ledger, workspace.Values(siblings))
	d.Known = disclosure.Hints(doc.Value, advisories)
	return d, nil
}
