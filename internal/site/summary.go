package site

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"anvil/internal/audit"
	"anvil/internal/coverage"
	"anvil/internal/disclosure"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// summary is what the pages that span targets need of one. The memo keeps it between builds.
type summary struct {
	Name    string
	Verdict audit.Verdict
	Tally   rank.Tally

	Lines       lines
	Open, Grave int
	Rungs       map[record.Rung]int // of findings that were not withdrawn
	Filed       map[int64]amount    // findings, by day
	Rows        []byte              // of the list of findings, as JSON
	Sessions    []sessionRow        // newest first
	Attempts    map[string]rate     // by technique
	Waiting     []review.Item       // the most pressing
	AllWaiting  int
	Uncommitted int
	// The records that the disclosure queue is made from. It changes with the date, so it is not kept itself.
	Reports  []*record.Doc[record.Report]
	Reported []*record.Doc[record.Finding]
	Contact  string

	Pages      []string
	PagesStamp [sha256.Size]byte

	slot  workspace.Slot
	fresh bool
}

func (s *summary) Status() record.TargetStatus { return s.Tally.Target.Status }
func (s *summary) Modules() int                { return len(s.Tally.Modules) }

// Last is when the target was last worked on.
func (s *summary) Last() time.Time {
	if len(s.Sessions) == 0 {
		return time.Time{}
	}
	return s.Sessions[0].Started
}

// lines counts the lines in scope by their module's coverage.
type lines map[coverage.State]int

func (l lines) Total() int {
	return l[coverage.NotStarted] + l[coverage.InProgress] + l[coverage.Audited] + l[coverage.Exhausted]
}

func (l lines) Covered() float64 { return ratio(l[coverage.Audited]+l[coverage.Exhausted], l.Total()) }

type band struct {
	State       coverage.State
	From, Width string
}

func (l lines) Bands() (bands []band) {
	from := 0
	for _, state := range []coverage.State{coverage.Exhausted, coverage.Audited, coverage.InProgress, coverage.NotStarted} {
		if l[state] > 0 {
			bands = append(bands, band{state, length(ratio(from, l.Total())), length(ratio(l[state], l.Total()))})
			from += l[state]
		}
	}
	return bands
}

// rate is how often trying gave a finding.
type rate struct{ Hit, Tried int }

func (r rate) Share() string { return strconv.Itoa(int(100*ratio(r.Hit, r.Tried)+0.5)) + "%" }

func (r rate) with(hit bool) rate {
	if r.Tried++; hit {
		r.Hit++
	}
	return r
}

type sessionRow struct {
	ID, Target, Worker              string
	Outcome                         record.SessionOutcome
	Started                         time.Time
	Spend                           record.Spend
	Findings, Refused, SelfReported int

	root string // the way to the top of the site, from the page that shows it
}

func (s sessionRow) Href() string {
	return s.root + targetFolder(s.Target) + "/sessions/" + url.PathEscape(s.ID) + ".html"
}

func sessionRowOf(s record.Session) sessionRow {
	row := sessionRow{ID: s.ID, Target: s.Target, Worker: s.Worker, Outcome: s.Outcome, Started: s.Started, Spend: s.Spend, Findings: len(s.Findings)}
	for _, a := range s.Attempts {
		if a.Refused {
			row.Refused++
		}
		if a.SelfReported() {
			row.SelfReported++
		}
	}
	return row
}

func (t *studied) summarise(s *summary, r review.Target) {
	s.Tally = rank.TallyOf(t.Dossier, t.ledgers)
	s.Tally.Cover(t.modules)
	s.Lines, s.Rungs, s.Filed, s.Attempts = lines{}, map[record.Rung]int{}, map[int64]amount{}, map[string]rate{}
	s.Waiting, s.AllWaiting, s.Uncommitted = r.Waiting[:min(len(r.Waiting), mostNeeds)], len(r.Waiting), r.Uncommitted
	for _, m := range t.modules {
		s.Lines[m.State] += m.Lines
	}
	counts := map[string]bool{}
	for i, doc := range t.Findings {
		f := doc.Value
		counts[f.ID] = t.ledgers[i].Rung() != record.Unverified && !f.Status.Withdrawn()
		s.count(f, counts[f.ID])
	}
	for _, doc := range slices.Backward(t.Sessions) {
		s.Sessions = append(s.Sessions, sessionRowOf(doc.Value))
		for _, a := range doc.Value.Attempts {
			if a.Outcome == record.Completed || a.Outcome == record.Partial {
				s.Attempts[a.Technique] = s.Attempts[a.Technique].with(slices.ContainsFunc(a.Findings, func(id string) bool { return counts[id] }))
			}
		}
	}
	s.Reports, s.Contact = t.Reports, t.Target.Value.Policy.Contact
	for _, item := range disclosure.Queue([]*workspace.Dossier{t.Dossier}, time.Now()) {
		for _, id := range item.Findings {
			if i, ok := t.index[id]; ok && !slices.Contains(s.Reported, t.Findings[i]) {
				s.Reported = append(s.Reported, t.Findings[i])
			}
		}
	}
}

func (s *summary) count(f record.Finding, backed bool) {
	var groups []string
	if f.Status.Open() {
		s.Open, groups = s.Open+1, append(groups, "open")
		if f.Severity.Height() >= record.Severity("high").Height() {
			s.Grave++
		}
	}
	if !f.Status.Withdrawn() {
		s.Rungs[f.Evidence], groups = s.Rungs[f.Evidence]+1, append(groups, "standing")
	}
	var created string
	if !f.Created.IsZero() {
		s.Filed[dayOf(f.Created)] = s.Filed[dayOf(f.Created)].plus(1, backed)
		created = f.Created.UTC().Format(time.DateOnly)
	}
	// app.js reads these by position. The first sorts as record.ByImportance does.
	order := -10*f.Evidence.Height() - f.Severity.Height()
	if !f.Status.Open() {
		order += 100
	}
	row, _ := json.Marshal([]string{ // strings always encode
		strconv.Itoa(order), f.ID, f.Target, prose.Line(f.Title), string(f.Status), strings.Join(groups, " "), string(f.Evidence), string(f.Severity),
		created, f.Pattern, f.Technique, f.Module, prose.Line(f.Place()), prose.Line(f.Function + " " + f.CWE + " " + join(f.CVEs) + " " + cmp.Or(f.Signature.Kind, f.StaticVerdict)),
	})
	s.Rows = append(append(s.Rows, row...), ",\n"...)
}
