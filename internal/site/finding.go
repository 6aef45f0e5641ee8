package site

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/disclosure"
	"anvil/internal/findings"
	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// How much of each list a finding's page shows.
const (
	mostFrames    = 24
	mostExcerpts  = 5
	mostRelatives = 12
)

// verdicts say what each rung shows, and no more.
var verdicts = map[record.Rung]string{
	record.Unverified:      "Nothing has been shown. This is a suspicion.",
	record.StaticOnly:      "The program graph supports it. No run has shown it.",
	record.Reproduced:      "A harness reproduces the fault on anvil's own build. It has not been shown through a public interface.",
	record.PublicAPI:       "The fault is reached through the public interface, in a release build.",
	record.RealApplication: "A real program that uses the target shows the fault, given only the input.",
	record.PlatformShown:   "A stock program with no sanitizer dies on the input, and not on the control.",
	record.DisclosureReady: "A person has signed it off. Each executed rung held, or is waived with a reason.",
}

type findingView struct {
	ID, Target, Title string
	Chips             template.HTML
	Verdict, Cause    string
	Cautions          []string
	Primary           string
	Next              template.HTML
	Replay            string
	Steps             []step
	Flavours          []record.FlavourSeen
	Consumers         []record.ConsumerRun
	Frames            []frame
	MoreFrames        int
	OtherSource       bool
	Reachability      string
	CallPath          []string
	Entry             string
	Notes             string
	Receipts          []receiptView
	Relatives         []relative
	MoreRelatives     int
	History           []event
	Facts             facts
}

type frame struct {
	Function, Place string
	Source          template.HTML
}

type relative struct{ Kind, ID, Title string }

type event struct {
	Time, Subject, By string
	Changes           []string
}

func (t *studied) findingView(i int) *findingView {
	doc := t.Findings[i]
	f, d := &doc.Value, findings.Describe(doc, t.Target.Value, t.ledgers[i], t.kin(&doc.Value))
	v := &findingView{
		ID: f.ID, Target: f.Target, Title: f.Title, Chips: chip(f.Status) + chip(f.Severity) + rung(f.Evidence) + label("place", "", f.Place()),
		Verdict: verdicts[f.Evidence], Cause: f.Cause, Cautions: cautions(&d), Primary: f.DuplicateOf, Replay: "anvil verify " + f.ID,
		Steps: ladder(&d), Reachability: f.Reachability, CallPath: f.CallPath, Notes: doc.Body,
		Receipts: receiptViews(d.Ledger), History: events(t.stories[f.ID]), Facts: t.factsOf(f),
	}
	for _, hint := range disclosure.Hints(*f, t.Advisories) {
		v.Cautions = append(v.Cautions, fmt.Sprintf("It resembles the known bug %s, %s (%s).", hint.Advisory, hint.Title, hint.Why))
	}
	if f.Status.Open() {
		v.Next = quoted(d.Next)
	}
	if f.Entry.Function != "" {
		v.Entry = "The entry point, " + f.Entry.Function + ", has not been shown to be public."
		if f.Entry.Public {
			v.Entry = "The entry point, " + f.Entry.Function + ", is public."
		}
	}
	consumed, _ := d.Ledger.Latest(record.Check(record.RealApplication))
	shown, ok := d.Ledger.Held(record.Reproduced)
	if !ok {
		shown, _ = d.Ledger.Held(record.StaticOnly)
	}
	v.Flavours, v.Consumers, v.OtherSource = shown.Flavours, consumed.Consumers, shown.Hashes.Source != t.Target.Value.Pin.Digest
	v.Frames, v.MoreFrames = framesOf(shown.Stack), max(len(shown.Stack)-mostFrames, 0)
	for k, at := range shown.Stack[:min(len(shown.Stack), mostExcerpts)] {
		// Recursion would show the same lines again.
		if !v.OtherSource && !slices.Contains(shown.Stack[:k], at) {
			v.Frames[k].Source = t.source.excerpt(at.File, at.Line, max(4-2*k, 1))
		}
	}
	for _, group := range []struct {
		kind string
		ids  []string
	}{{"primary", []string{f.DuplicateOf}}, {"duplicate", d.Duplicates}, {"distinct", f.DistinctFrom}, {"similar", d.Similar}} {
		for _, id := range group.ids {
			if k, ok := t.index[id]; ok && len(v.Relatives) < mostRelatives {
				v.Relatives = append(v.Relatives, relative{group.kind, id, t.Findings[k].Value.Title})
			} else if ok {
				v.MoreRelatives++
			}
		}
	}
	return v
}

func framesOf(stack []record.Frame) (frames []frame) {
	for _, at := range stack[:min(len(stack), mostFrames)] {
		frames = append(frames, frame{Function: at.Function, Place: record.Finding{File: at.File, Line: at.Line}.Place()})
	}
	return frames
}

func unscoped(function string) string { return function[strings.LastIndexByte(function, ':')+1:] }

// kin lists the findings that could be related to f, so that a target's are not compared in every pair.
// A similar one has the same top frame or shares two, so it is never known by the commonest of the others alone.
func (t *studied) kin(f *record.Finding) []record.Finding {
	groups := make([][]int, len(f.Signature.Frames))
	for i, frame := range f.Signature.Frames {
		groups[i] = t.byFrame[unscoped(frame)]
	}
	if len(groups) > 1 && f.Signature.Kind != string(crash.StackOverflow) {
		slices.SortFunc(groups[1:], func(a, b []int) int { return len(a) - len(b) })
		groups = groups[:len(groups)-1]
	}
	near := slices.Concat(append(groups, t.copiesOf[f.ID])...)
	slices.Sort(near)
	near = slices.Compact(near)
	kin := make([]record.Finding, len(near))
	for i, k := range near {
		kin[i] = t.Findings[k].Value
	}
	return kin
}

func cautions(d *findings.Detail) (all []string) {
	if d.Reason != "" {
		all = append(all, "The reason given: "+d.Reason)
	}
	if d.ProposedFixed {
		all = append(all, "The fault is gone at the present pin, so it is proposed as fixed.")
	} else if d.Stale {
		all = append(all, "Stale: the pin or the recipe has moved since this was shown.")
	}
	shown, _ := d.Ledger.Held(record.Reproduced)
	if shown.Flaky {
		all = append(all, fmt.Sprintf("Flaky: it showed in %d of %d runs.", shown.Hits, shown.Runs))
	}
	if shown.RecipeChangedIn != "" {
		all = append(all, "It was shown with a recipe that an agent had changed, and no person had accepted.")
	}
	return all
}

func cvss(vector string) string {
	if score, err := disclosure.Score(vector); err == nil {
		return strconv.FormatFloat(score, 'f', 1, 64) + " " + vector
	}
	return vector
}

func (t *studied) factsOf(f *record.Finding) facts {
	fs := make(facts, 0, 12)
	fs.add("Where", f.Place())
	fs.add("Function", f.Function)
	fs.add("Weakness", f.CWE)
	if f.CVSS != "" {
		fs.add("CVSS", cvss(f.CVSS))
	}
	fs.add("CVE", join(f.CVEs))
	fs.add("Static verdict", words(f.StaticVerdict))
	fs.add("Imported from", f.Imported)
	fs.add("Configuration", f.Config)
	fs.link("Module", f.Module, "index.html#matrix")
	fs.link("Pattern", f.Pattern, "../../patterns/"+f.Pattern+".html")
	fs.link("Technique", f.Technique, "../../techniques/"+f.Technique+".html")
	fs.link("Research session", f.Session, "sessions/"+url.PathEscape(f.Session)+".html")
	for _, doc := range t.Reports {
		if slices.Contains(doc.Value.Findings, f.ID) {
			fs.link("Report", doc.Value.ID, doc.Value.ID+".html")
		}
	}
	if !f.Created.IsZero() {
		fs.add("Filed", when(f.Created))
	}
	fs.add("Its files", strings.Join(strings.Fields(f.Driver+" "+f.Input+" "+f.Control), ", "))
	fs.add("Record", workspace.FindingPath(*f))
	return fs
}

// events tells a finding's history, newest first.
func events(story []review.Event) (told []event) {
	for _, e := range slices.Backward(story) {
		var changes []string
		for _, c := range e.Fields {
			brief := func(text string) string { return cmp.Or(prose.Clip(prose.Line(text), 120), "nothing") }
			switch {
			case e.Record == history.Added && c.Field != "status" && c.Field != "evidence":
			case e.Record == history.Added:
				changes = append(changes, c.Field+": "+brief(c.New))
			case c.Field == "body":
				changes = append(changes, "the notes changed")
			default:
				changes = append(changes, c.Field+": "+brief(c.Old)+" → "+brief(c.New))
			}
		}
		if len(e.Receipts) > 0 {
			changes = append(changes, prose.Count(len(e.Receipts), "receipt")+" added")
		}
		for _, file := range e.Files {
			if e.Record != history.Added {
				changes = append(changes, file.Name+" "+string(file.Kind))
			}
		}
		if e.Unreadable != "" {
			changes = append(changes, "the record could not be read: "+e.Unreadable)
		}
		told = append(told, event{when(e.When), e.Subject, e.Who + ", in " + prose.Rev(e.Commit), changes})
	}
	return told
}
