package exchange

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"anvil/internal/audit"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// placed is a log's results, set against one target's pinned source.
type placed struct {
	target record.Target
	tree   *source.Tree
	files  []string // for each alert; "" if it is not in the source
	found  int
}

func (im Importer) place(ctx context.Context, t record.Target, runs [][]alert) (placed, error) {
	tree, err := im.WS.Tree(ctx, t)
	if err != nil {
		return placed{}, err
	}
	p, finder := placed{target: t, tree: tree}, newFinder(t, tree)
	for _, alerts := range runs {
		paths := map[string]bool{}
		for _, a := range alerts {
			paths[a.path] = true
		}
		files := finder.resolve(paths)
		for _, a := range alerts {
			if p.files = append(p.files, files[a.path]); files[a.path] != "" {
				p.found++
			}
		}
	}
	return p, nil
}

// choose finds the target that the log names, or else the only one that has its files.
func (im Importer) choose(ctx context.Context, logRuns []sarifRun[bag], runs [][]alert, targets []record.Target) (placed, error) {
	alerts := slices.Concat(runs...)
	named := slices.DeleteFunc(slices.Clone(targets), func(t record.Target) bool {
		location := im.WS.Location(t) + "/"
		return !slices.ContainsFunc(logRuns, func(run sarifRun[bag]) bool {
			return slices.ContainsFunc(run.Provenance, func(p provenance) bool {
				return t.Pin.Upstream != "" && repository(p.Repository) == repository(t.Pin.Upstream)
			})
		}) && !slices.ContainsFunc(alerts, func(a alert) bool { return a.ownTarget == t.Name || strings.HasPrefix(a.path, location) })
	})
	if len(named) > 0 {
		targets = named
	}
	var fitting []placed
	var names []string
	for _, t := range targets {
		p, err := im.place(ctx, t, runs)
		if err != nil || len(targets) == 1 {
			return p, err
		}
		if p.found > 0 {
			fitting, names = append(fitting, p), append(names, t.Name)
		}
	}
	if len(fitting) == 1 {
		return fitting[0], nil
	}
	return placed{}, failure.Input("cannot tell which target the log is about: its files are in %s", cmp.Or(prose.Few(names, 10), "none")).Hint("name one with --target")
}

func (im Importer) results(ctx context.Context, logRuns []sarifRun[bag], targets []record.Target, r *Result) error {
	runs := make([][]alert, len(logRuns))
	for i := range logRuns {
		run := &logRuns[i]
		runs[i] = alertsOf(run)
		if run.Results == nil || slices.ContainsFunc(run.Invocations, func(v invocation) bool { return v.Successful != nil && !*v.Successful }) {
			r.Notes = append(r.Notes, fmt.Sprintf("The run of %s did not finish, so it may have missed results.", run.Tool.Driver.Name))
		}
	}
	alerts := slices.Concat(runs...)
	if r.Read = len(alerts); r.Read == 0 {
		return nil
	}
	p, err := im.choose(ctx, logRuns, runs, targets)
	if err != nil {
		return err
	}
	name := p.target.Name
	if p.found == 0 && slices.ContainsFunc(alerts, func(a alert) bool { return a.path != "" && a.unwanted == "" }) {
		r.Notes = append(r.Notes, fmt.Sprintf("None of the log's files is in the pinned source of %s; is it about another target or revision?", name))
		for i, a := range alerts {
			if a.path == "" && a.unwanted == "" {
				alerts[i].unwanted = "with no place, in a log about other code"
			}
		}
	}
	if err := im.Lock(name); err != nil {
		return err
	}
	r.Targets = []string{name}
	existing, problems := im.WS.Findings(name)
	if err := workspace.Unusable(problems); err != nil {
		return err // a finding that cannot be read would be filed again
	}
	names, err := im.WS.TargetNames()
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, doc := range existing {
		taken[doc.Value.ID] = true
	}
	text := newSourceText(p.tree)
	var wanted []*sighting
	seen := map[[3]string]bool{}
	for i, a := range alerts {
		where := cmp.Or(record.Finding{File: cmp.Or(p.files[i], a.path), Line: a.line}.Place(), a.rule)
		once := [3]string{a.tool + " " + a.rule, fmt.Sprint(where, " ", a.column, " ", a.ownID), a.message}
		s := sight(a, p.files[i], text)
		switch {
		case a.unwanted != "":
			r.skip(a.unwanted, where)
		case taken[a.ownID]:
			r.Unchanged++
		case a.ownTarget != name && slices.Contains(names, a.ownTarget):
			r.skip("about another target", a.ownID)
		case a.path != "" && p.files[i] == "":
			r.skip("not in the pinned source", a.path)
		case s.title() == "":
			r.skip("with neither a rule nor a message", where)
		case seen[once]:
			r.skip("repeated in the log", where)
		default:
			seen[once], wanted = true, append(wanted, s)
		}
	}
	match(wanted, existing, text)
	return im.file(ctx, p.target, wanted, taken, r)
}

// file writes the new candidates and moves those that are known. Like a session's own filing, it
// stores each thing before whatever refers to it.
func (im Importer) file(ctx context.Context, t record.Target, sightings []*sighting, taken map[string]bool, r *Result) error {
	sessions, _ := im.WS.Sessions(t.Name)
	s, told, owners := session.ForPerson(im.WS, t), audit.Told(sessions), record.NewOwners(t.Modules)
	blank := record.Finding{
		Format: record.Format, Target: t.Name, Status: record.Candidate, Evidence: record.Unverified, Session: s.Value().ID, Created: time.Now().UTC().Truncate(time.Second),
	}
	if _, ok := im.WS.Catalogue().Technique(findings.Unplanned); ok {
		blank.Technique = findings.Unplanned
	}
	var docs []*record.Doc[record.Finding]
	var untold []string
	for _, seen := range sightings {
		doc := seen.known
		switch {
		case doc == nil:
			doc = seen.candidate(blank, owners)
			// Among many thousands, random ids do collide.
			for doc.Value.ID == "" || taken[doc.Value.ID] {
				doc.Value.ID = workspace.NewFindingID(t.Name)
			}
			doc.Path, taken[doc.Value.ID] = workspace.FindingPath(doc.Value), true
			docs, r.Added = append(docs, doc), append(r.Added, doc.Value.ID)
		case seen.moved():
			doc.Value.Line, doc.Value.Imported = seen.pinnedLine, seen.key.String()
			docs, r.Updated = append(docs, doc), r.Updated+1
		default:
			r.Unchanged++
		}
		if told[doc.Value.ID] == "" {
			untold = append(untold, doc.Value.ID)
		}
	}
	if len(untold) == 0 {
		return workspace.SaveAll(ctx, im.WS, docs)
	}
	if err := s.Update(func(*record.Session) {}); err != nil {
		return err
	}
	if err := workspace.SaveAll(ctx, im.WS, docs); err != nil {
		return err
	}
	return s.Update(func(v *record.Session) { v.Findings = append(v.Findings, untold...) })
}

func (s *sighting) candidate(f record.Finding, owners *record.Owners) *record.Doc[record.Finding] {
	module, _ := owners.Of(s.file)
	f.Title, f.Imported = s.title(), s.key.String()
	f.File, f.Line, f.Function, f.Module = s.file, s.pinnedLine, prose.Clip(prose.Line(s.function), 200), module.Name
	f.CWE, f.Severity = s.cwe, s.severity
	said := fmt.Sprintf("tool: %s\nrule: %s\n\n%s\n\n%s", s.tool, s.rule, s.message, s.description)
	body := "Imported from another tool's SARIF log. No check has confirmed it.\n\n" + prose.Fenced(prose.Clip(s.local(said), 16<<10))
	if s.file != "" && s.line != s.pinnedLine {
		body += fmt.Sprintf("\nThe tool gave line %d, which the pinned file does not have.\n", s.line)
	}
	return &record.Doc[record.Finding]{Value: f, Body: body}
}

func (s *sighting) title() string {
	first, _, _ := strings.Cut(strings.TrimSpace(s.local(s.message)), "\n")
	return prose.Clip(cmp.Or(prose.Line(first), prose.Line(s.rule)), 200)
}

// local takes the checkout's folder out of the tool's words, since records hold no absolute path.
func (s *sighting) local(text string) string {
	if root, ok := strings.CutSuffix(s.path, s.file); ok && path.IsAbs(root) && root != "/" && s.file != "" {
		return strings.ReplaceAll(text, root, "")
	}
	return text
}
