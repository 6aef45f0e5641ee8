package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"anvil/internal/prose"
)

// show prints a result: as JSON if that was asked for, and otherwise as plain does.
func (a *app) show(result any, plain func()) error {
	a.progress.Stop()
	if !a.json {
		plain()
		return nil
	}
	enc := json.NewEncoder(a.stdout)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(result)
}

// say prints a line. Whatever a terminal would obey in it is spelled out.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stdout, prose.Text(fmt.Sprintf(format, args...)))
}

// table aligns columns under a header for a person, and gives bare tab-separated rows to a pipe.
func (a *app) table(header string, rows [][]string) {
	out := a.stdout
	if _, terminal := widthOf(a.stdout); terminal && len(rows) > 0 {
		aligned := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		defer aligned.Flush()
		out = aligned
		fmt.Fprintln(out, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = prose.Line(cell); row[i] == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
}

// next suggests a command, apart from the result.
func (a *app) next(format string, args ...any) {
	if !a.json {
		a.progress.Note("next: "+format, args...)
	}
}

func widthOf(stream any) (width int, terminal bool) {
	f, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0, false
	}
	if width, _, _ = term.GetSize(int(f.Fd())); width <= 0 {
		width = 80
	}
	return width, true
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ")
}
