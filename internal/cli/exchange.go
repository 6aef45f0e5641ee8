package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"anvil/internal/disclosure"
	"anvil/internal/exchange"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/site"
	"anvil/internal/workspace"
)

func (a *app) disclosureCommands() []*cli.Command {
	export := func(name, usage, out string, write func(*cli.Context, []disclosure.Account) error) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: "[TARGET|ID…]", Flags: []cli.Flag{text("out", out)},
			Action: a.inWorkspace(0, many, func(c *cli.Context, w *workspace.Workspace) error {
				accounts, err := a.accounts(c, w)
				if err != nil {
					return err
				}
				return write(c, accounts)
			}),
		}
	}
	return []*cli.Command{
		a.reportCommand(), a.embargoCommand(),
		{Name: "export", Usage: "write findings for other people and programs", Subcommands: []*cli.Command{
			export("sarif", "as SARIF 2.1.0", "write to `FILE`", a.exportSARIF),
			export("osv", "as OSV entries: an object if there is one, and otherwise an array", "write to `PATH`; a folder gets a file for each", a.exportOSV),
			export("markdown", "as a report to read", "write to `FILE`", func(c *cli.Context, accounts []disclosure.Account) error {
				return a.deliverMarkdown(c, exchange.Markdown(accounts))
			}),
			{
				Name: "bundle", Usage: "as a folder that reproduces one fault without anvil", ArgsUsage: "ID --out DIR",
				Flags: []cli.Flag{text("out", "a new `DIR`")}, Action: a.inWorkspace(1, 1, a.exportBundle),
			},
		}},
		{
			Name: "import", Usage: "take SARIF results as candidates, or OSV advisories as known bugs", ArgsUsage: "FILE|DIR|ZIP",
			Flags: []cli.Flag{
				text("target", "the `TARGET` that it is about, where that cannot be told"),
				text("package", "with --target, take the advisories of the package or repository with this `NAME`"),
			},
			Action: a.inWorkspace(1, 1, a.importFile),
		},
	}
}

// accounts takes targets and ids, or else the whole workspace. An export with a finding silently
// missing would mislead, so a damaged record stops it.
func (a *app) accounts(c *cli.Context, w *workspace.Workspace) ([]disclosure.Account, error) {
	names, err := w.TargetNames()
	if err != nil {
		return nil, err
	}
	var chosen []record.Finding
	var targets []string
	for _, word := range c.Args().Slice() {
		doc, notFinding := w.ResolveFinding(word)
		name, notTarget := w.ResolveTarget(word)
		switch {
		case notTarget == nil && (notFinding != nil || strings.HasPrefix(name, strings.ToLower(word))):
			targets = append(targets, name)
		case notFinding != nil && strings.HasPrefix(notFinding.Error(), "no finding"):
			return nil, failure.Input("no target or finding matches %q", word).Hint("the targets are %s; `anvil finding list` shows the ids", prose.Few(names, 20))
		case notFinding != nil:
			return nil, notFinding
		case doc.Value.Status.Withdrawn():
			return nil, failure.Input("%s is %s, so it is not exported", doc.Value.ID, cmp.Or(duplicateNote(doc.Value), string(doc.Value.Status)))
		default:
			chosen = append(chosen, doc.Value)
		}
	}
	if len(targets) > 0 || c.NArg() == 0 {
		all, damaged, err := loadFindings(w, targets)
		if err := cmp.Or(err, damaged); err != nil {
			return nil, err
		}
		total := len(all)
		if all = slices.DeleteFunc(all, func(f record.Finding) bool { return f.Status.Withdrawn() }); len(all) < total {
			a.progress.Note("Left out %s: dropped, duplicate or set aside.", prose.Count(total-len(all), "finding"))
		}
		chosen = append(chosen, all...)
	}
	slices.SortFunc(chosen, record.ByImportance)
	return disclosure.Accounts(w, slices.CompactFunc(chosen, func(a, b record.Finding) bool { return a.ID == b.ID }))
}

// outPath is where --out points. Unlike a file to read, it is never looked for where the user stands.
func (a *app) outPath(c *cli.Context) string {
	if filepath.IsAbs(c.String("out")) {
		return c.String("out")
	}
	return filepath.Join(a.dir, c.String("out"))
}

type written struct {
	Out string `json:"out"`
}

func (a *app) wrote(path string) error {
	return a.show(written{path}, func() { a.progress.Note("Wrote %s.", path) })
}

func (a *app) deliver(c *cli.Context, content []byte) error {
	if c.String("out") == "" || c.String("out") == "-" {
		a.progress.Stop()
		_, err := a.stdout.Write(content)
		return err
	}
	if err := writeOut(a.outPath(c), content); err != nil {
		return err
	}
	return a.wrote(a.outPath(c))
}

// outsideAnvil keeps an export from replacing a record, or from landing in a site that is to be uploaded.
func outsideAnvil(path string) error {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		_, noSite := os.Stat(filepath.Join(dir, site.ManifestName))
		_, noWorkspace := os.Stat(filepath.Join(filepath.Dir(dir), workspace.SignersPath))
		if noSite == nil || noWorkspace == nil && slices.Contains([]string{"data", "methodology", "schemas", ".git"}, filepath.Base(dir)) {
			return failure.Input("--out is inside %s, which is anvil's own", dir).Hint("name a place outside it")
		}
	}
	return nil
}

// writeOut makes a file that only its owner can read, since it may tell of unfixed bugs.
func writeOut(path string, content []byte) error {
	if err := outsideAnvil(path); err != nil {
		return err
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if info, missing := os.Stat(path); missing == nil && !info.Mode().IsRegular() {
		err = os.WriteFile(path, content, 0o600) // a device or a pipe must not be replaced
	} else if err == nil {
		err = renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return failure.Input("cannot write --out: %w", err)
	}
	return nil
}

func (a *app) deliverMarkdown(c *cli.Context, text string) error {
	if a.json && !c.IsSet("out") {
		return a.show(struct {
			Markdown string `json:"markdown"`
		}{text}, nil)
	}
	return a.deliver(c, []byte(text))
}

func (a *app) exportSARIF(c *cli.Context, accounts []disclosure.Account) error {
	log, err := exchange.SARIF(accounts)
	if err != nil {
		return err
	}
	return a.deliver(c, log)
}

func (a *app) exportOSV(c *cli.Context, accounts []disclosure.Account) error {
	info, err := os.Stat(a.outPath(c))
	if folder := strings.HasSuffix(c.String("out"), "/") || c.String("out") != "" && err == nil && info.IsDir(); !folder {
		return a.deliver(c, exchange.OSV(accounts))
	}
	for i, account := range accounts {
		if err := writeOut(filepath.Join(a.outPath(c), account.OSVID()+".json"), exchange.OSV(accounts[i:i+1])); err != nil {
			return err
		}
	}
	return a.wrote(a.outPath(c))
}

func (a *app) exportBundle(c *cli.Context, w *workspace.Workspace) error {
	if c.String("out") == "" {
		return usage(c, "a bundle is a folder, so it needs --out")
	}
	doc, err := w.ResolveFinding(c.Args().First())
	if err != nil {
		return err
	}
	if err := outsideAnvil(a.outPath(c)); err != nil {
		return err
	}
	if err := exchange.Bundle(w, doc.Value, a.outPath(c)); err != nil {
		return err
	}
	defer a.next("read it, and try it: bash %s CHECKOUT", filepath.Join(a.outPath(c), exchange.Script))
	return a.wrote(a.outPath(c))
}

func (a *app) importFile(c *cli.Context, w *workspace.Workspace) (err error) {
	im := exchange.Importer{WS: w, Package: c.String("package"), Lock: func(targets ...string) error { return a.lock(c, w, targets...) }}
	if c.IsSet("target") {
		if im.Target, err = w.ResolveTarget(c.String("target")); err != nil {
			return err
		}
	} else if c.IsSet("package") {
		return usage(c, "--package needs --target")
	}
	result, err := im.Import(c.Context, a.path(c.Args().First()))
	if err != nil {
		return err
	}
	return cmp.Or(a.show(result, func() {
		noun := map[string]string{"sarif": "result", "osv": "OSV record"}[result.Format]
		a.say("Read %s for %s: %d new, %d updated, %d already there, %d left out.",
			prose.Count(result.Read, noun), cmp.Or(strings.Join(result.Targets, ", "), "no target"), len(result.Added), result.Updated, result.Unchanged, result.Skipped)
		for _, group := range result.LeftOut {
			a.say("  %d %s: %s", group.Count, group.Why, prose.Line(strings.Join(group.Examples, ", ")))
		}
		for _, note := range result.Notes {
			a.say("%s", prose.Line(note))
		}
	}), result.Err())
}
