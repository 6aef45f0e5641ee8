package exchange

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// sort gives each advisory to the targets that it names. A download may hold a whole ecosystem, so
// --target takes everything only if it is all about one project.
func (im Importer) sort(all []advisory, targets []record.Target, r *Result) (map[string][]advisory, error) {
	called := map[string][]string{}
	for _, t := range targets {
		for _, name := range tidy([]string{project(t.Name), project(cmp.Or(t.Pin.Upstream, t.Name)), project(cmp.Or(im.Package, t.Name))}) {
			called[name] = append(called[name], t.Name)
		}
	}
	mentions, naming := map[string]int{}, 0
	for _, a := range all {
		naming += min(len(a.projects), 1)
		for _, name := range tidy(a.projects) {
			mentions[name]++
		}
	}
	oneProject := naming == 0 || im.Target != "" && im.Package == "" && slices.Contains(slices.Collect(maps.Values(mentions)), naming)
	own := map[string]bool{}
	for _, t := range targets {
		for _, id := range im.WS.FindingIDs(t.Name) {
			own[record.Finding{ID: id}.OSVID()] = true
		}
	}
	sorted, foreign := map[string][]advisory{}, 0
	for _, a := range all {
		if own[a.ID] {
			r.skip("this workspace's own export", a.ID)
			continue
		}
		foreign++
		var names []string
		for _, name := range a.projects {
			names = append(names, called[name]...)
		}
		if oneProject && len(targets) == 1 {
			names = []string{targets[0].Name}
		}
		if names = tidy(names); len(names) == 0 {
			r.skip("about another project, or none", a.ID)
			continue
		}
		r.Read += len(names) - 1 // it is accounted for under each
		for _, name := range names {
			sorted[name] = append(sorted[name], a)
		}
	}
	if len(sorted) > 0 || foreign == 0 {
		return sorted, nil
	}
	about := cmp.Or(prose.Few(slices.Sorted(maps.Keys(mentions)), 8), "no package or repository")
	if im.Target == "" {
		return nil, failure.Input("cannot tell which target the advisories are about: they name %s", about).Hint("name one with --target")
	}
	return nil, failure.Input("no advisory is about %s: they name %s", cmp.Or(im.Package, im.Target), about).Hint("choose one of those with --package")
}

func (im Importer) advisories(ctx context.Context, all []advisory, targets []record.Target, r *Result) error {
	sorted, err := im.sort(all, targets, r)
	if err != nil {
		return err
	}
	r.Targets = append(r.Targets, slices.Sorted(maps.Keys(sorted))...)
	if err := im.Lock(r.Targets...); err != nil {
		return err
	}
	for _, t := range targets {
		if len(sorted[t.Name]) == 0 {
			continue
		}
		changed, err := im.merge(ctx, t, sorted[t.Name], r)
		if err == nil {
			err = workspace.SaveAll(ctx, im.WS, changed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// merge returns the records to write. An entry replaces a stored one only if it is newer, so a
// person's edits outlast a second import of the same download.
func (im Importer) merge(ctx context.Context, t record.Target, entries []advisory, r *Result) (changed []*record.Doc[record.Advisory], err error) {
	existing, problems := im.WS.Advisories(t.Name)
	if err := workspace.Unusable(problems); err != nil {
		return nil, err
	}
	tree, err := im.WS.Tree(ctx, t)
	if err != nil {
		return nil, err
	}
	// Ids that differ only in case would be one file on some systems.
	stored, seen := map[string]*record.Doc[record.Advisory]{}, map[string]bool{}
	for _, doc := range existing {
		stored[strings.ToLower(workspace.Stem(doc.Path))] = doc
	}
	finder := newFinder(t, tree)
	history := sync.OnceValues(func() (*source.History, error) { return im.WS.Sources().History(ctx, im.WS.Location(t), t.Pin) })
	slices.SortStableFunc(entries, func(a, b advisory) int { return b.Modified.Compare(a.Modified) })
	for _, a := range entries {
		id := strings.ToLower(a.ID)
		doc := stored[id]
		switch {
		case seen[id]:
			r.skip("repeated in the download", a.ID)
			continue
		case doc == nil:
			doc, r.Added = &record.Doc[record.Advisory]{Path: workspace.AdvisoriesDir(t.Name) + "/" + a.ID + ".md"}, append(r.Added, a.ID)
		case a.Modified.After(doc.Value.Modified) || a.Modified.Equal(doc.Value.Modified) && doc.Value.Withdrawn.IsZero() && !a.Withdrawn.IsZero():
			r.Updated++
		default:
			seen[id], r.Unchanged = true, r.Unchanged+1
			continue
		}
		doc.Value, doc.Body = a.against(finder, history), a.details
		doc.Value.ID, doc.Value.Target = workspace.Stem(doc.Path), t.Name
		seen[id], changed = true, append(changed, doc)
	}
	return changed, nil
}

var changedFile = regexp.MustCompile(`(?m)^\+\+\+ b/([^\t\n]+)`)

// against keeps the files that the pinned source has, and adds those that the fixes changed if its history has them.
func (a advisory) against(finder *finder, history func() (*source.History, error)) record.Advisory {
	a.Functions, a.Files = slices.Clone(a.Functions), slices.Clone(a.Files)
	a.mine()
	v := a.Advisory
	for i, name := range v.Files {
		if v.Files[i] = finder.loose(name); v.Files[i] == "" && strings.Contains(name, "/") {
			_, v.Files[i] = finder.split(name)
		}
	}
	for _, commit := range tidy(v.Fixes) {
		h, err := history()
		if err != nil {
			break
		}
		patch, _ := h.Diff(commit) // a commit of some other branch or fork says nothing here
		for _, m := range changedFile.FindAllSubmatch(patch, -1) {
			v.FixFiles = append(v.FixFiles, finder.exact(string(m[1])))
		}
	}
	for _, list := range []*[]string{&v.Aliases, &v.CWEs, &v.Functions, &v.Files, &v.Fixes, &v.FixFiles, &v.References} {
		*list = tidy(*list)
	}
	v.Format = record.Format
	return v
}
