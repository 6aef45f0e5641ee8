package workspace

import (
	"slices"
	"strings"
	"unicode"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
)

// fillers are the words of "the png one" that name nothing.
var fillers = []string{"the", "a", "an", "one", "that", "this", "my", "our", "library", "target", "project"}

// ResolveTarget takes a name, or plain words that match exactly one target.
func (r Reader) ResolveTarget(words string) (string, error) {
	names, err := r.TargetNames()
	if err != nil {
		return "", err
	}
	lower := strings.ToLower(strings.TrimSpace(words))
	if slices.Contains(names, lower) {
		return lower, nil
	}
	terms := strings.FieldsFunc(lower, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	terms = slices.DeleteFunc(terms, func(t string) bool { return slices.Contains(fillers, t) })
	matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return len(terms) == 0 || slices.ContainsFunc(terms, func(t string) bool { return !strings.Contains(name, t) })
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return "", failure.Input("%q matches several targets: %s", words, prose.Few(matches, 10))
	case len(names) == 0:
		return "", failure.Input("no target matches %q", words).Hint("add one with `anvil target add NAME SOURCE`")
	}
	return "", failure.Input("no target matches %q", words).Hint("the targets are %s", prose.Few(names, 20))
}

// LocateFinding takes an id, its start, or the start of its hex digits.
func (r Reader) LocateFinding(short string) (target, id string, err error) {
	targets, err := r.TargetNames()
	if err != nil {
		return "", "", err
	}
	short = strings.ToLower(strings.TrimSpace(short))
	var ids, owners []string
	for _, target := range targets {
		for _, id := range r.FindingIDs(target) {
			if short != "" && (strings.HasPrefix(id, short) || strings.HasPrefix(strings.TrimPrefix(id, target+"-"), short)) {
				ids, owners = append(ids, id), append(owners, target)
			}
		}
	}
	if len(ids) == 0 {
		return "", "", failure.Input("no finding matches %q", short).Hint("`anvil finding list` shows the ids")
	}
	if len(ids) > 1 {
		return "", "", failure.Input("%q matches several findings: %s", short, prose.Few(ids, 10))
	}
	return owners[0], ids[0], nil
}

// ResolveFinding reads the finding that LocateFinding finds, which must be sound.
func (r Reader) ResolveFinding(short string) (*record.Doc[record.Finding], error) {
	target, id, err := r.LocateFinding(short)
	if err != nil {
		return nil, err
	}
	doc, err := Read[record.Finding](r, FindingDir(target, id)+".md")
	if err == nil && FindingPath(doc.Value) != doc.Path {
		return nil, Unusable(record.Problems{doc.Locator().At("id", "the id and target do not agree with the file's path")})
	}
	return doc, err
}
