package review

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// FileDiff is one uncommitted file.
type FileDiff struct {
	Path string             `json:"path"`
	Kind history.ChangeKind `json:"kind"`
	Diff string             `json:"diff"`
}

// mostDiffed is the size of the largest file that is compared line by line.
const mostDiffed = 1 << 20

// SharedPaths lists what no one target owns.
func SharedPaths() []string {
	return []string{workspace.SignersPath, "data/patterns", "data/techniques", "methodology"}
}

// FindingPaths lists a finding's record and its folder.
func FindingPaths(target, id string) []string {
	return []string{workspace.FindingDir(target, id) + ".md", workspace.FindingDir(target, id)}
}

// Diff compares paths in the work tree with the last commit. A new receipt is given by its outcome.
func Diff(w *workspace.Workspace, paths []string) ([]FileDiff, error) {
	head, err := w.Repo.Committed()
	if err != nil {
		return nil, err
	}
	changes, err := uncommitted(w, paths)
	if err != nil {
		return nil, err
	}
	diffs := make([]FileDiff, len(changes))
	for i, c := range changes {
		old, _ := head.ReadFile(c.Path)
		now, _ := w.ReadFile(c.Path)
		diffs[i] = FileDiff{c.Path, c.Kind, fileDiff(c, old, now)}
	}
	return diffs, nil
}

func fileDiff(c history.Change, old, now []byte) string {
	text := func(b []byte) bool { return len(b) <= mostDiffed && utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }
	if c.Kind == history.Added && path.Base(path.Dir(c.Path)) == "receipts" {
		if doc, problems := record.Parse[record.Receipt](c.Path, now); problems == nil {
			return fmt.Sprintf("%s: added: %s: %s\n", c.Path, doc.Value.Outcome.Spelled(), doc.Value.Summary)
		}
	}
	if !text(old) || !text(now) || bytes.Equal(old, now) {
		return fmt.Sprintf("%s: %s, from %d to %d bytes\n", c.Path, c.Kind, len(old), len(now))
	}
	return unified("a/"+c.Path, old, "b/"+c.Path, now)
}

func unified(oldName string, old []byte, newName string, now []byte) string {
	_, text, _ := strings.Cut(string(diff.Diff(oldName, old, newName, now)), "\n")
	return text
}
