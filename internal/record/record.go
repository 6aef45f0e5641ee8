// Package record reads and writes the Markdown files that are anvil's only state.
package record

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Format is the newest record format that this program reads, and the one that it writes.
const Format = 1

// Record is any front matter that has a schema.
type Record interface {
	Target | Finding | Receipt | Session | Pattern | Technique | Weights | Rubric | Protocol | Signers | Report | Advisory
}

// Doc is one file: typed front matter and a Markdown body.
type Doc[T Record] struct {
	Path  string // from the workspace's root
	Value T
	Body  string

	// The text as read. It is parsed again on a rewrite, which costs less than keeping every tree.
	front []byte
	start int // lines before the front matter
	crlf  bool
}

// Problem is one thing wrong with a record.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is every fault found in one pass.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted orders problems by file and line, and drops repeats.
func (ps Problems) Sorted() Problems {
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

// Parse reads one record. With problems it may still return a document, holding the fields that
// were sound, so that an audit can go on to the rest. Such a document must not be written back.
func Parse[T Record](path string, raw []byte) (*Doc[T], Problems) {
	doc := &Doc[T]{Path: path}
	root, problem := doc.split(raw)
	if problem != nil {
		return nil, Problems{*problem}
	}
	r := reader{file: path, start: doc.start, budget: len(raw) + aliasAllowance}
	if line, version := r.newerFormat(root); version != "" {
		return nil, Problems{{path, line, fmt.Sprintf("format %s is newer than this anvil reads (%d); upgrade anvil", version, Format)}}
	}
	schema := schemaOf[T]()
	value := r.value(root, schema, "")
	if r.budget < 0 {
		return nil, Problems{{path, 1, "YAML aliases expand too far; write the values out"}}
	}
	if r.doubtful {
		r.validate(schema, value, root)
	}
	fill(reflect.ValueOf(&doc.Value).Elem(), value)
	return doc, r.problems.Sorted()
}

// Locator turns field paths of one document into problems with line numbers.
type Locator struct {
	path  string
	front []byte
	start int
	root  *yaml.Node
}

// Locator returns a locator that parses the document on its first use.
func (d *Doc[T]) Locator() *Locator { return &Locator{path: d.Path, front: d.front, start: d.start} }

// At makes a problem at a field such as "modules/2/paths/0", or at the nearest part of it that exists.
func (l *Locator) At(field, format string, args ...any) Problem {
	if l.root == nil {
		l.root, _ = parseYAML(l.front) // it parsed when the document was read
	}
	return Problem{l.path, l.start + lineOf(l.root, field), labelled(field, fmt.Sprintf(format, args...))}
}

func labelled(field, message string) string {
	if field == "" {
		return message
	}
	var label strings.Builder
	for part := range strings.SplitSeq(field, "/") {
		switch {
		case strings.Trim(part, "0123456789") == "":
			label.WriteString("[" + part + "]")
		case label.Len() > 0:
			label.WriteString("." + unescape(part))
		default:
			label.WriteString(unescape(part))
		}
	}
	return label.String() + ": " + message
}
