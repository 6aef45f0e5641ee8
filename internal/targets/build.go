package targets

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"anvil/internal/harness"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Built is what building a target showed.
type Built struct {
	Target        string            `json:"target"`
	Config        string            `json:"config"`
	Files         int               `json:"files_compiled"`
	LeftOut       []string          `json:"left_out"`
	Failed        map[string]string `json:"failed,omitempty"`
	Edited        []string          `json:"edits_undone,omitempty"`
	Injected      []string          `json:"injected,omitempty"`
	PublicHeaders []string          `json:"public_headers"`
	Tools         []string          `json:"tools"`
	Dependencies  []string          `json:"dependencies,omitempty"`

	Build *toolchain.Build `json:"-"`
}

// Build builds one configuration. The first build also writes into the target what only a build
// can show: its public headers, its own tools as consumers, and its attack surface.
func Build(ctx context.Context, w *workspace.Workspace, tc *toolchain.Toolchain, name, config string) (Built, error) {
	doc, err := w.Target(name)
	if err != nil {
		return Built{}, err
	}
	tree, err := w.Tree(ctx, doc.Value)
	if err != nil {
		return Built{}, err
	}
	b, err := tc.Build(ctx, doc.Value, tree, config)
	if err != nil {
		return Built{}, err
	}
	library, err := b.Library(ctx, toolchain.Release)
	if err != nil {
		return Built{}, err
	}
	built := Built{
		Target: name, Config: b.Config, Files: len(library.Members) + len(library.Tools), LeftOut: append([]string{}, library.LeftOut()...),
		Failed: map[string]string{}, Injected: library.Injected(), Tools: []string{}, Dependencies: b.Dependencies,
		Edited: slices.DeleteFunc(slices.Clone(b.Edited), func(f string) bool { return !toolchain.IsNative(f) }),
	}
	for source, cause := range library.Failed {
		if file, pinned := b.Original(source); pinned {
			built.Failed[file] = cause
		}
	}
	owners := record.NewOwners(doc.Value.Modules)
	for _, u := range library.Tools {
		file, pinned := b.Pinned(u.Source)
		if m, _ := owners.Of(file); pinned && m.InScope() && !slices.Contains(built.Tools, file) {
			built.Tools = append(built.Tools, file)
		}
	}
	if len(doc.Value.PublicHeaders) == 0 {
		surface, err := attackSurface(ctx, library)
		if err != nil {
			return Built{}, err
		}
		doc, err = workspace.Update(w, doc.Path, func(t *record.Target) {
			t.PublicHeaders = b.SuggestedHeaders()
			if len(t.AttackSurface) == 0 {
				t.AttackSurface = surface
			}
			offer(t, built.Tools)
		})
		if err != nil {
			return Built{}, err
		}
	}
	built.PublicHeaders = append([]string{}, doc.Value.PublicHeaders...)
	built.Build, err = tc.Build(ctx, doc.Value, tree, config)
	return built, err
}

// ToolName names a program after the file that holds its main.
func ToolName(file string) string {
	name := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if name == "main" && path.Dir(file) != "." && path.Dir(file) != "src" {
		name = path.Base(path.Dir(file))
	}
	return strings.Trim(notSlug.ReplaceAllString(strings.ToLower(name), "-"), "-_")
}

// offer lists the target's own tools as consumers that take the input's path. A person mends the arguments.
func offer(t *record.Target, tools []string) {
	for _, file := range tools {
		name := ToolName(file)
		if slug.MatchString(name) && !slices.ContainsFunc(t.Consumers, func(c record.Consumer) bool { return c.Tool == file || c.Name == name }) {
			t.Consumers = append(t.Consumers, record.Consumer{Name: name, Tool: file, Args: []string{record.InputArg}})
		}
	}
}

// attackSurface lists, by header, the public functions that look as if they parse input.
func attackSurface(ctx context.Context, library *toolchain.Library) ([]record.Surface, error) {
	const likely, most = 0.5, 12
	b := library.Build
	public, err := b.API(ctx)
	if err != nil {
		return nil, err
	}
	planned, _ := harness.Plan(public, library.Defines, b.IncludeName)
	byHeader := map[string][]string{}
	for _, h := range planned {
		header := b.IncludeName(h.Entry.Header)
		if h.Promise >= likely && len(byHeader[header]) < most && !slices.Contains(byHeader[header], h.Entry.Name) {
			byHeader[header] = append(byHeader[header], h.Entry.Name)
		}
	}
	var surface []record.Surface
	for _, header := range slices.Sorted(maps.Keys(byHeader)) {
		surface = append(surface, record.Surface{Name: "input parsed through " + header, Functions: byHeader[header]})
	}
	return surface, nil
}
