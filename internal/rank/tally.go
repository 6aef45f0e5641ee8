package rank

import (
	"anvil/internal/coverage"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Tally is as much of one target as the ranking needs, in a form that a memo can keep.
type Tally struct {
	Target   record.Target    // without its map and build
	Findings []record.Finding // those that receipts back, each at the rung that they back
	Known    []Known
	Modules  []coverage.Module
	Problems record.Problems
}

// TallyOf tallies a target's findings, given a ledger for each.
func TallyOf(d *workspace.Dossier, ledgers []*receipt.Ledger) Tally {
	t := Tally{Target: record.Target{Name: d.Name}, Problems: d.Problems}
	if d.Target != nil {
		v := d.Target.Value
		t.Target = record.Target{Name: d.Name, Status: v.Status, Priority: v.Priority, Source: v.Source, Pin: v.Pin}
	}
	for i, doc := range d.Findings {
		if f, backed := doc.Value, ledgers[i].Rung(); backed != record.Unverified && !ledgers[i].DriverAtFault() {
			t.Findings = append(t.Findings, record.Finding{
				Status: f.Status, Evidence: backed, Severity: f.Severity, CVEs: f.CVEs, Module: f.Module, Pattern: f.Pattern, Technique: f.Technique,
			})
		}
	}
	t.Known = knownOf(d, ledgers)
	return t
}

// Cover adds the target's coverage, without the lists of files that it was derived from.
func (t *Tally) Cover(modules []coverage.Module) {
	for _, m := range modules {
		brief := coverage.Module{Module: record.Module{Name: m.Name, Patterns: m.Patterns}, Lines: m.Lines, State: m.State}
		for _, technique := range m.Techniques {
			brief.Techniques = append(brief.Techniques, coverage.Technique{Technique: record.Technique{ID: technique.ID, Kind: technique.Kind}, Progress: technique.Progress})
		}
		t.Modules = append(t.Modules, brief)
	}
}

// Ranked reports whether the target belongs in the ranking of all. One that cannot be read does, to say why it is missing.
func (t Tally) Ranked() bool { return t.Target.Status == record.Active || t.Target.Status == "" }

// RecordOf sums the tallies of all targets.
func RecordOf(catalogue *workspace.Catalogue, tallies []Tally) *Record {
	r := NewRecord(workspace.Values(catalogue.Patterns), catalogue.Weights.Value)
	for _, t := range tallies {
		for _, f := range t.Findings {
			r.Add(f, f.Evidence)
		}
		for _, k := range t.Known {
			r.addKnown(k, catalogue.Patterns)
		}
	}
	return r
}
