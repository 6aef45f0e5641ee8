package codemap

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/record"
	"anvil/internal/source"
)

func TestLinesAndLanguages(t *testing.T) {
	files := []source.File{{Path: "b.PY", Lines: 1}, {Path: "a.h", Lines: 2}, {Path: "a.c", Lines: 4}, {Path: "a.md", Lines: 8}, {Path: "video.ts", Binary: true}}
	if lines, languages := Lines(files), Languages(files); lines != 7 || !slices.Equal(languages, []string{"c", "python"}) {
		t.Errorf("got %d lines of %v", lines, languages)
	}
}

func TestPolicy(t *testing.T) {
	const form = "https://forge.example/a/b/security/advisories/new"
	for want, files := range map[record.Policy]layout{
		{}: {"src/security.c": "a@b.example", "vendor/SECURITY.md": "a@b.example"},
		{File: "SECURITY.md", Contact: "sec@reel.example"}: {"SECURITY.md": "Write to sec@reel.example.", ".github/SECURITY.md": form},
		{File: ".github/security.md", Contact: form}:       {".github/security.md": "Use [the form](" + form + "), not a@b.example"},
		{File: "SECURITY"}: {"SECURITY": "See https://reel.example/ for news"},
	} {
		if got := Policy(pin(t, files)); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestGuessHeaders(t *testing.T) {
	for _, c := range []struct {
		files layout
		want  []string
	}{
		{layout{"include/a.h": "", "include/detail/b.h": "", "src/c.h": "", "tests/include/d.h": ""}, []string{"include/a.h"}},
		{layout{"libreel.h": "", "extra.h": "REEL_API int f(void);", "util.h": "/* REEL_API */", "guts.h": "REEL_API int f(); REEL_INTERNAL int g();"}, []string{"extra.h", "libreel.h"}},
		{layout{"src/reel/a.h": "", "src/b.h": "extern \"C\" {", "src/b.c": ""}, []string{"src/reel/a.h"}},
		{layout{"a.h": "", "b.hpp": "", "a_priv.h": "", "point.h": "", "a_int.h": ""}, []string{"a.h", "b.hpp", "point.h"}},
		{layout{"a.c": ""}, nil},
	} {
		tree := pin(t, c.files)
		modules, _ := extend(t, tree, nil, nil)
		if got := GuessHeaders(tree, "reel", modules); !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestSamples(t *testing.T) {
	tree := pin(t, layout{
		"fuzz/corpus/a": "1", "fuzz/corpus/b": "22", "fuzz/corpus/c": "333", "fuzz/corpus/d": "4444", "tests/x.txt": "text", "tests/copy.bin": "1",
		"tests/big.bin": code(100), "tests/empty.bin": "", "tests/a.c": "c", "tests/CMakeLists.txt": "m", "tests/README.txt": "r", "tests/config.h.in": "h",
		"fuzz/words.dict": "w", "docs/images/a.png": "p", "vendor/z/tests/z.bin": "z", "logo.png": "l",
	})
	var got []string
	for _, f := range Samples(tree, 100) {
		got = append(got, f.Path)
	}
	if diff := cmp.Diff([]string{"fuzz/corpus/a", "fuzz/corpus/b", "fuzz/corpus/c", "tests/x.txt", "fuzz/corpus/d"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLiterals(t *testing.T) {
	tree := pin(t, layout{"a.py": `x == "python"`, "a.c": `#include "header.h"
#pragma section("text")
#define MAGIC 0x5245454c
/* "comment" */
const char *names[] = {"plain", "a long message here", "%d"};
int f(void) {
	if (!memcmp(p, "\x89RL\0\r", 5)) fprintf(stderr, "oops");
	if (p[0] == 'O' && p[1] == 'K') return TAG('m', 'o', 'o', 'v');
	if (c == 'a' || c == 'b' || (c >= '0' && c <= '9') || (x & 0xff00) == 0x8000) return 0;
	switch (c) { case 1: return "not valid"; }
}`})
	literals, err := Literals(tree, tree.Files)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, word := range literals {
		got = append(got, string(word))
	}
	if diff := cmp.Diff([]string{"REEL", "\x89RL\x00\r", "LEER", "OK", "moov", "plain"}, got); diff != "" {
		t.Error(diff)
	}
}
