package cli

import (
	"bufio"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/config"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

func (a *app) setupCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "init", Usage: "make a workspace", ArgsUsage: "[DIR]", Action: a.action(0, 1, a.initWorkspace)},
		{Name: "doctor", Usage: "try each tool for real, and say how to mend it", Action: a.action(0, 0, a.doctor)},
		{
			Name: "trust", Usage: "show what a cloned workspace would run, and accept it",
			Flags: []cli.Flag{toggle("yes", "do not ask, even in a terminal")}, Action: a.inWorkspace(0, 0, a.trust),
		},
	}
}

type place struct {
	Workspace string `json:"workspace"`
}

func (a *app) initWorkspace(c *cli.Context) error {
	cfg, err := config.Load()
	if err != nil {
		return err
	}
	dir := c.Args().First()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(a.dir, dir)
	}
	w, err := workspace.Init(c.Context, dir, cfg)
	if err != nil {
		return err
	}
	defer w.Close()
	defer a.next("anvil target add NAME SOURCE, from inside it")
	defer a.guardOrWarn(c, w)
	return a.show(place{w.Root}, func() {
		a.say("Made a workspace in %s.\nIt will hold unfixed bugs: keep it private.", w.Root)
	})
}

func (a *app) doctor(c *cli.Context) error {
	cfg, err := config.Load()
	if err != nil {
		return err
	}
	probes := toolchain.Doctor(c.Context, cfg.Sandbox.Options())
	if w, err := workspace.Open(a.dir, cfg); err == nil {
		defer w.Close()
		probe := toolchain.Probe{Name: "workspace", OK: true, Detail: "trusted, and your key is a signer"}
		if err = w.RequireTrust(); err == nil {
			err = receipt.CanSign(w)
		}
		if err != nil {
			probe.OK, probe.Detail, probe.Mend = false, err.Error(), failure.HintOf(err)
		}
		probes = append(probes, probe, guardProbe(c, w))
	}
	var broken []string
	for _, p := range probes {
		if !p.OK && !p.Optional {
			broken = append(broken, p.Name)
		}
	}
	err = a.show(probes, func() {
		for _, p := range probes {
			mark := map[bool]string{false: "BROKEN", true: "absent"}[p.Optional]
			if p.OK {
				mark = "ok"
			}
			a.say("%-7s %-16s %s", mark, p.Name, p.Detail)
			if p.Mend != "" {
				a.say("%24s %s", "", p.Mend)
			}
		}
	})
	if err == nil && len(broken) > 0 {
		return failure.Blocked("not working: %s", strings.Join(broken, ", "))
	}
	return err
}

// offer is what trusting a workspace accepts.
type offer struct {
	Workspace string          `json:"workspace"`
	Targets   []record.Target `json:"targets"`
	Signers   []record.Signer `json:"signers"`
}

func (a *app) trust(c *cli.Context, w *workspace.Workspace) error {
	names, err := w.TargetNames()
	if err != nil {
		return err
	}
	signers, err := workspace.Read[record.Signers](w.Reader, workspace.SignersPath)
	if err != nil {
		return err
	}
	o := offer{Workspace: w.Root, Targets: []record.Target{}, Signers: signers.Value.Signers}
	for _, name := range names {
		doc, err := w.Target(name)
		if err != nil {
			return err
		}
		doc.Value.Modules = nil
		o.Targets = append(o.Targets, doc.Value)
	}
	if err := a.show(o, func() { a.showOffer(o) }); err != nil {
		return err
	}
	if _, terminal := widthOf(a.stdin); terminal && !c.Bool("yes") && !w.Trusted() {
		fmt.Fprint(a.progress.out, "Trust this workspace? [y/N] ")
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return failure.No("not trusted")
		}
	}
	if err := w.Trust(c.Context); err != nil {
		return err
	}
	a.progress.Note("Trusted, and your key is among the committed signers.")
	a.guardOrWarn(c, w)
	a.next("anvil verify --all, to see every claim for yourself")
	return nil
}

func (a *app) showOffer(o offer) {
	a.say("Trusting %s lets anvil fetch these sources, and run their recipes, tests and drivers in the sandbox.", o.Workspace)
	for _, t := range o.Targets {
		a.say("\n%s, from %s", t.Name, prose.Line(t.Source+" "+t.Pin.Upstream))
		for _, name := range t.Build.ConfigNames() {
			if recipe, _ := toolchain.Recipe(t, name); strings.TrimSpace(recipe) != "" {
				a.say("  recipe (%s):\n%s", name, indent(indent(recipe)))
			}
		}
		for _, p := range t.Platforms {
			a.say("  runs your %s", prose.Line(p.Program+" "+strings.Join(p.Args, " ")))
		}
	}
	a.say("\nReceipts by these keys count:")
	for _, s := range o.Signers {
		if !s.Withdrawn {
			a.say("  %s %s", prose.Line(s.Name), s.Key)
		}
	}
}
