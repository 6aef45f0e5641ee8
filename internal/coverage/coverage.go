// Package coverage derives how far each module has been studied from the attempts on record.
package coverage

import (
	"fmt"
	"slices"

	"anvil/internal/codemap"
	"anvil/internal/record"
	"anvil/internal/source"
)

// State is how far a module has been studied.
type State string

// The states, least studied first.
const (
	NotStarted State = "not-started"
	InProgress State = "in-progress"
	Audited    State = "audited"
	Exhausted  State = "exhausted"
)

// Factor is the state's weight in the ranking.
func (s State) Factor() float64 {
	return map[State]float64{NotStarted: 1, InProgress: 0.5, Audited: 0.1, Exhausted: 0.04}[s]
}

// Progress is how far one technique has got on one module.
type Progress string

// Reopened means that the code changed after it was tried.
const (
	Untried       Progress = "untried"
	Partial       Progress = "partial"
	Reopened      Progress = "reopened"
	Completed     Progress = "completed"
	NotApplicable Progress = "not-applicable"
)

// Done reports whether nothing remains to do.
func (p Progress) Done() bool { return p == Completed || p == NotApplicable }

// Module is an in-scope module with its derived coverage.
type Module struct {
	record.Module
	Files      []source.File // its code
	Lines      int
	State      State
	Techniques []Technique // those that apply to it
}

// Technique is one technique's progress on one module.
type Technique struct {
	record.Technique
	Progress Progress
	Share    float64 // the best measured share of lines on the present code
	found    bool    // its last completed attempt added a finding
}

// Unsound says why an attempt's claim cannot stand, or "" if it can.
func Unsound(a record.Attempt, t record.Technique) string {
	switch {
	case a.Outcome == record.Unfinished:
		return ""
	case len(a.Files) == 0:
		return "it does not list the files that it saw"
	case a.Outcome == record.NotApplicable && a.Reason == "":
		return "not-applicable needs a reason"
	case a.LinesRun > a.Lines:
		return "lines_run is more than lines"
	case a.Outcome != record.Completed || t.Kind != record.Fuzzing:
		return ""
	case a.LinesRun == 0 || a.Executions == 0:
		return "completed fuzzing needs its measurements: lines_run, lines and executions"
	case a.Share() < t.CompletesAt:
		return fmt.Sprintf("%s completes at %.0f%% of a module's lines, and this ran %.0f%%", t.ID, 100*t.CompletesAt, 100*a.Share())
	}
	return ""
}

// history holds the attempts of one technique that earn coverage. It goes by a file's hash, so
// it survives renames and a redrawn map, and by its path, to notice a change.
type history struct {
	byHash map[string][]record.Attempt
	paths  map[string]bool
}

func histories(sessions []record.Session, techniques []record.Technique) map[string]*history {
	known, all := map[string]record.Technique{}, map[string]*history{}
	for _, t := range techniques {
		known[t.ID], all[t.ID] = t, &history{map[string][]record.Attempt{}, map[string]bool{}}
	}
	for _, s := range sessions {
		for _, a := range s.Attempts {
			t, ok := known[a.Technique]
			neverReached := t.Kind == record.Fuzzing && a.Outcome == record.Partial && a.LinesRun == 0
			if !ok || a.Outcome == record.Unfinished || neverReached || Unsound(a, t) != "" {
				continue
			}
			h := all[t.ID]
			for path, hash := range a.Files {
				h.byHash[hash], h.paths[path] = append(h.byHash[hash], a), true
			}
		}
	}
	return all
}

func (h *history) progress(t record.Technique, files []source.File) Technique {
	out := Technique{Technique: t}
	var wanted, done, completed, seen, changed int
	for _, f := range files {
		if len(t.Languages) > 0 && !slices.Contains(t.Languages, codemap.Language(f.Path)) {
			continue
		}
		wanted++
		attempts := h.byHash[record.ShortHash(f.Hash)]
		var last record.Attempt
		for _, a := range attempts {
			out.Share = max(out.Share, a.Share())
			if a.Outcome == record.Completed || a.Outcome == record.NotApplicable && last.Outcome == "" {
				last = a
			}
		}
		switch {
		case last.Outcome != "":
			done++
			if last.Outcome == record.Completed {
				completed++
			}
			out.found = out.found || len(last.Findings) > 0
		case len(attempts) > 0:
			seen++
		case h.paths[f.Path]:
			changed++
		}
	}
	switch {
	case done == wanted && completed > 0:
		out.Progress = Completed
	case done == wanted && done > 0:
		out.Progress = NotApplicable
	case changed > 0:
		out.Progress = Reopened
	case seen+completed > 0:
		out.Progress = Partial
	default:
		out.Progress = Untried
	}
	return out
}

// Of derives the coverage of a target's in-scope modules, in the map's order.
func Of(t record.Target, tree *source.Tree, sessions []record.Session, techniques []record.Technique) []Module {
	files, tried := record.NewOwners(t.Modules).Files(tree), histories(sessions, techniques)
	var modules []Module
	for _, mapped := range t.Modules {
		if !mapped.InScope() || len(files[mapped.Name]) == 0 {
			continue
		}
		m := Module{Module: mapped, Files: Code(files[mapped.Name]), Lines: codemap.Lines(files[mapped.Name])}
		languages := codemap.Languages(m.Files)
		var worked bool
		for _, technique := range techniques {
			p := tried[technique.ID].progress(technique, m.Files)
			// Saying that a technique does not apply is no study of the code.
			worked = worked || p.Progress != Untried && p.Progress != NotApplicable
			if technique.AppliesTo(languages, m.Patterns) {
				m.Techniques = append(m.Techniques, p)
			}
		}
		m.State = state(m.Techniques, worked)
		modules = append(modules, m)
	}
	return modules
}

// Code keeps a module's source files. A module that has none is studied by what it does have.
func Code(files []source.File) []source.File {
	code := slices.DeleteFunc(slices.Clone(files), func(f source.File) bool { return f.Size == 0 || codemap.Language(f.Path) == "" })
	if len(code) == 0 {
		return files
	}
	return code
}

func state(techniques []Technique, worked bool) State {
	var planned, done int
	var explored bool
	for _, t := range techniques {
		if t.Kind == record.Exploration {
			explored = t.Progress == Completed && !t.found
			continue
		}
		if planned++; t.Progress.Done() {
			done++
		}
	}
	audited := done == planned && (done > 0 || worked)
	switch {
	case audited && explored:
		return Exhausted
	case audited:
		return Audited
	case worked:
		return InProgress
	}
	return NotStarted
}
