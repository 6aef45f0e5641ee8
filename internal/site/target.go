package site

import (
	"context"
	"slices"

	"anvil/internal/coverage"
	"anvil/internal/disclosure"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// How much of each list a target's page shows in full.
const (
	mostFindings = 12
	mostHandoffs = 3
)

func targetFolder(name string) string { return "targets/" + name }

// studied is one target whose audit held, with all that its pages are made from.
type studied struct {
	*builder
	*workspace.Dossier
	ledgers  []*receipt.Ledger
	modules  []coverage.Module
	source   *listings
	index    map[string]int   // of findings, by id
	byFrame  map[string][]int // findings, by each function in their signature
	copiesOf map[string][]int // duplicates, by their primary
}

func (b *builder) study(ctx context.Context, d *workspace.Dossier, ledgers []*receipt.Ledger) (*studied, error) {
	tree, err := b.ws.Tree(ctx, d.Target.Value)
	if err != nil {
		return nil, err
	}
	t := &studied{
		builder: b, Dossier: d, ledgers: ledgers, source: &listings{tree: tree},
		modules: coverage.Of(d.Target.Value, tree, workspace.Values(d.Sessions), workspace.Values(b.pass.Catalogue.Techniques)),
		index:   map[string]int{}, byFrame: map[string][]int{}, copiesOf: map[string][]int{},
	}
	for i, doc := range d.Findings {
		f := &doc.Value
		t.index[f.ID], t.copiesOf[f.DuplicateOf] = i, append(t.copiesOf[f.DuplicateOf], i)
		if f.Status == record.Duplicate {
			continue // its primary stands for it
		}
		for _, frame := range f.Signature.Frames {
			t.byFrame[unscoped(frame)] = append(t.byFrame[unscoped(frame)], i)
		}
	}
	return t, nil
}

// render stages the target's pages, and lists them.
func (t *studied) render(s *summary) ([]string, error) {
	dir := targetFolder(t.Name) + "/"
	pages := []page{{dir + "index.html", t.Name, "Targets", "target", t.targetView(s)}}
	for _, doc := range t.Sessions {
		v := doc.Value
		pages = append(pages, page{dir + "sessions/" + v.ID + ".html", v.Worker + " on " + t.Name, "Sessions", "session", sessionView{v, sessionRowOf(v), t.rowsOf(v.Findings, "../"), doc.Body}})
	}
	for _, doc := range t.Reports {
		v := doc.Value
		if v.Due == "" && v.Reported != "" {
			v.Due = disclosure.DefaultDue(v.Reported)
		}
		pages = append(pages, page{dir + v.ID + ".html", v.Title, "Disclosure", "report", reportView{v, t.rowsOf(v.Findings, ""), doc.Body}})
	}
	names := make([]string, len(pages)+len(t.Findings))
	return names, t.out.render(len(names), func(i int) (p page) {
		if i < len(pages) {
			p = pages[i]
		} else {
			v := t.findingView(i - len(pages))
			p = page{dir + v.ID + ".html", v.Title, "Findings", "finding", v}
		}
		names[i] = p.file
		return p
	})
}

type sessionView struct {
	record.Session
	Row   sessionRow
	Found []findingRow
	Notes string
}

type reportView struct {
	record.Report
	Covers []findingRow
	Notes  string
}

type findingRow struct {
	*record.Finding
	Href string
}

func (t *studied) rowsOf(ids []string, dir string) (rows []findingRow) {
	for _, id := range ids {
		if i, ok := t.index[id]; ok {
			rows = append(rows, findingRow{&t.Findings[i].Value, dir + id + ".html"})
		}
	}
	slices.SortFunc(rows, func(a, b findingRow) int { return record.ByImportance(*a.Finding, *b.Finding) })
	return rows
}

type targetView struct {
	record.Target
	Summary                *summary
	Revision, Notes        string
	Tiles                  []tile
	OutOfScope             []record.Module
	Techniques             []string
	Covered                []moduleRow
	Handoffs               []handoff
	Findings, MoreFindings []findingRow
	Advisories             []record.Advisory
	Sessions               []sessionRow
}

type handoff struct {
	sessionRow
	Text string
}

type moduleRow struct {
	coverage.Module
	Cells    []progressCell
	Findings int
}

type progressCell struct {
	Progress     coverage.Progress // "" where the technique is not meant for the module
	Mark, Label  string
	SelfReported bool
}

var marks = map[coverage.Progress]string{coverage.Completed: "✓", coverage.Partial: "◐", coverage.Reopened: "↻", coverage.NotApplicable: "–"}

func (t *studied) targetView(s *summary) targetView {
	target := t.Target.Value
	v := targetView{
		Target: target, Summary: s, Notes: t.Target.Body, Tiles: treemap(t.modules), Advisories: workspace.Values(t.Advisories),
		Revision:   target.Pin.Short(),
		OutOfScope: slices.DeleteFunc(slices.Clone(target.Modules), record.Module.InScope),
	}
	ids, found := make([]string, len(t.Findings)), map[string]int{}
	for i, doc := range t.Findings {
		ids[i] = doc.Value.ID
		found[doc.Value.Module]++
	}
	v.Findings = t.rowsOf(ids, "")
	if len(v.Findings) > mostFindings {
		v.Findings, v.MoreFindings = v.Findings[:mostFindings], v.Findings[mostFindings:]
	}
	for i, row := range s.Sessions {
		row.root = "../../"
		v.Sessions = append(v.Sessions, row)
		if text := t.Sessions[len(t.Sessions)-1-i].Value.Handoff; text != "" && len(v.Handoffs) < mostHandoffs {
			v.Handoffs = append(v.Handoffs, handoff{row, text})
		}
	}
	for _, m := range t.modules {
		for _, technique := range m.Techniques {
			v.Techniques = append(v.Techniques, technique.ID)
		}
	}
	slices.Sort(v.Techniques)
	v.Techniques = slices.Compact(v.Techniques)
	unwitnessed := t.unwitnessed()
	for _, m := range t.modules {
		row := moduleRow{m, make([]progressCell, len(v.Techniques)), found[m.Name]}
		for _, technique := range m.Techniques {
			cell := progressCell{technique.Progress, marks[technique.Progress], words(technique.Progress), technique.Progress != coverage.Untried && unwitnessed[[2]string{m.Name, technique.ID}]}
			if technique.Share > 0 {
				cell.Mark += " " + percent(technique.Share)
			}
			row.Cells[slices.Index(v.Techniques, technique.ID)] = cell
		}
		v.Covered = append(v.Covered, row)
	}
	return v
}

// unwitnessed tells, by module and technique, where every attempt that counts was self-reported.
func (t *studied) unwitnessed() map[[2]string]bool {
	only := map[[2]string]bool{}
	for _, doc := range t.Sessions {
		for _, a := range doc.Value.Attempts {
			key := [2]string{a.Module, a.Technique}
			if so, seen := only[key]; a.Outcome == record.Completed || a.Outcome == record.Partial {
				only[key] = a.SelfReported() && (so || !seen)
			}
		}
	}
	return only
}
