package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/api"
	"anvil/internal/api/apitest"
)

func names(a *api.API) []string {
	var all []string
	for _, f := range a.Functions {
		all = append(all, f.Name)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestOnlyWhatAPublicHeaderDeclares(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	apitest.Write(t, dir, "private.h", "#define EXPORT(name) int name(void)\nint hidden(void);\nint both(void);\n")
	header := apitest.Write(t, dir, "public.h", `#include "private.h"
int first(void); int same_line(void);
/* int commented(void); */
#if 0
int disabled(void);
#endif
EXPORT(by_macro);
int both(void);
int renamed(void) __asm__("other_symbol");
static inline int small(void) { return hidden(); }
typedef int signature(const char *);
signature by_typedef;
`)
	a := apitest.Read(t, header)
	if diff := cmp.Diff([]string{"both", "by_macro", "by_typedef", "first", "renamed", "same_line", "small"}, names(a)); diff != "" {
		t.Error(diff)
	}
	for symbol, line := range map[string]int{"first": 2, "same_line": 2, "by_macro": 7, "both": 8, "other_symbol": 9, "_Z5firstv": 2} {
		if f, _ := a.BySymbol(symbol); f.Header != header || f.Line != line {
			t.Errorf("%s is at %s:%d, want line %d", symbol, f.Header, f.Line, line)
		}
	}
	if small := a.ByName("small"); len(small) != 1 || !small[0].Inline {
		t.Errorf("small: %+v", small)
	}
	if f, _ := a.BySymbol("by_typedef"); f.Returns.Name != "int" || len(f.Params) != 1 {
		t.Errorf("by_typedef: %+v", f)
	}
}

func TestClassesAndNamespaces(t *testing.T) {
	t.Parallel()
	a := apitest.Read(t, apitest.Write(t, t.TempDir(), "lib.h", `#include <string>
namespace lib {
namespace detail { int helper(); }
namespace { int local(); }
class Doc {
  int secret();
  struct Inner;
  friend int peer(Doc &);
 public:
  Doc();
  Doc(const Doc &) = delete;
  virtual ~Doc();
  bool parse(const std::string &text) const;
  static Doc *make();
  int later();
  struct Part { int size(); };
 protected:
  int family();
};
struct Doc::Inner { int deep(); };
inline int Doc::later() { return 1; }
inline int Doc::secret() { return 1; }
template <class T> struct Box { T take(); private: T keep(); };
}`))
	want := []string{"lib::Box::take", "lib::Doc::Doc", "lib::Doc::Part::size", "lib::Doc::later", "lib::Doc::make", "lib::Doc::parse", "lib::Doc::~Doc", "lib::peer"}
	if diff := cmp.Diff(want, names(a)); diff != "" {
		t.Fatal(diff)
	}
	one := func(name string) api.Function {
		found := a.ByName(name)
		if len(found) != 1 {
			t.Fatalf("%s: %d found", name, len(found))
		}
		return found[0]
	}
	if !one("lib::Doc::later").Inline || !one("lib::Doc::make").Static || !one("lib::Doc::~Doc").Virtual || !one("lib::Doc::Doc").Constructor ||
		!one("lib::Doc::parse[abi:cxx11]").Const || !one("lib::Box<std::vector<int>>::take").Template || one("lib::peer").HasThis() {
		t.Errorf("wrong flags: %+v", a.Functions)
	}
	encoded, err := json.Marshal(a)
	var decoded api.API
	if err := errors.Join(err, json.Unmarshal(encoded, &decoded)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(a, &decoded); diff != "" {
		t.Errorf("changed by JSON: %s", diff)
	}
}

func TestAwkwardHeadersInAnyOrder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var headers []string
	for _, h := range [][2]string{
		{"base.h", "#pragma once\ntypedef int base_t;\nint base(void);\n"},
		{"after base.h", "#pragma once\ntypedef base_t after_t;\nint after(base_t);\n"},
		{"last.h", "int last(after_t);\n"},
		{"part.h", "#ifndef INSIDE\n#error include all.h\n#endif\nint part(void);\n"},
		{"all.h", "#pragma once\n#define INSIDE\n#include \"part.h\"\n#undef INSIDE\n"},
		{"clash1.h", "struct clash { int a; };\nint clash1(void);\n"},
		{"clash2.h", "struct clash { long b; };\nint clash2(void);\n"},
		{"class.h", "namespace n { int cxx(); }\n"},
		{"keyword.h", "int keyword(int class, FILE *new);\n"},
		{"broken.h", "struct open { int broken(\n"},
		{"lacking.h", "#include <no/such/file.h>\nint lacking(void);\n"},
	} {
		headers = append(headers, apitest.Write(t, dir, h[0], h[1]))
	}
	for seed := range uint64(3) {
		order := slices.Clone(headers)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		a, err := api.Read(t.Context(), apitest.Clang(), order)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{"after", "base", "clash1", "clash2", "keyword", "last", "n::cxx", "part"}, names(a)); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
		if len(a.Failed) != 2 || !strings.Contains(fmt.Sprint(a.Failed), "broken.h") || !strings.Contains(fmt.Sprint(a.Failed), "file not found") {
			t.Errorf("seed %d: failed: %v", seed, a.Failed)
		}
		for _, name := range []string{"last", "part", "clash2", "n::cxx"} {
			f := a.ByName(name)[0]
			source := api.Prelude + "#include \"" + strings.Join(f.Includes, "\"\n#include \"") + "\"\nvoid *p = (void *)" + name + ";\n"
			if diagnostics, ok, _ := apitest.Clang()(t.Context(), f.CXX, source, []string{"-fsyntax-only"}, io.Discard); !ok {
				t.Errorf("seed %d: %v does not give %s: %s", seed, f.Includes, name, diagnostics)
			}
		}
	}
}

func TestRunsDoNotGrowWithHeaders(t *testing.T) {
	t.Parallel()
	dir, runs := t.TempDir(), 0
	var headers []string
	for i := range 30 {
		headers = append(headers, apitest.Write(t, dir, fmt.Sprintf("h%d.h", i), fmt.Sprintf("int f%d(void);\n", i)))
	}
	a, err := api.Read(t.Context(), func(ctx context.Context, cxx bool, source string, args []string, stdout io.Writer) (string, bool, error) {
		runs++
		return apitest.Clang()(ctx, cxx, source, args, stdout)
	}, headers)
	if err != nil || runs > 6 || len(names(a)) != 30 || !slices.Equal(a.ByName("f29")[0].Includes, headers[29:]) {
		t.Errorf("%d runs, error %v", runs, err)
	}
}

func TestAClangThatCannotRunIsAnError(t *testing.T) {
	t.Parallel()
	header := apitest.Write(t, t.TempDir(), "a.h", "int f(void);\n")
	for name, clang := range map[string]api.Clang{
		"missing": func(context.Context, bool, string, []string, io.Writer) (string, bool, error) {
			return "", false, errors.New("no clang")
		},
		"bad flag": apitest.Clang("--no-such-flag"),
		"cut short": func(ctx context.Context, cxx bool, source string, args []string, stdout io.Writer) (string, bool, error) {
			var all strings.Builder
			diagnostics, ok, err := apitest.Clang()(ctx, cxx, source, args, &all)
			_, _ = io.WriteString(stdout, all.String()[:all.Len()/2])
			return diagnostics, ok, err
		},
	} {
		if a, err := api.Read(t.Context(), clang, []string{header}); err == nil {
			t.Errorf("%s: got %+v", name, a)
		}
	}
}
