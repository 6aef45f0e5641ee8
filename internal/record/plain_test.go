package record

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"anvil/schemas"
)

const plainSample = `format: 1
title: a fault in ns::f, with [brackets] and it's "quoted" — café
time: "2030-01-02T03:04:05Z"
args: [a b, '{input}', "x"]
recipe: |
  make -j2 \
    # a comment: of the shell's

  make install
files:
  src/a-b_c.h: 66d2e20c
stack:
  - function: f
    note: |-
      one
      two
    lines:
      - 1
      - 'x: y'
  - function: g
last: no
`

func outline(n *yaml.Node) string {
	s := fmt.Sprintf("(%d %d %q %t", n.Kind, n.Line, n.Value, n.Tag == "!!null")
	for _, child := range n.Content {
		s += outline(child)
	}
	return s + ")"
}

func TestPlainReaderAgreesWithTheLibraryOrDeclines(t *testing.T) {
	if readPlain([]byte(plainSample)) == nil {
		t.Fatal("it declined the layout that anvil writes")
	}
	pieces := []string{
		"", "\n", "\n\n", " ", "  ", "\n  ", "\n    ", "\t", "#", " #", ":", ": ", "- ", "-", "? ", "'", `"`, `\`, "null", "NULL", "~", "|", "|-", "|+", ">", "&a ", "*a", "!", "%",
		"{", "}", "[", "]", ", ", ",", "---", "...", "\n...\n", "\n--- ", "<<", "k: v", "\nk:", "\u2028", "\u0085", "\u00a0", "\uFEFF", "\x7f", "é", "@", "`", "=",
	}
	random, read := rand.New(rand.NewPCG(3, 4)), 0
	for range 20000 {
		text := plainSample
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(len(text), at+random.IntN(3)*random.IntN(5)):]
		}
		text = strings.ToValidUTF8(text, "")
		got := readPlain([]byte(text))
		if got == nil {
			continue
		}
		read++
		if want, err := parseYAML([]byte(text)); err != nil || outline(got) != outline(want) {
			t.Fatalf("the library differs (%v) on:\n%s", err, text)
		}
	}
	if read < 1000 {
		t.Errorf("only %d variants were compared", read)
	}
}

func TestSchemasUseOnlyKeywordsThatTheReaderKnows(t *testing.T) {
	known := strings.Fields("$schema title description examples type properties additionalProperties required items enum pattern format minLength minimum maximum minItems uniqueItems")
	var walk func(file string, text json.RawMessage)
	walk = func(file string, text json.RawMessage) {
		var schema, properties map[string]json.RawMessage
		if json.Unmarshal(text, &schema) != nil {
			return
		}
		for keyword := range schema {
			if !slices.Contains(known, keyword) {
				t.Errorf("%s uses %s; teach it to the reader, or it will not be checked", file, keyword)
			}
		}
		_ = json.Unmarshal(schema["properties"], &properties)
		for _, sub := range properties {
			walk(file, sub)
		}
		walk(file, schema["items"])
		walk(file, schema["additionalProperties"])
	}
	files, _ := fs.Glob(schemas.FS, "*.json")
	for _, file := range files {
		text, _ := schemas.FS.ReadFile(file)
		walk(file, text)
	}
}

func TestEachRuleOfASchemaIsStillChecked(t *testing.T) {
	const report = "---\nformat: 1\nid: lib-r0a1b2c\ntarget: lib\ntitle: t\nfindings: [lib-0a1b2c3d]\n---\n"
	if _, problems := Parse[Report]("r.md", []byte(report)); problems != nil {
		t.Fatal(problems)
	}
	for _, edit := range [][2]string{{"format: 1", "format: 0"}, {"title: t", `title: ""`}, {"[lib-0a1b2c3d]", "[]"}, {"title: t", "title: t\ndue: 2030-02-31"}} {
		if _, problems := Parse[Report]("r.md", []byte(strings.Replace(report, edit[0], edit[1], 1))); problems == nil {
			t.Errorf("%q was accepted", edit[1])
		}
	}
	for _, field := range []string{"usd: -0.5", "seconds: -1"} {
		text := "---\nformat: 1\nid: s\ntarget: lib\nworker: w\noutcome: finished\nstarted: 2030-01-01\nspend:\n  " + field + "\n---\n"
		if _, problems := Parse[Session]("s.md", []byte(text)); len(problems) != 1 || !strings.Contains(problems[0].Message, "must be >= 0") {
			t.Errorf("%q gave %v", field, problems)
		}
	}
}
