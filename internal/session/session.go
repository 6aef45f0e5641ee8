// Package session keeps a research session's record as the work happens, and files its findings.
// Its callers hold the target's lock.
package session

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Person names the worker behind findings that are filed by command.
const Person = "person"

// Session is an open research session. It is safe for concurrent use.
type Session struct {
	ws  *workspace.Workspace
	mu  sync.Mutex
	doc *record.Doc[record.Session]
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// Start opens a session and writes it at once, so that a kill leaves a trace.
func Start(w *workspace.Workspace, t record.Target, worker string) (*Session, error) {
	s := Draft(w, t, worker)
	return s, workspace.Save(w, s.doc)
}

// Draft opens a session that is not written until it has something to tell.
func Draft(w *workspace.Workspace, t record.Target, worker string) *Session {
	return draft(w, t, worker, record.Running)
}

// Held returns the session that holds a target across commands, or nil.
func Held(w *workspace.Workspace, target string) *Session {
	id := w.Held(target)
	if id == "" {
		return nil
	}
	doc, err := workspace.Read[record.Session](w.Reader, workspace.SessionsDir(target)+"/"+id+".md")
	if err != nil {
		return nil
	}
	return &Session{ws: w, doc: doc}
}

// Written reports whether the session has a record yet.
func (s *Session) Written() bool {
	_, err := fs.Stat(s.ws.FS, s.doc.Path)
	return err == nil
}

func draft(w *workspace.Workspace, t record.Target, worker string, outcome record.SessionOutcome) *Session {
	// Sessions are ordered by their start, and two can start within a second.
	started := time.Now().UTC().Truncate(time.Millisecond)
	id := workspace.NewTimedID(started)
	return &Session{ws: w, doc: &record.Doc[record.Session]{
		Path:  workspace.SessionsDir(t.Name) + "/" + id + ".md",
		Value: record.Session{Format: record.Format, ID: id, Target: t.Name, Worker: worker, Outcome: outcome, Started: started, Rev: t.Pin.Rev},
	}}
}

// ForPerson returns the held session, or else the one that gathers what a person files today,
// which is written with its first finding.
func ForPerson(w *workspace.Workspace, t record.Target) *Session {
	if held := Held(w, t.Name); held != nil {
		return held
	}
	docs, problems := w.Sessions(t.Name)
	if len(docs) > 0 && len(problems) == 0 {
		last := docs[len(docs)-1]
		if v := last.Value; v.Worker == Person && v.Outcome == record.Finished && v.Rev == t.Pin.Rev && time.Since(v.Started) < 12*time.Hour && !committed(w, last.Path) {
			return &Session{ws: w, doc: last}
		}
	}
	return draft(w, t, Person, record.Finished)
}

// committed reports whether another clone may have the record too, and add to it as well.
func committed(w *workspace.Workspace, path string) bool {
	head, err := w.Repo.Committed()
	if err == nil {
		_, err = head.ReadFile(path)
	}
	return err == nil
}

// Value returns the record as it stands.
func (s *Session) Value() record.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.doc.Value
}

// Update changes the record and saves it.
func (s *Session) Update(change func(*record.Session)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.doc.Value
	s.doc.Value.Attempts = slices.Clone(before.Attempts)
	change(&s.doc.Value)
	err := workspace.Save(s.ws, s.doc)
	if err != nil {
		// Money that was spent stays spent; any other change did not happen.
		before.Spend = s.doc.Value.Spend
		s.doc.Value = before
	}
	return err
}

// Close ends the session with a handoff for the next worker.
func (s *Session) Close(outcome record.SessionOutcome, handoff string) error {
	return s.Update(func(v *record.Session) {
		v.Outcome, v.Ended, v.Handoff = outcome, now(), prose.Text(strings.TrimSpace(handoff))+"\n"
		v.Spend.Seconds = int(time.Since(v.Started).Seconds())
	})
}

// File writes a new candidate with its files. A thing is stored before whatever refers to it,
// so a kill at any point leaves sound records.
func (s *Session) File(f record.Finding, body string, files map[string][]byte) (record.Finding, error) {
	v := s.Value()
	f.Format, f.ID, f.Target, f.Session = record.Format, workspace.NewFindingID(v.Target), v.Target, v.ID
	f.Status, f.Evidence, f.Created = record.Candidate, record.Unverified, now()
	doc := &record.Doc[record.Finding]{Path: workspace.FindingPath(f), Value: f, Body: body}
	if _, err := doc.Render(); err != nil {
		return f, workspace.Refused(err)
	}
	if err := s.Update(func(*record.Session) {}); err != nil {
		return f, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := s.ws.WriteFile(workspace.FindingDir(f.Target, f.ID)+"/"+name, files[name]); err != nil {
			return f, err
		}
	}
	if err := workspace.Save(s.ws, doc); err != nil {
		return f, err
	}
	return f, s.Update(func(v *record.Session) { v.Findings = append(v.Findings, f.ID) })
}
