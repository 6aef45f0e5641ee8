package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/coverage"
	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/workspace"
)

// Sitting is a research session that is not wholly committed.
type Sitting struct {
	ID      string                `json:"id"`
	Worker  string                `json:"worker"`
	Outcome record.SessionOutcome `json:"outcome"`
	Spend   record.Spend          `json:"spend"`
	// Stalled says what did not get done, and why. Failures and refusals are among the waiting notes.
	Stalled   []string          `json:"stalled,omitempty"`
	Decisions []record.Decision `json:"decisions,omitempty"`
}

// CoverageChange is a module whose study moved.
type CoverageChange struct {
	Module string         `json:"module"`
	Was    coverage.State `json:"was"`
	Now    coverage.State `json:"now"`
	// Techniques moved on it, each as in "fuzzing partial (41% of lines)".
	Techniques []string `json:"techniques,omitempty"`
}

// ByAgent reports whether a model, rather than a person or anvil itself, did a session's work.
func ByAgent(s record.Session) bool { return s.Worker != session.Person && s.Worker != record.Builtin }

func (t *targetReview) sittings() {
	for _, doc := range t.dossier.Sessions {
		if t.changed[doc.Path] == "" {
			continue
		}
		s := doc.Value
		old, _ := lenient[record.Session](t.head, doc.Path)
		spent := record.Spend{
			Seconds: s.Spend.Seconds - old.Spend.Seconds, USD: s.Spend.USD - old.Spend.USD, Tokens: s.Spend.Tokens - old.Spend.Tokens,
			Turns: s.Spend.Turns - old.Spend.Turns, Estimated: s.Spend.Estimated,
		}
		t.Sessions = append(t.Sessions, Sitting{s.ID, s.Worker, s.Outcome, spent, stalled(s), s.Decisions[min(len(old.Decisions), len(s.Decisions)):]})
		t.Spend = plus(t.Spend, spent)
	}
}

func plus(a, b record.Spend) record.Spend {
	return record.Spend{Seconds: a.Seconds + b.Seconds, USD: a.USD + b.USD, Tokens: a.Tokens + b.Tokens, Turns: a.Turns + b.Turns, Estimated: a.Estimated || b.Estimated}
}

// Spend is what all the uncommitted work cost.
func (r Report) Spend() (total record.Spend) {
	for _, t := range r.Targets {
		total = plus(total, t.Spend)
	}
	return total
}

// grouped gathers names under what is said of them, so that one cause is told once.
type grouped struct {
	sayings []string
	names   map[string][]string
}

func (g *grouped) add(saying, name string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	if g.names[saying] == nil {
		g.sayings = append(g.sayings, saying)
	}
	if !slices.Contains(g.names[saying], name) {
		g.names[saying] = append(g.names[saying], name)
	}
}

func (g *grouped) lines(limit int) (lines []string) {
	for _, saying := range g.sayings {
		lines = append(lines, prose.Few(g.names[saying], limit)+": "+saying)
	}
	return lines
}

func because(what, reason string) string {
	if reason = prose.Clip(prose.Line(reason), 400); reason == "" {
		return what
	}
	return what + ": " + reason
}

func stalled(s record.Session) []string {
	var g grouped
	for _, a := range s.Attempts {
		if a.Outcome == record.Unfinished && !a.Refused {
			g.add(because(a.Technique+" unfinished", a.Reason), a.Module)
		}
	}
	for _, module := range s.LeftOut {
		g.add("no build compiled it", module)
	}
	for _, h := range s.Harnesses {
		switch h.State {
		case record.Stalled:
			g.add("coverage stopped growing", h.Name)
		case record.Unusable:
			g.add(because("unusable", h.Reason), h.Name)
		}
	}
	return g.lines(5)
}

// notesOf lists what a person must see of a session even once it is committed.
func notesOf(s record.Session, held bool) (notes []string) {
	switch {
	case s.Outcome == record.Failed || s.Outcome == record.Interrupted:
		cause, _, _ := strings.Cut(strings.TrimSpace(s.Handoff), "\n")
		notes = append(notes, because(fmt.Sprintf("%s's session %s", s.Worker, map[bool]string{true: "failed", false: "was interrupted"}[s.Outcome == record.Failed]), cause))
	case s.Outcome == record.Running && !held:
		notes = append(notes, s.Worker+"'s session was never closed")
	}
	var g grouped
	for _, a := range s.Attempts {
		switch {
		case a.Refused:
			g.add(because(a.Technique+" was refused, so the code was not examined", a.Reason), a.Module)
		case a.CutOff:
			g.add(because(a.Technique+" was paid for, and did not finish", a.Reason), a.Module)
		case a.Outcome == record.NotApplicable && ByAgent(s):
			g.add(because(s.Worker+" says "+a.Technique+" does not apply", a.Reason), a.Module)
		}
	}
	notes = append(notes, g.lines(len(s.Attempts))...)
	for _, change := range s.Changes {
		notes = append(notes, because(s.Worker, change))
	}
	return notes
}

// coverageChanges measures the committed sessions and all sessions on the present map, so that
// redrawing the map does not read as work done.
func (t *targetReview) coverageChanges(ctx context.Context) {
	if len(t.Sessions) == 0 {
		return
	}
	target := t.dossier.Target.Value
	tree, err := t.ws.Tree(ctx, target)
	if err != nil {
		t.Problems = append(t.Problems, problemAt(t.dossier.Target.Path, fmt.Errorf("coverage cannot be compared: %w", err)))
		return
	}
	var earlier []record.Session
	for _, doc := range t.dossier.Sessions {
		switch t.changed[doc.Path] {
		case "":
			earlier = append(earlier, doc.Value)
		case history.Modified:
			old, _ := lenient[record.Session](t.head, doc.Path)
			earlier = append(earlier, old)
		}
	}
	techniques := workspace.Values(t.catalogue.Techniques)
	was := coverage.Of(target, tree, earlier, techniques)
	for i, now := range coverage.Of(target, tree, workspace.Values(t.dossier.Sessions), techniques) {
		change := CoverageChange{Module: now.Name, Was: was[i].State, Now: now.State}
		for k, technique := range now.Techniques {
			old, text := was[i].Techniques[k], technique.ID+" "+string(technique.Progress)
			if technique.Share > old.Share {
				text += fmt.Sprintf(" (%.0f%% of lines)", 100*technique.Share)
			}
			if technique.Progress != old.Progress || technique.Share > old.Share {
				change.Techniques = append(change.Techniques, text)
			}
		}
		if change.Was != change.Now || len(change.Techniques) > 0 {
			t.Coverage = append(t.Coverage, change)
		}
	}
	slices.SortStableFunc(t.Coverage, func(a, b CoverageChange) int { return cmp.Compare(a.Now.Factor(), b.Now.Factor()) })
}
