package sitting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/coverage"
	"anvil/internal/failure"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Job is one module and one technique. With neither, it is the bootstrap: checking the map, the
// recipe and the attack surface.
type Job struct {
	Module    string  `json:"module,omitempty"`
	Technique string  `json:"technique,omitempty"`
	Score     float64 `json:"score,omitempty"`

	// Attempt is what was recorded for it, and Handoff what the worker said when it was done.
	Attempt *record.Attempt `json:"-"`
	Handoff string          `json:"-"`

	// Calls counts its tool calls. Unsaved is a write that the disk refused, after which no call is worth paying for.
	Calls   int   `json:"-"`
	Unsaved error `json:"-"`

	module coverage.Module
	before map[string]Ranges // read for this technique in earlier attempts, by file hash
	filed  []string
}

// Bootstrap reports whether this is the job that comes before any module.
func (j *Job) Bootstrap() bool { return j.Module == "" }

func (j *Job) String() string {
	if j.Bootstrap() {
		return "bootstrap"
	}
	return j.Technique + " on " + j.Module
}

// Filed lists the findings that came out of the job.
func (j *Job) Filed() []string { return j.filed }

// Filter forces a job. An empty field allows any.
type Filter struct{ Module, Technique string }

// Resolve checks a worker's wish against the map and the catalogue.
func (f Filter) Resolve(board *rank.Board, standing *rank.Standing) (_ Filter, err error) {
	var modules []string
	for _, row := range standing.Rows {
		modules = append(modules, row.Module)
	}
	if f.Module != "" {
		f.Module, err = Pick("module", f.Module, modules)
	}
	if f.Technique != "" && err == nil {
		f.Technique, err = Pick("technique", f.Technique, workspace.Stems(board.Catalogue.Techniques))
	}
	return f, err
}

// Jobs lists what an agent could do next, best first: each module's most promising technique.
// A job that a provider refused is not offered again unless a person forces it.
func Jobs(board *rank.Board, standing *rank.Standing, only Filter, skip map[[2]string]bool) []*Job {
	refused, bootstrapped := map[[2]string]bool{}, false
	for _, s := range workspace.Values(standing.Sessions) {
		bootstrapped = bootstrapped || s.Bootstrapped
		for _, a := range s.Attempts {
			refused[[2]string{a.Module, a.Technique}] = a.Refused
		}
	}
	var jobs []*Job
	if !bootstrapped && only == (Filter{}) && !skip[[2]string{}] {
		jobs = append(jobs, &Job{})
	}
	for _, row := range standing.Rows {
		m := standing.Module(row.Module)
		todo := board.Todo(m)
		if technique, ok := board.Catalogue.Technique(only.Technique); ok {
			todo = []coverage.Technique{{Technique: technique}}
		}
		for _, t := range todo {
			key := [2]string{m.Name, t.ID}
			// The built-in worker runs shipped harnesses for nothing.
			offered := t.ID != fuzz.ShippedHarnesses && slices.Contains(t.Performers, "agent") && (!refused[key] || only.Module != "" && only.Technique != "")
			if offered && !skip[key] && cmp.Or(only.Module, m.Name) == m.Name {
				jobs = append(jobs, &Job{Module: m.Name, Technique: t.ID, Score: row.Score, module: m, before: readBefore(standing, m, t.ID)})
				break
			}
		}
	}
	// Open exploration is handed out last, across modules too.
	slices.SortStableFunc(jobs, func(a, b *Job) int {
		last := func(j *Job) int {
			t, _ := board.Catalogue.Technique(j.Technique)
			return map[bool]int{true: 1}[t.Kind == record.Exploration]
		}
		return last(a) - last(b)
	})
	return jobs
}

// readBefore lets a module that is too long for one sitting be finished over several.
func readBefore(standing *rank.Standing, m coverage.Module, technique string) map[string]Ranges {
	before := map[string]Ranges{}
	for _, s := range workspace.Values(standing.Sessions) {
		for _, a := range s.Attempts {
			if a.Technique != technique || a.Outcome != record.Partial || a.LinesRead == 0 {
				continue
			}
			for _, f := range m.Files {
				if a.Files[f.Path] == record.ShortHash(f.Hash) {
					before[f.Hash] = before[f.Hash].With(cmp.Or(a.Read[f.Path], fmt.Sprintf("1-%d", f.Lines)))
				}
			}
		}
	}
	return before
}

// Next returns the jobs that this sitting has not tried.
func (s *Sitting) Next(board *rank.Board, standing *rank.Standing, only Filter) []*Job {
	return Jobs(board, standing, only, s.tried)
}

// Begin makes a job the present one. A managed agent starts each with an empty memory, so what
// it was served before no longer counts.
func (s *Sitting) Begin(j *Job) {
	if s.job, s.tried[[2]string{j.Module, j.Technique}] = j, true; s.Managed {
		clear(s.served)
	}
}

// Job is the present job, or nil.
func (s *Sitting) Job() *Job { return s.job }

// HandOff ends a managed job, or readies any other session for its end. Nothing may be left unsettled.
func (s *Sitting) HandOff(text string) error {
	if ids := s.unsettled(); len(ids) > 0 {
		return failure.Input("these candidates are unsettled: %s", prose.Few(ids, 10)).Hint("call verify_finding, drop_finding or leave_open for each, then hand off")
	}
	if j := s.job; s.Managed && !j.Bootstrap() && j.Attempt == nil {
		return failure.Input("no attempt is recorded for %s", j).Hint("call record_attempt first")
	}
	if s.Managed {
		s.job.Handoff = cmp.Or(prose.Clip(strings.TrimSpace(text), 2000), "No note.")
		return nil
	}
	// An agent that chooses its own work has had its chance to bootstrap.
	return s.Session.Update(func(v *record.Session) { v.Bootstrapped = len(v.Changes)+len(v.Attempts) > 0 })
}

// Bytes is about how much source the job will read, up to what one sitting holds.
func (j *Job) Bytes() (n int) {
	for _, f := range j.module.Files {
		n += int(f.Size)
	}
	return min(n, 300<<10)
}
