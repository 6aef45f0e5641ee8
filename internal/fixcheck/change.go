package fixcheck

import (
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/utils/diff"

	"anvil/internal/source"
	"anvil/internal/toolchain"
)

// change lines up one file before and after the patch. Lines count from 1.
type change struct {
	old, now    []string
	moved, from map[int]int // the lines that the patch kept: new by old, and old by new
}

func (c *check) change(file string) change {
	if _, ok := c.changes[file]; !ok {
		c.changes[file] = lineUp(linesOf(c.before.Tree, file), linesOf(c.after.Tree, file))
	}
	return c.changes[file]
}

// linesOf leaves out indentation, which wrapping code in a check changes.
func linesOf(tree *source.Tree, file string) (lines []string) {
	text, _ := tree.ReadFile(file) // a file that is not there has no lines
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSpace(line)+"\n")
	}
	return lines
}

func lineUp(old, now []string) change {
	ch := change{old, now, map[int]int{}, map[int]int{}}
	was, is := 0, 0
	for _, d := range diff.Do(strings.Join(old, ""), strings.Join(now, "")) {
		for range strings.Count(d.Text, "\n") {
			switch {
			case d.Type < 0:
				was++
			case d.Type > 0:
				is++
			default:
				was, is = was+1, is+1
				ch.moved[was], ch.from[is] = is, was
			}
		}
	}
	return ch
}

var (
	keywords = regexp.MustCompile(`\b(if|while|switch|return|sizeof|case)\b|\(void\).*|[=!]=|[^<>][<>]=`)
	effect   = regexp.MustCompile(`=|\+\+|--|\w\s*[(\[]|->|\*\w|\b(delete|throw)\b`)
)

// works reports whether a line assigns, calls or reads memory, rather than only steering.
func works(lines []string, line int) bool {
	return line >= 1 && line <= len(lines) && effect.MatchString(keywords.ReplaceAllString(string(toolchain.ReadC([]byte(lines[line-1]))), ";"))
}
