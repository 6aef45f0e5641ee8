// Package review says what changed and what waits for a person, carries out their decisions, and
// tells each finding's history from git.
package review

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"anvil/internal/audit"
	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Report is a whole review.
type Report struct {
	// Shared are the uncommitted changes to the signers, the catalogue and the methodology.
	Shared []Change `json:"shared"`
	// Targets have something to show, the most pressing first.
	Targets []Target `json:"targets"`
	// Problems belong to no one target.
	Problems record.Problems `json:"problems"`
}

// Target is one target's part of a review. Waiting holds what needs the person, committed or not;
// the rest describes what is uncommitted.
type Target struct {
	Name    string `json:"name"`
	HeldBy  string `json:"held_by,omitempty"`
	Waiting []Item `json:"waiting"`

	Uncommitted int              `json:"uncommitted_files"`
	Findings    []FindingChange  `json:"findings"`
	Changes     []Change         `json:"changes"`
	Coverage    []CoverageChange `json:"coverage"`
	Sessions    []Sitting        `json:"sessions"`
	Spend       record.Spend     `json:"spend"`

	Problems record.Problems `json:"problems"`
}

// Queue reviews the named targets, or all. It changes nothing and takes no lock. A damaged record
// is a problem in the report, not an error.
func Queue(ctx context.Context, w *workspace.Workspace, names ...string) (Report, error) {
	if len(names) == 0 {
		head, err := w.Repo.Committed()
		if err != nil {
			return Report{}, err
		}
		// A target that was deleted is news too.
		for _, r := range []workspace.Reader{w.Reader, {FS: head}} {
			found, err := r.TargetNames()
			if err != nil {
				return Report{}, err
			}
			names = append(names, without(found, names)...)
		}
	}
	report, err := queue(ctx, w, len(names), func(i int) *workspace.Dossier { return w.Dossier(names[i]) })
	// What is uncommitted has passed no audit yet, so its claims may have nothing behind them.
	workspace.Each(len(report.Targets), func(i int) {
		if t := &report.Targets[i]; t.Uncommitted > 0 && t.HeldBy == "" {
			audited, _ := audit.Targets(ctx, w, w.Reader, []string{t.Name}) // damaged signers are in the report already
			t.Problems = append(t.Problems, audited.Problems...).Sorted()
		}
	})
	return report, err
}

// QueueOf is Queue for a caller that has already read and audited the targets' records.
func QueueOf(ctx context.Context, w *workspace.Workspace, dossiers []*workspace.Dossier) (Report, error) {
	return queue(ctx, w, len(dossiers), func(i int) *workspace.Dossier { return dossiers[i] })
}

// reviewer holds what every target's review needs.
type reviewer struct {
	ws        *workspace.Workspace
	head      *history.Tree
	catalogue *workspace.Catalogue
	signers   []record.Signer
}

func queue(ctx context.Context, w *workspace.Workspace, n int, dossier func(int) *workspace.Dossier) (Report, error) {
	head, err := w.Repo.Committed()
	if err != nil {
		return Report{}, err
	}
	r := &reviewer{ws: w, head: head, catalogue: w.Catalogue()}
	report := Report{Shared: []Change{}, Targets: make([]Target, n), Problems: append(record.Problems{}, r.catalogue.Problems...)}
	if r.signers, err = w.Signers(); err != nil {
		report.Problems = append(report.Problems, problemAt(workspace.SignersPath, err))
	}
	changes, err := uncommitted(w, SharedPaths())
	if err != nil {
		report.Problems = append(report.Problems, problemAt("data", err))
	}
	for _, change := range changes {
		report.Shared = append(report.Shared, r.sharedChange(change))
	}
	workspace.Each(n, func(i int) {
		if ctx.Err() == nil {
			report.Targets[i] = r.target(ctx, dossier(i))
		}
	})
	report.Targets = slices.DeleteFunc(report.Targets, func(t Target) bool { return len(t.Waiting)+t.Uncommitted+len(t.Problems) == 0 })
	slices.SortStableFunc(report.Targets, func(a, b Target) int {
		if len(a.Waiting) == 0 || len(b.Waiting) == 0 {
			return cmp.Compare(len(b.Waiting), len(a.Waiting))
		}
		return byUrgency(a.Waiting[0], b.Waiting[0])
	})
	return report, ctx.Err()
}

// Items lists what waits in every target, the most pressing first.
func (r Report) Items() []Item {
	var items []Item
	for _, t := range r.Targets {
		items = append(items, t.Waiting...)
	}
	slices.SortStableFunc(items, byUrgency)
	return items
}

func problemAt(file string, err error) record.Problem {
	return record.Problem{File: file, Line: 1, Message: err.Error()}
}

func uncommitted(w *workspace.Workspace, paths []string) ([]history.Change, error) {
	snapshot, err := w.Repo.Snapshot(paths)
	if err != nil {
		return nil, err
	}
	return snapshot.Changes()
}

// targetReview is one target's review while it is made.
type targetReview struct {
	*reviewer
	Target
	dossier *workspace.Dossier
	changed map[string]history.ChangeKind // by path
	damaged map[string]bool               // by path
}

func (r *reviewer) target(ctx context.Context, d *workspace.Dossier) Target {
	t := &targetReview{reviewer: r, dossier: d, changed: map[string]history.ChangeKind{}, damaged: map[string]bool{}, Target: Target{
		Name: d.Name, HeldBy: r.ws.Holder(d.Name), Waiting: []Item{}, Findings: []FindingChange{}, Changes: []Change{},
		Coverage: []CoverageChange{}, Sessions: []Sitting{}, Problems: append(record.Problems{}, d.Problems...),
	}}
	for _, p := range d.Problems {
		t.damaged[p.File] = true
	}
	changes, err := uncommitted(r.ws, workspace.OwnedPaths(d.Name))
	if err != nil {
		t.Problems = append(t.Problems, problemAt(workspace.TargetPath(d.Name), err))
	}
	for _, change := range changes {
		t.changed[change.Path] = change.Kind
	}
	t.Uncommitted = len(changes)
	t.findingChanges(changes)
	t.sittings()
	if d.Target != nil && !t.damaged[d.Target.Path] {
		t.targetChanges(changes)
		t.coverageChanges(ctx)
		t.targetItems()
	}
	t.findingItems()
	if it := notesItem(d.Name, d.Sessions, t.HeldBy != ""); len(it.Sessions) > 0 {
		t.Waiting = append(t.Waiting, it)
	}
	slices.SortStableFunc(t.Waiting, byUrgency)
	t.Problems = t.Problems.Sorted()
	return t.Target
}

// lenient reads a record, keeping the sound fields of a damaged one.
func lenient[T record.Record](files fs.FS, name string) (value T, found bool) {
	raw, err := fs.ReadFile(files, name)
	if err != nil {
		return value, false
	}
	if doc, _ := record.Parse[T](name, raw); doc != nil {
		value = doc.Value
	}
	return value, true
}
