// Package disclosure keeps the record of what a person told a target's maintainers, and drafts what
// they might say. It sends nothing.
package disclosure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// State is where an item stands. A maintainer's answer is a state too, under its event's name.
type State string

// The states, in the order of the queue.
const (
	Overdue      State = "overdue"
	Waiting      State = "waiting"
	Disputed     State = State(record.EventDisputed)
	WillNotFix   State = State(record.EventWillNotFix)
	AlreadyKnown State = State(record.EventAlreadyKnown)
	Fixed        State = "fixed"
	Draft        State = "draft"
	Unreported   State = "unreported"
	Published    State = "published"
)

// Item is one row of the queue: a report, or a finding that is ready for one.
type Item struct {
	ID        string          `json:"id"` // the report's, or the finding's if the state is Unreported
	Target    string          `json:"target"`
	Title     string          `json:"title"`
	State     State           `json:"state"`
	Findings  []string        `json:"findings"`
	Severity  record.Severity `json:"severity"` // of the gravest finding
	Contact   string          `json:"contact"`
	Reported  record.Date     `json:"reported"`
	Due       record.Date     `json:"due"`
	Fixed     record.Date     `json:"fixed"`
	Published record.Date     `json:"published"`
	DaysLeft  *int            `json:"days_left"` // negative when overdue; nil when no deadline runs
	CVEs      []string        `json:"cves"`
	GHSAs     []string        `json:"ghsas"`
	Sentence  string          `json:"sentence"`
	Path      string          `json:"path"` // of the record, from the workspace's root
}

// Queue lists the reports, and the signed-off or confirmed findings that none covers. Deadlines come
// first, the earliest at the top; then what is yet to be sent, gravest first; then what is public.
func Queue(dossiers []*workspace.Dossier, today time.Time) []Item {
	items := []Item{}
	for _, d := range dossiers {
		covered := map[string]bool{}
		for _, doc := range d.Reports {
			items = append(items, ItemOf(doc, d.Findings, today))
			for _, id := range doc.Value.Findings {
				covered[id] = true
			}
		}
		for _, doc := range d.Findings {
			if f := doc.Value; !covered[f.ID] && awaitsReport(f) {
				items = append(items, unreported(d, doc))
			}
		}
	}
	slices.SortFunc(items, func(a, b Item) int {
		if a.DaysLeft != nil && b.DaysLeft != nil && *a.DaysLeft != *b.DaysLeft {
			return *a.DaysLeft - *b.DaysLeft
		}
		return cmp.Or(a.band()-b.band(), cmp.Compare(b.Published, a.Published), b.Severity.Height()-a.Severity.Height(), cmp.Compare(a.ID, b.ID))
	})
	return items
}

func (i Item) band() int {
	switch {
	case i.DaysLeft != nil:
		return 0
	case i.State == Published:
		return 2
	}
	return 1
}

func awaitsReport(f record.Finding) bool {
	return f.Status == record.Confirmed || f.Evidence == record.DisclosureReady && f.Status.Open() && f.Status != record.Reported
}

func unreported(d *workspace.Dossier, doc *record.Doc[record.Finding]) Item {
	f := doc.Value
	item := Item{
		ID: f.ID, Target: d.Name, Title: f.Title, State: Unreported, Findings: []string{f.ID}, Severity: f.Severity,
		CVEs: append([]string{}, f.CVEs...), GHSAs: []string{}, Path: doc.Path, Sentence: "Confirmed, and in no report yet.",
	}
	if f.Evidence == record.DisclosureReady {
		item.Sentence = "Signed off, and in no report yet."
	}
	if d.Target != nil {
		item.Contact = d.Target.Value.Policy.Contact
	}
	return item
}

// ItemOf says where one report stands, given its target's findings.
func ItemOf(doc *record.Doc[record.Report], findings []*record.Doc[record.Finding], today time.Time) Item {
	r := doc.Value
	item := Item{
		ID: r.ID, Target: r.Target, Title: r.Title, Findings: r.Findings, Contact: r.Contact, Path: doc.Path,
		Reported: r.Reported, Due: r.Due, Fixed: r.Fixed, Published: r.Published,
		CVEs: append([]string{}, r.CVEs...), GHSAs: append([]string{}, r.GHSAs...),
	}
	for _, f := range findings {
		if slices.Contains(r.Findings, f.Value.ID) && f.Value.Severity.Height() > item.Severity.Height() {
			item.Severity = f.Value.Severity
		}
	}
	switch {
	case r.Published != "":
		item.State, item.Sentence = Published, fmt.Sprintf("Published on %s.", r.Published)
		return item
	case r.Reported == "":
		item.State, item.Sentence = Draft, "Drafted, and not yet sent."
		return item
	}
	var news string
	item.State, news = standing(r)
	item.Due = cmp.Or(r.Due, DefaultDue(r.Reported))
	left := int((item.Due.Time().Unix() - record.DateOf(today).Time().Unix()) / (24 * 60 * 60))
	clock := fmt.Sprintf("due in %s, on %s", prose.Count(left, "day"), item.Due)
	if left == 0 {
		clock = "due today"
	} else if left < 0 {
		item.State, clock = Overdue, fmt.Sprintf("overdue by %s, since %s", prose.Count(-left, "day"), item.Due)
	}
	item.DaysLeft, item.Sentence = &left, fmt.Sprintf("Sent on %s; %s; %s.", r.Reported, news, clock)
	return item
}

// DefaultDue is the deadline of a report that names none: 90 days on.
func DefaultDue(reported record.Date) record.Date {
	return record.DateOf(reported.Time().AddDate(0, 0, 90))
}

var answers = map[record.EventKind]string{
	record.EventDisputed: "disputed on %s", record.EventWillNotFix: "declined as will-not-fix on %s", record.EventAlreadyKnown: "called already known on %s",
}

// standing gives the maintainers' last position. A plain reply does not take a position back.
func standing(r record.Report) (State, string) {
	if r.Fixed != "" {
		return Fixed, fmt.Sprintf("fixed on %s and not yet published", r.Fixed)
	}
	state, news := Waiting, "no reply yet"
	for _, e := range r.Timeline {
		if words, ok := answers[e.Kind]; ok {
			state, news = State(e.Kind), fmt.Sprintf(words, e.Date)
		} else if e.Kind == record.EventReply && state == Waiting {
			news = fmt.Sprintf("last reply on %s", e.Date)
		}
	}
	return state, news
}
