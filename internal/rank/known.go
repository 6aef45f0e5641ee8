package rank

import (
	"cmp"
	"slices"

	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Known is one public bug of a target, however many advisories tell of it.
type Known struct {
	CWEs     []string
	Severity record.Severity
	CVEs     int
	Cues     []string // the patterns of the modules that hold its files
}

// knownOf leaves out what is withdrawn, and what a finding already counts for.
func knownOf(d *workspace.Dossier, ledgers []*receipt.Ledger) []Known {
	if len(d.Advisories) == 0 || d.Target == nil {
		return nil
	}
	same := sameBug{}
	advisories := slices.DeleteFunc(workspace.Values(d.Advisories), func(a record.Advisory) bool { return !a.Withdrawn.IsZero() })
	for _, a := range advisories {
		for _, alias := range a.Aliases {
			same[same.of(alias)] = same.of(a.ID)
		}
	}
	counted := map[string]bool{}
	for i, doc := range d.Findings {
		f := doc.Value
		if !counts(f, ledgers[i].Rung()) {
			continue
		}
		names := append([]string{f.OSVID()}, f.CVEs...)
		for _, r := range d.Reports {
			if slices.Contains(r.Value.Findings, f.ID) {
				names = slices.Concat(names, r.Value.CVEs, r.Value.GHSAs)
			}
		}
		for _, name := range names {
			counted[same.of(name)] = true
		}
	}
	var known []Known
	at, owners := map[string]int{}, record.NewOwners(d.Target.Value.Modules)
	for _, a := range advisories {
		bug := same.of(a.ID)
		if counted[bug] {
			continue
		}
		if _, seen := at[bug]; !seen {
			at[bug], known = len(known), append(known, Known{})
		}
		k := &known[at[bug]]
		k.CWEs, k.CVEs = append(k.CWEs, a.CWEs...), max(k.CVEs, len(a.CVEs()))
		if a.Severity.Height() > k.Severity.Height() {
			k.Severity = a.Severity
		}
		for _, file := range slices.Concat(a.Files, a.FixFiles) {
			module, _ := owners.Of(file)
			k.Cues = append(k.Cues, module.Patterns...)
		}
		k.Cues = slices.Compact(slices.Sorted(slices.Values(k.Cues)))
	}
	return known
}

// sameBug joins ids that are aliases of each other, at any remove.
type sameBug map[string]string

func (s sameBug) of(id string) string {
	for s[id] != "" && s[id] != id {
		id = s[id]
	}
	return id
}

// addKnown counts a bug for one pattern that lists its CWE: one that its own module shows if there
// is any, and then the one that lists the CWE first.
func (r *Record) addKnown(k Known, patterns []*record.Doc[record.Pattern]) {
	const unlisted = 1 << 20
	best, least := "", unlisted
	for _, doc := range patterns {
		p := doc.Value
		place := slices.IndexFunc(p.CWEs, func(cwe string) bool { return slices.Contains(k.CWEs, cwe) })
		if place >= 0 && !slices.Contains(k.Cues, p.ID) {
			place += unlisted / 2
		}
		if place >= 0 && place < least {
			best, least = p.ID, place
		}
	}
	if best != "" {
		r.yield[best] += r.weights.Severity[cmp.Or(k.Severity, "low")] + r.weights.CVE*float64(k.CVEs)
		r.known[best]++
	}
}
