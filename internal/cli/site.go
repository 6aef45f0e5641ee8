package cli

import (
	"cmp"
	"net/url"
	"path/filepath"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"anvil/internal/prose"
	"anvil/internal/site"
	"anvil/internal/workspace"
)

func (a *app) siteCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "build", Usage: "audit, rank and render the dashboard as static pages",
			Flags: []cli.Flag{
				text("out", "write to this new, empty or earlier `DIR` (default: .anvil/site, or .anvil/public)"),
				toggle("public", "hold published findings only"),
			},
			Action: a.inWorkspace(0, 0, a.buildSite),
		},
		{
			Name: "serve", Usage: "show the dashboard on loopback, refreshed as files change",
			Flags:  []cli.Flag{&cli.IntFlag{Name: "port", Value: 7341, Usage: "the `PORT` on 127.0.0.1, or 0 for any that is free"}},
			Action: a.inWorkspace(0, 0, a.serveSite),
		},
	}
}

func (a *app) buildSite(c *cli.Context, w *workspace.Workspace) error {
	o := site.Options{Public: c.Bool("public")}
	if c.IsSet("out") {
		if o.Out = c.String("out"); o.Out == "" {
			return usage(c, "--out needs a folder")
		}
		if !filepath.IsAbs(o.Out) {
			o.Out = filepath.Join(a.dir, o.Out)
		}
	}
	// A build keeps little and throws much away, so a few more megabytes spare it most collections.
	debug.SetGCPercent(300)
	result, err := site.Build(c.Context, w, o)
	if err != nil && result.Audit.Err() == nil {
		return err
	}
	return cmp.Or(a.show(result, func() {
		if a.problems(result.Audit.Problems); err == nil {
			a.say("Built %s: %s", prose.Count(result.Pages, "page"), &url.URL{Scheme: "file", Path: result.Index})
		} else {
			a.progress.Note("the last good site, if there is one, is unchanged")
		}
	}), err)
}

func (a *app) serveSite(c *cli.Context, w *workspace.Workspace) error {
	l, err := site.Listen(c.Int("port"))
	if err != nil {
		return err
	}
	defer l.Close()
	address := struct {
		URL string `json:"url"`
	}{"http://" + l.Addr().String() + "/"}
	if err := a.show(address, func() { a.say("Serving on %s until Ctrl-C.", address.URL) }); err != nil {
		return err
	}
	return site.Serve(c.Context, w, l, func(result site.Result, err error) {
		for _, p := range result.Audit.Problems {
			a.progress.Note("%s", prose.Line(p.String()))
		}
		if err != nil {
			a.progress.Note("not built: %v", err)
		} else {
			a.progress.Note("built %s", prose.Count(result.Pages, "page"))
		}
	})
}
