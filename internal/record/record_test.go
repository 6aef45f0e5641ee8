package record

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v5"
)

const clean = `---
format: 1
id: lib-0a1b2c3d
target: lib
title: no
status: set-aside
evidence: harness_reproduced
severity: high
cwe: CWE-125
created: 2030-01-31T00:00:00Z
function: "1234e56"
module: "1.10"
cause: |
  The fix:
  --- a/lib.c
  ---
  +++ b/lib.c
entry: {function: parse, public: true}
reason: after the diff
---

Body, with a rule:

---
   --- and an indented one.
`

func parse(t *testing.T, text string) *Doc[Finding] {
	t.Helper()
	doc, problems := Parse[Finding]("f.md", []byte(text))
	if problems != nil {
		t.Fatal(problems)
	}
	return doc
}

func TestTextStaysAsTyped(t *testing.T) {
	doc := parse(t, strings.NewReplacer(`"1234e56"`, "1234e56", `"1.10"`, "1.10").Replace(clean))
	f := doc.Value
	got := []string{f.Title, f.Function, f.Module, f.Cause, f.Reason, doc.Body}
	want := []string{"no", "1234e56", "1.10", "The fix:\n--- a/lib.c\n---\n+++ b/lib.c\n", "after the diff", "Body, with a rule:\n\n---\n   --- and an indented one.\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRevisionOfDigitsOnly(t *testing.T) {
	rev := strings.Repeat("0123456789", 4)
	doc, problems := Parse[Target]("t.md", []byte("---\nformat: 1\nname: 7\nstatus: Active\nsource: x\npin:\n  kind: git\n  rev: "+rev+"\n  digest: sha256:"+strings.Repeat("0", 64)+"\n---"))
	if problems != nil || doc.Value.Pin.Rev != rev || doc.Value.Name != "7" || doc.Value.Status != Active {
		t.Fatalf("%+v %v", doc, problems)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := parse(t, clean)
	for name, text := range map[string]string{
		"crlf":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"cr":               strings.ReplaceAll(clean, "\n", "\r"),
		"bom":              "\uFEFF" + clean,
		"utf-16":           string(wide),
		"no final newline": strings.TrimSuffix(clean, "\n"),
		"blank lines":      "\n  \n" + clean,
		"spaces after ---": strings.Replace(strings.Replace(clean, "---\n", "---  \n", 1), "diff\n---\n", "diff\n--- \n", 1),
		"case":             strings.NewReplacer("high", "High", "set-aside", "Set Aside", "harness_reproduced", "HARNESS-REPRODUCED", "CWE-", "cwe-", "true", "Yes").Replace(clean),
		"date alone":       strings.Replace(clean, "T00:00:00Z", "", 1),
		"empty fields":     strings.Replace(clean, "cwe:", "cves:\nline: ~\ncwe:", 1),
	} {
		t.Run(name, func(t *testing.T) {
			got := parse(t, text)
			if diff := cmp.Diff(want.Value, got.Value) + cmp.Diff(want.Body, got.Body); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestProblemsNameTheLineAndCause(t *testing.T) {
	bomb := "reachability: &b " + strings.Repeat("y", 5000) + "\ncall_path: [" + strings.Repeat("*b,", 5000) + "]\n"
	for name, c := range map[string]struct{ from, to, want string }{
		"every problem at once": {"severity: high\ncwe: CWE-125\n", "severity: huge\ncwe: 125\ntittle: x\nline: 0\n", `f.md:8: severity: found "huge", want one of info, low, medium, high, critical
f.md:9: cwe: found "125", want the form "CWE-125"
f.md:10: tittle: unknown key; did you mean "title"?
f.md:11: line: must be >= 1 but found 0`},
		"missing":        {"title: no\n", "", "f.md:2: title: is required"},
		"twice":          {"cwe:", "title: again\ncwe:", "f.md:9: title: the key is given twice"},
		"wrong shape":    {"title: no", "title: [a, b]", "f.md:5: title: found a list, want text"},
		"nested":         {"public: true", "public: maybe", `f.md:18: entry.public: found "maybe", want true or false`},
		"yaml":           {"title: no", "title: a: b", "f.md:5: not valid YAML"},
		"cut short":      {"title: no", "title: As in #12 of theirs", `f.md:5: title: YAML reads "#12 of theirs" as a comment`},
		"no-break space": {"title: no", "title:\u00a0no", `f.md:5: not valid YAML: this line holds the invisible character "\u00a0"`},
		"newer":          {"format: 1", "format: 2\nnovelty: x", "f.md:2: format 2 is newer than this anvil reads"},
		"conflict":       {"title: no\n", "<<<<<<< HEAD\ntitle: a\n=======\ntitle: b\n>>>>>>> other\n", "f.md:5: a merge conflict is unresolved"},
		"latin-1":        {"title: no", "title: caf\xe9", "f.md:5: this is not UTF-8"},
		"no fields":      {"---\nformat", "format", "f.md:1: no front matter"},
		"alias bomb":     {"cwe:", bomb + "cwe:", "f.md:1: YAML aliases expand too far"},
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := Parse[Finding]("f.md", []byte(strings.Replace(clean, c.from, c.to, 1)))
			if !strings.HasPrefix(problems.Error(), c.want) {
				t.Errorf("got:\n%.500s\nwant:\n%s", problems.Error(), c.want)
			}
		})
	}
}

func TestRewriteKeepsWhatAPersonWrote(t *testing.T) {
	const before = `---
# about this target
name: lib # its name
format: 1
source: '/somewhere'
status: Paused
pin:
  digest: sha256:DIGEST
  kind: folder # for now
# the old consumers
consumers: [{name: gone, tool: a.c}]
modules:
  # the parser matters most
  - name: parser
    paths:
      - a.c # generated once
      - b.c
  - name: docs # nothing here
    paths: [docs/]
---

My *notes*.
`
	const after = `---
# about this target
name: lib # its name
format: 1
source: '/somewhere'
status: Paused
pin:
  digest: sha256:DIGEST
  kind: git # for now
public_headers: [a.h]
# the old consumers
modules:
  - name: new
    paths: [n.c]
  # the parser matters most
  - name: parser
    patterns: [recursion]
    paths:
      - a.c # generated once
      - b.c
  - name: docs # nothing here
    paths: [docs/]
---

My *notes*.
`
	for _, ending := range []string{"\n", "\r\n"} {
		spell := strings.NewReplacer("DIGEST", strings.Repeat("a", 64), "\n", ending).Replace
		doc, problems := Parse[Target]("t.md", []byte(spell(before)))
		if problems != nil {
			t.Fatal(problems)
		}
		v := &doc.Value
		v.Pin.Kind, v.Consumers, v.PublicHeaders, v.Modules[0].Patterns = "git", nil, []string{"a.h"}, []string{"recursion"}
		v.Modules = slices.Insert(v.Modules, 0, Module{Name: "new", Paths: []string{"n.c"}})
		got, err := doc.Render()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(spell(after), string(got)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnyTextSurvivesARewrite(t *testing.T) {
	pieces := []string{"---", "\n", "\n\n", " ", "\t", "\r", "#", ": ", "- ", "'", `"`, `\`, "no", "null", "~", "1e5", "é", "\u2028", "\u0085", "\uFEFF", "\x1b[2J", "\x00", "|", ">", "&a", "*a", "{", "]", "...", "<<<<<<< x", ">>>>>>> y", "word"}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		s := pieces[random.IntN(len(pieces))]
		for range random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	doc := parse(t, clean)
	for range 1500 {
		doc.Value.Title, doc.Value.Cause, doc.Value.CallPath, doc.Body = text(), text(), []string{text(), text()}, text()
		written, err := doc.Render()
		if err != nil {
			t.Fatalf("%v\n%q %q %q %q", err, doc.Value.Title, doc.Value.Cause, doc.Value.CallPath, doc.Body)
		}
		back := parse(t, string(written))
		if diff := cmp.Diff(doc.Value, back.Value) + cmp.Diff(CleanBody(doc.Body), back.Body); diff != "" {
			t.Fatalf("%s\n%s", diff, written)
		}
		doc = back
	}
}

func TestRenderRefusesAnInvalidRecord(t *testing.T) {
	doc := parse(t, clean)
	doc.Value.File = "/etc/passwd"
	if _, err := doc.Render(); err == nil || !strings.Contains(err.Error(), "file: found") {
		t.Fatal(err)
	}
}

// A field that only one of the two knows would be lost on a rewrite, or could never be written.
func TestSchemasAgreeWithTypes(t *testing.T) {
	var walk func(at string, typ reflect.Type, s *jsonschema.Schema)
	walk = func(at string, typ reflect.Type, s *jsonschema.Schema) {
		kinds := map[string][]reflect.Kind{
			"string": {reflect.String}, "boolean": {reflect.Bool}, "integer": {reflect.Int, reflect.Int64}, "number": {reflect.Float64},
			"array": {reflect.Slice}, "object": {reflect.Struct, reflect.Map},
		}
		switch {
		case typ == reflect.TypeFor[time.Time]() && s.Format == "date-time":
		case !slices.Contains(kinds[s.Types[0]], typ.Kind()):
			t.Errorf("%s: the schema has %s, and the type %s", at, s.Types[0], typ)
		case typ.Kind() == reflect.Map:
			for name, sub := range s.Properties {
				walk(at+"."+name, typ.Elem(), sub)
			}
			if sub, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
				walk(at+"{}", typ.Elem(), sub)
			}
		case typ.Kind() == reflect.Slice:
			walk(at+"[]", typ.Elem(), s.Items.(*jsonschema.Schema))
		case typ.Kind() == reflect.Struct && s.Types[0] == "object":
			var names []string
			for field := range typ.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if names = append(names, name); s.Properties[name] != nil {
					walk(at+"."+name, field.Type, s.Properties[name])
				}
			}
			if diff := cmp.Diff(slices.Sorted(maps.Keys(s.Properties)), slices.Sorted(slices.Values(names))); diff != "" || s.AdditionalProperties != false {
				t.Errorf("%s: -schema +type, or the schema is not strict\n%s", at, diff)
			}
		}
	}
	walk("target", reflect.TypeFor[Target](), schemaOf[Target]())
	walk("finding", reflect.TypeFor[Finding](), schemaOf[Finding]())
	walk("receipt", reflect.TypeFor[Receipt](), schemaOf[Receipt]())
	walk("session", reflect.TypeFor[Session](), schemaOf[Session]())
	walk("report", reflect.TypeFor[Report](), schemaOf[Report]())
	walk("advisory", reflect.TypeFor[Advisory](), schemaOf[Advisory]())
	walk("pattern", reflect.TypeFor[Pattern](), schemaOf[Pattern]())
	walk("technique", reflect.TypeFor[Technique](), schemaOf[Technique]())
	walk("ranking", reflect.TypeFor[Weights](), schemaOf[Weights]())
	walk("signers", reflect.TypeFor[Signers](), schemaOf[Signers]())
}

func TestOwners(t *testing.T) {
	owners := NewOwners([]Module{{Name: "a", Paths: []string{"src/a.c", "./lib/"}}, {Name: "b", Paths: []string{"**/*_test.c", "doc"}}})
	for file, want := range map[string]int{"src/a.c": 1, "src/a.cc": 0, "lib/x/y.c": 1, "library/x.c": 0, "lib/x_test.c": 2, "doc/x": 1} {
		if got := len(owners.Claims(file)); got != want {
			t.Errorf("%s has %d claims, want %d", file, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("---\na: &a [*a]\ncall_path: *a\n---\n"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		doc, problems := Parse[Finding]("f.md", raw)
		if problems != nil {
			return
		}
		doc.Value.Line++
		written, err := doc.Render()
		if err != nil {
			t.Fatalf("a sound record cannot be written back: %v", err)
		}
		back, _ := Parse[Finding]("f.md", written)
		want, _ := json.Marshal(doc.Value)
		if got, _ := json.Marshal(back.Value); !bytes.Equal(got, want) {
			t.Fatalf("read back %s, want %s", got, want)
		}
	})
}
