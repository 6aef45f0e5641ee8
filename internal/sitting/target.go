package sitting

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

func (s *Sitting) edit(what string, change func(*record.Target)) error {
	// The note comes first, so that no kill leaves an edit that the review is not told of.
	if err := s.changed(what); err != nil {
		return err
	}
	_, err := workspace.Update(s.WS, workspace.TargetPath(s.Name), change)
	return err
}

// ModuleEdit changes or makes one module. A nil field changes nothing.
type ModuleEdit struct {
	Name       string
	Take       []string // files, folders or globs that move into it
	Patterns   []string
	Note       *string
	OutOfScope *string // the reason; empty brings it back into scope
}

// EditModule keeps every file in exactly one module: what one takes, the others give up.
func (s *Sitting) EditModule(ctx context.Context, e ModuleEdit) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	catalogue := s.WS.Catalogue()
	for i, word := range e.Patterns {
		if e.Patterns[i], err = Pick("pattern", word, workspace.Stems(catalogue.Patterns)); err != nil {
			return "", err
		}
	}
	for _, entry := range e.Take {
		if !record.Matches(entry, tree) {
			return "", failure.Input("%q matches no file of the pinned source", entry)
		}
	}
	modules := slices.Clone(t.Modules)
	at := slices.IndexFunc(modules, func(m record.Module) bool { return m.Name == e.Name })
	if at < 0 {
		if len(e.Take) == 0 || !moduleName.MatchString(e.Name) {
			return "", failure.Input("there is no module %q", e.Name).Hint("to make one, give a short lower-case name and the paths that it takes")
		}
		at, modules = len(modules), append(modules, record.Module{Name: e.Name})
	}
	var what []string
	if len(e.Take) > 0 {
		what = append(what, "took "+prose.Few(e.Take, 6))
		take(modules, at, e.Take, tree)
	}
	m := &modules[at]
	if e.Patterns != nil {
		m.Patterns, what = e.Patterns, append(what, "tagged "+prose.Few(e.Patterns, 6))
	}
	if e.Note != nil {
		m.Note, what = *e.Note, append(what, "changed its note")
	}
	if e.OutOfScope != nil && *e.OutOfScope != m.OutOfScope {
		m.OutOfScope, m.Vendored, what = *e.OutOfScope, m.Vendored && *e.OutOfScope != "", append(what, "changed its scope")
	}
	if len(what) == 0 {
		return "", failure.Input("nothing to change in %s", e.Name)
	}
	summary := "module " + e.Name + ": " + strings.Join(what, "; ")
	if !m.InScope() {
		summary += "; out of scope: " + m.OutOfScope
	}
	modules = slices.DeleteFunc(modules, func(m record.Module) bool { return len(m.Paths) == 0 })
	if !slices.ContainsFunc(modules, record.Module.InScope) {
		return "", failure.Input("that would leave nothing in scope")
	}
	if err := s.edit(summary, func(t *record.Target) { t.Modules = modules }); err != nil {
		return "", err
	}
	_, err = targets.Map(ctx, s.WS, s.Name) // findings follow their files
	return "Done: " + summary + ".", err
}

// take moves files into modules[at]. An entry that loses only some of its files is spelled out.
func take(modules []record.Module, at int, entries []string, tree *source.Tree) {
	taker, owners := record.NewOwners([]record.Module{{Paths: entries}}), record.NewOwners(modules)
	keeps, loses := map[record.PathEntry][]string{}, map[record.PathEntry]bool{}
	for _, f := range tree.Files {
		_, taken := taker.Of(f.Path)
		for _, claim := range owners.Claims(f.Path) {
			if loses[claim] = loses[claim] || taken; !taken {
				keeps[claim] = append(keeps[claim], f.Path)
			}
		}
	}
	for i, m := range modules {
		var paths []string
		for k, entry := range m.Paths {
			if claim := (record.PathEntry{Module: i, Path: k}); loses[claim] {
				paths = append(paths, keeps[claim]...)
			} else {
				paths = append(paths, entry)
			}
		}
		modules[i].Paths = paths
	}
	modules[at].Paths = append(modules[at].Paths, entries...)
}

// EditSurface adds, replaces or removes one entry of the attack surface.
func (s *Sitting) EditSurface(ctx context.Context, surface record.Surface, remove bool) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	same := func(other record.Surface) bool { return other.Name == surface.Name }
	if remove && !slices.ContainsFunc(t.AttackSurface, same) {
		return "", failure.Input("the attack surface has no entry %q", surface.Name)
	}
	if absent := unmentioned(tree, surface.Functions); len(absent) > 0 {
		return "", failure.Input("the source does not have %s", prose.Few(absent, 5)).Hint("name functions as the code spells them")
	}
	verb := map[bool]string{false: "set", true: "removed"}[remove]
	return "Done.", s.edit(fmt.Sprintf("attack surface: %s %q", verb, surface.Name), func(t *record.Target) {
		if t.AttackSurface = slices.DeleteFunc(t.AttackSurface, same); !remove {
			t.AttackSurface = append(t.AttackSurface, surface)
		}
	})
}

func unmentioned(tree *source.Tree, names []string) []string {
	names = slices.Clone(names)
	for _, f := range tree.Files {
		if len(names) == 0 {
			break
		}
		if text, err := tree.ReadFile(f.Path); err == nil && !f.Binary {
			names = slices.DeleteFunc(names, func(name string) bool {
				return strings.Contains(string(text), strings.TrimSuffix(name[strings.LastIndexAny(name, ":.")+1:], "()"))
			})
		}
	}
	return names
}

// EditRecipe changes the recipe, or a named configuration, and builds it. The change works at
// once, and is marked until a person accepts it. One that does not build is not kept.
func (s *Sitting) EditRecipe(ctx context.Context, c record.Config, packages []string, reason string) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	checker, err := s.Checker(ctx)
	if err != nil {
		return "", err
	}
	if c.Name == "" {
		c.Name = record.DefaultConfig
	}
	change := func(t *record.Target) {
		t.Depends.Packages = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Depends.Packages, packages))))
		t.Build.ChangedIn = s.Session.Value().ID
		if c.Name == record.DefaultConfig && c.Recipe != "" {
			t.Build.Recipe = c.Recipe
		}
		if c.Name != record.DefaultConfig || c.Options+c.CFlags != "" {
			t.Build.Configs = append(slices.DeleteFunc(slices.Clone(t.Build.Configs), func(other record.Config) bool { return other.Name == c.Name }), c)
		}
	}
	if c.Recipe+c.Options+c.CFlags == "" && len(packages) == 0 {
		return "", failure.Input("nothing to change").Hint("give recipe, options, cflags or packages. The recipe now is:\n%s", t.Build.Recipe)
	}
	change(&t)
	if _, err := (&record.Doc[record.Target]{Value: t}).Render(); err != nil {
		return "", workspace.Refused(err)
	}
	build, err := checker.TC.Build(ctx, t, tree, c.Name)
	if err != nil {
		return "", failure.Input("not kept: %w", err).Hint("mend the recipe and call again; there is no network, and you cannot install packages")
	}
	library, err := build.Library(ctx, toolchain.Release)
	if err != nil {
		return "", failure.Input("not kept: %w", err)
	}
	if injected := library.Injected(); len(injected) > 0 {
		return "", failure.Input("not kept: the recipe changes the target's code: %s", injected[0]).Hint("a recipe may configure the code, never rewrite it")
	}
	if err := s.edit(fmt.Sprintf("recipe (%s): %s", c.Name, reason), change); err != nil {
		return "", err
	}
	built, err := targets.Build(ctx, s.WS, checker.TC, s.Name, c.Name)
	return fmt.Sprintf("It builds %s. Modules left out: %s. Edits to pinned files, which were undone: %s. Receipts are marked until a person accepts this recipe.",
		prose.Count(built.Files, "file"), orNone(built.LeftOut), orNone(built.Edited)), err
}

func orNone(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return prose.Few(items, 15)
}

// Propose suggests public headers, or one of the target's tools as a consumer. These decide rungs,
// so none counts until a person accepts it.
func (s *Sitting) Propose(ctx context.Context, headers []string, consumer record.Consumer, reason string) (string, error) {
	_, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	named := slices.Clone(headers)
	if consumer.Tool != "" {
		named, consumer.Name = append(named, consumer.Tool), targets.ToolName(consumer.Tool)
	}
	if len(named) == 0 {
		return "", failure.Input("give public_headers, or tool and args")
	}
	for _, name := range named {
		if f, err := s.file(tree, name); err != nil {
			return "", err
		} else if f.Path != name {
			return "", failure.Input("write %s as %s", name, f.Path)
		}
	}
	return "Proposed. It has no effect until a person accepts it.", s.edit("proposed "+prose.Few(named, 6)+": "+reason, func(t *record.Target) {
		p := &t.Proposed
		p.PublicHeaders = slices.Compact(slices.Sorted(slices.Values(append(p.PublicHeaders, headers...))))
		if consumer.Tool != "" {
			p.Consumers = append(slices.DeleteFunc(p.Consumers, func(c record.Consumer) bool { return c.Name == consumer.Name }), consumer)
		}
	})
}
