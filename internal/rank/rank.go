// Package rank orders modules by how much a sitting on each is likely to yield.
package rank

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"anvil/internal/coverage"
	"anvil/internal/prose"
	"anvil/internal/record"
)

// Row is one module's place in the ranking.
type Row struct {
	Target          string         `json:"target"`
	Module          string         `json:"module"`
	Score           float64        `json:"score"`
	PatternStrength float64        `json:"pattern_strength"`
	Coverage        coverage.State `json:"coverage"`
	CoverageFactor  float64        `json:"coverage_factor"`
	Weight          float64        `json:"weight"`
	SizeBoost       float64        `json:"size_boost"`
	Technique       string         `json:"technique"`
	Reason          string         `json:"reason"`
	Patterns        []string       `json:"patterns"`
}

// Record is what the findings of all targets say of each pattern and technique.
type Record struct {
	weights  record.Weights
	priors   map[string]float64
	yield    map[string]float64
	findings map[string]int
	known    map[string]int
	hits     map[[2]string]int // by pattern and technique
}

// NewRecord starts from the priors alone.
func NewRecord(patterns []record.Pattern, weights record.Weights) *Record {
	r := &Record{weights, map[string]float64{}, map[string]float64{}, map[string]int{}, map[string]int{}, map[[2]string]int{}}
	for _, p := range patterns {
		r.priors[p.ID] = p.Prior
	}
	return r
}

// Add counts a finding at the rung that its receipts back, not the one that it states.
func (r *Record) Add(f record.Finding, backed record.Rung) {
	if !counts(f, backed) {
		return
	}
	worth := r.weights.Severity[cmp.Or(f.Severity, "low")]
	if backed.Height() < record.PublicAPI.Height() {
		worth *= r.weights.HarnessOnly
	}
	r.yield[f.Pattern] += worth + r.weights.CVE*float64(len(f.CVEs))
	r.findings[f.Pattern]++
	r.hits[[2]string{f.Pattern, f.Technique}]++
}

func counts(f record.Finding, backed record.Rung) bool {
	return backed != record.Unverified && !f.Status.Withdrawn() && f.Pattern != ""
}

// Strength grows ever more slowly, so that one prolific pattern does not take over every night.
func (r *Record) Strength(pattern string) float64 {
	return r.priors[pattern] + math.Log2(1+r.yield[pattern])
}

// Rows ranks one target's modules.
func (r *Record) Rows(target string, modules []coverage.Module) []Row {
	rows := make([]Row, 0, len(modules))
	for _, m := range modules {
		patterns := slices.Compact(slices.SortedFunc(slices.Values(m.Patterns), func(a, b string) int {
			return cmp.Or(cmp.Compare(r.Strength(b), r.Strength(a)), cmp.Compare(a, b))
		}))
		row := Row{
			Target: target, Module: m.Name, Coverage: m.State, CoverageFactor: m.State.Factor(),
			Weight: float64(m.Lines) / 1000, Patterns: append([]string{}, patterns...),
		}
		for i, p := range patterns {
			if i == 0 {
				row.PatternStrength = r.Strength(p)
			} else {
				row.PatternStrength += r.weights.OtherPatterns * r.Strength(p)
			}
		}
		row.PatternStrength = max(row.PatternStrength, r.weights.Floor)
		row.SizeBoost = 1 + math.Log2(1+row.Weight)
		row.Score = row.PatternStrength * row.CoverageFactor * row.SizeBoost
		if todo := r.Todo(m); len(todo) > 0 {
			row.Technique = todo[0].ID
		}
		row.Reason = r.sentence(row, m.Lines)
		rows = append(rows, row)
	}
	return Sort(rows)
}

// Sort puts the best first, and breaks ties by name.
func Sort(rows []Row) []Row {
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Module, b.Module))
	})
	return rows
}

// Todo lists the techniques that remain for a module, most promising first. One that was tried on
// this code and fell short waits behind the untried, and open exploration comes last.
func (r *Record) Todo(m coverage.Module) []coverage.Technique {
	todo := slices.DeleteFunc(slices.Clone(m.Techniques), func(t coverage.Technique) bool {
		// Exploring that found something is worth another turn.
		fruitful := t.Kind == record.Exploration && t.Progress == coverage.Completed && m.State == coverage.Audited
		return t.Progress.Done() && !fruitful
	})
	wait := func(t coverage.Technique) int {
		switch {
		case t.Kind == record.Exploration:
			return 2
		case t.Progress == coverage.Partial:
			return 1
		}
		return 0
	}
	slices.SortFunc(todo, func(a, b coverage.Technique) int {
		return cmp.Or(wait(a)-wait(b), cmp.Compare(r.merit(b.ID, m.Patterns), r.merit(a.ID, m.Patterns)), cmp.Compare(a.ID, b.ID))
	})
	return todo
}

func (r *Record) merit(technique string, patterns []string) float64 {
	best, hits := 0.0, 0
	for _, p := range patterns {
		prior, ok := r.weights.Techniques[p][technique]
		if !ok {
			prior = 1
		}
		best, hits = max(best, prior), hits+r.hits[[2]string{p, technique}]
	}
	return best + math.Log2(1+float64(hits))
}

func (r *Record) sentence(row Row, lines int) string {
	cues := "no pattern"
	if len(row.Patterns) > 0 {
		named := make([]string, len(row.Patterns))
		for i, p := range row.Patterns {
			if named[i] = p; r.findings[p] > 0 {
				named[i] += " [" + prose.Count(r.findings[p], "finding") + "]"
			}
			if r.known[p] > 0 {
				named[i] += " [" + prose.Count(r.known[p], "known bug") + "]"
			}
		}
		cues = strings.Join(named, ", ")
	}
	next := "nothing is left to try"
	if row.Technique != "" {
		next = "try " + row.Technique + " next"
	}
	return fmt.Sprintf("%s scores %.2f: it shows %s (%.2f), is %s (×%g) and has %s (×%.2f); %s.",
		row.Module, row.Score, cues, row.PatternStrength, strings.ReplaceAll(string(row.Coverage), "-", " "), row.CoverageFactor, prose.Count(lines, "line"), row.SizeBoost, next)
}
