package sitting

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
)

// PageSize bounds every result. Agent CLIs cut or refuse much larger ones.
const PageSize = 24 << 10

const longestLine = 1000

// file finds a pinned file by its path from the source's root, or as the sandbox shows it.
func (s *Sitting) file(tree *source.Tree, name string) (source.File, error) {
	name = path.Clean(strings.TrimPrefix(name, "/src/"+s.Name+"/"))
	if f, ok := tree.File(name); ok {
		return f, nil
	}
	var alike []string
	for _, f := range tree.Files {
		if strings.EqualFold(path.Base(f.Path), path.Base(name)) {
			alike = append(alike, f.Path)
		}
	}
	err := failure.Input("%s is not a file of the pinned source", name)
	if len(alike) > 0 {
		return source.File{}, err.Hint("did you mean %s?", prose.Few(alike, 5))
	}
	return source.File{}, err.Hint("paths start at the source's root; list_files shows them")
}

// Read returns a page of numbered lines, and counts them as served. With coverage, each line that
// can run is marked by whether fuzzing ran it.
func (s *Sitting) Read(ctx context.Context, name string, first, count int, coverage bool) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	f, err := s.file(tree, name)
	if err != nil {
		return "", err
	}
	if f.Link != "" {
		return fmt.Sprintf("%s is a link to %s.", f.Path, prose.Line(f.Link)), nil
	}
	text, _, err := s.Masker.File(tree, f)
	if err != nil {
		return "", err
	}
	if f.Binary {
		return fmt.Sprintf("%s is binary, %d bytes. It begins:\n%s", f.Path, f.Size, hex.Dump(text[:min(len(text), 1024)])), nil
	}
	if first = max(first, 1); first > max(f.Lines, 1) {
		return "", failure.Input("%s has only %s", f.Path, prose.Count(f.Lines, "line"))
	}
	var ran map[int]bool
	if coverage {
		if ran = fuzz.Lines(s.WS, t)[f.Path]; ran == nil {
			return "", failure.Input("no fuzzing has been measured on %s", f.Path).Hint("the build may leave it out; otherwise call fuzz first")
		}
	}
	var page strings.Builder
	n, last := 0, first-1
	for line := range bytes.Lines(text) {
		if n++; n < first {
			continue
		}
		if count > 0 && n >= first+count || page.Len() > PageSize-2*longestLine {
			break
		}
		mark := ""
		if did, runnable := ran[n]; runnable {
			mark = map[bool]string{true: "+", false: "!"}[did]
		}
		fmt.Fprintf(&page, "%d%s\t%s\n", n, mark, prose.Clip(prose.Text(strings.TrimRight(string(line), "\r\n")), longestLine))
		last = n
	}
	s.served[f.Hash] = s.served[f.Hash].Add(first, last)
	if last < f.Lines {
		fmt.Fprintf(&page, "[%d lines in all; go on with first_line=%d]\n", f.Lines, last+1)
	}
	return fmt.Sprintf("%s, lines %d-%d:\n%s", f.Path, first, last, page.String()), nil
}

// within returns the files that a path, a glob or a module's name selects. Empty selects all.
func within(t record.Target, tree *source.Tree, scope string) ([]source.File, error) {
	if scope == "" || scope == "." || scope == "/" {
		return tree.Files, nil
	}
	selected := record.Module{Paths: []string{scope}}
	if i := slices.IndexFunc(t.Modules, func(m record.Module) bool { return m.Name == scope }); i >= 0 {
		selected = t.Modules[i]
	} else if strings.HasPrefix(scope, "*") && !strings.Contains(scope, "/") {
		selected.Paths[0] = "**/" + scope
	}
	files := record.NewOwners([]record.Module{selected}).Files(tree)[selected.Name]
	if len(files) == 0 {
		return nil, failure.Input("%q is no module, and matches no file", scope).Hint("give a module's name, a folder, a file or a glob such as src/**/*.c")
	}
	return files, nil
}

// paged gathers lines after the first skip, up to a page.
type paged struct {
	strings.Builder
	skip, seen int
	full       bool
}

func (p *paged) add(format string, args ...any) {
	if p.full = p.full || p.Len() > PageSize-longestLine || p.seen-p.skip >= 300; p.full {
		return
	}
	if p.seen++; p.seen > p.skip {
		fmt.Fprintf(p, format+"\n", args...)
	}
}

func (p *paged) text(none string) string {
	if p.full {
		return fmt.Sprintf("%s[there is more; go on with skip=%d]\n", p.String(), p.seen)
	}
	if p.Len() == 0 {
		return none
	}
	return p.String()
}

// List names files with their size and module.
func (s *Sitting) List(ctx context.Context, scope string, skip int) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	files, err := within(t, tree, scope)
	owners, out := record.NewOwners(t.Modules), paged{skip: skip}
	for _, f := range files {
		m, _ := owners.Of(f.Path)
		size := prose.Count(f.Lines, "line")
		if f.Binary {
			size = prose.Count(int(f.Size), "byte")
		}
		if out.add("%s\t%s\t%s", prose.Line(f.Path), size, prose.Line(m.Name)); out.full {
			break
		}
	}
	return out.text("No files."), err
}

// Search finds lines by regular expression. It matches masked text, so no search can spell a secret out.
func (s *Sitting) Search(ctx context.Context, pattern, scope string, skip int) (string, error) {
	re, err := regexp.Compile("(?m)" + pattern)
	if err != nil {
		return "", failure.Input("%w", err).Hint(`the syntax is RE2; escape a literal ( as \(`)
	}
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	files, err := within(t, tree, scope)
	if err != nil {
		return "", err
	}
	out := paged{skip: skip}
	for _, f := range files {
		if out.full || ctx.Err() != nil {
			break
		}
		if f.Binary || f.Link != "" {
			continue
		}
		text, err := tree.ReadFile(f.Path)
		if err == nil && re.Match(text) {
			text, _, err = s.Masker.File(tree, f)
			n := 0
			for line := range bytes.Lines(text) {
				if n++; re.Match(bytes.TrimRight(line, "\r\n")) {
					out.add("%s:%d: %s", prose.Line(f.Path), n, prose.Clip(prose.Line(string(line)), 240))
				}
			}
		}
		if err != nil {
			return "", err
		}
	}
	return out.text("No line matches."), ctx.Err()
}

// Coverage gives the share of each file that fuzzing has run, and its longest stretches that it has not.
func (s *Sitting) Coverage(ctx context.Context, scope string, skip int) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	files, err := within(t, tree, scope)
	lines, out := fuzz.Lines(s.WS, t), paged{skip: skip}
	for _, f := range files {
		ran, all := lines.Count(f.Path)
		if all == 0 {
			continue
		}
		var missed Ranges
		for n, start := 1, 0; n <= f.Lines; n++ {
			if did, runnable := lines[f.Path][n]; did {
				start = 0
			} else if runnable {
				if start == 0 {
					start = n
				}
				missed = missed.Add(start, n)
			}
		}
		slices.SortStableFunc(missed, func(a, b [2]int) int { return b[1] - b[0] - a[1] + a[0] })
		out.add("%s\t%d of %d lines ran\tlongest gaps: %s", prose.Line(f.Path), ran, all, missed[:min(len(missed), 6)])
	}
	return out.text("No fuzzing has been measured on these files."), err
}
