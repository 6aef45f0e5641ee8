package research

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/coverage"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// ContextSize is the most that a context takes, as text or as JSON, however long the history.
const ContextSize = 48 << 10

// Context is what a worker loads before it starts.
type Context struct {
	// Mode is bootstrap for a target that no one has worked on, and otherwise continue.
	Mode        string           `json:"mode"`
	Target      TargetState      `json:"target"`
	Handoffs    List[Handoff]    `json:"handoffs"`
	Findings    List[Claim]      `json:"open_findings"`
	Withdrawn   List[Claim]      `json:"withdrawn_findings"`
	Decisions   List[string]     `json:"decisions"`
	Coverage    List[Techniques] `json:"technique_coverage"`
	Map         List[MapEntry]   `json:"map"`
	Methodology []Document       `json:"methodology"`
	Ranking     List[rank.Row]   `json:"ranking"`
	Writable    []string         `json:"writable_paths"`
}

// List is the most important items of a longer list.
type List[T any] struct {
	Items   []T `json:"items"`
	Omitted int `json:"omitted"`
}

func first[T any](all []T, n int) List[T] {
	n = min(n, len(all))
	return List[T]{append([]T{}, all[:n]...), len(all) - n}
}

// TargetState is a target's record in brief.
type TargetState struct {
	Name          string `json:"name"`
	Status        string `json:"status"`
	Pin           string `json:"pin"`
	Build         string `json:"build"`
	Depends       string `json:"depends,omitempty"`
	PublicHeaders string `json:"public_headers,omitempty"`
	Consumers     string `json:"consumers,omitempty"`
	AttackSurface string `json:"attack_surface,omitempty"`
	Policy        string `json:"policy,omitempty"`
	Notes         string `json:"notes,omitempty"`
}

// Handoff is what one research session left for the next.
type Handoff struct {
	Session string                `json:"session"`
	Worker  string                `json:"worker"`
	Outcome record.SessionOutcome `json:"outcome"`
	Started time.Time             `json:"started"`
	Text    string                `json:"text"`
}

// Claim is a finding in brief.
type Claim struct {
	ID       string        `json:"id"`
	Status   record.Status `json:"status"`
	Evidence record.Rung   `json:"evidence"`
	Title    string        `json:"title"`
	At       string        `json:"at,omitempty"`
	Reason   string        `json:"reason,omitempty"`
}

// Techniques is each technique's progress on one module.
type Techniques struct {
	Module     string                       `json:"module"`
	State      coverage.State               `json:"state"`
	Techniques map[string]coverage.Progress `json:"techniques"`
}

// MapEntry is a module in brief.
type MapEntry struct {
	Name       string `json:"name"`
	Paths      string `json:"paths"`
	OutOfScope string `json:"out_of_scope,omitempty"`
	Note       string `json:"note,omitempty"`
}

// Document is one page of the methodology.
type Document struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Learn builds a target's context. It shows less of each list, and then of each text, until it fits
// in size bytes. Only part is for a managed agent, which has the methodology already, is given its job, and writes no paths.
func Learn(ctx context.Context, w *workspace.Workspace, name string, size int, whole bool) (*Context, error) {
	board, err := rank.Load(w)
	if err != nil {
		return nil, err
	}
	standing, err := board.Standing(ctx, name)
	if err != nil {
		return nil, err
	}
	items, text := 64, 6000
	for {
		c := brief(board.Catalogue, standing, items, text)
		if !whole {
			c.Methodology, c.Writable = nil, nil
		}
		encoded, err := json.MarshalIndent(c, "", "  ")
		if err != nil || max(len(encoded)+1, len(c.Markdown())) <= size || text < 64 {
			return c, err
		}
		if items = items * 3 / 4; items < 8 {
			text = text * 3 / 4
		}
	}
}

func brief(catalogue *workspace.Catalogue, s *rank.Standing, items, text int) *Context {
	t := s.Target.Value
	line := func(s string) string { return prose.Clip(prose.Line(s), text/12) }
	c := &Context{Mode: "bootstrap", Target: targetState(s.Target, line, text/3), Ranking: first(s.Rows, min(items, 20)), Writable: workspace.OwnedPaths(t.Name)}
	var handoffs []Handoff
	var decisions []string
	for _, doc := range slices.Backward(s.Sessions) {
		v := doc.Value
		if len(v.Attempts)+len(v.Findings) > 0 || v.Outcome == record.Finished {
			c.Mode = "continue"
		}
		for _, d := range slices.Backward(v.Decisions) {
			if d.Action != record.Taken {
				decisions = append(decisions, line("A person "+review.Sentence(d)))
			}
		}
		if v.Handoff != "" {
			handoffs = append(handoffs, Handoff{line(v.ID), line(v.Worker), v.Outcome, v.Started, prose.Clip(v.Handoff, text/2)})
		}
	}
	var open, withdrawn []Claim
	for _, f := range slices.SortedFunc(slices.Values(workspace.Values(s.Findings)), record.ByImportance) {
		claim := Claim{ID: f.ID, Status: f.Status, Evidence: f.Evidence, Title: line(f.Title), At: line(f.Place()), Reason: line(f.Reason)}
		if f.Status.Open() {
			open = append(open, claim)
		} else if f.Status != record.Duplicate {
			withdrawn = append(withdrawn, claim)
		}
	}
	var progress []Techniques
	order := map[string]int{}
	for i, row := range s.Rows {
		order[row.Module] = i - len(s.Rows)
		if i < items {
			m := s.Module(row.Module)
			progress = append(progress, Techniques{line(m.Name), m.State, map[string]coverage.Progress{}})
			for _, technique := range m.Techniques {
				progress[i].Techniques[technique.ID] = technique.Progress
			}
		}
	}
	var entries []MapEntry
	for _, m := range slices.SortedStableFunc(slices.Values(t.Modules), func(a, b record.Module) int { return order[a.Name] - order[b.Name] }) {
		entries = append(entries, MapEntry{line(m.Name), line(prose.Few(m.Paths, 8)), line(m.OutOfScope), line(m.Note)})
	}
	c.Handoffs, c.Findings, c.Withdrawn = first(handoffs, min(items, 3)), first(open, items), first(withdrawn, items/2)
	c.Decisions = first(decisions, items/2)
	c.Coverage, c.Map = List[Techniques]{append([]Techniques{}, progress...), len(s.Rows) - len(progress)}, first(entries, 2*items)
	c.Methodology = []Document{
		{catalogue.Protocol.Path, prose.Clip(catalogue.Protocol.Body, text)}, {catalogue.Rubric.Path, prose.Clip(catalogue.Rubric.Body, text)},
		{catalogue.Weights.Path, prose.Clip(catalogue.Weights.Body, text)},
	}
	return c
}

func targetState(doc *record.Doc[record.Target], line func(string) string, notes int) TargetState {
	t := doc.Value
	var consumers, surface []string
	for _, c := range t.Consumers {
		consumers = append(consumers, c.Name)
	}
	for _, s := range t.AttackSurface {
		surface = append(surface, strings.TrimSpace(s.Name+": "+prose.Few(s.Functions, 6)+" "+s.Note))
	}
	build := "no recipe"
	if t.Build.Recipe != "" {
		build = fmt.Sprintf("%s; configurations: %s", t.Build.System, prose.Few(t.Build.ConfigNames(), 8))
	}
	return TargetState{
		Name: t.Name, Status: string(t.Status), Pin: strings.TrimSpace(t.Pin.Rev + " " + t.Pin.Digest), Build: line(build),
		Depends: line(prose.Few(slices.Concat(t.Depends.Packages, t.Depends.Targets), 12)), PublicHeaders: line(prose.Few(t.PublicHeaders, 12)),
		Consumers: line(prose.Few(consumers, 12)), AttackSurface: prose.Clip(prose.Line(strings.Join(surface, "; ")), notes),
		Policy: line(t.Policy.File + " " + t.Policy.Contact + " " + t.Policy.Notes), Notes: prose.Clip(doc.Body, notes),
	}
}
