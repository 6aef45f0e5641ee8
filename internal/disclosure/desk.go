package disclosure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Desk changes reports on a person's word. Its callers hold the target's lock.
type Desk struct {
	WS    *workspace.Workspace
	Today time.Time
}

// Edit holds what is to be said of a report. An empty field changes nothing.
type Edit struct {
	Title, Contact, Credit          string
	CVEs, GHSAs                     []string
	Reported, Due, Fixed, Published record.Date
	Add                             []record.Finding
	Remove                          []string         // ids of findings, CVEs and GHSAs
	Retract                         record.EventKind // sent, fixed or published, if it was recorded by mistake
}

// Add starts a report on the findings of e.Add.
func (d Desk) Add(e Edit) (*record.Doc[record.Report], error) {
	first := e.Add[0]
	target, err := d.WS.Target(first.Target)
	if err != nil {
		return nil, err
	}
	r := record.Report{Format: record.Format, ID: workspace.NewReportID(first.Target), Target: first.Target, Title: first.Title, Contact: target.Value.Policy.Contact}
	doc := &record.Doc[record.Report]{Path: workspace.ReportsDir(r.Target) + "/" + r.ID + ".md", Value: r}
	if err := d.apply(&doc.Value, e); err != nil {
		return nil, err
	}
	if n := len(doc.Value.Findings); n > 1 && e.Title == "" {
		doc.Value.Title = countedTitle(n, r.Target)
	}
	return doc, d.save(doc, e)
}

func countedTitle(n int, target string) string { return fmt.Sprintf("%d findings in %s", n, target) }

// Set changes a report. A date that it already has is corrected, in the timeline too.
func (d Desk) Set(doc *record.Doc[record.Report], e Edit) error {
	if err := d.apply(&doc.Value, e); err != nil {
		return err
	}
	return d.save(doc, e)
}

func (d Desk) apply(r *record.Report, e Edit) error {
	r.Title, r.Contact, r.Credit = cmp.Or(prose.Line(e.Title), r.Title), cmp.Or(prose.Line(e.Contact), r.Contact), cmp.Or(prose.Line(e.Credit), r.Credit)
	for _, f := range e.Add {
		if err := d.admit(*r, f); err != nil {
			return err
		}
		r.Findings = withID(r.Findings, f.ID)
	}
	for _, id := range e.CVEs {
		r.CVEs = withID(r.CVEs, strings.ToUpper(strings.TrimSpace(id)))
	}
	for _, id := range e.GHSAs {
		r.GHSAs = withID(r.GHSAs, strings.Replace(strings.ToLower(strings.TrimSpace(id)), "ghsa", "GHSA", 1))
	}
	for _, id := range e.Remove {
		before := len(r.Findings) + len(r.CVEs) + len(r.GHSAs)
		for _, list := range []*[]string{&r.Findings, &r.CVEs, &r.GHSAs} {
			*list = without(*list, id)
		}
		if len(r.Findings)+len(r.CVEs)+len(r.GHSAs) == before {
			return failure.Input("%s does not name %s", r.ID, id).Hint("give the whole id of one of its findings, CVEs or GHSAs")
		}
	}
	if len(r.Findings) == 0 {
		return failure.Input("a report covers at least one finding")
	}
	if e.Retract != "" {
		date := milestone(r, e.Retract)
		if date == nil || *date == "" {
			return failure.Input("%s has no %s date to take back", r.ID, e.Retract)
		}
		if *date = ""; e.Retract == record.EventSent {
			r.Due = ""
		}
		for i, event := range r.Timeline {
			if event.Kind == e.Retract {
				r.Timeline[i] = record.Event{Date: event.Date, Kind: record.EventNote, Note: strings.TrimSpace("Recorded as " + string(event.Kind) + " by mistake. " + event.Note)}
			}
		}
	}
	if e.Reported != "" && (r.Due == "" || r.Due == DefaultDue(r.Reported)) {
		r.Due = DefaultDue(e.Reported)
	}
	r.Due = cmp.Or(e.Due, r.Due)
	for _, event := range []record.Event{{Kind: record.EventSent, Date: e.Reported}, {Kind: record.EventFixed, Date: e.Fixed}, {Kind: record.EventPublished, Date: e.Published}} {
		if event.Date == "" {
			continue
		}
		if err := d.past(event.Date); err != nil {
			return err
		}
		*milestone(r, event.Kind) = event.Date
		if i := slices.IndexFunc(r.Timeline, func(old record.Event) bool { return old.Kind == event.Kind }); i >= 0 {
			r.Timeline[i].Date = event.Date
		} else {
			r.Timeline = append(r.Timeline, event)
		}
	}
	return nil
}

func withID(ids []string, id string) []string {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}

func without(ids []string, removed ...string) []string {
	return slices.DeleteFunc(ids, func(id string) bool {
		return slices.ContainsFunc(removed, func(typed string) bool { return strings.EqualFold(typed, id) })
	})
}

// admit lets a finding go to several contacts, such as upstream and a distribution, but to each once.
func (d Desk) admit(r record.Report, f record.Finding) error {
	if f.Target != r.Target {
		return failure.Input("%s is not a finding of %s", f.ID, r.Target).Hint("a report goes to one target's maintainers")
	}
	if f.Status.Withdrawn() {
		return failure.Input("%s is %s, so it is not to be reported", f.ID, f.Status).Hint("`anvil finding show %s` says why", f.ID)
	}
	others, _ := d.WS.Reports(r.Target)
	for _, other := range workspace.Values(others) {
		if other.ID != r.ID && other.Contact == r.Contact && slices.Contains(other.Findings, f.ID) {
			return failure.Input("%s is already in the report %s", f.ID, other.ID).Hint("to tell someone else as well, name them with --contact")
		}
	}
	return nil
}

// past allows a day, since the other side may be in a later time zone.
func (d Desk) past(date record.Date) error {
	if date > record.DateOf(d.Today.AddDate(0, 0, 1)) {
		return failure.Input("%s is in the future", date).Hint("a report records what has happened; only its deadline lies ahead")
	}
	return nil
}

// Record adds an event to the timeline. The first sent, fixed or published also sets that date.
// Days, in place of e.Due, counts from the deadline that an extension moves, or from the sending.
func (d Desk) Record(doc *record.Doc[record.Report], e record.Event, days int) error {
	r := &doc.Value
	e.Date = cmp.Or(e.Date, record.DateOf(d.Today))
	if err := d.past(e.Date); err != nil {
		return err
	}
	starts := e.Kind == record.EventSent && r.Reported == ""
	from := cmp.Or(r.Due, DefaultDue(r.Reported))
	if starts {
		from = e.Date
	}
	if days != 0 {
		e.Due = record.DateOf(from.Time().AddDate(0, 0, days))
	}
	switch {
	case r.Reported == "" && !starts && e.Kind != record.EventNote:
		return failure.Input("%s has not been sent", r.ID).Hint("record that first: `anvil report event %s sent --date DATE`", r.ID)
	case e.Due != "" && !starts && e.Kind != record.EventExtension:
		return failure.Input("only the first sending and an extension set a deadline")
	case e.Kind == record.EventExtension && e.Due <= from:
		return failure.Input("an extension needs a deadline after the present one, %s", from).Hint("give --due DATE or --days N")
	case e.Kind == record.EventNote && strings.TrimSpace(e.Note) == "":
		return failure.Input("a note needs its text").Hint("give it with --note")
	case starts:
		r.Due = DefaultDue(e.Date)
	}
	r.Due = cmp.Or(e.Due, r.Due)
	if date := milestone(r, e.Kind); date != nil && *date == "" {
		*date = e.Date
	}
	r.Timeline = append(r.Timeline, e)
	var said record.Report
	if date := milestone(&said, e.Kind); date != nil {
		*date = e.Date
	}
	return d.save(doc, Edit{Reported: said.Reported, Fixed: said.Fixed, Published: said.Published})
}

// save writes the report before its findings. Only what e says moves them, so a status that a
// person has corrected stays as they put it.
func (d Desk) save(doc *record.Doc[record.Report], e Edit) error {
	r := &doc.Value
	slices.SortStableFunc(r.Timeline, func(a, b record.Event) int { return cmp.Compare(a.Date, b.Date) })
	if _, err := doc.Render(); err != nil {
		return workspace.Refused(err)
	}
	var problems record.Problems
	CheckDates(*r, func(field, format string, args ...any) {
		problems = append(problems, doc.Locator().At(field, format, args...))
	})
	if problems != nil {
		return workspace.Refused(problems)
	}
	paths := make([]string, len(r.Findings))
	for i, id := range r.Findings {
		paths[i] = workspace.FindingPath(record.Finding{Target: r.Target, ID: id})
		if _, err := workspace.Read[record.Finding](d.WS.Reader, paths[i]); err != nil {
			return err
		}
	}
	if err := workspace.Save(d.WS, doc); err != nil {
		return err
	}
	for _, path := range paths {
		_, err := workspace.Update(d.WS, path, func(f *record.Finding) {
			f.CVEs = without(f.CVEs, e.Remove...)
			follow(f, *r, e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// follow moves a finding on, or back if a date is retracted. One that was withdrawn stays so.
func follow(f *record.Finding, r record.Report, e Edit) {
	if len(r.Findings) == 1 { // among several, only a person can say whose a CVE is
		for _, id := range r.CVEs {
			f.CVEs = withID(f.CVEs, id)
		}
	}
	added := slices.ContainsFunc(e.Add, func(other record.Finding) bool { return other.ID == f.ID })
	earlier := record.Confirmed
	for _, step := range []struct {
		kind       record.EventKind
		date, said record.Date
		status     record.Status
	}{
		{record.EventSent, r.Reported, e.Reported, record.Reported}, {record.EventFixed, r.Fixed, e.Fixed, record.Fixed},
		{record.EventPublished, r.Published, e.Published, record.Published},
	} {
		behind := slices.Index(record.Statuses, f.Status) < slices.Index(record.Statuses, step.status)
		switch {
		case step.kind == e.Retract && f.Status == step.status:
			f.Status = earlier
		case behind && (step.said != "" || added && step.date != ""):
			f.Status = step.status
		}
		if step.date != "" {
			earlier = step.status
		}
	}
}
