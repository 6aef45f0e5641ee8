package exchange

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/record"
	"anvil/internal/source"
)

// key is what a finding keeps of the result that it came from. No part of it is a line number.
type key struct {
	site        string // the tool, the rule and the file
	message     string
	code        string // the tool's snippet, or else the pinned line
	fingerprint string // the tool's own, if it gave any
}

func (k key) String() string {
	return strings.TrimSpace(strings.Join([]string{k.site, k.message, k.code, k.fingerprint}, " "))
}

func keyOf(f record.Finding) key {
	parts := append(strings.Fields(f.Imported), "", "", "", "")
	return key{parts[0], parts[1], parts[2], parts[3]}
}

// sighting is a result that is to be a finding.
type sighting struct {
	alert
	key        key
	file       string
	pinnedLine int // 0 if the pinned file has no such line

	known *record.Doc[record.Finding]
	sure  bool // that it is the known finding, by more than elimination
}

// Messages mention lines and offsets, which move.
var number = regexp.MustCompile(`\b\d+\b`)

func squeezed(code string) string { return digest(strings.Fields(code)...) }

func sight(a alert, file string, text *sourceText) *sighting {
	s := &sighting{alert: a, file: file}
	code := a.snippet
	if lines := text.lines(file); a.line >= 1 && a.line <= len(lines) {
		s.pinnedLine, code = a.line, cmp.Or(code, lines[a.line-1])
	}
	s.key = key{site: digest(strings.ToLower(a.tool), a.rule, file), message: digest(number.ReplaceAllString(s.local(a.message), "")), code: squeezed(code)}
	if a.fingerprint != "" {
		s.key.fingerprint = digest(a.fingerprint)
	}
	return s
}

// moved reports whether the finding's line is to follow. One that anyone has worked on keeps its own.
func (s *sighting) moved() bool {
	f := s.known.Value
	return s.sure && s.pinnedLine != 0 && s.pinnedLine != f.Line && f.File == s.file && f.Status == record.Candidate && f.Evidence == record.Unverified
}

// match pairs results with the findings of earlier imports, one to one, by the surest sign first.
// Equal lines of code pair off from the top of the file.
func match(sightings []*sighting, existing []*record.Doc[record.Finding], text *sourceText) {
	free := slices.DeleteFunc(slices.Clone(existing), func(doc *record.Doc[record.Finding]) bool { return doc.Value.Imported == "" })
	slices.SortStableFunc(free, func(a, b *record.Doc[record.Finding]) int { return a.Value.Line - b.Value.Line })
	waiting := slices.SortedStableFunc(slices.Values(sightings), func(a, b *sighting) int { return a.line - b.line })
	prints := map[key]int{}
	for _, s := range sightings {
		prints[key{site: s.key.site, fingerprint: s.key.fingerprint}]++
	}
	pair := func(sure bool, sign func(k key, line int) string, eligible func(*sighting) bool) {
		bySign, used := map[string][]*record.Doc[record.Finding]{}, map[*record.Doc[record.Finding]]bool{}
		for _, doc := range free {
			k := keyOf(doc.Value)
			if sure || text.has(doc.Value.File, k.code) {
				said := k.site + sign(k, doc.Value.Line)
				bySign[said] = append(bySign[said], doc)
			}
		}
		waiting = slices.DeleteFunc(waiting, func(s *sighting) bool {
			said := s.key.site + sign(s.key, s.pinnedLine)
			if queue := bySign[said]; len(queue) > 0 && eligible(s) {
				s.known, s.sure, bySign[said], used[queue[0]] = queue[0], sure, queue[1:], true
			}
			return s.known != nil
		})
		free = slices.DeleteFunc(free, func(doc *record.Doc[record.Finding]) bool { return used[doc] })
	}
	all := func(*sighting) bool { return true }
	pair(true, func(k key, _ int) string { return k.fingerprint + k.message }, func(s *sighting) bool {
		return s.fingerprint != "" && prints[key{site: s.key.site, fingerprint: s.key.fingerprint}] == 1
	})
	pair(true, func(k key, line int) string { return k.message + k.code + strconv.Itoa(line) }, all)
	pair(true, func(k key, _ int) string { return k.message + k.code }, all)
	pair(true, func(k key, _ int) string { return k.code + k.fingerprint }, func(s *sighting) bool { return s.pinnedLine != 0 })
	// What is left of a log from another revision than the pin: a tool that reads the whole file
	// would have reported the earlier line again, since that is still there.
	pair(false, func(k key, _ int) string { return k.message }, func(s *sighting) bool { return s.snippet == "" })
}

// sourceText reads each pinned file once.
type sourceText struct {
	tree  *source.Tree
	split map[string][]string
	codes map[string]map[string]bool
}

func newSourceText(tree *source.Tree) *sourceText {
	return &sourceText{tree, map[string][]string{}, map[string]map[string]bool{}}
}

func (t *sourceText) lines(file string) []string {
	if _, read := t.split[file]; !read {
		content, _ := t.tree.ReadFile(file) // what cannot be read has no lines
		t.split[file] = slices.Collect(strings.Lines(string(content)))
	}
	return t.split[file]
}

// has reports whether some line of the file has this digest.
func (t *sourceText) has(file, code string) bool {
	if t.codes[file] == nil {
		t.codes[file] = map[string]bool{squeezed(""): true}
		for _, line := range t.lines(file) {
			t.codes[file][squeezed(line)] = true
		}
	}
	return t.codes[file][code]
}
