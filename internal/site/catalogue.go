package site

import (
	"slices"

	"anvil/internal/coverage"
	"anvil/internal/record"
)

type catalogueView struct {
	Patterns   []*patternView
	Techniques []*techniqueView
	Finders    []string // the techniques that have found anything
	Matrix     []finderRow
}

type patternView struct {
	*record.Doc[record.Pattern]
	Strength         float64
	Tagged, Findings int
	Rate             rate
}

type techniqueView struct {
	*record.Doc[record.Technique]
	Findings int
	Rate     rate
}

type finderRow struct {
	Pattern string
	Cells   []finderCell
}

type finderCell struct {
	Technique   string
	Count, Heat int
}

// hitRecord is what the findings that count say of patterns and techniques.
type hitRecord struct {
	byPattern, byTechnique, tagged map[string]int
	pairs                          map[[2]string]int // by pattern and technique
	modules, attempts              map[string]rate   // by pattern, and by technique
}

func (h *hitRecord) add(s *summary) {
	found := map[[2]string]bool{}
	for _, f := range s.Tally.Findings {
		if !f.Status.Withdrawn() {
			h.byPattern[f.Pattern]++
			h.byTechnique[f.Technique]++
			h.pairs[[2]string{f.Pattern, f.Technique}]++
			found[[2]string{f.Pattern, f.Module}] = true
		}
	}
	for _, m := range s.Tally.Modules {
		for _, p := range slices.Compact(slices.Sorted(slices.Values(m.Patterns))) {
			h.tagged[p]++
			if hit := found[[2]string{p, m.Name}]; hit || m.State != coverage.NotStarted {
				h.modules[p] = h.modules[p].with(hit)
			}
		}
	}
	for technique, r := range s.Attempts {
		h.attempts[technique] = rate{h.attempts[technique].Hit + r.Hit, h.attempts[technique].Tried + r.Tried}
	}
}

func (a *across) cataloguePages() []page {
	h := hitRecord{map[string]int{}, map[string]int{}, map[string]int{}, map[[2]string]int{}, map[string]rate{}, map[string]rate{}}
	for _, s := range a.targets {
		h.add(s)
	}
	var pages []page
	var v catalogueView
	for _, doc := range a.catalogue.Patterns {
		id := doc.Value.ID
		view := &patternView{doc, a.record.Strength(id), h.tagged[id], h.byPattern[id], h.modules[id]}
		v.Patterns, pages = append(v.Patterns, view), append(pages, page{"patterns/" + id + ".html", doc.Value.Title, "Patterns", "pattern", view})
	}
	for _, doc := range a.catalogue.Techniques {
		id := doc.Value.ID
		view := &techniqueView{doc, h.byTechnique[id], h.attempts[id]}
		v.Techniques, pages = append(v.Techniques, view), append(pages, page{"techniques/" + id + ".html", doc.Value.Title, "Patterns", "technique", view})
	}
	slices.SortStableFunc(v.Patterns, func(a, b *patternView) int { return b.Findings - a.Findings })
	slices.SortStableFunc(v.Techniques, func(a, b *techniqueView) int { return b.Findings - a.Findings })
	v.cross(h.pairs)
	return append(pages, page{"catalogue.html", "Patterns and techniques", "Patterns", "catalogue", v})
}

// cross fills in the matrix, for the patterns and techniques that have met.
func (v *catalogueView) cross(pairs map[[2]string]int) {
	most, met := 0, map[string]bool{}
	for _, t := range v.Techniques {
		finds := false
		for _, p := range v.Patterns {
			if n := pairs[[2]string{p.Value.ID, t.Value.ID}]; n > 0 {
				most, met[p.Value.ID], finds = max(most, n), true, true
			}
		}
		if finds {
			v.Finders = append(v.Finders, t.Value.ID)
		}
	}
	const hottest = 3
	for _, p := range v.Patterns {
		if !met[p.Value.ID] {
			continue
		}
		row := finderRow{Pattern: p.Value.ID}
		for _, technique := range v.Finders {
			n := pairs[[2]string{row.Pattern, technique}]
			row.Cells = append(row.Cells, finderCell{technique, n, (hottest*n + most - 1) / most})
		}
		v.Matrix = append(v.Matrix, row)
	}
}
