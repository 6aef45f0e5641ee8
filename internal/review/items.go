package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Kind is why an item waits.
type Kind string

// The kinds, in the order that they are taken. A recipe is first because the findings rest on it.
const (
	Recipe    Kind = "recipe"    // an agent changed it
	Accepted  Kind = "accepted"  // a finding that no person has decided on
	Fixed     Kind = "fixed"     // a finding whose fault is gone at the present pin
	Proposal  Kind = "proposal"  // public headers and consumers
	Notes     Kind = "notes"     // agents' edits and not-applicable attempts, refusals and failures, not yet seen
	Candidate Kind = "candidate" // new, or left open by a worker
)

var kinds = []Kind{Recipe, Accepted, Fixed, Proposal, Notes, Candidate}

// Item is one thing that waits for a person.
type Item struct {
	Kind     Kind            `json:"kind"`
	Target   string          `json:"target"`
	Finding  string          `json:"finding,omitempty"`
	Title    string          `json:"title"`
	Evidence record.Rung     `json:"evidence,omitempty"`
	Severity record.Severity `json:"severity,omitempty"`
	Details  []string        `json:"details,omitempty"`
	// Proposals are the headers and consumers, by the names that a Ruling takes.
	Proposals []string `json:"proposals,omitempty"`
	// Sessions are those that the notes come from.
	Sessions []string `json:"sessions,omitempty"`
	// Deferred is set if the person put it off, with any Reason.
	Deferred bool   `json:"deferred,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Command settles it, in the likeliest way.
	Command string `json:"command"`
}

func byUrgency(a, b Item) int {
	place := func(it Item) int {
		if it.Deferred {
			return len(kinds) + slices.Index(kinds, it.Kind)
		}
		return slices.Index(kinds, it.Kind)
	}
	return cmp.Or(place(a)-place(b), b.Severity.Height()-a.Severity.Height(), b.Evidence.Height()-a.Evidence.Height())
}

func (t *targetReview) targetItems() {
	v := t.dossier.Target.Value
	if v.Build.ChangedIn != "" {
		t.Waiting = append(t.Waiting, Item{
			Kind: Recipe, Target: t.Name, Title: "an agent changed the recipe, in session " + v.Build.ChangedIn, Command: "anvil target accept " + t.Name + " --recipe",
		})
	}
	it := Item{Kind: Proposal, Target: t.Name, Proposals: proposals(v), Command: "anvil target accept " + t.Name}
	for _, header := range v.Proposed.PublicHeaders {
		it.Details = append(it.Details, "public header "+header)
	}
	for _, c := range v.Proposed.Consumers {
		it.Details = append(it.Details, "consumer "+describeConsumer(c))
	}
	if len(it.Details) > 0 {
		it.Title = "an agent proposed " + prose.Count(len(it.Details), "addition") + " to what counts as public"
		t.Waiting = append(t.Waiting, it)
	}
}

func describeConsumer(c record.Consumer) string {
	return strings.TrimSpace(fmt.Sprintf("%s: %s %s", c.Name, cmp.Or(c.Tool, strings.Join(c.Sources, " ")), shellquote.Join(c.Args...)))
}

func (t *targetReview) findingItems() {
	deferrals := map[string]record.Decision{}
	for _, doc := range t.dossier.Sessions {
		for _, d := range doc.Value.Decisions {
			if d.Action == record.Deferred {
				deferrals[d.Subject] = d
			}
		}
	}
	for _, doc := range t.dossier.Findings {
		f := doc.Value
		if t.damaged[doc.Path] || !f.Status.Open() {
			continue
		}
		it := Item{Target: t.Name, Finding: f.ID, Title: f.Title, Evidence: f.Evidence, Severity: f.Severity, Command: "anvil review accept " + f.ID}
		switch {
		case t.proposedFixed(f):
			it.Kind = Fixed
		case f.Status == record.Accepted:
			it.Kind = Accepted
		case f.Status == record.Candidate && (t.changed[doc.Path] == history.Added || deferrals[f.ID].Action != "" || t.lostRung(f.ID) || strings.HasPrefix(f.Reason, record.LeftOpen)):
			it.Kind, it.Command = Candidate, "anvil finding show "+f.ID
		default:
			continue
		}
		if d := deferrals[f.ID]; d.Evidence == f.Evidence {
			it.Deferred, it.Reason = true, d.Reason
		}
		for _, field := range [][2]string{{"where", strings.TrimSpace(f.Place() + " " + f.Function)}, {"cause", f.Cause}, {"reachability", f.Reachability}} {
			if field[1] != "" {
				it.Details = append(it.Details, because(field[0], field[1]))
			}
		}
		t.Waiting = append(t.Waiting, it)
	}
}

func (t *targetReview) lostRung(id string) bool {
	return slices.ContainsFunc(t.Findings, func(c FindingChange) bool { return c.ID == id && c.Lost() })
}

// proposedFixed checks seals only for the few findings that have a clean run on record.
func (t *targetReview) proposedFixed(f record.Finding) bool {
	receipts := t.dossier.Receipts[f.ID]
	return t.dossier.Target != nil && slices.ContainsFunc(receipts, func(d *record.Doc[record.Receipt]) bool { return receipt.Gone(d.Value) }) &&
		receipt.Weigh(t.ws.Reader, f, receipts, t.signers).ProposedFixed(t.dossier.Target.Value.Pin.Digest)
}

// unseen lists the sessions that no person has marked as reviewed.
func unseen(sessions []*record.Doc[record.Session]) []record.Session {
	seen := map[string]bool{}
	for _, doc := range sessions {
		for _, id := range doc.Value.Reviewed {
			seen[id] = true
		}
	}
	return slices.DeleteFunc(workspace.Values(sessions), func(s record.Session) bool { return seen[s.ID] })
}

func notesItem(target string, sessions []*record.Doc[record.Session], held bool) Item {
	it := Item{Kind: Notes, Target: target, Command: "anvil review seen " + target}
	for _, s := range unseen(sessions) {
		if notes := notesOf(s, held); len(notes) > 0 {
			it.Details, it.Sessions = append(it.Details, notes...), append(it.Sessions, s.ID)
		}
	}
	it.Title = prose.Count(len(it.Details), "note") + " from " + prose.Count(len(it.Sessions), "research session")
	return it
}
