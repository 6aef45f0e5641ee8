package api_test

import (
	"fmt"
	"strings"
	"testing"

	"anvil/internal/api/apitest"
)

func TestRoles(t *testing.T) {
	t.Parallel()
	// A span is followed by the index of its count, and of any element size.
	cases := [][2]string{
		{"const Octet *src, Count srcLen", "span1 length"},
		{"size_t size, ConstMem data", "length span0"},
		{"Octet *dest, Count *destLen, const Octet *source, Count sourceLen", "span1 length span3 length"},
		{"const char *value, size_t buffer_length", "span1 length"},
		{"const char *, size_t", "span1 length"},
		{"const char *text, int flags", "string scalar"},
		{"const char *text, int level", "string scalar"},
		{"const char *text, size_t max_size", "string scalar"},
		{"const char *text, size_t offset", "string scalar"},
		{"const char *text, int count", "string scalar"},
		{"const char *text, size_t *length", "string out"},
		{"const char *text, size_t out_size, char *out", "string length span1"},
		{"const char *name, size_t size", "string scalar"},
		{"const char *name, size_t len", "span1 length"},
		{"const char *version, int stream_size", "string scalar"},
		{"const char *filename, size_t size", "path scalar"},
		{"const char *file_data, size_t nbytes", "span1 length"},
		{"const Octet *in, size_t *in_pos, size_t in_size", "span2 out length"},
		{"const Octet *a, const Octet *b, size_t b_len, size_t a_len", "span3 span2 length length"},
		{"const char *src, char *dst, int compressedSize, int dstCapacity", "span2 span3 length length"},
		{"const char *source, char *dest, int inputSize, int maxOutputSize", "span2 span3 length length"},
		{"const char *src, char *dst, int originalSize, int dstCapacity", "string span3 scalar length"},
		{"const Octet *pixels, int width, int height", "buffer scalar scalar"},
		{"Octet *out, const Octet *in, size_t len", "buffer span2 length"},
		{"void *buf, size_t size, size_t nmemb, FILE *f", "span2x1 length length file"},
		{"const char *begin, const char *end", "span1 length"},
		{"const char *start_tag, const char *end_tag", "string string"},
		{"const char *text, const char **end", "string out"},
		{"const int *numbers, int count", "span1 length"},
		{"const char *const *strings, int count", "span1 length"},
		{"int *width, int height", "out scalar"},
		{"int quad[4], const Octet key[16]", "buffer buffer"},
		{"Octet **out, size_t *out_len", "out out"},
		{"Doc *doc, size_t size", "handle scalar"},
		{"Opaque h, Doc **out", "handle out"},
		{"Visit visit, void *user_data, size_t size", "callback buffer scalar"},
		{"int (*visit)(void *, int), Pair pair", "callback other"},
	}
	header := `typedef unsigned char Base; typedef Base Octet; typedef unsigned long Count; typedef void const *ConstMem;
typedef struct Doc Doc; typedef void *Opaque; typedef void (*Visit)(int); typedef struct { int a, b; } Pair;
`
	for i, c := range cases {
		header += fmt.Sprintf("void f%d(%s);\n", i, c[0])
	}
	a := apitest.Read(t, apitest.Write(t, t.TempDir(), "roles.h", header))
	for i, c := range cases {
		for _, f := range a.ByName(fmt.Sprint("f", i)) {
			var roles []string
			for _, p := range f.Params {
				role := string(p.Role)
				if e := p.Extent; e != nil {
					if role += fmt.Sprint(e.Count); e.Size >= 0 {
						role += fmt.Sprint("x", e.Size)
					}
				}
				roles = append(roles, role)
			}
			if got := strings.Join(roles, " "); got != c[1] {
				t.Errorf("(%s): got %s, want %s", c[0], got, c[1])
			}
		}
	}
}
