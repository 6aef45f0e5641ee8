package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/api/apitest"
)

const recorder = `#include <stdio.h>
void anvil_enter(const char *f) { printf("%s:", f); }
void anvil_span(const char *n, const void *p, long long count, unsigned long size, int w) { printf(" %s[%lld*%lu]%s", n, count, size, w ? "w" : ""); }
void anvil_string(const char *n, const char *p, int w) { printf(" %s='%s'%s", n, p, w ? "w" : ""); }
void anvil_object(const char *n, const void *p, unsigned long size) { printf(" %s(%lu)", n, size); }
void anvil_number(const char *n, long long v) { printf(" %s=%lld", n, v); }
void anvil_returned(long long v) { printf(" -> %lld", v); }
void anvil_leave(void) { puts(" left"); }
`

// guarded links a driver to a library through the guards, runs it, and returns what they reported.
func guarded(t *testing.T, cxx bool, header, library, driver string) string {
	dir := t.TempDir()
	a := apitest.Read(t, apitest.Write(t, dir, "lib.h", header))
	compile := func(name, source string, cxx bool) string {
		command := []string{"clang", "-c", apitest.Write(t, dir, name+".c", source)}
		if cxx {
			command = []string{"clang++", "-std=c++20", "-c", apitest.Write(t, dir, name+".cc", source)}
		}
		apitest.Run(t, dir, command...)
		return name + ".o"
	}
	const include = "#include \"lib.h\"\n"
	link := []string{"clang++", compile("driver", include+driver, cxx), compile("lib", include+library, cxx), compile("recorder", recorder, false)}
	files, symbols := a.Guards(strings.Fields(apitest.Run(t, dir, "nm", "-u", "--format=just-symbols", "driver.o")))
	for i, file := range files {
		link = append(link, compile(fmt.Sprint("guard", i), file.Source, file.CXX))
	}
	for _, symbol := range symbols {
		link = append(link, "-Wl,--wrap="+symbol)
	}
	apitest.Run(t, dir, link...)
	return apitest.Run(t, dir, "./a.out")
}

func TestGuardsInC(t *testing.T) {
	t.Parallel()
	got := guarded(t, false, `#include <stdarg.h>
#include <stddef.h>
typedef struct { long a, b, c; } triple;
typedef struct opaque opaque;
typedef enum { OFF, ON } mode;
int copy(unsigned char *dst, unsigned long *dst_len, const void *src, int src_len);
triple turn(triple t, double by, mode m);
void items(const void *p, size_t size, size_t count, const short *values, size_t n_values);
void range(const int *begin, const int *end);
void misc(const char *name, char *scratch, opaque *o, triple *t, const unsigned char *raw, void (*done)(void), long);
int say(const char *format, ...);
int vsay(const char *format, va_list args);
`, `int copy(unsigned char *d, unsigned long *n, const void *s, int m) { return 42; }
triple turn(triple t, double by, mode m) { return (triple){t.c * by, t.b, t.a}; }
void items(const void *p, size_t s, size_t c, const short *v, size_t n) {}
void range(const int *b, const int *e) {}
void misc(const char *n, char *s, opaque *o, triple *t, const unsigned char *r, void (*d)(void), long l) {}
int say(const char *format, ...) { return 1; }
int vsay(const char *format, va_list args) { return va_arg(args, int); }
`, `static int relay(const char *f, ...) { va_list a; va_start(a, f); return vsay(f, a); }
int main(void) {
  unsigned long n = 9; int v[3]; char s[] = "s";
  if (copy(0, &n, "", -1) != 42 || copy(0, 0, "", 2) != 42) return 1;
  triple t = turn((triple){1, 2, 3}, 2.0, ON);
  items("", 4, 5, 0, 6);
  range(v, v + 3);
  misc("n", s, 0, &t, 0, 0, -7);
  return t.a != 6 || t.c != 1 || say("") != 1 || relay("f", 8) != 8;
}`)
	want := `copy: dst_len(8) dst[9*1]w src[-1*1] -> 42 left
copy: dst_len(8) dst[0*1]w src[2*1] -> 42 left
turn: m=1 left
items: p[5*4] values[6*2] left
range: begin[3*4] left
misc: name='n' scratch='s'w o(0) t(24) raw(0) argument 7=-7 left
vsay: format='f'`
	if diff := cmp.Diff(want, got[:min(len(got), len(want))]); diff != "" {
		t.Error(diff)
	}
}

func TestGuardsInCXX(t *testing.T) {
	t.Parallel()
	got := guarded(t, true, `#include <memory>
#include <span>
#include <string>
#include <string_view>
namespace lib { inline namespace v1 {
class Doc {
 public:
  enum class Mode { A, B };
  Doc(const char *text, size_t size);
  ~Doc();
  std::string title(std::string_view prefix, Mode mode) const;
  static std::unique_ptr<Doc> pass(std::unique_ptr<Doc> doc, const std::span<int> &cells);
  void fail(int &code);
  long size;
};
} }`, `namespace lib {
Doc::Doc(const char *, size_t n) : size(n) {}
Doc::~Doc() {}
std::string Doc::title(std::string_view p, Mode) const { return std::string(p) + std::string(size, 'x'); }
std::unique_ptr<Doc> Doc::pass(std::unique_ptr<Doc> d, const std::span<int> &) { return d; }
void Doc::fail(int &code) { throw code; }
}`, `int main() {
  int cells[2], code = 5;
  auto doc = lib::Doc::pass(std::make_unique<lib::Doc>("abc", 3), cells);
  if (doc->title("t:", lib::Doc::Mode::B) != "t:xxx") return 1;
  try { doc->fail(code); } catch (int thrown) { return thrown != 5; }
  return 1;
}`)
	want := `lib::v1::Doc::Doc: this(8) text[3*1] left
lib::v1::Doc::pass: cells[2*4]w left
lib::v1::Doc::title: this(8) prefix[2*1] mode=1 left
lib::v1::Doc::fail: this(8) code(4) left
lib::v1::Doc::~Doc: this(8) left
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
