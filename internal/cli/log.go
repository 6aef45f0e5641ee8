package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

func (a *app) log(c *cli.Context, w *workspace.Workspace) error {
	story, err := review.Log(c.Context, w, c.Args().First())
	if err != nil {
		return err
	}
	return a.show(story, func() { a.story(story) })
}

func (a *app) story(s review.Story) {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString("\n  " + prose.Line(fmt.Sprintf(format, args...))) }
	out.WriteString(s.ID)
	if s.Shallow {
		out.WriteString(" (this clone is shallow, so earlier changes may be missing)")
	}
	for _, e := range s.Events {
		if e.Commit == "" {
			out.WriteString("\n\nnot committed")
		} else {
			fmt.Fprintf(&out, "\n\n%s  %s  %s  %s", prose.Rev(e.Commit), e.When.Format(time.RFC3339), prose.Line(e.Who), prose.Line(e.Subject))
		}
		switch {
		case e.Unreadable != "":
			line("the record cannot be read: %s", e.Unreadable)
		case e.Record == history.Added || e.Record == history.Deleted:
			line("the record was %s", e.Record)
		case e.Record != "" && len(e.Fields) == 0:
			line("the record was rewritten, with no change of meaning")
		case e.Merge:
			line("the merge settled:")
		}
		for _, field := range e.Fields {
			if obvious := field.Field == "format" || field.Field == "id" || field.Field == "target"; !obvious || field.Old != "" {
				line("%s", field)
			}
		}
		for _, id := range e.Receipts {
			if r, ok := s.Receipts[id]; ok {
				line("receipt: %s %s, signed by %s: %s", r.Check, r.Outcome.Spelled(), r.Signer, prose.Clip(r.Summary, 200))
			} else {
				line("receipt: %s", id)
			}
		}
		for _, file := range e.Files {
			line("file %s: %s", file.Name, file.Kind)
		}
	}
	a.say("%s", out.String())
}
