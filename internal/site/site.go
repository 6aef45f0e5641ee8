// Package site renders a workspace as a static dashboard, and serves it on loopback.
//
// Targets are audited and rendered one at a time, so memory does not grow with the workspace. The
// pages wait in a staging folder, and replace the old ones only once the whole audit has held.
package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"anvil/internal/audit"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// Options say which site to build, and where.
type Options struct {
	Out    string // absolute; "" for the default folder in the cache
	Public bool
}

// Result tells of a build. If the audit did not hold, only Audit is set.
type Result struct {
	Index string       `json:"index,omitempty"` // the page to open
	Pages int          `json:"pages"`
	Audit audit.Report `json:"audit"`

	files []string
}

// Build audits the workspace and renders it. On any error the last good site stays as it was.
func Build(ctx context.Context, w *workspace.Workspace, o Options) (result Result, err error) {
	out, err := openFolder(ctx, w, o)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, out.close()) }()
	if o.Public {
		result.Audit, err = buildPublic(ctx, w, out)
	} else {
		result.Audit, err = buildPrivate(ctx, w, out)
	}
	if err != nil {
		return result, err
	}
	result.Index, result.files = out.dir+"/index.html", out.files
	for _, name := range out.files {
		if strings.HasSuffix(name, ".html") {
			result.Pages++
		}
	}
	return result, nil
}

// builder is one build of the private site.
type builder struct {
	ws      *workspace.Workspace
	out     *folder
	memo    *workspace.Memo
	pass    *audit.Pass
	review  func(context.Context, *workspace.Dossier) review.Target
	stories map[string][]review.Event // by finding
	commits map[string][]string       // by target: those that touched its findings
}

func buildPrivate(ctx context.Context, w *workspace.Workspace, out *folder) (audit.Report, error) {
	b := &builder{ws: w, out: out, memo: w.Memo("site")}
	var err error
	if b.pass, err = audit.Begin(w); err != nil {
		return audit.Report{}, err
	}
	// The rest leans on the catalogue, so with a damaged one there is only the audit to finish.
	if len(b.pass.Catalogue.Problems) > 0 {
		report, err := audit.Workspace(ctx, w)
		return report, cmp.Or(err, report.Err(), workspace.Unusable(b.pass.Catalogue.Problems))
	}
	if b.review, err = review.OneByOne(w, b.pass.Catalogue); err != nil {
		return audit.Report{}, err
	}
	if b.stories, err = review.Histories(ctx, w); err != nil {
		return audit.Report{}, err
	}
	b.commits = commitsByTarget(b.stories)

	names := b.pass.Names
	summaries, verdicts, failed := make([]*summary, len(names)), make([]audit.Verdict, len(names)), make([]error, len(names))
	workspace.Each(len(names), func(i int) {
		if failed[i] = ctx.Err(); failed[i] == nil {
			summaries[i], failed[i] = b.target(ctx, names[i])
			verdicts[i] = summaries[i].Verdict
		}
	})
	report := b.pass.End(verdicts)
	if err := cmp.Or(ctx.Err(), report.Err(), errors.Join(failed...)); err != nil {
		return report, err
	}
	if err := b.shared(ctx, report, summaries); err != nil {
		return report, err
	}
	if err := out.publish(); err != nil {
		return report, err
	}
	workspace.Each(len(summaries), func(i int) {
		if s := summaries[i]; s.fresh {
			s.PagesStamp = out.stamp(targetFolder(s.Name))
			s.slot.Put(s)
		}
	})
	return report, nil
}

func commitsByTarget(stories map[string][]review.Event) map[string][]string {
	sets := map[string]map[string]bool{}
	for id, events := range stories {
		target := id[:max(strings.LastIndexByte(id, '-'), 0)]
		if sets[target] == nil {
			sets[target] = map[string]bool{}
		}
		for _, e := range events {
			sets[target][e.Commit] = true
		}
	}
	commits := map[string][]string{}
	for target, set := range sets {
		commits[target] = slices.Sorted(maps.Keys(set))
	}
	return commits
}

// target keeps the pages of the last build if neither they nor what they were made from has changed.
func (b *builder) target(ctx context.Context, name string) (*summary, error) {
	s := &summary{}
	slot := b.pass.Slot(b.memo, name, fmt.Sprint(b.commits[name], b.ws.Holder(name) != ""))
	if slot.Get(s) && s.PagesStamp == b.out.stamp(targetFolder(name)) && b.pass.Stands(ctx, s.Verdict) {
		b.out.keep(s.Pages)
		return s, nil
	}
	d, ledgers, verdict := b.pass.Read(ctx, name)
	s = &summary{Name: name, Verdict: verdict, slot: slot, fresh: true}
	if verdict.Err() != nil {
		return s, nil //nolint:nilerr // the pass reports it, with every other target's
	}
	t, err := b.study(ctx, d, ledgers)
	if err != nil {
		return s, err
	}
	t.summarise(s, b.review(ctx, d))
	s.Pages, err = t.render(s)
	return s, err
}

// shared renders the pages that span targets.
func (b *builder) shared(ctx context.Context, report audit.Report, summaries []*summary) error {
	queue, err := review.QueueOf(ctx, b.ws, nil)
	if err != nil {
		return err
	}
	a := newAcross(b.pass.Catalogue, summaries)
	pages := append([]page{
		{"ranking.html", "Ranking", "Ranking", "ranking", a.rankingRows()},
		{"index.html", "Overview", "Overview", "overview", a.overview(report, queue.Shared)},
		{"targets.html", "Targets", "Targets", "targets", summaries},
		{"findings.html", "Findings", "Findings", "findings", report.Findings},
		{"sessions.html", "Research sessions", "Sessions", "sessions", newest(a.sessions, mostSessions)},
		{"disclosure.html", "Disclosure", "Disclosure", "disclosure", a.desk},
		{"methodology.html", "Methodology", "Methodology", "methodology", b.pass.Catalogue},
	}, a.cataloguePages()...)
	return errors.Join(b.out.render(len(pages), func(i int) page { return pages[i] }), b.out.write("findings.js", a.findingsScript()), b.out.assets())
}
