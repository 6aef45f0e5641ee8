// Package audit checks records against their schemas, each other, the pinned source and their
// receipts. It reports every problem in one pass, and repairs nothing.
package audit

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"anvil/internal/codemap"
	"anvil/internal/failure"
	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Report is an audit's result.
type Report struct {
	Targets  int             `json:"targets"`
	Findings int             `json:"findings"`
	Receipts int             `json:"receipts"`
	Problems record.Problems `json:"problems"`
	// Unchecked says what could not be examined, such as a map whose source is missing.
	Unchecked []string `json:"unchecked"`

	blocked error
}

// Err is nil only if everything was checked and held.
func (r Report) Err() error {
	if len(r.Problems) > 0 {
		return failure.No("the audit found %s", prose.Count(len(r.Problems), "problem"))
	}
	if r.blocked != nil {
		return failure.Blocked("the audit is incomplete: %w", r.blocked)
	}
	return nil
}

type auditor struct {
	Report
	ws        *workspace.Workspace
	reader    workspace.Reader
	catalogue *workspace.Catalogue
	signers   []record.Signer
	head      *history.Tree
	targets   []string
}

func start(w *workspace.Workspace, r workspace.Reader) (*auditor, error) {
	a := &auditor{Report: Report{Problems: record.Problems{}, Unchecked: []string{}}, ws: w, reader: r, catalogue: r.Catalogue()}
	var err error
	if a.signers, err = w.Signers(); err != nil {
		return nil, err
	}
	if a.head, err = w.Repo.Committed(); err != nil {
		return nil, err
	}
	a.targets, err = r.TargetNames()
	return a, err
}

// Targets audits only the named targets, as r shows them, so that one target never blocks another.
// It reads every record afresh, and trusts no cache.
func Targets(ctx context.Context, w *workspace.Workspace, r workspace.Reader, names []string) (Report, error) {
	a, err := start(w, r)
	if err != nil {
		return Report{}, err
	}
	reports := []Report{a.Report}
	for _, name := range names {
		d := r.Dossier(name)
		reports = append(reports, a.dossier(ctx, d, receipt.WeighAll(r, d, a.signers)))
	}
	return sum(reports), nil
}

// dossier audits one target into a report of its own, so that several can be audited at once.
func (a auditor) dossier(ctx context.Context, d *workspace.Dossier, ledgers []*receipt.Ledger) Report {
	a.Report = Report{Targets: 1, Problems: slices.Clone(d.Problems)}
	c := &targetAudit{auditor: &a, Dossier: d, ledgers: ledgers}
	c.target(ctx)
	c.findings()
	c.sessions()
	c.disclosures()
	c.nothingDiscarded(d.Name)
	return a.Report
}

func sum(reports []Report) Report {
	all := Report{Problems: record.Problems{}, Unchecked: []string{}}
	for _, r := range reports {
		all.Targets, all.Findings, all.Receipts = all.Targets+r.Targets, all.Findings+r.Findings, all.Receipts+r.Receipts
		all.Problems, all.Unchecked = append(all.Problems, r.Problems...), append(all.Unchecked, r.Unchecked...)
		all.blocked = errors.Join(all.blocked, r.blocked)
	}
	all.Problems = all.Problems.Sorted()
	return all
}

func (a *auditor) unchecked(err error) {
	a.Unchecked, a.blocked = append(a.Unchecked, err.Error()), errors.Join(a.blocked, err)
}

// about returns a function that reports problems in one document.
func about[T record.Record](a *auditor, doc *record.Doc[T]) func(field, format string, args ...any) {
	locator := doc.Locator()
	return func(field, format string, args ...any) {
		a.Problems = append(a.Problems, locator.At(field, format, args...))
	}
}

type reporter = func(field, format string, args ...any)

// named checks a field that must agree with where the record lies. An empty one was reported when it was read.
func named(problem reporter, field, found, want string) {
	if found != want && found != "" {
		problem(field, "found %q, but the file's path says %q", found, want)
	}
}

func (a *auditor) pattern(problem reporter, field, id string) {
	if id != "" && !a.catalogue.HasPattern(id) && !a.exists("data/patterns/"+id+".md") {
		problem(field, "there is no pattern %q in data/patterns", id)
	}
}

func (a *auditor) technique(problem reporter, field, id string) {
	if _, ok := a.catalogue.Technique(id); id != "" && !ok && !a.exists("data/techniques/"+id+".md") {
		problem(field, "there is no technique %q in data/techniques", id)
	}
}

// exists keeps a record that cannot be read from also being reported as missing.
func (a *auditor) exists(name string) bool {
	_, err := fs.Stat(a.reader.FS, name)
	return err == nil
}

// shared checks what belongs to no one target.
func (a *auditor) shared() {
	c := a.catalogue
	a.Problems = append(a.Problems, c.Problems...)
	if _, err := workspace.Read[record.Signers](a.reader, workspace.SignersPath); err != nil {
		problems, _ := errors.AsType[record.Problems](err)
		a.Problems = append(a.Problems, problems...)
	}
	for _, doc := range c.Patterns {
		problem := about(a, doc)
		named(problem, "id", doc.Value.ID, workspace.Stem(doc.Path))
		for i, cue := range doc.Value.Cues {
			if err := codemap.CheckCue(cue); err != nil {
				problem(at("cues", i), "%v", err)
			}
		}
	}
	for _, doc := range c.Techniques {
		problem := about(a, doc)
		named(problem, "id", doc.Value.ID, workspace.Stem(doc.Path))
		if doc.Value.Kind == record.Fuzzing && doc.Value.CompletesAt == 0 {
			problem("completes_at", "a fuzzing technique must state the share of lines at which it completes")
		}
		for i, id := range doc.Value.Patterns {
			a.pattern(problem, at("patterns", i), id)
		}
	}
	if c.Weights != nil {
		problem := about(a, c.Weights)
		for pattern, row := range c.Weights.Value.Techniques {
			a.pattern(problem, at("techniques", pattern), pattern)
			for technique := range row {
				a.technique(problem, at("techniques", pattern, technique), technique)
			}
		}
	}
	for _, dir := range []string{"data/findings", "data/sessions"} {
		entries, _ := a.reader.Entries(dir)
		for _, e := range entries {
			if name := path.Join(dir, e.Name()); !e.IsDir() && path.Ext(name) == ".md" {
				a.Problems = append(a.Problems, record.Problem{File: name, Line: 1, Message: "a record belongs in its target's folder"})
			} else if e.IsDir() && !slices.Contains(a.targets, e.Name()) {
				a.Problems = append(a.Problems, record.Problem{File: name, Line: 1, Message: "there is no target " + workspace.TargetPath(e.Name())})
			}
		}
	}
}
