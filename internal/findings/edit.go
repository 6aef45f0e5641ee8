// Package findings files and changes findings on a worker's or a person's word. Nothing here can
// raise a rung. Its callers hold the target's lock.
package findings

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/disclosure"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
	"anvil/internal/workspace"
)

// Edit holds what is to be said of a finding. An empty field changes nothing.
type Edit struct {
	Title, Cause, Reachability string
	At                         string // FILE or FILE:LINE
	CWE, Severity, CVSS        string
	Pattern, Technique, Config string
	CVEs                       []string
	Driver                     *toolchain.Driver
	Input, Control             []byte // nil if not given
}

var (
	placeForm    = regexp.MustCompile(`^(.*?)(?::(\d+))?(?::\d+)?$`)
	notInAName   = regexp.MustCompile(`[^\w.+-]+`)
	digitsOnly   = regexp.MustCompile(`^\d+$`)
	mostTitleLen = 300
)

// DriverName makes a file's name safe to keep in a finding's folder.
func DriverName(file string) (string, error) {
	name := strings.TrimLeft(notInAName.ReplaceAllString(path.Base(file), "_"), ".-")
	if !toolchain.IsDriverName(name) {
		return "", failure.Input("the driver %s is not named as C or C++ source", file).Hint("a driver is one .c, .cc or .cpp file, which anvil builds itself")
	}
	return name, nil
}

// apply checks an edit against the target and the catalogue, and returns the files to store.
func (e Edit) apply(ctx context.Context, w *workspace.Workspace, t record.Target, f *record.Finding) (map[string][]byte, error) {
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return nil, err
	}
	_, knownTechnique := catalogue.Technique(e.Technique)
	_, unknownConfig := toolchain.Recipe(t, e.Config)
	severity, knownSeverity := record.Choose(e.Severity, record.Severities)
	switch {
	case len(e.Title) > mostTitleLen:
		return nil, failure.Input("the title is over %d bytes; put the detail in the cause", mostTitleLen)
	case e.Pattern != "" && !catalogue.HasPattern(e.Pattern):
		return nil, failure.Input("there is no pattern %q", e.Pattern).Hint("choose from %s", strings.Join(workspace.Stems(catalogue.Patterns), ", "))
	case e.Technique != "" && !knownTechnique:
		return nil, failure.Input("there is no technique %q", e.Technique).Hint("choose from %s", strings.Join(workspace.Stems(catalogue.Techniques), ", "))
	case e.Severity != "" && !knownSeverity:
		return nil, failure.Input("%q is not a severity", e.Severity).Hint("choose from info, low, medium, high, critical")
	case unknownConfig != nil:
		return nil, unknownConfig
	}
	if e.CVSS != "" {
		f.CVSS = strings.ToUpper(strings.TrimSpace(e.CVSS))
		if _, err := disclosure.Score(f.CVSS); err != nil {
			return nil, err
		}
	}
	if digitsOnly.MatchString(e.CWE) {
		e.CWE = "CWE-" + e.CWE
	}
	f.Title, f.Cause, f.Reachability = cmp.Or(strings.Join(strings.Fields(e.Title), " "), f.Title), cmp.Or(e.Cause, f.Cause), cmp.Or(e.Reachability, f.Reachability)
	f.CWE, f.Severity = cmp.Or(strings.ToUpper(e.CWE), f.CWE), cmp.Or(severity, f.Severity)
	f.Pattern, f.Technique, f.Config = cmp.Or(e.Pattern, f.Pattern), cmp.Or(e.Technique, f.Technique), cmp.Or(e.Config, f.Config)
	for _, cve := range e.CVEs {
		if cve = strings.ToUpper(cve); !slices.Contains(f.CVEs, cve) {
			f.CVEs = append(f.CVEs, cve)
		}
	}
	if e.At != "" {
		if err := locate(ctx, w, t, e.At, f); err != nil {
			return nil, err
		}
	}
	files := map[string][]byte{}
	if e.Driver != nil {
		f.Driver, files[e.Driver.Name] = e.Driver.Name, e.Driver.Source
	}
	if e.Input != nil {
		f.Input, files[triage.InputName] = triage.InputName, e.Input
	}
	if e.Control != nil {
		f.Control, files[triage.ControlName] = triage.ControlName, e.Control
	}
	if (f.Driver == "") != (f.Input == "") || f.Control != "" && f.Driver == "" {
		return nil, failure.Input("a reproducer is a driver and an input together")
	}
	return files, nil
}

// locate refuses a place that the pinned source does not have.
func locate(ctx context.Context, w *workspace.Workspace, t record.Target, at string, f *record.Finding) error {
	tree, err := w.Tree(ctx, t)
	if err != nil {
		return err
	}
	m := placeForm.FindStringSubmatch(prose.Line(at))
	name := path.Clean(strings.TrimPrefix(m[1], t.Source+"/"))
	line, _ := strconv.Atoi(m[2])
	file, ok := tree.File(name)
	if !ok {
		var alike []string
		for _, other := range tree.Files {
			if path.Base(other.Path) == path.Base(name) {
				alike = append(alike, other.Path)
			}
		}
		return failure.Input("%s is not in the pinned source of %s", name, t.Name).Hint("%s", cmp.Or(prose.Few(alike, 5), "give the path from the source's root"))
	}
	if m[2] != "" && (line < 1 || line > file.Lines) {
		return failure.Input("%s has %s, so there is no line %s", name, prose.Count(file.Lines, "line"), m[2])
	}
	module, _ := record.NewOwners(t.Modules).Of(name)
	f.File, f.Line, f.Module = name, line, module.Name
	return nil
}

// Unplanned is the technique of a finding that names none.
const Unplanned = "open-exploration"

// Add files a candidate in a research session.
func Add(ctx context.Context, w *workspace.Workspace, s *session.Session, t record.Target, e Edit, body string) (record.Finding, error) {
	if strings.TrimSpace(e.Title) == "" {
		return record.Finding{}, failure.Input("a finding needs a title")
	}
	var f record.Finding
	if _, ok := w.Catalogue().Technique(Unplanned); ok {
		f.Technique = Unplanned
	}
	files, err := e.apply(ctx, w, t, &f)
	if err != nil {
		return f, err
	}
	return s.File(f, body, files)
}

// Change edits a finding. A new driver or input takes it back to what receipts show for those.
func Change(ctx context.Context, w *workspace.Workspace, f record.Finding, e Edit) (record.Finding, error) {
	target, err := w.Target(f.Target)
	if err != nil {
		return f, err
	}
	files, err := e.apply(ctx, w, target.Value, &f)
	if err != nil {
		return f, err
	}
	if _, err := (&record.Doc[record.Finding]{Value: f}).Render(); err != nil {
		return f, workspace.Refused(err)
	}
	// A kill between the files and the record must not leave a rung that nothing backs.
	if len(files) > 0 {
		if _, err := workspace.Update(w, workspace.FindingPath(f), withoutEvidence); err != nil {
			return f, err
		}
	}
	dir := workspace.FindingDir(f.Target, f.ID)
	for name, content := range files {
		// Receipts name the old bytes, so those are kept.
		if old, err := w.ReadFile(dir + "/" + name); err == nil && !slices.Equal(old, content) {
			if err := w.WriteFile(dir+"/earlier/"+receipt.Short(old)+"-"+name, old); err != nil {
				return f, err
			}
		}
		if err := w.WriteFile(dir+"/"+name, content); err != nil {
			return f, err
		}
	}
	return update(w, f, func(stored *record.Finding) { *stored = f })
}

func withoutEvidence(f *record.Finding) {
	if f.Evidence = record.Unverified; f.Status == record.Accepted {
		f.Status = record.Candidate
	}
}

// SetStatus moves a finding in its lifecycle. Candidate reopens it; whether it is then accepted is anvil's to say.
func SetStatus(w *workspace.Workspace, f record.Finding, status record.Status, reason string) (record.Finding, error) {
	switch {
	case status == record.Accepted:
		return f, failure.Input("anvil sets accepted itself, once the evidence is there").Hint("run `anvil verify %s`", f.ID)
	case status == record.Duplicate:
		return f, failure.Input("a duplicate names its primary").Hint("use `anvil finding merge %s PRIMARY`", f.ID)
	case status.Withdrawn() && strings.TrimSpace(reason) == "":
		return f, failure.Input("%s needs a reason", status).Hint("give one with --reason")
	case status == record.SetAside && f.Evidence == record.Unverified:
		return f, failure.No("set-aside is for a real defect that no consumer reaches, and %s is unverified", f.ID).Hint("verify it, or drop it")
	case status == record.Candidate && f.Status == record.Duplicate:
		return f, failure.Input("%s is a duplicate", f.ID).Hint("use `anvil finding split %s`", f.ID)
	}
	return update(w, f, func(f *record.Finding) { f.Status, f.Reason, f.DuplicateOf = status, reason, "" })
}

func update(w *workspace.Workspace, f record.Finding, change func(*record.Finding)) (record.Finding, error) {
	if _, _, err := evidence.Sync(w, f, change); err != nil {
		return f, err
	}
	if err := evidence.Link(w, f.Target); err != nil {
		return f, err
	}
	doc, err := workspace.Read[record.Finding](w.Reader, workspace.FindingPath(f))
	if err != nil {
		return f, err
	}
	return doc.Value, nil
}
