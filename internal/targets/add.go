// Package targets adds targets and keeps their records in step with their source.
// Its callers hold the target's lock.
package targets

import (
	"context"
	"io/fs"
	"regexp"
	"strings"

	"anvil/internal/codemap"
	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

var (
	slug    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,53}$`)
	notSlug = regexp.MustCompile(`[^a-z0-9_]+`)
)

// CheckName refuses a name that is not a lower-case slug, and suggests one.
func CheckName(name string) error {
	if slug.MatchString(name) {
		return nil
	}
	err := failure.Input("%q is not a name: use at most 54 lower-case letters, digits, - and _", name)
	if better := strings.Trim(notSlug.ReplaceAllString(strings.ToLower(name), "-"), "-_"); slug.MatchString(better) {
		return err.Hint("try %s", better)
	}
	return err
}

// Pinned is a target just after its pin was set or moved.
type Pinned struct {
	Target  record.Target `json:"target"`
	Files   int           `json:"files"`
	Changed []string      `json:"changed_modules,omitempty"`
	Moved   bool          `json:"moved"`
	Notes   []string      `json:"notes,omitempty"`
}

// Add pins a source, detects its build and maps it. It runs none of the source's code.
func Add(ctx context.Context, w *workspace.Workspace, name, location, rev string) (Pinned, error) {
	if _, err := fs.Stat(w.FS, workspace.TargetPath(name)); err == nil {
		return Pinned{}, failure.Input("target %s exists", name).Hint("move its pin with `anvil target update %s --rev REV`", name)
	}
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return Pinned{}, err
	}
	tree, notes, err := w.Sources().Pin(ctx, location, rev)
	if err != nil {
		return Pinned{}, err
	}
	t := record.Target{Format: record.Format, Name: name, Status: record.Active, Priority: "normal", Source: location, Pin: tree.Pin, Policy: codemap.Policy(tree)}
	if t.Modules, _, err = codemap.Extend(tree, name, nil, workspace.Values(catalogue.Patterns), nil); err != nil {
		return Pinned{}, err
	}
	t.Build = toolchain.Detect(tree, t.Modules)
	err = workspace.Save(w, &record.Doc[record.Target]{Path: workspace.TargetPath(name), Value: t})
	return Pinned{Target: t, Files: len(tree.Files), Moved: true, Notes: notes}, err
}

// Update moves the pin. The map stays as it is until Map, so that a person can see what is new.
func Update(ctx context.Context, w *workspace.Workspace, name, rev string) (Pinned, error) {
	doc, err := w.Target(name)
	if err != nil {
		return Pinned{}, err
	}
	t := doc.Value
	location := w.Location(t)
	if rev == "head" || rev == "release" {
		history, err := w.Sources().History(ctx, location, t.Pin)
		if err != nil {
			return Pinned{}, err
		}
		if rev, err = history.Resolve(rev); err != nil {
			return Pinned{}, err
		}
	}
	// The old tree is only wanted to say what changed, and its source may be gone.
	old, _ := w.Tree(ctx, t)
	tree, notes, err := w.Sources().Pin(ctx, location, rev)
	if err != nil {
		return Pinned{}, err
	}
	result := Pinned{Files: len(tree.Files), Moved: tree.Pin.Digest != t.Pin.Digest || tree.Pin.Rev != t.Pin.Rev, Notes: notes}
	build := t.Build
	if old != nil && result.Moved {
		modules, _, err := codemap.Extend(tree, name, t.Modules, nil, nil)
		if err != nil {
			return Pinned{}, err
		}
		build, result.Changed = toolchain.Redetect(build, old, t.Modules, tree, modules), changedModules(t.Modules, old, tree)
	}
	doc, err = workspace.Update(w, doc.Path, func(t *record.Target) {
		if t.MappedAt.Digest == "" && tree.Pin.Digest != t.Pin.Digest {
			t.MappedAt = t.Pin
		}
		t.Pin, t.Build = tree.Pin, build
	})
	if err != nil {
		return Pinned{}, err
	}
	result.Target = doc.Value
	return result, nil
}

func changedModules(modules []record.Module, old, now *source.Tree) (names []string) {
	owners, changed := record.NewOwners(modules), map[string]bool{}
	for _, pair := range [][2]*source.Tree{{old, now}, {now, old}} {
		for _, f := range pair[0].Files {
			if other, _ := pair[1].File(f.Path); other.Hash != f.Hash {
				m, _ := owners.Of(f.Path)
				changed[m.Name] = true
			}
		}
	}
	for _, m := range modules {
		if changed[m.Name] && m.InScope() {
			names = append(names, m.Name)
		}
	}
	return names
}
