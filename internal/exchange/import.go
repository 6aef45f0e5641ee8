package exchange

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Importer reads a file into a workspace.
type Importer struct {
	WS      *workspace.Workspace
	Target  string // "" to tell from the file
	Package string // the name that advisories give Target, if it is another
	// Lock is called once, with the targets that are about to be written, and holds them for the caller.
	Lock func(targets ...string) error
}

// Result accounts for everything that was read: Read is the sum of the four counts after it.
type Result struct {
	Format    string    `json:"format"`
	Targets   []string  `json:"targets"`
	Read      int       `json:"read"`
	Added     []string  `json:"added"`
	Updated   int       `json:"updated"`
	Unchanged int       `json:"unchanged"`
	Skipped   int       `json:"skipped"`
	LeftOut   []LeftOut `json:"left_out"`
	Notes     []string  `json:"notes"`
}

// LeftOut is what was skipped for one reason.
type LeftOut struct {
	Why      string   `json:"why"`
	Count    int      `json:"count"`
	Examples []string `json:"examples"`
}

const unreadable = "could not be read"

func (r *Result) skip(why, example string) {
	i := slices.IndexFunc(r.LeftOut, func(l LeftOut) bool { return l.Why == why })
	if i < 0 {
		i, r.LeftOut = len(r.LeftOut), append(r.LeftOut, LeftOut{Why: why})
	}
	group := &r.LeftOut[i]
	r.Skipped, group.Count = r.Skipped+1, group.Count+1
	if example = prose.Clip(example, 300); len(group.Examples) < 3 && !slices.Contains(group.Examples, example) {
		group.Examples = append(group.Examples, example)
	}
}

// Err says whether part of the input was damaged. The rest has been imported.
func (r *Result) Err() error {
	if i := slices.IndexFunc(r.LeftOut, func(l LeftOut) bool { return l.Why == unreadable }); i >= 0 {
		return failure.Input("%d of %d %s: %s", r.LeftOut[i].Count, r.Read, unreadable, r.LeftOut[i].Examples[0]).Hint("the rest was imported; mend those and import it again")
	}
	return nil
}

// Import takes a SARIF log, or OSV advisories in a file, a folder or a zip.
func (im Importer) Import(ctx context.Context, path string) (*Result, error) {
	r := &Result{Targets: []string{}, Added: []string{}, LeftOut: []LeftOut{}, Notes: []string{}}
	in, err := load(ctx, path, r)
	if err != nil {
		return nil, err
	}
	targets, err := im.candidates()
	if err != nil {
		return nil, err
	}
	if in.runs != nil {
		r.Format = "sarif"
		return r, im.results(ctx, in.runs, targets, r)
	}
	r.Format = "osv"
	return r, im.advisories(ctx, in.advisories, targets, r)
}

// candidates lists the targets that the input may be about.
func (im Importer) candidates() ([]record.Target, error) {
	names, err := im.WS.TargetNames()
	if err != nil {
		return nil, err
	}
	if im.Target != "" {
		names = []string{im.Target}
	}
	if len(names) == 0 {
		return nil, failure.Input("the workspace has no target to import into").Hint("add one with `anvil target add NAME SOURCE`")
	}
	targets := make([]record.Target, len(names))
	for i, name := range names {
		doc, err := im.WS.Target(name)
		if err != nil {
			return nil, err
		}
		targets[i] = doc.Value
	}
	return targets, nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
