package review

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Change is an uncommitted change to a target's own record and files, or to what targets share.
type Change struct {
	// What is recipe, map, pin, target, files, signers, catalogue or methodology.
	What string `json:"what"`
	Path string `json:"path"`
	Text string `json:"text"`
}

// FindingChange is a finding that is new or differs from the last commit.
type FindingChange struct {
	ID          string          `json:"id"`
	Title       string          `json:"title"`
	New         bool            `json:"new"`
	Status      record.Status   `json:"status"`
	WasStatus   record.Status   `json:"was_status,omitempty"`
	Evidence    record.Rung     `json:"evidence"`
	WasEvidence record.Rung     `json:"was_evidence,omitempty"`
	Severity    record.Severity `json:"severity,omitempty"`
	DuplicateOf string          `json:"duplicate_of,omitempty"`
	Reason      string          `json:"reason,omitempty"`
	Receipts    int             `json:"new_receipts"`
	// Edited names an old finding's other fields and files that changed.
	Edited []string `json:"edited,omitempty"`
}

// Lost reports whether the finding fell down the ladder.
func (c FindingChange) Lost() bool { return c.Evidence.Height() < c.WasEvidence.Height() }

// fieldsChanged compares a record's committed text with the work tree's.
func (r *reviewer) fieldsChanged(name string) []FieldChange {
	old, _ := r.head.ReadFile(name)
	now, _ := r.ws.ReadFile(name)
	return changedFields(readVersion(old).Fields, readVersion(now).Fields)
}

// String is the change on one line.
func (c FieldChange) String() string {
	const width = 100
	old, now := prose.Line(c.Old), prose.Line(c.New)
	switch {
	case old == "":
		return c.Field + ": " + prose.Clip(now, 2*width)
	case now == "":
		return c.Field + ": removed (was " + prose.Clip(old, width) + ")"
	}
	// Long texts are shown from just before where they part.
	same := 0
	for same < min(len(old), len(now)) && old[same] == now[same] {
		same++
	}
	if from := strings.LastIndexByte(old[:max(same-width/4, 0)], ' '); from > 0 && max(len(old), len(now)) > width {
		old, now = "…"+old[from+1:], "…"+now[from+1:]
	}
	return c.Field + ": " + prose.Clip(old, width) + " → " + prose.Clip(now, width)
}

func (r *reviewer) sharedChange(change history.Change) Change {
	c := Change{What: "catalogue", Path: change.Path, Text: string(change.Kind)}
	var parts []string
	if strings.HasPrefix(change.Path, "methodology/") {
		c.What = "methodology"
	}
	if change.Path == workspace.SignersPath {
		c.What, parts = "signers", r.signerChanges()
	} else if change.Kind == history.Modified {
		for _, field := range r.fieldsChanged(change.Path) {
			parts = append(parts, field.String())
		}
	}
	c.Text = cmp.Or(strings.Join(parts, "; "), c.Text)
	return c
}

func (r *reviewer) signerChanges() (parts []string) {
	doc, err := workspace.Read[record.Signers](r.ws.Reader, workspace.SignersPath)
	if err != nil {
		return []string{"it cannot be read: " + err.Error()}
	}
	name := func(s record.Signer) string {
		return s.Name + " (" + s.Key + map[bool]string{true: ", withdrawn"}[s.Withdrawn] + ")"
	}
	for _, s := range without(doc.Value.Signers, r.signers) {
		parts = append(parts, "now has "+name(s))
	}
	for _, s := range without(r.signers, doc.Value.Signers) {
		parts = append(parts, "no longer has "+name(s))
	}
	return parts
}

func without[T comparable](all, these []T) []T {
	drop := make(map[T]bool, len(these))
	for _, item := range these {
		drop[item] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return drop[item] })
}

func (t *targetReview) findingChanges(changes []history.Change) {
	files := map[string]*Event{}
	for _, change := range changes {
		id, name, ok := findingOf(change.Path)
		if !ok {
			continue
		}
		files[id] = cmp.Or(files[id], &Event{})
		if name != "" {
			files[id].file(name, change.Kind)
		} else if change.Kind == history.Deleted {
			t.Problems = append(t.Problems, record.Problem{File: change.Path, Line: 1, Message: "the finding was deleted; restore it with git and drop it with a reason instead"})
		}
	}
	docs := slices.DeleteFunc(slices.Clone(t.dossier.Findings), func(d *record.Doc[record.Finding]) bool {
		return files[workspace.Stem(d.Path)] == nil || t.damaged[d.Path]
	})
	slices.SortFunc(docs, func(a, b *record.Doc[record.Finding]) int { return record.ByImportance(a.Value, b.Value) })
	for _, doc := range docs {
		f, e := doc.Value, files[workspace.Stem(doc.Path)]
		old, known := lenient[record.Finding](t.head, doc.Path)
		c := FindingChange{
			ID: f.ID, Title: f.Title, New: !known, Status: f.Status, WasStatus: old.Status, Evidence: f.Evidence, WasEvidence: old.Evidence,
			Severity: f.Severity, DuplicateOf: f.DuplicateOf, Reason: f.Reason, Receipts: len(e.Receipts),
		}
		if known {
			for _, field := range t.fieldsChanged(doc.Path) {
				c.Edited = append(c.Edited, field.Field)
			}
			c.Edited = without(c.Edited, []string{"status", "evidence", "reason", "duplicate_of"})
			for _, file := range e.Files {
				c.Edited = append(c.Edited, "file "+file.Name)
			}
		}
		t.Findings = append(t.Findings, c)
	}
}

func (t *targetReview) targetChanges(changes []history.Change) {
	name, now := t.dossier.Target.Path, t.dossier.Target.Value
	note := func(what, text string) { t.Changes = append(t.Changes, Change{what, name, text}) }
	switch t.changed[name] {
	case history.Added:
		note("target", fmt.Sprintf("added, at %s, with %s", now.Pin.Short(), prose.Count(len(now.Modules), "module")))
	case history.Modified:
		old, _ := lenient[record.Target](t.head, name)
		if old.Pin.Digest != now.Pin.Digest || old.Pin.Rev != now.Pin.Rev {
			note("pin", old.Pin.Short()+" → "+now.Pin.Short())
		}
		for _, field := range t.fieldsChanged(name) {
			switch top, rest, _ := strings.Cut(field.Field, "."); top {
			case "build":
				field.Field = rest
				note("recipe", field.String())
			case "pin", "mapped_at", "modules", "proposed":
			default:
				note("target", field.String())
			}
		}
		for _, text := range mapChanges(old.Modules, now.Modules) {
			note("map", text)
		}
	}
	var files grouped
	for _, change := range changes {
		if file, ok := strings.CutPrefix(change.Path, workspace.TargetDir(t.Name)+"/"); ok {
			files.add(string(change.Kind), file)
		}
	}
	for _, text := range files.lines(6) {
		t.Changes = append(t.Changes, Change{"files", workspace.TargetDir(t.Name), text})
	}
}

func mapChanges(old, now []record.Module) []string {
	var g grouped
	before := map[string]record.Module{}
	for _, m := range old {
		before[m.Name] = m
	}
	for _, m := range now {
		was, known := before[m.Name]
		delete(before, m.Name)
		if !known {
			g.add("new", m.Name)
		}
		switch {
		case !m.InScope() && m.OutOfScope != was.OutOfScope:
			g.add(because("now out of scope", m.OutOfScope), m.Name)
		case m.InScope() && !was.InScope():
			g.add("now in scope", m.Name)
		}
		if gained := without(m.Paths, was.Paths); known && len(gained) > 0 {
			g.add("gained "+prose.Few(gained, 4), m.Name)
		}
		if lost := without(was.Paths, m.Paths); len(lost) > 0 {
			g.add("lost "+prose.Few(lost, 4), m.Name)
		}
		m.Paths, m.OutOfScope = was.Paths, was.OutOfScope
		if known && !reflect.DeepEqual(m, was) {
			g.add("tags or note changed", m.Name)
		}
	}
	for _, m := range old {
		if _, gone := before[m.Name]; gone {
			g.add("removed", m.Name)
		}
	}
	return g.lines(12)
}
