package cli

import (
	"cmp"
	"slices"

	"github.com/urfave/cli/v2"

	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

func editFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		text("title", "one line of `TEXT`"), text("driver", "a C or C++ `FILE` with a libFuzzer entry point, or a main that takes the input's path"),
		text("input", "the `FILE` that faults"), text("control", "a `FILE` that the driver handles cleanly"), text("at", "where the fault is, as `FILE:LINE`"),
		text("cwe", "the weakness, as `CWE-N`"), text("severity", "info, low, medium, high or critical (`GRADE`)"), text("cause", "what goes wrong (`TEXT`)"),
		text("reachability", "how untrusted data gets there (`TEXT`)"), text("pattern", "the pattern's `ID`"), text("technique", "the `ID` of the technique that found it"),
		text("config", "the build configuration's `NAME`"), &cli.StringSliceFlag{Name: "cve", Usage: "a `CVE` id"}, text("cvss", "a CVSS 3.1 or 4.0 `VECTOR`"),
	}, more...)
}

func (a *app) findingCommands() []*cli.Command {
	reason := text("reason", "why (`TEXT`)")
	return []*cli.Command{{Name: "finding", Usage: "file, read and change findings", Subcommands: []*cli.Command{
		{Name: "add", Usage: "file a candidate, and print its id", ArgsUsage: "TARGET --title TEXT", Flags: editFlags(), Action: a.onTarget(1, 1, a.addFinding)},
		{
			Name: "list", Usage: "list findings, the most important first", ArgsUsage: "[TARGET]",
			Flags: []cli.Flag{text("status", "only those with this `STATUS`"), text("evidence", "only those at this `RUNG` or above")}, Action: a.inWorkspace(0, 1, a.listFindings),
		},
		{Name: "show", Usage: "show a finding with its ladder", ArgsUsage: "ID", Action: a.inWorkspace(1, 1, a.showFinding)},
		{
			Name: "set", Usage: "change a finding's fields, files or status", ArgsUsage: "ID",
			Flags: editFlags(text("status", "confirmed, reported, fixed, published, dropped, set-aside, or candidate to reopen (`STATUS`)"), reason), Action: a.onFinding(1, 1, a.setFinding),
		},
		{Name: "drop", Usage: "withdraw a finding; it stays on record", ArgsUsage: "ID --reason TEXT", Flags: []cli.Flag{reason}, Action: a.withdraw(record.Dropped)},
		{Name: "set-aside", Usage: "mark a real defect that no consumer reaches", ArgsUsage: "ID --reason TEXT", Flags: []cli.Flag{reason}, Action: a.withdraw(record.SetAside)},
		{Name: "merge", Usage: "make a finding a duplicate of another", ArgsUsage: "ID PRIMARY", Flags: []cli.Flag{reason}, Action: a.onFinding(2, 2, a.merge)},
		{Name: "split", Usage: "make a duplicate a finding of its own, for good", ArgsUsage: "ID", Action: a.onFinding(1, 1, a.split)},
	}}}
}

func (a *app) driver(typed string) (*toolchain.Driver, error) {
	name, err := findings.DriverName(typed)
	if err != nil {
		return nil, err
	}
	source, err := a.readFile(typed)
	return &toolchain.Driver{Name: name, Source: source}, err
}

func (a *app) edit(c *cli.Context) (e findings.Edit, err error) {
	e = findings.Edit{
		Title: c.String("title"), Cause: c.String("cause"), Reachability: c.String("reachability"), At: c.String("at"), CWE: c.String("cwe"), CVSS: c.String("cvss"),
		Severity: c.String("severity"), Pattern: c.String("pattern"), Technique: c.String("technique"), Config: c.String("config"), CVEs: c.StringSlice("cve"),
	}
	if c.IsSet("driver") {
		if e.Driver, err = a.driver(c.String("driver")); err != nil {
			return e, err
		}
	}
	for flag, content := range map[string]*[]byte{"input": &e.Input, "control": &e.Control} {
		if c.IsSet(flag) {
			if *content, err = a.readFile(c.String(flag)); err != nil {
				return e, err
			}
		}
	}
	return e, nil
}

func (a *app) addFinding(c *cli.Context, w *workspace.Workspace, name string) error {
	e, err := a.edit(c)
	if err != nil {
		return err
	}
	target, err := w.Target(name)
	if err != nil {
		return err
	}
	f, err := findings.Add(c.Context, w, session.ForPerson(w, target.Value), target.Value, e, "")
	if err != nil {
		return err
	}
	return a.show(findings.RowOf(f), func() { a.say("%s", f.ID) })
}

func choose[T ~string](c *cli.Context, flag string, allowed []T) (T, error) {
	value, ok := record.Choose(c.String(flag), allowed)
	if !ok && c.IsSet(flag) {
		return value, failure.Input("--%s: found %q, want one of %v", flag, c.String(flag), allowed)
	}
	return value, nil
}

// loadFindings reads the findings of the named targets, or of all. Damaged ones are left out and reported.
func loadFindings(w *workspace.Workspace, words []string) (all []record.Finding, damaged, err error) {
	names, err := resolveTargets(w, words)
	if err == nil && len(words) == 0 {
		names, err = w.TargetNames()
	}
	var problems record.Problems
	for _, name := range names {
		docs, found := w.Findings(name)
		problems = append(problems, found...)
		for _, doc := range docs {
			if !slices.ContainsFunc(found, func(p record.Problem) bool { return p.File == doc.Path }) {
				all = append(all, doc.Value)
			}
		}
	}
	slices.SortFunc(all, record.ByImportance)
	return all, workspace.Unusable(problems), err
}

func (a *app) listFindings(c *cli.Context, w *workspace.Workspace) error {
	status, err := choose(c, "status", record.Statuses)
	if err != nil {
		return err
	}
	rung, err := choose(c, "evidence", record.Ladder)
	if err != nil {
		return err
	}
	all, damaged, err := loadFindings(w, c.Args().Slice())
	if err != nil {
		return err
	}
	list := []findings.Row{}
	var rows [][]string
	for _, f := range all {
		if (status == "" || f.Status == status) && f.Evidence.Height() >= rung.Height() {
			list = append(list, findings.RowOf(f))
			rows = append(rows, []string{f.ID, string(f.Status), string(f.Evidence), string(f.Severity), f.Place(), f.Title})
		}
	}
	return cmp.Or(a.show(list, func() { a.table("ID STATUS EVIDENCE SEVERITY WHERE TITLE", rows) }), damaged)
}

func (a *app) changed(f record.Finding, err error) error {
	if err != nil {
		return err
	}
	return a.show(findings.RowOf(f), func() { a.say("%s is %s, at %s.", f.ID, cmp.Or(duplicateNote(f), string(f.Status)), f.Evidence) })
}

func duplicateNote(f record.Finding) string {
	if f.DuplicateOf == "" {
		return ""
	}
	return "a duplicate of " + f.DuplicateOf
}

func (a *app) setFinding(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
	status, err := choose(c, "status", record.Statuses)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(c.LocalFlagNames(), func(name string) bool { return name != "C" && name != "json" && name != "reason" }) {
		return usage(c, "nothing to set")
	}
	e, err := a.edit(c)
	if err != nil {
		return err
	}
	if f, err = findings.Change(c.Context, w, f, e); err == nil && status != "" {
		f, err = findings.SetStatus(w, f, status, c.String("reason"))
	}
	return a.changed(f, err)
}

func (a *app) withdraw(status record.Status) cli.ActionFunc {
	return a.onFinding(1, 1, func(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
		return a.changed(findings.SetStatus(w, f, status, c.String("reason")))
	})
}

// reread shows a finding after a change that did not return it.
func (a *app) reread(w *workspace.Workspace, f record.Finding, err error) error {
	if err != nil {
		return err
	}
	doc, err := workspace.Read[record.Finding](w.Reader, workspace.FindingPath(f))
	if err != nil {
		return err
	}
	return a.changed(doc.Value, nil)
}

func (a *app) merge(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
	primary, err := w.ResolveFinding(c.Args().Get(1))
	if err != nil {
		return err
	}
	return a.reread(w, f, evidence.Merge(w, f, primary.Value, c.String("reason")))
}

func (a *app) split(_ *cli.Context, w *workspace.Workspace, f record.Finding) error {
	return a.reread(w, f, evidence.Split(w, f))
}
