package harness_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/api/apitest"
	"anvil/internal/harness"
)

func plan(t *testing.T, header string) ([]harness.Harness, map[string]string) {
	t.Helper()
	header, err := filepath.Abs(header)
	if err != nil {
		t.Fatal(err)
	}
	defined := func(symbol string) bool { return symbol != "shelf_parse_missing" && !strings.HasPrefix(symbol, "_Z") }
	harnesses, skipped := harness.Plan(apitest.Read(t, header), defined, func(h string) string { return h })
	reasons := map[string]string{}
	for _, s := range skipped {
		reasons[s.Function.Name] = s.Reason
	}
	return harnesses, reasons
}

// replay stands in for libFuzzer, whose start-up would take most of the tests' time.
const replay = `#include <stdlib.h>
#include <string.h>
int LLVMFuzzerTestOneInput(const unsigned char *, size_t);
int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    size_t n = strlen(argv[i]);
    unsigned char *data = memcpy(malloc(n), argv[i], n);
    LLVMFuzzerTestOneInput(data, n);
    free(data);
  }
}`

// bench compiles the objects that every harness is linked with.
func bench(t *testing.T, sources ...string) []string {
	dir := t.TempDir()
	sources = append(sources, apitest.Write(t, dir, "replay.c", replay))
	var objects []string
	for _, source := range sources {
		objects = append(objects, filepath.Join(dir, filepath.Base(source)+".o"))
		apitest.Run(t, ".", "clang", "-fsanitize=address", "-w", "-c", source, "-o", objects[len(objects)-1])
	}
	return objects
}

func build(t *testing.T, h harness.Harness, objects []string) string {
	t.Helper()
	dir := t.TempDir()
	// The stored input goes in the test's own folder.
	source := strings.ReplaceAll(h.Source, "/tmp/input-", dir+"/input-")
	command := []string{"clang", apitest.Write(t, dir, "h.c", source)}
	if h.CXX {
		command = []string{"clang++", "-std=c++17", apitest.Write(t, dir, "h.cc", source)}
	}
	t.Log(h.Source)
	apitest.Run(t, dir, slices.Concat(command, objects, []string{"-fsanitize=address", "-Werror", "-o", "h"})...)
	return filepath.Join(dir, "h")
}

// The libraries abort on misuse, and the leak checker is on, so a clean run is a kept contract.
func TestCHarnessesKeepTheContract(t *testing.T) {
	t.Parallel()
	reaches := map[string]string{
		"note_parse_bytes": "note_get_line", "note_parse": "note_print", "note_load_file": "note_print",
		"note_read": "note_print", "note_parse_range": "note_print", "album_open_memory": "picture_width",
		"tally_parse": "tally_parse", "pipe_inflate": "pipe_inflate", "shelf_decompress": "shelf_decompress",
		"shelf_checksum": "shelf_checksum", "shelf_scan": "shelf_scan",
	}
	harnesses, reasons := plan(t, "testdata/shelf.h")
	objects := bench(t, "testdata/shelf.c")
	for _, h := range harnesses {
		want, expected := reaches[h.Entry.Name]
		if delete(reaches, h.Entry.Name); !expected {
			t.Errorf("%s should have no harness", h.Entry.Name)
			continue
		}
		t.Run(h.Name, func(t *testing.T) {
			t.Parallel()
			program := build(t, h, objects)
			// The longest input would pass for "good" if its length were cut to 16 bits.
			if out := apitest.Run(t, ".", program, "", "bad", "good"+strings.Repeat("x", 1<<16)); h.Entry.Name != "tally_parse" && out != "" {
				t.Errorf("bad input was accepted: %s", out)
			}
			if out := apitest.Run(t, ".", program, "a longer one first", "good"); !strings.Contains(out, "seen "+want) {
				t.Errorf("never reached %s: %s", want, out)
			}
			if h.Entry.Name == "shelf_scan" {
				out, _ := exec.CommandContext(t.Context(), program, "over!").CombinedOutput()
				if !strings.Contains(string(out), "heap-buffer-overflow") {
					t.Errorf("a one-byte over-read went unseen: %s", out)
				}
			}
		})
	}
	for name := range reaches {
		t.Errorf("no harness for %s: %s", name, reasons[name])
	}
}

func TestCXXHarnessesKeepTheContract(t *testing.T) {
	t.Parallel()
	harnesses, reasons := plan(t, "testdata/deck.hpp")
	objects := bench(t)
	var entries []string
	for _, h := range harnesses {
		entries = append(entries, h.Entry.Name)
		t.Run(h.Name, func(t *testing.T) {
			t.Parallel()
			want := "seen " + strings.TrimPrefix(h.Entry.Name, "deck::")
			if out := apitest.Run(t, ".", build(t, h, objects), "", "bad", "good"); !strings.Contains(out, want) {
				t.Errorf("want %q in %q", want, out)
			}
		})
	}
	slices.Sort(entries)
	want := []string{"deck::Card::from_bytes", "deck::Card::parse", "deck::Card::parse", "deck::Reader::Reader", "deck::decode", "deck::load"}
	if diff := cmp.Diff(want, entries); diff != "" {
		t.Errorf("%s\n%v", diff, reasons)
	}
	if !strings.Contains(reasons["deck::Dealer::parse"], "nothing plainly makes") || reasons["deck::parse_as"] != "it is a template" {
		t.Errorf("reasons: %v", reasons)
	}
}

func TestSkipsSayWhy(t *testing.T) {
	t.Parallel()
	_, reasons := plan(t, "testdata/shelf.h")
	for name, want := range map[string]string{
		"shelf_decode_into": "out has no stated size", "shelf_decode_hex": "may be only a result",
		"shelf_parse_quad": "out has no stated size", "shelf_parse_key": "raw has no stated size",
		"shelf_parse_each": "visit is a callback", "shelf_parse_grid": "width has no plain value",
		"shelf_parse_quick": "conditions", "shelf_logf": "format string", "shelf_save": "write files",
		"shelf_run": "run commands", "shelf_free_string": "frees", "shelf_parse_missing": "does not define",
	} {
		if !strings.Contains(reasons[name], want) {
			t.Errorf("%s: got %q, want %q", name, reasons[name], want)
		}
	}
}

func TestDecoderThatReadsBeforeItsBufferIsSkipped(t *testing.T) {
	t.Parallel()
	const params = "(const char *src, char *dst, int packedSize, int dstCapacity);\n"
	harnesses, reasons := plan(t, apitest.Write(t, t.TempDir(), "pack.h", "int pack_decode"+params+"int pack_decode_withHistory4k"+params))
	if len(harnesses) != 1 || !strings.Contains(reasons["pack_decode_withHistory4k"], "conditions") {
		t.Errorf("%d harnesses; skipped %v", len(harnesses), reasons)
	}
}

func TestOrderNamesAndFallback(t *testing.T) {
	t.Parallel()
	harnesses, _ := plan(t, "testdata/shelf.h")
	at := func(name string) int {
		return slices.IndexFunc(harnesses, func(h harness.Harness) bool { return h.Entry.Name == name })
	}
	if order := []int{at("note_parse_bytes"), at("note_parse"), at("note_load_file"), at("shelf_checksum")}; order[0] < 0 || !slices.IsSorted(order) {
		t.Fatalf("want bytes, text, path, checksum; got places %v", order)
	}
	forbidden := regexp.MustCompile(`#\s*(define|line)|__asan|__sanitizer|\b(asm|fork|exec\w*|dlopen|raise)\b`)
	names := map[string]bool{}
	for _, h := range harnesses {
		if names[h.Name] || !regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(h.Name) || h.Promise <= 0 || h.Promise > 1 || forbidden.MatchString(h.Source) {
			t.Errorf("%s, promise %v:\n%s", h.Name, h.Promise, h.Source)
		}
		names[h.Name] = true
	}
	bare := harnesses[at("album_open_memory")].Fallback
	if diff := cmp.Diff([]string{"shelf_init", "album_new", "album_destroy", "album_open_memory"}, bare.Calls); diff != "" {
		t.Error(diff)
	}
	if harnesses[at("shelf_checksum")].Fallback != nil {
		t.Error("a harness with no follow-up calls has a fallback")
	}
}

// Each header leaves something in doubt, and the named call would be a guess.
func TestDoubtfulCallsAreLeftOut(t *testing.T) {
	t.Parallel()
	const doc = "typedef struct doc doc; void doc_free(doc *);\n"
	for name, c := range map[string]struct{ header, without string }{
		"unknown sign of success": {doc + "doc *doc_new(void); int doc_read(doc *, const void *data, size_t size); int doc_decode(doc *);", "doc_decode"},
		"borrowed result":         {doc + "/* The result is owned by the cache. */ doc *doc_parse(const void *data, size_t size);", "doc_free"},
		"const result":            {doc + "const doc *doc_parse(const void *data, size_t size);", "doc_free"},
		"value of unknown kind":   {doc + "doc *doc_parse(const void *data, size_t size); int doc_type(const doc *); const char *doc_get_string(const doc *);", "doc_get_string"},
		"printer of one kind":     {doc + "doc *doc_parse(const void *data, size_t size); int doc_type(const doc *); int doc_serialize_uint(const doc *, char *out, size_t capacity);", "doc_serialize_uint"},
		"getter that reads on":    {doc + "doc *doc_parse(const void *data, size_t size); int doc_get_descriptor(doc *);", "doc_get_descriptor"},
		"index with no count":     {doc + "doc *doc_parse(const void *data, size_t size); int doc_get_page(const doc *, int index);", "doc_get_page"},
		"heap destructor":         {"typedef struct { int n; } doc; doc *doc_clone(const doc *); void doc_init(doc *); void doc_free(doc *); int doc_parse(doc *, const void *data, size_t size);", "doc_free"},
		"header that needs more":  {doc + "doc *doc_open(const void *data, size_t size); int doc_read_header(doc *, int which); int doc_decode(doc *);", "doc_decode"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harnesses, reasons := plan(t, apitest.Write(t, t.TempDir(), "doc.h", c.header))
			if len(harnesses) != 1 {
				t.Fatalf("%d harnesses; skipped %v", len(harnesses), reasons)
			}
			if slices.Contains(harnesses[0].Calls, c.without) {
				t.Errorf("calls %s:\n%s", c.without, harnesses[0].Source)
			}
		})
	}
}

func TestOptimiserKeepsAnInlineEntry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harnesses, _ := plan(t, apitest.Write(t, dir, "peek.h", "static inline int peek_parse(const char *data, size_t size) { return data[size]; }"))
	apitest.Run(t, dir, "clang", "-O2", "-fsanitize=address", apitest.Write(t, dir, "h.c", harnesses[0].Source), bench(t)[0])
	out, _ := exec.CommandContext(t.Context(), filepath.Join(dir, "a.out"), "x").CombinedOutput()
	if !strings.Contains(string(out), "heap-buffer-overflow") {
		t.Errorf("the over-read is gone:\n%s", harnesses[0].Source)
	}
}

func TestMain(m *testing.M) {
	os.Setenv("ASAN_OPTIONS", "detect_leaks=1:symbolize=0")
	os.Exit(m.Run())
}
