package research

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"anvil/internal/audit"
	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Committed is the result of auditing and committing.
type Committed struct {
	Commit string       `json:"commit"` // "" if nothing had changed, or the audit failed
	Files  int          `json:"files"`
	Audit  audit.Report `json:"audit"`
}

// Commit audits the targets' paths, exactly as they will be committed, and commits them and
// nothing else. The caller holds their locks.
func Commit(ctx context.Context, w *workspace.Workspace, targets []string, subject string) (Committed, error) {
	var paths []string
	for _, name := range targets {
		paths = append(paths, workspace.OwnedPaths(name)...)
	}
	snapshot, err := w.Repo.Snapshot(paths)
	if err != nil {
		return Committed{}, err
	}
	reader := workspace.Reader{FS: snapshot.FS()}
	var c Committed
	if c.Audit, err = audit.Targets(ctx, w, reader, targets); err != nil {
		return c, err
	}
	if err := c.Audit.Err(); err != nil {
		return c, err
	}
	changes, err := snapshot.Changes()
	if err != nil || len(changes) == 0 {
		return c, err
	}
	c.Files = len(changes)
	c.Commit, err = w.Repo.Commit(ctx, snapshot, message(reader, targets, changes, subject))
	return c, err
}

// message states each claim that the commit makes or changes.
func message(r workspace.Reader, targets []string, changes []history.Change, subject string) string {
	const mostListed = 100
	var claims, sessions []string
	added := 0
	for _, change := range changes {
		switch dir := path.Dir(path.Dir(change.Path)); dir {
		case "data/findings":
			if doc, err := workspace.Read[record.Finding](r, change.Path); err == nil {
				f := doc.Value
				claims = append(claims, fmt.Sprintf("%s %s, %s: %s", f.ID, f.Status, f.Evidence, prose.Clip(prose.Line(f.Title), 100)))
				if change.Kind == history.Added {
					added++
				}
			}
		case "data/sessions":
			if doc, err := workspace.Read[record.Session](r, change.Path); err == nil {
				sessions = append(sessions, fmt.Sprintf("Session: %s by %s, %s", doc.Value.ID, prose.Line(doc.Value.Worker), doc.Value.Outcome))
			}
		}
	}
	if subject == "" {
		what := "update the record"
		switch {
		case added > 0:
			what = "record " + prose.Count(added, "new finding")
		case len(claims) > 0:
			what = "update " + prose.Count(len(claims), "finding")
		case len(sessions) > 0:
			what = "record a research session with no new finding"
		}
		subject = prose.Few(targets, 3) + ": " + what
	}
	if len(claims) > mostListed {
		claims = append(claims[:mostListed], fmt.Sprintf("and %d more", len(claims)-mostListed))
	}
	parts := []string{prose.Text(subject), strings.Join(claims, "\n"), strings.Join(sessions, "\n")}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "\n\n") + "\n"
}
