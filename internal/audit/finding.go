package audit

import (
	"path"
	"slices"
	"strings"

	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func (c *targetAudit) finding(problem reporter, field, id string) {
	if id != "" && c.Receipts[id] == nil && !c.exists(workspace.FindingDir(c.Name, id)+".md") {
		problem(field, "there is no finding %s", id)
	}
}

func (c *targetAudit) findings() {
	status := map[string]record.Status{}
	for _, doc := range c.Findings {
		status[doc.Value.ID] = doc.Value.Status
	}
	told := Told(c.Sessions)
	for i, ledger := range c.ledgers {
		doc := c.Findings[i]
		f, problem := doc.Value, about(c.auditor, doc)
		named(problem, "id", f.ID, workspace.Stem(doc.Path))
		named(problem, "target", f.Target, c.Name)
		f.ID, f.Target = workspace.Stem(doc.Path), c.Name
		if !strings.HasPrefix(f.ID, c.Name+"-") {
			problem("id", "an id starts with its target's name")
		}
		c.Report.Findings++
		c.Report.Receipts += len(c.Receipts[f.ID])
		c.Report.Problems = append(c.Report.Problems, ledger.Problems...)
		c.references(f, problem)
		evidence(f, ledger, problem)
		f.DriverAtFault = ledger.DriverAtFault()
		switch {
		case f.Status == record.Duplicate && f.DuplicateOf == "":
			problem("status", "a duplicate names its primary in duplicate_of")
		case f.Status == record.Duplicate && status[f.DuplicateOf] == record.Duplicate:
			problem("duplicate_of", "%s is a duplicate itself; name the primary", f.DuplicateOf)
		case (f.Status == record.Dropped || f.Status == record.SetAside) && f.Reason == "":
			problem("status", "%s needs a reason", f.Status)
		case f.Status == record.Accepted:
			if lacks := Unaccepted(f, ledger.Rung(), told); len(lacks) > 0 {
				problem("status", "an accepted finding needs %s", strings.Join(lacks, ", "))
			}
		}
	}
}

func (c *targetAudit) references(f record.Finding, problem reporter) {
	c.pattern(problem, "pattern", f.Pattern)
	c.technique(problem, "technique", f.Technique)
	c.finding(problem, "duplicate_of", f.DuplicateOf)
	for i, id := range f.DistinctFrom {
		c.finding(problem, at("distinct_from", i), id)
	}
	if f.Session != "" && !c.exists(workspace.SessionsDir(c.Name)+"/"+f.Session+".md") {
		problem("session", "there is no research session %s", f.Session)
	}
	for field, name := range map[string]string{"driver": f.Driver, "input": f.Input, "control": f.Control} {
		if file := workspace.FindingDir(f.Target, f.ID) + "/" + name; name != "" && !c.exists(file) {
			problem(field, "%s is missing", file)
		}
	}
	if c.Target == nil {
		return
	}
	t := c.Target.Value
	if _, ok := t.Build.Config(f.Config); !ok {
		problem("config", "the target has no configuration %q", f.Config)
	}
	if f.Module == "" || slices.ContainsFunc(t.Modules, func(m record.Module) bool { return m.Name == f.Module }) || c.tree == nil {
		return
	}
	// A module may go with its code, and the finding still says where the fault was.
	if _, pinned := c.tree.File(f.File); pinned || f.File == "" {
		problem("module", "the map has no module %q; `anvil map %s` sets it from the finding's file", f.Module, c.Name)
	}
}

// evidence checks that receipts back all that a finding states as shown.
func evidence(f record.Finding, ledger *receipt.Ledger, problem reporter) {
	if backed := ledger.Rung(); f.Evidence.Height() > backed.Height() {
		why := "no receipt backs it"
		if len(ledger.Swapped) > 0 {
			why = "the " + strings.Join(ledger.Swapped, " and ") + " changed after the check"
		}
		problem("evidence", "%s is claimed but %s; receipts back %s. Run `anvil verify %s`", f.Evidence, why, backed, f.ID)
	}
	if _, static := ledger.Held(record.StaticOnly); strings.HasPrefix(f.StaticVerdict, "model_") && !static {
		problem("static_verdict", "no receipt backs %s", f.StaticVerdict)
	}
	if _, shown := ledger.Held(record.Reproduced); !shown {
		return
	}
	backs := func(agrees func(record.Receipt) bool) bool {
		return slices.ContainsFunc(ledger.Counted, func(d *record.Doc[record.Receipt]) bool { return d.Value.Outcome == record.Held && agrees(d.Value) })
	}
	if f.Evidence.Height() < record.Reproduced.Height() {
		return // a kill can come between a receipt and the finding's update
	}
	if !backs(func(r record.Receipt) bool { return r.Hashes.Recipe == ledger.Files.Recipe }) {
		problem("evidence", "the finding's %s is not the recipe of any receipt", workspace.RecipeCopy)
	}
	if !backs(func(r record.Receipt) bool {
		return r.Signature.Kind == f.Signature.Kind && slices.Equal(r.Signature.Frames, f.Signature.Frames)
	}) {
		problem("signature", "no receipt saw this fault; run `anvil verify %s`", f.ID)
	}
	if f.Entry.Public && !backs(func(r record.Receipt) bool { return r.Entry == f.Entry }) {
		problem("entry", "no receipt saw %s as a public entry point", f.Entry.Function)
	}
}

// Told maps each finding to a research session that tells of it.
func Told(sessions []*record.Doc[record.Session]) map[string]string {
	told := map[string]string{}
	for _, doc := range slices.Backward(sessions) {
		for _, id := range doc.Value.Findings {
			told[id] = doc.Value.ID
		}
	}
	return told
}

// Unaccepted lists what a finding lacks to be accepted.
func Unaccepted(f record.Finding, backed record.Rung, told map[string]string) []string {
	var lacks []string
	for _, need := range []struct {
		what string
		has  bool
	}{
		{"a reproducer", f.Driver != "" && f.Input != ""},
		{"a receipt that reproduces it", backed.Height() >= record.Reproduced.Height()},
		{"a driver that does not cause the fault", !f.DriverAtFault},
		{"a module", f.Module != ""}, {"a pattern", f.Pattern != ""}, {"a technique", f.Technique != ""},
		{"a cause", f.Cause != ""}, {"a severity", f.Severity != ""}, {"its reachability", f.Reachability != ""},
		{"a research session that tells of it", f.Session != "" && told[f.ID] != ""},
	} {
		if !need.has {
			lacks = append(lacks, need.what)
		}
	}
	return lacks
}

// nothingDiscarded holds findings and receipts to what was committed.
func (c *targetAudit) nothingDiscarded(target string) {
	present := map[string]bool{}
	for _, doc := range c.Findings {
		present[doc.Path] = true
		for _, r := range c.Receipts[workspace.Stem(doc.Path)] {
			present[r.Path] = true
		}
	}
	committed, err := c.head.Files(workspace.FindingsDir(target))
	if err != nil {
		c.unchecked(err)
	}
	for _, file := range committed {
		dir := path.Dir(file)
		if path.Ext(file) != ".md" || present[file] || c.exists(file) {
			continue
		}
		if dir == workspace.FindingsDir(target) {
			c.Report.Problems = append(c.Report.Problems, record.Problem{File: file, Line: 1, Message: "the finding was deleted; restore it with git and drop it with a reason instead"})
		} else if path.Base(dir) == "receipts" {
			c.Report.Problems = append(c.Report.Problems, record.Problem{File: file, Line: 1, Message: "the receipt was deleted, and receipts are append-only; restore it with git"})
		}
	}
}
