package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"anvil/internal/bisect"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/fixcheck"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/triage"
	"anvil/internal/workspace"
)

func (a *app) evidenceCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "verify", Usage: "climb as far as the checks allow, and say what the next rung lacks", ArgsUsage: "ID… | --all [TARGET…]",
			Flags: []cli.Flag{
				toggle("all", "take every finding that has a reproducer and was not withdrawn"),
				text("rev", "ask the same of another `REV`, or of head or release, without moving the pin"),
			},
			Action: a.inWorkspace(0, many, a.verify),
		},
		{
			Name: "triage", Usage: "turn a folder of crashing inputs into minimised, distinct findings", ArgsUsage: "TARGET DIR --driver FILE",
			Flags:  []cli.Flag{text("driver", "the C or C++ `FILE` that the inputs were found with"), text("config", "the build configuration's `NAME`")},
			Action: a.onTarget(2, 2, a.triage),
		},
		{Name: "fix", Usage: "test fixes", Subcommands: []*cli.Command{{
			Name: "check", Usage: "test a patch file, or a maintainer's commit, on a copy", ArgsUsage: "ID PATCH|COMMIT",
			Flags: []cli.Flag{&cli.StringFlag{Name: "for", Value: "20s", Usage: "the `TIME` to fuzz for a way round"}}, Action: a.onFinding(2, 2, a.fixCheck),
		}}},
		{Name: "bisect", Usage: "find the commits that introduced and fixed a fault, and the releases affected", ArgsUsage: "ID", Action: a.onFinding(1, 1, a.bisect)},
		{
			Name: "waive", Usage: "excuse a rung that has not held, with a reason", ArgsUsage: "ID RUNG --reason TEXT",
			Flags: []cli.Flag{text("reason", "why (`TEXT`)")}, Action: a.onFinding(2, 2, a.waive),
		},
		{Name: "signoff", Aliases: []string{"sign-off"}, Usage: "mark a finding ready to disclose", ArgsUsage: "ID", Action: a.onFinding(1, 1, a.signOff)},
	}
}

func (a *app) toVerify(c *cli.Context, w *workspace.Workspace) (chosen []record.Finding, damaged, err error) {
	if c.Bool("all") {
		chosen, damaged, err = loadFindings(w, c.Args().Slice())
		return slices.DeleteFunc(chosen, func(f record.Finding) bool {
			// A duplicate is taken along, since its claim of evidence is audited too.
			return f.Evidence == record.Unverified && (f.Driver == "" || f.Status.Withdrawn())
		}), damaged, err
	}
	if !c.Args().Present() {
		return nil, nil, usage(c, "name one or more findings, or give --all")
	}
	for _, id := range c.Args().Slice() {
		doc, err := w.ResolveFinding(id)
		if err != nil {
			return nil, nil, err
		}
		chosen = append(chosen, doc.Value)
	}
	return chosen, nil, nil
}

func (a *app) verify(c *cli.Context, w *workspace.Workspace) error {
	chosen, damaged, err := a.toVerify(c, w)
	if err != nil {
		return err
	}
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	results, errs := []evidence.Result{}, []error{damaged}
	for result, err := range findings.Verify(c.Context, checker, chosen, c.String("rev")) {
		if err != nil {
			return err
		}
		results, errs = append(results, result), append(errs, result.Err())
		if !a.json {
			a.verified(result, len(chosen) == 1, c.String("rev"))
		}
	}
	return cmp.Or(a.show(results, func() {
		if len(results) != 1 {
			a.say("\n%s", tally(results))
		}
	}), worst(errs))
}

func tally(results []evidence.Result) string {
	counts := map[evidence.State]int{}
	for _, r := range results {
		counts[r.State]++
	}
	text := prose.Count(len(results), "finding") + " checked"
	for _, state := range []evidence.State{evidence.Shows, evidence.Gone, evidence.Different, evidence.NotShown, evidence.NotChecked} {
		if counts[state] > 0 {
			text += fmt.Sprintf(", %d %s", counts[state], state)
		}
	}
	return text + "."
}

func (a *app) verified(r evidence.Result, inFull bool, rev string) {
	var news []string
	switch {
	case rev != "":
		news = append(news, "at "+rev+": "+string(r.State))
	case r.Before != record.Unverified || r.State == evidence.NotChecked:
		news = append(news, string(r.State))
	}
	if r.Evidence != r.Before {
		news = append(news, "was "+string(r.Before))
	}
	if r.State == evidence.Shows && (r.Status == record.Fixed || r.Status == record.Published) && rev == "" {
		news = append(news, "THOUGH MARKED "+strings.ToUpper(string(r.Status))+": the pin is older than the fix, or the fault is back")
	}
	if r.ProposedFixed {
		news = append(news, "proposed as fixed")
	}
	if r.DuplicateOf != "" {
		news = append(news, "a duplicate of "+r.DuplicateOf)
	}
	a.say("%s  %s (%s)  %s", r.ID, r.Evidence, strings.Join(append(news, string(r.Status)), "; "), prose.Line(r.Title))
	for i, receipt := range r.Receipts {
		if inFull {
			a.receipt(receipt, "  ")
		} else if i == 0 && receipt.Outcome != record.Held && r.Evidence != record.Unverified {
			a.say("  %s", receipt.Summary)
		}
	}
	if r.Detail != "" {
		a.say("%s", indent(indent(r.Detail)))
	}
	if len(r.Unaccepted) > 0 {
		a.say("  to be accepted it needs %s", strings.Join(r.Unaccepted, ", "))
	}
	if r.ProposedFixed {
		a.say("  next: if you agree, `anvil finding set %s --status fixed`", r.ID)
	} else if r.Next != "" {
		a.say("  next: %s", r.Next)
	}
}

func (a *app) triage(c *cli.Context, w *workspace.Workspace, name string) error {
	if !c.IsSet("driver") {
		return usage(c, "--driver is needed, since anvil builds the program itself")
	}
	driver, err := a.driver(c.String("driver"))
	if err != nil {
		return err
	}
	folder, err := triage.ReadFolder(a.path(c.Args().Get(1)))
	if err != nil {
		return err
	}
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	built, err := targets.Build(c.Context, w, checker.TC, name, c.String("config"))
	if err != nil {
		return err
	}
	b := built.Build
	seeds, err := fuzz.Seeds(w, name, b.Tree)
	if err != nil {
		return err
	}
	sorter := &triage.Sorter{
		Checker: checker, Session: session.ForPerson(w, b.Target), Build: b, Driver: *driver, Technique: fuzz.APIFuzzing, Filing: &sync.Mutex{},
		Controls: func() [][]byte { return slices.Concat(seeds[:min(len(seeds), 32)], folder.Corpus) },
	}
	defer sorter.Close()
	report, err := sorter.Folder(c.Context, folder)
	if err != nil {
		return err
	}
	return cmp.Or(a.show(report, func() { a.triaged(report, name) }), report.Err())
}

func (a *app) triaged(report triage.Report, target string) {
	for _, bug := range report.Bugs {
		what := prose.Count(bug.Count, "input") + ", " + string(bug.Fate)
		if bug.Fate == triage.Filed {
			what += ", minimised to " + prose.Count(bug.Minimised, "byte")
		}
		if bug.Finding != "" {
			a.say("%s  %s  %s (%s)", bug.Finding, bug.Evidence, prose.Line(bug.Detail), what)
		}
	}
	groups := map[string][]string{}
	var order []string
	inBugs := 0
	for _, f := range report.Files {
		key := strings.TrimSuffix(string(f.Fate)+": "+prose.Clip(prose.Line(f.Detail), 200), ": ")
		if f.Finding != "" {
			inBugs++
		} else if groups[key] = append(groups[key], prose.Line(f.Path)); len(groups[key]) == 1 {
			order = append(order, key)
		}
	}
	for _, key := range order {
		a.say("%s, %s (%s)", prose.Count(len(groups[key]), "file"), key, prose.Few(groups[key], 3))
	}
	a.say("%s in all, %d of them in findings. --json lists each.", prose.Count(len(report.Files), "file"), inBugs)
	if inBugs > 0 {
		a.next("anvil commit %s", target)
	}
}

func outcomeErr(r record.Receipt) error {
	switch r.Outcome {
	case record.DidNotHold:
		return failure.No("%s", r.Summary)
	case record.CouldNotRun:
		return failure.Blocked("%s", r.Summary)
	}
	return nil
}

func (a *app) fixCheck(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
	fuzzFor, err := duration(c, "for")
	if err != nil {
		return err
	}
	var fix fixcheck.Fix
	typed := c.Args().Get(1)
	if _, err := os.Stat(a.path(typed)); errors.Is(err, fs.ErrNotExist) {
		fix.Commit = typed
	} else if fix.Patch, err = a.readFile(typed); err != nil {
		return err
	}
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	d, err := fixcheck.Check(c.Context, checker, f, fix, fuzzFor)
	if err != nil {
		return err
	}
	return cmp.Or(a.show(d.Receipt, func() {
		a.receipt(d.Receipt, "")
		if d.Body != "" {
			a.say("\n%s", strings.Trim(d.Body, "`\n"))
		}
	}), outcomeErr(d.Receipt))
}

func (a *app) bisect(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
	checker, err := a.checker(c, w)
	if err != nil {
		return err
	}
	r, err := bisect.Run(c.Context, checker, f)
	if err != nil {
		return err
	}
	return cmp.Or(a.show(r, func() {
		a.say("%s: %s", f.ID, r.Summary)
		for _, end := range []struct {
			label   string
			commits []string
		}{{"introduced", r.Range.Introduced}, {"fixed", r.Range.Fixed}} {
			for _, hash := range end.commits[max(len(end.commits)-10, 0):] {
				a.say("  %-11s %s %s", end.label, hash, prose.Line(r.Subjects[hash]))
			}
		}
		if len(r.Range.Releases) > 0 {
			a.say("  %-11s %s", "releases", prose.Few(r.Range.Releases, 40))
		}
		if len(r.Uncertain) > 0 {
			a.say("  %-11s %s", "untested", prose.Few(r.Uncertain, 40))
		}
		if len(r.Range.Skipped) > 0 {
			a.say("  %-11s %s", "passed over", prose.Count(len(r.Range.Skipped), "commit"))
		}
	}), outcomeErr(r.Receipt))
}

func (a *app) waive(c *cli.Context, w *workspace.Workspace, f record.Finding) error {
	rung, ok := record.Choose(c.Args().Get(1), record.Executed)
	if !ok {
		return usage(c, "found %q, want one of %v", c.Args().Get(1), record.Executed)
	}
	if err := evidence.Waive(w, f, rung, c.String("reason")); err != nil {
		return err
	}
	a.progress.Note("Waived %s; every export will print the reason.", rung)
	return a.reread(w, f, nil)
}

func (a *app) signOff(_ *cli.Context, w *workspace.Workspace, f record.Finding) error {
	r, err := evidence.SignOff(w, f)
	if err != nil {
		return err
	}
	return a.show(r, func() { a.receipt(r, "") })
}
