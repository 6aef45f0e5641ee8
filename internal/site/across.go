package site

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"anvil/internal/disclosure"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// mostSessions is how many the list of all targets' research sessions shows.
const mostSessions = 500

// across is every target taken together.
type across struct {
	catalogue *workspace.Catalogue
	targets   []*summary
	record    *rank.Record
	ranking   []rank.Row
	sessions  []sessionRow // newest first
	desk      desk
}

type desk struct {
	Today record.Date
	Items []disclosure.Item
}

func newAcross(catalogue *workspace.Catalogue, targets []*summary) *across {
	a := &across{catalogue: catalogue, targets: targets}
	tallies, dossiers := make([]rank.Tally, len(targets)), make([]*workspace.Dossier, len(targets))
	for i, s := range targets {
		tallies[i], a.sessions = s.Tally, append(a.sessions, s.Sessions...)
		target := &record.Doc[record.Target]{Value: record.Target{Policy: record.Policy{Contact: s.Contact}}}
		dossiers[i] = &workspace.Dossier{Name: s.Name, Target: target, Findings: s.Reported, Reports: s.Reports}
	}
	a.record = rank.RecordOf(catalogue, tallies)
	for _, s := range targets {
		if s.Tally.Ranked() {
			a.ranking = append(a.ranking, a.record.Rows(s.Name, s.Tally.Modules)...)
		}
	}
	rank.Sort(a.ranking)
	slices.SortStableFunc(a.sessions, func(a, b sessionRow) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.Target, b.Target))
	})
	now := time.Now()
	a.desk = desk{record.DateOf(now), disclosure.Queue(dossiers, now)}
	return a
}

type sessionList struct {
	Count    int
	Sessions []sessionRow
}

func newest(sessions []sessionRow, most int) sessionList {
	return sessionList{len(sessions), sessions[:min(len(sessions), most)]}
}

type rankingRow struct {
	Target, Module, Coverage, Technique, Reason string
	Score, Strength, Factor, Boost              string
}

func (a *across) rankingRows() []rankingRow {
	fixed := func(n float64) string { return strconv.FormatFloat(n, 'f', 2, 64) }
	rows := make([]rankingRow, len(a.ranking))
	for i, r := range a.ranking {
		rows[i] = rankingRow{r.Target, r.Module, string(r.Coverage), r.Technique, r.Reason, fixed(r.Score), fixed(r.PatternStrength), fixed(r.CoverageFactor), fixed(r.SizeBoost)}
	}
	return rows
}

// findingsScript carries the list of findings as a script, since a page on file:// cannot fetch JSON.
func (a *across) findingsScript() []byte {
	pieces := [][]byte{[]byte("window.anvilFindings = [\n")}
	for _, s := range a.targets {
		pieces = append(pieces, s.Rows)
	}
	return slices.Concat(append(pieces, []byte("];\n"))...)
}
