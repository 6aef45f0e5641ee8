package harness_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/api"
	"anvil/internal/api/apitest"
	"anvil/internal/harness"
)

// Bad input throws, so the leak checker also shows an object that an exception leaves behind.
func TestObjectsFromFactories(t *testing.T) {
	t.Parallel()
	harnesses, reasons := plan(t, "testdata/works.hpp")
	// One program holds them all, since each would spend its time on the standard headers.
	all := harness.Harness{CXX: true}
	var made []string
	var calls string
	for _, h := range harnesses {
		class := api.Unqualified(h.Entry.Class)
		if h.Entry.Base() == "decode" {
			class = "Opaque"
		}
		if class == "" {
			continue
		}
		source := strings.Replace(h.Source, "LLVMFuzzerTestOneInput", "run"+class, 1)
		if len(made) > 0 {
			_, source, _ = strings.Cut(source, `works.hpp"`)
		}
		all.Source, calls, made = all.Source+source, calls+"run"+class+"(data, size);", append(made, class)
	}
	slices.Sort(made)
	if diff := cmp.Diff([]string{"Counted", "Interface", "Maybe", "Opaque", "Pooled", "Raw", "Shared", "Unique", "Value"}, made); diff != "" {
		t.Fatalf("%s\n%v", diff, reasons)
	}
	all.Source += `extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {` + calls + "return 0; }\n"
	out := apitest.Run(t, ".", build(t, all, bench(t)), "", "bad", "good")
	for _, class := range made {
		if strings.Count(out, "seen "+class+"\n") != 1 {
			t.Errorf("%s was not reached once: %s", class, out)
		}
	}
	for _, class := range []string{"Single", "Sized", "Immortal"} {
		if reason := reasons["works::v2::"+class+"::parse"]; !strings.Contains(reason, "nothing plainly makes") {
			t.Errorf("%s: %q", class, reason)
		}
	}
}

func TestStructReturnedByValueInC(t *testing.T) {
	t.Parallel()
	const lexer = "typedef struct { char *room; } lexer; lexer lexer_new(void); int lexer_parse(lexer *, const void *data, size_t size);\n"
	harnesses, reasons := plan(t, apitest.Write(t, t.TempDir(), "lexer.h", lexer+"void lexer_free(lexer *);"))
	if len(harnesses) != 1 || !slices.Equal(harnesses[0].Calls, []string{"lexer_new", "lexer_free", "lexer_parse"}) {
		t.Errorf("%+v; skipped %v", harnesses, reasons)
	}
	if harnesses, _ = plan(t, apitest.Write(t, t.TempDir(), "lexer.h", lexer)); len(harnesses) > 0 {
		t.Errorf("nothing releases its room:\n%s", harnesses[0].Source)
	}
}
