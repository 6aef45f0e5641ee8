package codemap

import (
	"slices"
	"strings"
	"testing"

	"anvil/internal/failure"
	"anvil/internal/record"
)

func TestCues(t *testing.T) {
	for _, c := range []struct {
		cue, language, text string
		lines               []int
	}{
		{"width *", "c", "a = imageWidth * 2;\nb = IMG_WIDTH*h;\nwidth;\n* 2;\nbandwidth * 2;", []int{1, 2}},
		{"width *", "c", "int *width;\nint* width;\nf((char *)width);\n*width = 1;", nil},
		{"server|read", "go", "HTTPServer\nread32()\nthread", []int{1, 2}},
		{"read_file", "javascript", "readFile(x)\nread(file)", []int{1}},
		{"md5", "c", "MD5_Update(c);\nmd4(c);", []int{1}},
		{"system(", "c", "system(x);\nfile_system(x);\nsystem = 1;\nsystem (x);", []int{1, 4}},
		{"<< 24", "c", "a << 24;\na < 24;\na <<  240;", []int{1}},
		{"free", "c", "/* free\nfree */ x;\n// free\nputs(\"free \\\" free\");\n#include <free.h>\nfree(p); free(q);", []int{6}},
		{"eval", "python", "# eval\n'''\neval\n'''\nx = a // eval", []int{5}},
		{"free", "c", "#error can't\nfree(p);", []int{2}},
		{"free", "rust", "fn f<'a>(x: &'a T) { g('\"'); free(x) }", []int{1}},
		{"free", "go", "s := `\nfree\n`\r\nfree()", []int{4}},
		{`"select" +`, "java", "q = \"SELECT a\" + b;\nselect + 1;", []int{1}},
		{"@char ==", "c", "c == '\\'';\nc == 1;", []int{1}},
		{"@recursion", "c", "int a(void);\nint b(void) { return a(); }\nint a(void)\n{\nif (x) { b(); }\n}\nint c(void) { a(); }", []int{5}},
		{"@recursion", "cpp", "void f(int) { f(1, 2); }\nvoid f(int, int) {}\nvoid close() { file->close(); }", nil},
		{"@recursion", "python", "def walk(n):\n  walk(n.left)\ndef main():\n  pass\nif x:\n  main()\nclass A:\n  def open(self):\n    open(p)", []int{2}},
	} {
		table, err := compileCues([]record.Pattern{{Cues: []string{c.cue}}}, c.language)
		if err != nil {
			t.Fatal(err)
		}
		var lines []int
		for _, h := range scan(table, c.language, []byte(c.text)).hits {
			lines = append(lines, h.line)
		}
		if !slices.Equal(lines, c.lines) {
			t.Errorf("%s in %q: lines %v, want %v", c.cue, c.text, lines, c.lines)
		}
	}
}

func TestBadCuesAreNamed(t *testing.T) {
	for cue, want := range map[string]string{
		" ": "has 0", "a | b": "empty alternative", "a|": "empty alternative", "mem.*": `"mem.*"`, "free()": `"free()"`,
		`"two words"`: `two`, "@recursion x": "@recursion", "*(": `"*("`, "a b c d e f g h i": "has 9",
	} {
		if err := CheckCue(cue); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", cue, err, want)
		}
	}
	_, _, err := Extend(pin(t, layout{"a.c": code(1)}), "reel", nil, []record.Pattern{{ID: "mine", Cues: []string{"a|"}}}, nil)
	if failure.KindOf(err) != failure.BadInput || !strings.Contains(failure.HintOf(err), "mine.md") {
		t.Errorf("got %v", err)
	}
}

func TestTagsAreFewAndStrongestFirst(t *testing.T) {
	pattern := func(id string, minLines int, perKLOC float64, languages ...string) record.Pattern {
		return record.Pattern{ID: id, Cues: []string{id}, MinLines: minLines, PerKLOC: perKLOC, Languages: languages}
	}
	patterns := []record.Pattern{pattern("a", 2, 0), pattern("b", 1, 0), pattern("few", 3, 0), pattern("thin", 1, 5), pattern("web", 1, 0, "php"), pattern("absent", 0, 0)}
	modules, _, err := Extend(pin(t, layout{"x.c": strings.Repeat("a b few thin web\n", 2) + code(998)}), "reel", nil, patterns, nil)
	if err != nil || !slices.Equal(modules[0].Patterns, []string{"b", "a"}) {
		t.Errorf("got %v, %v", modules, err)
	}
}

func TestExplain(t *testing.T) {
	patterns := shippedPatterns(t)
	text := []byte("while (*p != '\"') {\n  if (*p == '\\\\') p++;\n}\n" + code(80) + "out = malloc(width * height);\nout[y * stride] = 0;\n" + code(80) +
		"int walk(node *n) {\n  return walk(n->next);\n}\n" + code(80))
	for _, c := range []struct {
		impact, file, tag string
		line              int
		want              string
	}{
		{"memory-read", "a.c", "container-parsing", 2, "text-scanning"},
		{"memory-write", "a.c", "", 85, "dimension-maths"},
		{"crash", "a.c", "", 167, "recursion"},
		{"memory-write", "a.c", "tiling", 240, "tiling"},
		{"lifetime", "a.c", "tiling", 240, "buffer-lifecycle"},
		{"leak", "a.unknown", "", 0, "error-paths"},
		{"no-such-impact", "a.c", "", 1, ""},
	} {
		if got := Explain(patterns, c.impact, record.Module{Patterns: []string{c.tag}}, c.file, text, c.line); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{"", "\"\\", "'", "/*", "#include <", "#include \"a\"", "a *", "def f(:\n", "}){f(", "'''", "0x", "\"\\x\\777\";"} {
		f.Add([]byte(seed))
	}
	table, err := compileCues(shippedPatterns(f), "c")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		lines := 1 + strings.Count(string(text), "\n")
		for _, language := range []string{"c", "python", "go", "rust"} {
			for _, h := range scan(table, language, text).hits {
				if h.line < 1 || h.line > lines {
					t.Errorf("a hit on line %d of %d", h.line, lines)
				}
			}
		}
		dictionary{}.collect(text)
	})
}
