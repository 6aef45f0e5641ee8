package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func (a *app) showFinding(c *cli.Context, w *workspace.Workspace) error {
	doc, err := w.ResolveFinding(c.Args().First())
	if err != nil {
		return err
	}
	d, err := findings.Load(w, doc)
	if err != nil {
		return err
	}
	return a.show(d, func() { a.detail(d) })
}

func (a *app) detail(d findings.Detail) {
	f := d.Finding
	a.say("%s  %s\n", f.ID, prose.Line(f.Title))
	evidence := string(f.Evidence)
	switch {
	case f.Evidence.Height() > d.Backed.Height():
		evidence += " is claimed, but receipts back only " + string(d.Backed)
	case d.ProposedFixed:
		evidence += ", at an earlier pin; it is gone at this one, so it is proposed as fixed"
	case d.Stale:
		evidence += " (stale: the pin or the recipe has moved)"
	}
	entry := f.Entry.Function
	if entry != "" {
		entry += map[bool]string{true: " (public)", false: " (not public)"}[f.Entry.Public]
	}
	var cvss string
	if f.CVSS != "" {
		cvss = fmt.Sprintf("%.1f %s", d.CVSSScore, f.CVSS)
	}
	known := make([]string, len(d.Known))
	for i, hint := range d.Known {
		known[i] = hint.Advisory + " (" + hint.Why + ")"
	}
	for _, field := range [][2]string{
		{"status", strings.TrimSpace(string(f.Status) + " " + f.DuplicateOf)}, {"reason", f.Reason}, {"evidence", evidence},
		{"severity", strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.CWE, " ", strings.Join(f.CVEs, " ")))}, {"where", strings.TrimSpace(f.Place() + " " + f.Function)},
		{"cvss", cvss}, {"module", f.Module}, {"pattern", f.Pattern}, {"technique", f.Technique}, {"cause", f.Cause}, {"reachability", f.Reachability},
		{"entry point", entry}, {"call path", strings.Join(f.CallPath, " → ")},
		{"duplicates", prose.Few(d.Duplicates, 8)}, {"similar", prose.Few(d.Similar, 8)}, {"may be known", prose.Few(known, 5)}, {"record", d.Path},
	} {
		if field[1] != "" {
			a.say("%-13s %s", field[0], prose.Line(field[1]))
		}
	}
	a.say("")
	for _, check := range record.Checks {
		if reason := d.Waivers[record.Rung(check)]; reason != "" {
			a.say("%s: waived: %s", check, reason)
		} else if r, ok := d.Ledger.Latest(check); ok {
			a.receipt(r, "")
		}
	}
	a.say("next: %s", d.Next)
	for _, text := range []string{strings.Trim(d.Report, "`\n"), strings.TrimSpace(d.Body)} {
		if text != "" {
			a.say("\n%s", text)
		}
	}
}

// receipt prints a check's outcome with each of its parts.
func (a *app) receipt(r record.Receipt, margin string) {
	a.say("%s%s: %s: %s", margin, r.Check, r.Outcome.Spelled(), r.Summary)
	for _, part := range r.Parts {
		outcome := part.Outcome.Spelled()
		if reason, waived := strings.CutPrefix(part.Detail, "waived: "); waived {
			outcome, part.Detail = "waived", reason
		}
		a.say("%s  %-13s %s: %s", margin, outcome, part.Name, part.Detail)
	}
	for _, f := range r.Flavours {
		shows := map[record.Outcome]string{record.Held: "shows it", record.DidNotHold: "does not", record.CouldNotRun: "could not run"}
		a.say("%s  %-13s %s: %s", margin, shows[f.Outcome], f.Name, f.Saw)
	}
	for _, c := range r.Consumers {
		a.say("%s  %-14s %s (%s): %s", margin, c.Result, c.Name, prose.Clip(c.Version, 48), c.Detail)
	}
}
