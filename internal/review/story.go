package review

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Event is what one commit, or the work tree, did to one finding.
type Event struct {
	Commit  string    `json:"commit"` // "" for what is not committed
	When    time.Time `json:"when,omitzero"`
	Who     string    `json:"who,omitempty"`
	Subject string    `json:"subject,omitempty"`
	Merge   bool      `json:"merge,omitempty"`
	// Record is what became of the finding's own file, if anything did.
	Record history.ChangeKind `json:"record,omitempty"`
	// Unreadable says why this version has no fields. The next sound one is compared with the last sound one.
	Unreadable string        `json:"unreadable,omitempty"`
	Fields     []FieldChange `json:"fields,omitempty"`
	// Receipts are the ids of those that were added.
	Receipts []string     `json:"receipts,omitempty"`
	Files    []FileChange `json:"files,omitempty"`
}

// FieldChange is one field's old and new text. The record's body is the field "body".
type FieldChange struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// FileChange is a change to a driver, an input, a patch or an old receipt.
type FileChange struct {
	Name string             `json:"name"` // within the finding's folder
	Kind history.ChangeKind `json:"kind"`
}

// stories holds findings' events by id, oldest first.
type stories struct {
	Head   string
	Events map[string][]Event
	// Sound is the last readable version before each that is unreadable or absent, for the next to be compared with.
	Sound map[string]history.Blob
}

func newStories() *stories {
	return &stories{Events: map[string][]Event{}, Sound: map[string]history.Blob{}}
}

// findingOf splits a path into a finding's id and the name within its folder, which is "" for its record.
func findingOf(file string) (id, name string, ok bool) {
	rest, ok := strings.CutPrefix(file, "data/findings/")
	_, rest, _ = strings.Cut(rest, "/")
	id, name, inFolder := strings.Cut(rest, "/")
	if !inFolder {
		id, inFolder = strings.CutSuffix(id, ".md")
	}
	return id, name, ok && inFolder
}

// version is one content of a finding's record.
type version struct {
	record.Fields
	unreadable string
}

func readVersion(raw []byte) version {
	fields, problem := record.ReadFields("", raw)
	if problem != nil {
		return version{unreadable: problem.Message}
	}
	return version{Fields: fields}
}

// chapter is one revision's edits to one finding.
type chapter struct {
	revision *history.Revision
	edits    []history.Edit
}

// extend adds revisions to the stories. Findings are told apart from each other, on all cores.
func (s *stories) extend(ctx context.Context, log *history.Log, revisions []history.Revision) error {
	chapters := map[string][]chapter{}
	var tellers []*teller
	for i, rev := range revisions {
		for _, edit := range rev.Edits {
			id, _, ok := findingOf(edit.Path)
			if !ok {
				continue
			}
			own := chapters[id]
			if own == nil {
				tellers = append(tellers, &teller{log: log, id: id, events: s.Events[id], sound: s.Sound[id]})
			}
			if own == nil || own[len(own)-1].revision != &revisions[i] {
				own = append(own, chapter{revision: &revisions[i]})
			}
			own[len(own)-1].edits, chapters[id] = append(own[len(own)-1].edits, edit), own
		}
	}
	workspace.Each(len(tellers), func(i int) {
		t := tellers[i]
		for _, c := range chapters[t.id] {
			if ctx.Err() == nil {
				t.tell(c)
			}
		}
		t.versions = nil
	})
	for _, t := range tellers {
		if t.err != nil {
			return t.err
		}
		if s.Events[t.id] = t.events; !t.sound.Absent() {
			s.Sound[t.id] = t.sound
		}
	}
	s.Head = log.Head()
	return ctx.Err()
}

// teller works out one finding's events.
type teller struct {
	log      *history.Log
	id       string
	events   []Event
	sound    history.Blob
	versions map[history.Blob]version
	err      error
}

func (t *teller) version(b history.Blob) version {
	v, known := t.versions[b]
	if known || b.Absent() {
		return v
	}
	raw, err := t.log.Read(b)
	if err != nil {
		t.err = err
	}
	if t.versions == nil {
		t.versions = map[history.Blob]version{}
	}
	t.versions[b] = readVersion(raw)
	return t.versions[b]
}

// before is what a change from b is measured against.
func (t *teller) before(b history.Blob) version {
	if v := t.version(b); v.Values != nil {
		return v
	}
	return t.version(t.sound)
}

func kindOf(before, after history.Blob) history.ChangeKind {
	switch {
	case before.Absent():
		return history.Added
	case after.Absent():
		return history.Deleted
	}
	return history.Modified
}

func (t *teller) tell(c chapter) {
	rev := c.revision
	e := Event{Commit: rev.Commit, When: rev.When, Who: rev.Author, Subject: rev.Subject, Merge: len(c.edits[0].Before) > 1}
	for _, edit := range c.edits {
		_, name, _ := findingOf(edit.Path)
		// What a merge took whole from one side has been told on that side.
		inherited := slices.Contains(edit.Before, edit.After)
		switch {
		case name == "":
			t.record(&e, edit, inherited)
		case !inherited:
			e.file(name, kindOf(edit.Before[0], edit.After))
		}
	}
	if e.Record != "" || len(e.Receipts)+len(e.Files) > 0 {
		t.events = append(t.events, e)
	}
}

func (t *teller) record(e *Event, edit history.Edit, inherited bool) {
	after := t.version(edit.After)
	switch {
	case after.Values == nil:
		if !inherited {
			e.Record, e.Unreadable = kindOf(edit.Before[0], edit.After), after.unreadable
		}
		if t.version(edit.Before[0]).Values != nil {
			t.sound = edit.Before[0]
		}
	case !e.Merge:
		e.Record, e.Fields = kindOf(edit.Before[0], edit.After), changedFields(t.before(edit.Before[0]).Fields, after.Fields)
	default:
		if e.Fields = t.settled(edit.Before, after); len(e.Fields) > 0 {
			e.Record = history.Modified
		}
	}
}

// settled lists the fields that a merge left otherwise than the story so far has them: where it
// chose between two sides, or wrote something of its own.
func (t *teller) settled(parents []history.Blob, merged version) (changes []FieldChange) {
	var met []string
	for _, parent := range parents {
		side := t.version(parent)
		if side.Values == nil {
			continue
		}
		for _, change := range changedFields(side.Fields, merged.Fields) {
			for _, e := range t.events {
				if i := slices.IndexFunc(e.Fields, func(c FieldChange) bool { return c.Field == change.Field }); i >= 0 {
					change.Old = e.Fields[i].New
				}
			}
			if change.Old != change.New && !slices.Contains(met, change.Field) {
				changes, met = append(changes, change), append(met, change.Field)
			}
		}
	}
	return changes
}

func (e *Event) file(name string, kind history.ChangeKind) {
	if path.Dir(name) == "receipts" && path.Ext(name) == ".md" && kind == history.Added {
		e.Receipts = append(e.Receipts, workspace.Stem(name))
	} else {
		e.Files = append(e.Files, FileChange{name, kind})
	}
}

func changedFields(old, now record.Fields) (changes []FieldChange) {
	for _, name := range now.Names {
		if old.Values[name] != now.Values[name] {
			changes = append(changes, FieldChange{name, old.Values[name], now.Values[name]})
		}
	}
	for _, name := range old.Names {
		if now.Values[name] == "" {
			changes = append(changes, FieldChange{name, old.Values[name], ""})
		}
	}
	if old.Body != now.Body {
		changes = append(changes, FieldChange{"body", old.Body, now.Body})
	}
	return changes
}
