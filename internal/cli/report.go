package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"anvil/internal/disclosure"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func reportFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		text("title", "one line of `TEXT`"), text("contact", "where it goes (`ADDRESS`); the default is in the target's policy"), text("credit", "who is named as the finder (`NAME`)"),
		text("reported", "the `DATE` that you sent it, as YYYY-MM-DD or today"), text("due", "the deadline (`DATE`); the default is 90 days after that"),
		text("fixed", "the `DATE` that it was fixed"), text("published", "the `DATE` that it became public"),
		&cli.StringSliceFlag{Name: "cve", Usage: "a `CVE` id"}, &cli.StringSliceFlag{Name: "ghsa", Usage: "a `GHSA` id"},
	}, more...)
}

func (a *app) reportCommand() *cli.Command {
	return &cli.Command{Name: "report", Usage: "keep track of what you told the maintainers; anvil sends nothing", Subcommands: []*cli.Command{
		{Name: "add", Usage: "start a report on one or more findings, and print its id", ArgsUsage: "FINDING…", Flags: reportFlags(), Action: a.inWorkspace(1, many, a.addReport)},
		{
			Name: "event", Usage: "record what happened: sent, reply, disputed, will-not-fix, already-known, extension, fixed, published or note", ArgsUsage: "ID KIND",
			Flags: []cli.Flag{
				text("date", "the `DATE`, if not today"), text("note", "what was said (`TEXT`)"), text("due", "with sent or extension, the deadline (`DATE`)"),
				&cli.IntFlag{Name: "days", Usage: "with sent or extension, the deadline as `N` more days", DefaultText: "none"},
			},
			Action: a.onReport(2, a.recordEvent),
		},
		{
			Name: "set", Usage: "change a report's fields or findings, or correct a date", ArgsUsage: "ID", Action: a.onReport(1, a.setReport),
			Flags: reportFlags(&cli.StringSliceFlag{Name: "add", Usage: "another `FINDING`"}, &cli.StringSliceFlag{Name: "remove", Usage: "the whole `ID` of a finding, CVE or GHSA"},
				text("retract", "take back a sent, fixed or published (`KIND`) that was recorded by mistake")),
		},
		{Name: "list", Usage: "show the queue, overdue first", ArgsUsage: "[TARGET]", Action: a.inWorkspace(0, 1, a.listReports)},
		{Name: "show", Usage: "show a report with its timeline", ArgsUsage: "ID", Action: a.inWorkspace(1, 1, a.showReport)},
		{
			Name: "draft", Usage: "write an advisory that says what the receipts show", ArgsUsage: "ID|FINDING",
			Flags: []cli.Flag{text("out", "write to `FILE`")}, Action: a.inWorkspace(1, 1, a.draftReport),
		},
	}}
}

func (a *app) onReport(args int, change func(*cli.Context, disclosure.Desk, *record.Doc[record.Report]) error) cli.ActionFunc {
	return a.inWorkspace(args, args, func(c *cli.Context, w *workspace.Workspace) error {
		doc, err := disclosure.Resolve(w.Reader, c.Args().First())
		if err != nil {
			return err
		}
		if err := a.lock(c, w, doc.Value.Target); err != nil {
			return err
		}
		if doc, err = disclosure.Read(w.Reader, doc.Path); err != nil {
			return err
		}
		before, _ := w.Findings(doc.Value.Target)
		if err := change(c, disclosure.Desk{WS: w, Today: time.Now()}, doc); err != nil {
			return err
		}
		for _, was := range before {
			if !slices.Contains(doc.Value.Findings, was.Value.ID) {
				continue
			}
			if now, err := workspace.Read[record.Finding](w.Reader, was.Path); err == nil && now.Value.Status != was.Value.Status {
				a.progress.Note("%s was %s, and is now %s.", was.Value.ID, was.Value.Status, now.Value.Status)
			}
		}
		view := reportView(w, doc)
		return a.show(view, func() { a.say("%s: %s", view.ID, view.Sentence) })
	})
}

func dates(c *cli.Context, flags map[string]*record.Date) error {
	for flag, date := range flags {
		typed := strings.TrimSpace(c.String(flag))
		if *date = record.Date(typed); strings.EqualFold(typed, "today") {
			*date = record.DateOf(time.Now())
		}
		if c.IsSet(flag) && date.Time().IsZero() {
			return failure.Input("--%s: found %q, want a date as YYYY-MM-DD, or today", flag, typed)
		}
	}
	return nil
}

func reportEdit(c *cli.Context, w *workspace.Workspace, findings []string) (disclosure.Edit, error) {
	e := disclosure.Edit{
		Title: c.String("title"), Contact: c.String("contact"), Credit: c.String("credit"),
		CVEs: c.StringSlice("cve"), GHSAs: c.StringSlice("ghsa"), Remove: c.StringSlice("remove"),
	}
	for _, id := range findings {
		doc, err := w.ResolveFinding(id)
		if err != nil {
			return e, err
		}
		e.Add = append(e.Add, doc.Value)
	}
	err := dates(c, map[string]*record.Date{"reported": &e.Reported, "due": &e.Due, "fixed": &e.Fixed, "published": &e.Published})
	return e, err
}

func (a *app) addReport(c *cli.Context, w *workspace.Workspace) error {
	first, err := w.ResolveFinding(c.Args().First())
	if err != nil {
		return err
	}
	if err := a.lock(c, w, first.Value.Target); err != nil {
		return err
	}
	e, err := reportEdit(c, w, c.Args().Slice())
	if err != nil {
		return err
	}
	doc, err := disclosure.Desk{WS: w, Today: time.Now()}.Add(e)
	if err != nil {
		return err
	}
	if doc.Value.Contact == "" {
		a.progress.Note("The target's policy names no contact; give one with `anvil report set %s --contact ADDRESS`.", doc.Value.ID)
	}
	if doc.Value.Reported == "" {
		defer a.next("anvil report draft %[1]s; once you have sent it, anvil report event %[1]s sent", doc.Value.ID)
	}
	return a.show(reportView(w, doc), func() { a.say("%s", doc.Value.ID) })
}

func (a *app) setReport(c *cli.Context, desk disclosure.Desk, doc *record.Doc[record.Report]) error {
	if !slices.ContainsFunc(c.LocalFlagNames(), func(name string) bool { return name != "C" && name != "json" }) {
		return usage(c, "nothing to set")
	}
	e, err := reportEdit(c, desk.WS, c.StringSlice("add"))
	if err != nil {
		return err
	}
	if e.Retract, err = choose(c, "retract", []record.EventKind{record.EventSent, record.EventFixed, record.EventPublished}); err != nil {
		return err
	}
	return desk.Set(doc, e)
}

func (a *app) recordEvent(c *cli.Context, desk disclosure.Desk, doc *record.Doc[record.Report]) error {
	kind, ok := record.Choose(c.Args().Get(1), record.EventKinds)
	if !ok {
		return failure.Input("found %q, want one of %v", c.Args().Get(1), record.EventKinds)
	}
	if c.IsSet("days") && (c.IsSet("due") || c.Int("days") < 1) {
		return usage(c, "give either --due or --days, which is at least 1")
	}
	e := record.Event{Kind: kind, Note: strings.TrimSpace(c.String("note"))}
	if err := dates(c, map[string]*record.Date{"date": &e.Date, "due": &e.Due}); err != nil {
		return err
	}
	return desk.Record(doc, e, c.Int("days"))
}

func (a *app) listReports(c *cli.Context, w *workspace.Workspace) error {
	names, err := resolveTargets(w, c.Args().Slice())
	if err == nil && c.NArg() == 0 {
		names, err = w.TargetNames()
	}
	if err != nil {
		return err
	}
	dossiers := make([]*workspace.Dossier, len(names))
	var problems record.Problems
	for i, name := range names {
		dossiers[i] = w.Dossier(name)
		problems = append(problems, dossiers[i].Problems...)
	}
	queue := disclosure.Queue(dossiers, time.Now())
	rows := make([][]string, len(queue))
	for i, item := range queue {
		rows[i] = []string{item.ID, string(item.State), string(item.Severity), item.Title, item.Sentence}
	}
	return cmp.Or(a.show(queue, func() { a.table("ID STATE SEVERITY TITLE STANDING", rows) }), workspace.Unusable(problems))
}

type reportDetail struct {
	disclosure.Item
	Credit   string         `json:"credit"`
	Timeline []record.Event `json:"timeline"`
	Body     string         `json:"body"`
}

func reportView(w *workspace.Workspace, doc *record.Doc[record.Report]) reportDetail {
	findings, _ := w.Findings(doc.Value.Target)
	return reportDetail{disclosure.ItemOf(doc, findings, time.Now()), doc.Value.Credit, append([]record.Event{}, doc.Value.Timeline...), doc.Body}
}

func (a *app) showReport(c *cli.Context, w *workspace.Workspace) error {
	doc, err := disclosure.Resolve(w.Reader, c.Args().First())
	if err != nil {
		return err
	}
	r := reportView(w, doc)
	return a.show(r, func() {
		a.say("%s  %s\n%s\n", r.ID, prose.Line(r.Title), r.Sentence)
		for _, field := range [][2]string{
			{"findings", strings.Join(r.Findings, " ")}, {"contact", r.Contact}, {"ids", strings.Join(slices.Concat(r.CVEs, r.GHSAs), " ")}, {"credit", r.Credit}, {"record", r.Path},
		} {
			if field[1] != "" {
				a.say("%-9s %s", field[0], prose.Line(field[1]))
			}
		}
		if len(r.Timeline) > 0 {
			a.say("")
		}
		for _, e := range r.Timeline {
			if e.Due != "" {
				e.Note = "until " + string(e.Due) + " " + e.Note
			}
			a.say("%s  %s", e.Date, strings.TrimSpace(string(e.Kind)+"  "+prose.Line(e.Note)))
		}
		if r.Body != "" {
			a.say("\n%s", strings.TrimSpace(r.Body))
		}
	})
}

func (a *app) draftReport(c *cli.Context, w *workspace.Workspace) error {
	var r record.Report
	doc, err := disclosure.Resolve(w.Reader, c.Args().First())
	switch {
	case err == nil:
		r = doc.Value
	case errors.Is(err, disclosure.ErrNoReport):
		r.Findings = []string{c.Args().First()}
	default:
		return err
	}
	draft, err := disclosure.Advisory(w, r)
	if err != nil {
		return err
	}
	if info, err := os.Stat(a.outPath(c)); c.String("out") != "" && err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return failure.Input("%s exists, and you may have edited it", c.String("out")).Hint("name another file, or delete it first")
	}
	return a.deliverMarkdown(c, draft)
}
