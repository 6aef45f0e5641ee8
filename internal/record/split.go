package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/adrg/frontmatter"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest record that is read.
const MaxSize = 32 << 20

var (
	conflictMarker = regexp.MustCompile(`(?m)^<{7} `)
	// What pasting from a page or a terminal brings along.
	unseen    = regexp.MustCompile(`[\x{a0}\x{200b}\x01-\x08\x0b-\x1f]`)
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
)

// The front matter library trims each line, so an indented --- in a block scalar would end the
// front matter. A NUL, which no record may hold, hides such lines from it.
func shield(text []byte) []byte {
	return replace(replace(text, " ---", " \x00---"), "\t---", "\t\x00---")
}

func unshield(text []byte) []byte { return replace(text, "\x00", "") }

// replace copies text only if it holds old.
func replace(text []byte, old, with string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte(with))
}

// split fills in the document's text and returns its front matter as a tree.
func (d *Doc[T]) split(raw []byte) (*yaml.Node, *Problem) {
	fail := func(line int, format string, args ...any) (*yaml.Node, *Problem) {
		return nil, &Problem{d.Path, line, fmt.Sprintf(format, args...)}
	}
	if len(raw) > MaxSize {
		return fail(1, "the record is over the limit of %d MiB", MaxSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return fail(1, "%v", err)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return fail(firstBadLine(text), "this is not UTF-8 text; save the file as UTF-8")
	}
	d.crlf = bytes.Contains(text, []byte("\r\n"))
	text = replace(replace(text, "\r\n", "\n"), "\r", "\n")
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	if bytes.Contains(text, []byte("\n>>>>>>> ")) {
		if at := conflictMarker.FindIndex(text); at != nil {
			return fail(lineAt(text, at[0]), "a merge conflict is unresolved; keep one side and delete the markers")
		}
	}
	trimmed := bytes.TrimLeft(text, " \t\n")
	d.start = lineAt(text, len(text)-len(trimmed))
	body, err := frontmatter.MustParse(bytes.NewReader(shield(trimmed)), nil,
		frontmatter.NewFormat("---", "---", func(front []byte, _ any) error {
			d.front = unshield(front)
			return nil
		}))
	if err != nil {
		return fail(d.start, "no front matter: a record starts with a line of --- and its fields end with another")
	}
	d.Body = string(bytes.TrimLeft(unshield(body), "\n"))
	if root := readPlain(d.front); root != nil {
		return root, nil
	}
	root, err := parseYAML(d.front)
	if err != nil {
		line, cause := 1, err.Error()
		if m := yamlError.FindStringSubmatch(cause); m != nil {
			line, _ = strconv.Atoi(m[1])
			cause = m[2]
		}
		if at := unseen.FindIndex(d.front); at != nil {
			return fail(d.start+lineAt(d.front, at[0]), "not valid YAML: this line holds the invisible character %+q; delete it, or type a space", d.front[at[0]:at[1]])
		}
		return fail(d.start+max(line, 1), "not valid YAML: %s (indent with spaces, and quote text that holds \": \")", cause)
	}
	return root, nil
}

// parseYAML returns the top mapping, with the document's own comments moved onto it.
func parseYAML(front []byte) (*yaml.Node, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(front, &doc); err != nil {
		return nil, err
	}
	if len(doc.Content) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	root := doc.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, errors.New("the front matter is not a list of key: value lines")
	}
	root.HeadComment = doc.HeadComment + root.HeadComment
	root.FootComment += doc.FootComment
	return root, nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func firstBadLine(text []byte) int {
	n := 0
	for line := range bytes.Lines(text) {
		n++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			break
		}
	}
	return n
}
