package disclosure

import (
	"cmp"
	"slices"
	"strings"

	"anvil/internal/record"
)

// Hint says why a finding may be a bug that is already public. It is only a suggestion.
type Hint struct {
	Advisory string `json:"advisory"`
	Title    string `json:"title"`
	Why      string `json:"why"`

	rank int
}

// Hints lists the advisories that a finding resembles, the likeliest first.
func Hints(f record.Finding, advisories []*record.Doc[record.Advisory]) []Hint {
	hints := []Hint{}
	for _, doc := range advisories {
		a := doc.Value
		if !a.Withdrawn.IsZero() {
			continue
		}
		for rank, sign := range []struct {
			shows    bool
			why, who string
		}{
			{slices.ContainsFunc(f.CVEs, func(id string) bool { return id == a.ID || slices.Contains(a.Aliases, id) }), "it has the same CVE", ""},
			{f.Function != "" && slices.ContainsFunc(a.Functions, func(name string) bool { return Unqualified(name) == Unqualified(f.Function) }), "it names ", f.Function},
			{slices.Contains(a.Files, f.File), "it names ", f.File},
			{slices.Contains(a.FixFiles, f.File), "its fix changed ", f.File},
		} {
			if sign.shows {
				hints = append(hints, Hint{a.ID, a.Title, sign.why + sign.who, rank})
				break
			}
		}
	}
	slices.SortFunc(hints, func(a, b Hint) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.Advisory, b.Advisory)) })
	return hints
}

// Unqualified is a function's name without its namespace, class or package.
func Unqualified(function string) string { return function[strings.LastIndexAny(function, ":.")+1:] }
