package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/review"
)

// glance is how many lines of each kind a target gets when all targets are shown.
const glance = 6

func (a *app) overview(r review.Report, inFull bool) {
	limit := map[bool]int{false: glance, true: many}[inFull]
	for _, t := range r.Targets {
		a.targetOverview(t, limit)
	}
	if len(r.Shared) > 0 {
		a.say("shared by all targets: `anvil review diff` shows these, and only git commits them")
		for _, c := range r.Shared {
			a.section(c.What, []string{c.Path + ": " + c.Text}, 1)
		}
		a.say("")
	}
	a.problems(r.Problems)
	var waiting, deferred, changed int
	for _, t := range r.Targets {
		changed += min(t.Uncommitted, 1)
		for _, it := range t.Waiting {
			if it.Deferred {
				deferred++
			} else {
				waiting++
			}
		}
	}
	if len(r.Targets)+len(r.Shared)+len(r.Problems) == 0 {
		a.say("Nothing waits for you, and everything is committed.")
		return
	}
	a.say("%s.", joined("; ", fmt.Sprintf("%d waiting", waiting), counted(deferred, "%d deferred"), prose.Count(changed, "target")+" to commit", spent(r.Spend())))
}

func (a *app) targetOverview(t review.Target, limit int) {
	state := "all committed"
	if t.Uncommitted > 0 {
		state = prose.Count(t.Uncommitted, "file") + " uncommitted"
	}
	if t.HeldBy != "" {
		state += "; held by " + t.HeldBy
	}
	a.say("%s: %s", t.Name, prose.Line(joined("; ", state, spent(t.Spend))))
	var problems, waiting, deferred, moved, coverage, sessions, stalled []string
	for _, p := range t.Problems {
		problems = append(problems, p.String())
	}
	a.section("problem", problems, limit)
	for _, it := range t.Waiting {
		switch {
		case it.Deferred:
			deferred = append(deferred, joined(": ", it.Finding, it.Title, it.Reason))
		case it.Finding != "":
			waiting = append(waiting, headline(it))
		default:
			a.section("waiting", []string{it.Title + ": `" + it.Command + "`"}, 1)
			a.lines(strings.Repeat(" ", 16), it.Details, limit)
		}
	}
	a.section("waiting", waiting, limit)
	a.section("deferred", deferred, limit)
	a.section("new", newFindings(t.Findings), many)
	for _, c := range t.Findings {
		if text := findingNews(c); c.Lost() {
			moved = slices.Insert(moved, 0, text)
		} else if !c.New || c.Status == record.Dropped || c.Status == record.SetAside {
			moved = append(moved, text)
		}
	}
	a.section("changed", moved, limit)
	for _, what := range []string{"pin", "recipe", "map", "target", "files"} {
		var texts []string
		for _, c := range t.Changes {
			if c.What == what {
				texts = append(texts, c.Text)
			}
		}
		a.section(what, texts, limit)
	}
	for _, c := range t.Coverage {
		coverage = append(coverage, joined("; ", c.Module+": "+arrow(c.Was, c.Now), strings.Join(c.Techniques, ", ")))
	}
	a.section("coverage", coverage, limit)
	for _, s := range t.Sessions {
		sessions, stalled = append(sessions, joined("; ", fmt.Sprintf("%s by %s, %s", s.ID, s.Worker, s.Outcome), spent(s.Spend))), append(stalled, s.Stalled...)
		for _, d := range s.Decisions {
			sessions = append(sessions, "a person "+review.Sentence(d))
		}
	}
	a.section("stalled", stalled, limit)
	a.section("session", sessions, limit)
	a.say("")
}

// section labels its first line, and aligns the rest under it.
func (a *app) section(label string, lines []string, limit int) {
	if len(lines) > 0 {
		a.lines(fmt.Sprintf("  %-11s ", label), lines[:1], 1)
		a.lines(strings.Repeat(" ", 14), lines[1:], limit-1)
	}
}

func headline(it review.Item) string {
	state := map[review.Kind]string{review.Fixed: "proposed as fixed", review.Candidate: "candidate"}[it.Kind]
	return it.Finding + " " + joined(", ", state, string(it.Severity), string(it.Evidence)) + ": " + it.Title
}

// newFindings counts by rung and severity, the best evidenced first.
func newFindings(changes []review.FindingChange) (lines []string) {
	type grade struct {
		rung     record.Rung
		severity record.Severity
	}
	open, withdrawn := map[grade]int{}, map[record.Status]int{}
	for _, c := range changes {
		if c.New && c.Status.Withdrawn() {
			withdrawn[c.Status]++
		} else if c.New {
			open[grade{c.Evidence, c.Severity}]++
		}
	}
	for _, rung := range slices.Backward(record.Ladder) {
		var counts []string
		for _, severity := range slices.Backward(record.Severities) {
			counts = append(counts, counted(open[grade{rung, severity}], "%d "+string(severity)))
		}
		if text := joined(", ", append(counts, counted(open[grade{rung, ""}], "%d ungraded"))...); text != "" {
			lines = append(lines, string(rung)+": "+text)
		}
	}
	if text := joined(", ", counted(withdrawn[record.Duplicate], "%d duplicate"), counted(withdrawn[record.Dropped], "%d dropped"), counted(withdrawn[record.SetAside], "%d set aside")); text != "" {
		lines = append(lines, "withdrawn: "+text)
	}
	return lines
}

func findingNews(c review.FindingChange) string {
	var rung, status, edited string
	if c.Lost() {
		rung = "fell " + arrow(c.WasEvidence, c.Evidence)
	} else if !c.New && c.Evidence != c.WasEvidence {
		rung = "rose " + arrow(c.WasEvidence, c.Evidence)
	}
	if c.Status != c.WasStatus {
		status = joined(": ", joined(" of ", arrow(c.WasStatus, c.Status), c.DuplicateOf), prose.Clip(c.Reason, 200))
	}
	if len(c.Edited) > 0 {
		edited = "edited " + prose.Few(c.Edited, 5)
	}
	receipts := map[bool]string{true: prose.Count(c.Receipts, "new receipt")}[c.Receipts > 0]
	return joined(" ", c.ID, joined("; ", rung, status, edited, receipts), "("+prose.Clip(c.Title, 80)+")")
}

func arrow[T ~string](was, now T) string {
	if was == now {
		return string(now)
	}
	return joined(" → ", string(was), string(now))
}

func spent(s record.Spend) string {
	var parts []string
	if s.Seconds > 0 {
		parts = append(parts, (time.Duration(s.Seconds) * time.Second).String())
	}
	if s.USD > 0 {
		parts = append(parts, fmt.Sprintf("$%.2f%s", s.USD, map[bool]string{true: " (estimated)"}[s.Estimated]))
	}
	if s.Tokens > 0 {
		parts = append(parts, prose.Large(s.Tokens)+" tokens")
	}
	return strings.Join(parts, ", ")
}

// counted says nothing of none.
func counted(n int, format string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, n)
}

// joined leaves out what is empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), separator)
}
