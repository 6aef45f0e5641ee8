package disclosure

import (
	"errors"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Resolve finds a report by its id, the start of it, or a finding that only it covers.
func Resolve(r workspace.Reader, short string) (*record.Doc[record.Report], error) {
	targets, err := r.TargetNames()
	if err != nil {
		return nil, err
	}
	short = strings.ToLower(strings.TrimSpace(short))
	var paths []string
	for _, target := range targets {
		matches := func(id string) bool {
			return short != "" && (strings.HasPrefix(id, short) || strings.HasPrefix(strings.TrimPrefix(id, target+"-"), short))
		}
		docs, problems := r.Reports(target)
		for _, doc := range docs {
			if matches(workspace.Stem(doc.Path)) || slices.ContainsFunc(doc.Value.Findings, matches) {
				paths = withID(paths, doc.Path)
			}
		}
		for _, p := range problems {
			if matches(workspace.Stem(p.File)) {
				paths = withID(paths, p.File)
			}
		}
	}
	switch len(paths) {
	case 0:
		return nil, failure.Input("%w %q", ErrNoReport, short).Hint("`anvil report list` shows the ids, and `anvil report add ID` starts one")
	case 1:
		return Read(r, paths[0])
	}
	for i, path := range paths {
		paths[i] = workspace.Stem(path)
	}
	return nil, failure.Input("%q matches several reports: %s", short, prose.Few(paths, 10))
}

// ErrNoReport is in the error of a Resolve that matched nothing.
var ErrNoReport = errors.New("no report matches")

// Read returns a sound report that lies where it says, since its target decides which lock guards it.
func Read(r workspace.Reader, path string) (*record.Doc[record.Report], error) {
	doc, err := workspace.Read[record.Report](r, path)
	if err == nil && path != workspace.ReportsDir(doc.Value.Target)+"/"+doc.Value.ID+".md" {
		return nil, workspace.Unusable(record.Problems{doc.Locator().At("id", "the id and target do not agree with the file's path")})
	}
	return doc, err
}
