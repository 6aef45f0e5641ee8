package disclosure

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Veil takes out of text what must not leave the workspace with it: the paths of this machine,
// and the ids of findings that are not being disclosed.
type Veil struct {
	paths   *regexp.Regexp
	instead map[string]string
	hidden  map[string]bool
}

var findingID = regexp.MustCompile(`(?i)(?:[a-z0-9][a-z0-9_-]*-[0-9a-f]{3,8}|\b[0-9a-f]{8})\b`)

// newVeil hides every finding of the workspace but those shown.
func newVeil(w *workspace.Workspace, shown []record.Finding, targets []record.Target) (*Veil, error) {
	names, err := w.TargetNames()
	if err != nil {
		return nil, err
	}
	v := &Veil{hidden: map[string]bool{}, instead: map[string]string{}}
	for _, name := range names {
		for _, id := range w.FindingIDs(name) {
			for _, spelling := range record.Spellings(id) {
				v.hidden[spelling] = true
			}
		}
	}
	for _, f := range shown {
		for _, spelling := range record.Spellings(f.ID) {
			delete(v.hidden, spelling)
		}
	}
	home, _ := os.UserHomeDir()
	v.instead[home], v.instead[w.Config.Dir], v.instead[w.Root] = "~", "CONFIG", "WORKSPACE"
	for _, t := range targets {
		v.instead[w.Location(t)] = "."
		delete(v.instead, "/src/"+t.Name) // every sandbox has this path, so it tells nothing
	}
	var quoted []string
	for dir := range v.instead {
		if filepath.IsAbs(dir) && !slices.Contains([]string{"/", "/src", "/work", "/out"}, dir) {
			quoted = append(quoted, regexp.QuoteMeta(dir))
		}
	}
	v.paths = regexp.MustCompile(`(^|[^\w.-]|-[A-Za-z]+)(` + strings.Join(append(quoted, `\x00/`), "|") + `)([^\w-]|$)`)
	v.paths.Longest()
	return v, nil
}

// Text returns s as it may be shown to others.
func (v *Veil) Text(s string) string {
	if strings.Contains(s, "/") {
		var out strings.Builder
		for m := v.paths.FindStringSubmatchIndex(s); m != nil; m = v.paths.FindStringSubmatchIndex(s) {
			out.WriteString(s[:m[4]] + v.instead[s[m[4]:m[5]]])
			s = s[m[5]:]
		}
		s = out.String() + s
	}
	return findingID.ReplaceAllStringFunc(s, func(word string) string {
		for i := range word { // the id may be the end of a longer word
			if v.hidden[strings.ToLower(word[i:])] {
				return word[:i] + "(withheld)"
			}
		}
		return word
	})
}
