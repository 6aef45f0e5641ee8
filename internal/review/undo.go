package review

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"anvil/internal/codemap"
	"anvil/internal/failure"
	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Part is a part of a target's record in which a worker's edit can be undone.
type Part string

// The parts.
const (
	TheRecipe Part = "recipe"
	TheMap    Part = "map"
)

// Parts lists every part.
var Parts = []Part{TheRecipe, TheMap}

func (p Part) text(t record.Target) string {
	if p == TheRecipe {
		t.Build.ChangedIn = ""
		return record.Text(t.Build)
	}
	return record.Text(t.Modules)
}

// Edit is what workers did to a part of a target.
type Edit struct {
	Target string `json:"target"`
	Part   Part   `json:"part"`
	// From is the commit that has the earlier text, or "" if there is none and anvil worked it out again.
	From   string `json:"from"`
	Before string `json:"before"`
	After  string `json:"after"`

	earlier record.Target
}

// Diff shows the edit.
func (e Edit) Diff() string {
	from := "as anvil proposes it"
	if e.From != "" {
		from = "at " + prose.Rev(e.From)
	}
	return unified(string(e.Part)+" "+from, []byte(e.Before), string(e.Part)+" now", []byte(e.After))
}

// state is a target's record in one commit, or in the work tree.
type state struct {
	commit string
	record.Target
}

// WorkersEdit finds what workers last did to a part, committed or not. It returns nil if the part
// is as a person or anvil left it.
func WorkersEdit(ctx context.Context, w *workspace.Workspace, name string, part Part) (*Edit, error) {
	doc, err := w.Target(name)
	if err != nil {
		return nil, err
	}
	log, err := w.Repo.OpenLog()
	if err != nil {
		return nil, err
	}
	revisions, _, err := log.Walk(ctx, "data/targets", []string{name + ".md"}, "")
	if err != nil {
		return nil, err
	}
	s := search{ws: w, log: log, name: name, part: part}
	base, err := s.base(state{Target: doc.Value}, revisions)
	if err == nil && base == nil {
		base, err = proposed(ctx, w, doc.Value, part)
	}
	if err != nil {
		return nil, err
	}
	e := &Edit{name, part, base.commit, part.text(base.Target), part.text(doc.Value), base.Target}
	if e.Before == e.After && (part != TheRecipe || doc.Value.Build.ChangedIn == "") {
		return nil, nil
	}
	return e, nil
}

// search goes back through a target's commits.
type search struct {
	ws   *workspace.Workspace
	log  *history.Log
	name string
	part Part
	// passed is set once a worker's edit is behind us. Older ones then count only if no person has seen them.
	passed bool
}

// base returns the newest state that is no worker's doing, or nil if the first already was.
func (s *search) base(now state, revisions []history.Revision) (*state, error) {
	marked := func(t record.Target) bool { return s.part == TheRecipe && t.Build.ChangedIn != "" }
	newer := now
	for _, rev := range slices.Backward(revisions) {
		raw, err := s.log.Read(rev.Edits[0].After)
		if err != nil {
			return nil, err
		}
		doc, problems := record.Parse[record.Target]("", raw)
		if problems != nil {
			continue
		}
		older := state{rev.Commit, doc.Value}
		// A recipe that anvil's tools changed says so. Any other edit is known by the session that came with it.
		switch {
		case marked(now.Target):
			if !marked(older.Target) {
				return &older, nil
			}
		case s.part.text(older.Target) != s.part.text(newer.Target):
			if workers, err := s.cameWithWorker(newer); err != nil || !workers {
				return &newer, err
			}
		}
		newer = older
	}
	if marked(now.Target) {
		return nil, nil
	}
	if workers, err := s.cameWithWorker(newer); err != nil || !workers {
		return &newer, err
	}
	return nil, nil
}

// cameWithWorker reports whether the commit that made a state, or the work tree, also wrote an agent's session.
func (s *search) cameWithWorker(st state) (bool, error) {
	sessions, _ := s.ws.Sessions(s.name)
	suspects := workspace.Values(sessions)
	if s.passed {
		suspects = slices.DeleteFunc(unseen(sessions), func(v record.Session) bool { return len(v.Changes) == 0 })
	}
	after := s.ws.FS
	before, err := s.ws.Repo.Committed()
	if st.commit != "" {
		before, after, err = s.log.Around(st.commit)
	}
	if err != nil {
		return false, err
	}
	s.passed = true
	return slices.ContainsFunc(suspects, func(v record.Session) bool {
		file := workspace.SessionsDir(s.name) + "/" + v.ID + ".md"
		old, _ := before.ReadFile(file)
		now, _ := fs.ReadFile(after, file)
		return ByAgent(v) && !slices.Equal(old, now)
	}), nil
}

// proposed is the part as `target add` would write it, for a target that a worker changed before its first commit.
func proposed(ctx context.Context, w *workspace.Workspace, t record.Target, part Part) (*state, error) {
	tree, err := w.Tree(ctx, t)
	if err != nil {
		return nil, err
	}
	if part == TheRecipe {
		t.Build = toolchain.Detect(tree, t.Modules)
		return &state{Target: t}, nil
	}
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return nil, err
	}
	t.Modules, _, err = codemap.Extend(tree, t.Name, nil, workspace.Values(catalogue.Patterns), nil)
	return &state{Target: t}, err
}

// Undo puts a part back as it was before workers changed it. Their text stays in the person's session.
func Undo(ctx context.Context, w *workspace.Workspace, name string, part Part, reason string) (*Edit, error) {
	if err := needsReason(reason); err != nil {
		return nil, err
	}
	e, err := WorkersEdit(ctx, w, name, part)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, failure.Input("the %s of %s has no worker's edit to undo", part, name).Hint("edit %s yourself; `git log -p` has its earlier versions", workspace.TargetPath(name))
	}
	if err := decide(w, name, record.Decision{Action: record.Undone, Subject: string(part), Time: now(), Reason: reason, Text: e.After}); err != nil {
		return nil, err
	}
	if part == TheMap {
		return e, restoreMap(ctx, w, name, e.earlier)
	}
	return e, restoreRecipe(w, name, e.earlier.Build)
}

// restoreMap also extends the old map to the present pin, and moves the findings to its modules.
func restoreMap(ctx context.Context, w *workspace.Workspace, name string, earlier record.Target) error {
	_, err := workspace.Update(w, workspace.TargetPath(name), func(t *record.Target) {
		t.Modules, t.MappedAt = earlier.Modules, earlier.MappedAt
		if t.MappedAt.Digest == "" && earlier.Pin.Digest != t.Pin.Digest {
			t.MappedAt = earlier.Pin
		}
	})
	if err == nil {
		_, err = targets.Map(ctx, w, name)
	}
	return err
}

// restoreRecipe moves findings off a configuration that goes with the edit. Each keeps its own copy
// of the recipe and its rung, and reads as stale until it is verified again.
func restoreRecipe(w *workspace.Workspace, name string, build record.Build) (err error) {
	docs, _ := w.Findings(name)
	for _, doc := range docs {
		if _, stays := build.Config(doc.Value.Config); !stays {
			_, failed := workspace.Update(w, doc.Path, func(f *record.Finding) { f.Config = "" })
			err = errors.Join(err, failed)
		}
	}
	if err == nil {
		_, err = workspace.Update(w, workspace.TargetPath(name), func(t *record.Target) { t.Build = build })
	}
	return err
}
