package targets

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"anvil/internal/codemap"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// Mapped is a map after it was extended.
type Mapped struct {
	Target  string   `json:"target"`
	Added   []string `json:"added"`
	Dropped []string `json:"dropped"`
	Placed  int      `json:"placed"`
	Renamed int      `json:"renamed"`
	Removed int      `json:"removed"`
	Modules []Module `json:"modules"`
}

// Module is a module with its size.
type Module struct {
	record.Module
	Files int `json:"files"`
	Lines int `json:"lines"`
}

// Map extends a target's map to its whole tree, and points its other references at files that moved.
func Map(ctx context.Context, w *workspace.Workspace, name string) (Mapped, error) {
	doc, err := w.Target(name)
	if err != nil {
		return Mapped{}, err
	}
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return Mapped{}, err
	}
	t := doc.Value
	tree, err := w.Tree(ctx, t)
	if err != nil {
		return Mapped{}, err
	}
	moved := renames(ctx, w, t, tree)
	modules, changes, err := codemap.Extend(tree, name, t.Modules, workspace.Values(catalogue.Patterns), moved)
	if err != nil {
		return Mapped{}, err
	}
	_, err = workspace.Update(w, doc.Path, func(t *record.Target) {
		if t.MappedAt.Digest != "" {
			follow(t, tree, moved)
		}
		t.Modules, t.MappedAt = modules, source.Pin{}
	})
	if err != nil {
		return Mapped{}, err
	}
	owners := record.NewOwners(modules)
	result, files := Mapped{name, append([]string{}, changes.Added...), append([]string{}, changes.Dropped...), changes.Placed, changes.Renamed, changes.Removed, nil}, owners.Files(tree)
	for _, m := range modules {
		result.Modules = append(result.Modules, Module{m, len(files[m.Name]), codemap.Lines(files[m.Name])})
	}
	findings, _ := w.Findings(name)
	for _, doc := range findings {
		file := cmp.Or(moved[doc.Value.File], doc.Value.File)
		m, mapped := owners.Of(file)
		if _, pinned := tree.File(file); pinned && mapped && (m.Name != doc.Value.Module || file != doc.Value.File) {
			if _, err := workspace.Update(w, doc.Path, func(f *record.Finding) { f.File, f.Module = file, m.Name }); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

// follow moves or drops what names a file of the earlier pin.
func follow(t *record.Target, tree *source.Tree, moved map[string]string) {
	gone := func(entry string) bool {
		return entry != "" && !strings.HasPrefix(entry, "$") && !record.Matches(entry, tree)
	}
	for i, header := range t.PublicHeaders {
		t.PublicHeaders[i] = cmp.Or(moved[header], header)
	}
	for i, c := range t.Consumers {
		t.Consumers[i].Tool = cmp.Or(moved[c.Tool], c.Tool)
	}
	t.PublicHeaders = slices.DeleteFunc(t.PublicHeaders, gone)
	t.Consumers = slices.DeleteFunc(t.Consumers, func(c record.Consumer) bool { return gone(c.Tool) })
	if t.Policy.File = cmp.Or(moved[t.Policy.File], t.Policy.File); gone(t.Policy.File) {
		t.Policy.File = ""
	}
}

// renames asks git where it can, and otherwise goes by content. With neither, moved files count as new.
func renames(ctx context.Context, w *workspace.Workspace, t record.Target, tree *source.Tree) map[string]string {
	if t.MappedAt.Digest == "" {
		return nil
	}
	if history, err := w.Sources().History(ctx, w.Location(t), t.Pin); err == nil && t.MappedAt.Rev != "" {
		if moved, err := history.Renames(t.MappedAt.Rev, t.Pin.Rev); err == nil {
			return moved
		}
	}
	old, err := w.Sources().Open(ctx, w.Location(t), t.MappedAt)
	if err != nil {
		return nil
	}
	arrived, moved := map[string]string{}, map[string]string{}
	for _, f := range tree.Files {
		if _, was := old.File(f.Path); !was {
			arrived[f.Hash] = f.Path
		}
	}
	for _, f := range old.Files {
		if _, stays := tree.File(f.Path); !stays && arrived[f.Hash] != "" {
			moved[f.Path] = arrived[f.Hash]
			delete(arrived, f.Hash)
		}
	}
	return moved
}
