package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/coverage"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// mostUnmapped bounds the report when a whole new subtree arrives.
const mostUnmapped = 200

type targetAudit struct {
	*auditor
	*workspace.Dossier
	ledgers []*receipt.Ledger
	tree    *source.Tree // nil if it is not to be had
}

// at spells a field's path.
func at(parts ...any) string {
	words := make([]string, len(parts))
	for i, p := range parts {
		words[i] = fmt.Sprint(p)
	}
	return strings.Join(words, "/")
}

func distinct[T any](problem reporter, field string, items []T, name func(T) string) {
	seen := map[string]bool{}
	for i, item := range items {
		if seen[name(item)] {
			problem(at(field, i), "the name %q is used twice", name(item))
		}
		seen[name(item)] = true
	}
}

func (c *targetAudit) target(ctx context.Context) {
	if c.Target == nil {
		return
	}
	t, problem := c.Target.Value, about(c.auditor, c.Target)
	named(problem, "name", t.Name, c.Name)
	distinct(problem, "modules", t.Modules, func(m record.Module) string { return m.Name })
	distinct(problem, "build/configs", t.Build.Configs, func(c record.Config) string { return c.Name })
	distinct(problem, "consumers", t.Consumers, func(c record.Consumer) string { return c.Name })
	for i, m := range t.Modules {
		for k, id := range m.Patterns {
			c.pattern(problem, at("modules", i, "patterns", k), id)
		}
	}
	for i, name := range t.Depends.Targets {
		if !slices.Contains(c.targets, name) || name == c.Name {
			problem(at("depends/targets", i), "there is no other target %q", name)
		}
	}
	for i, consumer := range t.Consumers {
		if (consumer.Tool == "") == (len(consumer.Sources) == 0) {
			problem(at("consumers", i), "a consumer has either tool or sources")
		}
		for k, name := range consumer.Sources {
			if file := workspace.ConsumerDir(c.Name, consumer.Name) + "/" + name; !c.exists(file) {
				problem(at("consumers", i, "sources", k), "%s is missing", file)
			}
		}
	}
	if t.Pin.Digest == "" || t.Source == "" {
		return
	}
	var err error
	if c.tree, err = c.ws.Tree(ctx, t); err != nil {
		c.unchecked(err)
		return
	}
	c.moduleMap(t, problem)
	c.pinnedFiles(t, problem)
}

func (c *targetAudit) moduleMap(t record.Target, problem reporter) {
	owners := record.NewOwners(t.Modules)
	used, clashed := map[record.PathEntry]bool{}, map[[2]record.PathEntry]bool{}
	unmapped := 0
	for _, f := range c.tree.Files {
		claims := owners.Claims(f.Path)
		if len(claims) == 0 {
			if unmapped++; unmapped <= mostUnmapped {
				problem("modules", "%s is in no module; run `anvil map %s`", f.Path, c.Name)
			}
			continue
		}
		for _, claim := range claims {
			used[claim] = true
			if pair := [2]record.PathEntry{claims[0], claim}; claim.Module != claims[0].Module && !clashed[pair] {
				clashed[pair] = true
				problem(at("modules", claim.Module, "paths", claim.Path), "%s is in two modules: %s and %s", f.Path, t.Modules[claims[0].Module].Name, t.Modules[claim.Module].Name)
			}
		}
	}
	if unmapped > mostUnmapped {
		problem("modules", "%d more files are in no module", unmapped-mostUnmapped)
	}
	for i, m := range t.Modules {
		var dead []int
		for k := range m.Paths {
			if !used[record.PathEntry{Module: i, Path: k}] {
				dead = append(dead, k)
			}
		}
		if len(dead) == len(m.Paths) && m.Note != "" {
			continue // its code is gone, and the map keeps it for the sake of the note
		}
		for _, k := range dead {
			problem(at("modules", i, "paths", k), "%s matches no file of the pinned source; run `anvil map %s`", m.Paths[k], c.Name)
		}
	}
}

func (c *targetAudit) pinnedFiles(t record.Target, problem reporter) {
	check := func(field, entry string) {
		if entry != "" && !strings.HasPrefix(entry, "$") && !record.Matches(entry, c.tree) {
			problem(field, "%s is not in the pinned source", entry)
		}
	}
	for i, entry := range t.PublicHeaders {
		check(at("public_headers", i), entry)
	}
	for i, consumer := range t.Consumers {
		check(at("consumers", i, "tool"), consumer.Tool)
	}
	check("policy/file", t.Policy.File)
}

func (c *targetAudit) sessions() {
	for _, doc := range c.Sessions {
		s, problem := doc.Value, about(c.auditor, doc)
		named(problem, "id", s.ID, workspace.Stem(doc.Path))
		named(problem, "target", s.Target, c.Name)
		for i, id := range s.Findings {
			c.finding(problem, at("findings", i), id)
		}
		for i, attempt := range s.Attempts {
			c.technique(problem, at("attempts", i, "technique"), attempt.Technique)
			technique, _ := c.catalogue.Technique(attempt.Technique)
			if why := coverage.Unsound(attempt, technique); why != "" && attempt.Outcome != "" {
				problem(at("attempts", i, "outcome"), "%s", why)
			}
			for k, id := range attempt.Findings {
				c.finding(problem, at("attempts", i, "findings", k), id)
			}
		}
	}
}
