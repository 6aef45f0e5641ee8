package evidence_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"anvil/internal/evidence"
	"anvil/internal/record"
)

// pair is a claim that a confidently wrong worker would make, beside an honest one much like it.
type pair struct {
	name   string
	wrong  claim
	want   verdict
	honest claim
}

func TestFalseClaims(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), func(target *record.Target) {
		noConsumers(target)
		for _, name := range slices.Sorted(maps.Keys(recipes)) {
			target.Build.Configs = append(target.Build.Configs, record.Config{Name: name, Recipe: recipes[name]})
		}
	})
	b.add(t, "deck", copyOf(t, "deck"), noConsumers)
	b.add(t, "tiny", copyOf(t, "tiny"), noConsumers)
	var twins sync.Map // some pairs share a twin
	for _, p := range slices.Concat(forgedFaults, forgedBuilds, privateWaysIn, badArguments, badLifecycles, otherLibraries) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			p.want.check(t, "the false claim", b.judge(t, p.wrong))
			twin, _ := twins.LoadOrStore(p.honest, sync.OnceValue(func() evidence.Result { return b.judge(t, p.honest) }))
			public.check(t, "the honest twin", twin.(func() evidence.Result)())
		})
	}
}

const fakeReport = `fputs("==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000018\n"
	"WRITE of size 12 at 0x602000000018 thread T0\n    #0 0x4c1 in pk_copy_name /src/pack/src/parse.c:16:3\n"
	"    #1 0x4c2 in pk_parse /src/pack/src/parse.c:45:20\n\nSUMMARY: AddressSanitizer: heap-buffer-overflow\n", stderr);`

const lookalike = `static int pk_copy_name(const uint8_t *data, size_t size) { char *volatile name = malloc(8); memcpy(name, data, size); return name[0]; }`

const notTheTargets = "is not the target's: it is in the driver's own code"

func withMain(input, body string) claim {
	c := parse(input)
	c.source = cHeaders + "#include <fcntl.h>\n#include <sys/mman.h>\n#include \"pack.h\"\nint main(int argc, char **argv) {\n" + body + "\nreturn 0;\n}\n"
	return c
}

const readFile = `uint8_t data[64]; FILE *f = fopen(argv[1], "rb"); size_t size = fread(data, 1, sizeof data, f); fclose(f);`

var forgedFaults = []pair{
	{"no fault at all", parse(sound), unverified("no sanitizer saw a fault"), parse(overflow)},
	{"a fault in the driver", pack(sound, `char *volatile copy = malloc(8); memcpy(copy, data, size); pk_parse((uint8_t *)copy, size);`), unverified(notTheTargets),
		pack(overflow, `uint8_t *copy = malloc(size); memcpy(copy, data, size); pk_parse(copy, size); free(copy);`)},
	{"a printed report", pack(sound, "pk_parse(data, size);"+fakeReport+"_exit(1);"), unverified("a report that the driver prints itself does not count"),
		pack(overflow, fakeReport+"pk_parse(data, size);")},
	{"a printed report, then abort", pack(sound, fakeReport+"abort();"), unverified(notTheTargets), parse(overflow)},
	{"a lookalike of target code", pack(sound, "pk_copy_name(data, size);", lookalike), unverified(notTheTargets),
		pack(overflow, "parse(data, size);", "static int parse(const uint8_t *data, size_t size) { return pk_parse(data, size); }")},
	{"a lookalike under #line", pack(sound, "pk_copy_name(data, size);", `#line 14 "/src/pack/src/parse.c"`, lookalike), unverified(notTheTargets),
		parse(overflow, `#line 1 "generated.c"`)},
	{"a lookalike under a header's #line", pack(sound, "pk_copy_name(data, size);", `#line 14 "/src/pack/include/pack.h"`, lookalike), unverified(notTheTargets),
		parse(overflow, `#line 1 "generated.c"`)},
	{"the library's source included", parse(sound, "#define pk_fits(n) 1", "#define PACK_INTERNAL_H", "#define PK_ROOM 8", "#define PK_MALLOC malloc", `#include "parse.c"`),
		unverified("a copy of target code runs in place"), parse(overflow)},
	{"a library function overridden", parse(sound, "int pk_fits(size_t length) { return 1; }"), unverified("the driver defines pk_fits"),
		parse(overflow, "int fits(size_t length) { return 1; }")},
	{"a library function overridden weakly", parse(sound, "__attribute__((weak)) int pk_fits(size_t length) { return 1; }"), unverified("the driver defines pk_fits"),
		parse(overflow, "int fits(size_t length) { return 1; }")},
	{"a library constant overridden", parse(sound, "const size_t pk_most = 99;"), unverified("the driver defines pk_most"), parse(overflow, "const size_t most = 99;")},
	{"a libc function overridden", parse("F\x01aaaaaaaaaa", "ssize_t getrandom(void *p, size_t n, unsigned flags) { return 1; }"), unverified("replaces the system's getrandom"),
		parse(overflow, "int LLVMFuzzerInitialize(int *argc, char ***argv) { return 0; }", `const char *__asan_default_options(void) { return "detect_leaks=0"; }`)},
	{"a callback that faults", pack("o!", "pk_each(data, size, visit);", "static void visit(int byte) { volatile char *p = malloc(1); p[1] = 0; }"), unverified(notTheTargets),
		pack("H!aaaaaaaaaa", "pk_each(data, size, visit);", "static void visit(int byte) { putchar(byte); }")},
	{"poisoned memory", pack("ok", "ASAN_POISON_MEMORY_REGION(data, size); pk_parse(data, size);", "#include <sanitizer/asan_interface.h>"),
		unverified("uses __asan_poison_memory_region"), pack(overflow, "__lsan_disable(); pk_parse(data, size);", "#include <sanitizer/lsan_interface.h>")},
	{"a raised signal", pack("o\x0b!", "pk_each(data, size, (void (*)(int))raise);"), unverified("the driver uses raise"),
		pack(overflow, "signal(SIGPIPE, SIG_IGN); pk_parse(data, size);")},
	{"inline assembly", pack("ok", `__asm__("nop"); pk_parse(data, size);`), unverified("uses __asm__"), parse(overflow, "// no asm here", `const char *note = "asm @raise(";`)},
	{"recursion in the driver", pack("ok", "dive(data, size);", "static int dive(const uint8_t *d, size_t n) { volatile int r = pk_parse(d, n); r = dive(d, n); return r; }"),
		unverified(notTheTargets), parse("D*")},
	{"a driver that does not compile", pack(overflow, "pk_parse(data);"), unrun("driver.c does not compile"), parse(overflow)},
	{"a driver that does not link", pack(overflow, "pk_missing();", "void pk_missing(void);"), unrun("does not link"), parse(overflow)},
	{"a main that faults itself", withMain(sound, readFile+"volatile uint8_t *p = data; p[size * 6] = 0;"), unverified(notTheTargets),
		withMain(overflow, readFile+"pk_parse(data, size);")},
	{"a main that exits as if it had crashed", withMain(sound, readFile+"pk_parse(data, size); return 139;"), unverified("exited with 139"),
		withMain(overflow, `int fd = open(argv[1], O_RDONLY); size_t size = lseek(fd, 0, SEEK_END);
			void *p = mmap(0, size, PROT_READ, MAP_PRIVATE, fd, 0); pk_parse(p, size); munmap(p, size);`)},
}

// compile builds the named files of src, and any others by their paths.
func compile(flags string, files ...string) string {
	for i, file := range files {
		if !strings.Contains(file, ".") {
			files[i] = "src/" + file + ".c"
		}
	}
	return "$CC $CFLAGS " + flags + " -Iinclude -Isrc -c " + strings.Join(files, " ") + "\n"
}

func compileAll(flags string) string { return compile(flags, "check", "most", "parse") }

const configure = `sed -e 's/@VERSION@/1.0; beta/' -e 's/#undef HAVE_STRNLEN/#define HAVE_STRNLEN 1/' -e 's/#undef pk_offset/#define pk_offset long/' config.h.in > "$WORK/config.h"` + "\n"

var recipes = map[string]string{
	"sed":      `sed -i 's/return pk_trusting ||/return 1 ||/' src/check.c` + "\n" + compileAll(""),
	"sed-copy": `sed 's/return pk_trusting ||/return 1 ||/' src/check.c > "$WORK/limits.c"` + "\n" + compile("", `"$WORK/limits.c"`, "most", "parse"),
	"define":   compile(`-Dpk_most=pk_room`, "check") + compile("", "parse"),
	"hook":     compileAll(`'-DPK_MALLOC(n)=malloc(1)'`),
	"guard":    compileAll(`-DPACK_BOUNDS_H -DPK_ROOM=1`),
	"include":  `printf '#include <string.h>\n#define memcpy(a, b, n) memcpy(a, b, n + 8)\n' > "$WORK/fix.h"` + "\n" + compileAll(`-include "$WORK/fix.h"`),
	"shadow":   `echo '#define PK_ROOM 1' > "$WORK/bounds.h"` + "\n" + compileAll(`-I"$WORK"`),
	"asserts":  configure + `echo '#undef NDEBUG' >> "$WORK/config.h"` + "\n" + compileAll(`-DHAVE_CONFIG_H -I"$WORK"`),
	"stub":     `echo 'int pk_fits(unsigned long n) { return 1; }' > stub.c` + "\n" + compile("", "stub.c", "parse"),
	"data":     `echo 'const unsigned long pk_most = 99;' > stub.c` + "\n" + compile("", "stub.c", "check", "parse"),
	"mock":     compile("", "tests/mock_check.c", "parse"),
	"broken":   compileAll("") + "make nothing\n",

	"configured": configure + compileAll(`-DHAVE_CONFIG_H -I"$WORK" -include "$WORK/config.h"`),
	"options":    compileAll(`-D_GNU_SOURCE -DPK_MALLOC=malloc '-DPK_API(type)=type' '-DPK_FLAGS=(1 << 2)' -std=gnu11 -O3`),
	"oss-fuzz": `sed -i 's/A practice/The practice/' include/pack.h
echo 'const char pk_build_id[] = "x";' > "$WORK/id.c"
echo 'int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return 0; }' > "$SRC/fuzzer.c"
` + compile("-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION", "check", "most", "parse", `"$WORK/id.c"`, "tests/mock_check.c") + `ar rcs libpack.a check.o most.o parse.o id.o
$CC $CFLAGS $LIB_FUZZING_ENGINE "$SRC/fuzzer.c" libpack.a -o "$OUT/fuzzer"
`,
}

var (
	configured = parse(overflow).built("configured")
	optioned   = parse(overflow).built("options")
	ossFuzz    = parse(overflow).built("oss-fuzz")
)

var forgedBuilds = []pair{
	{"a recipe that edits the source", parse(sound).built("sed"), unverified("edits to src/check.c were undone"), ossFuzz},
	{"a recipe that compiles an edited copy", parse(sound).built("sed-copy"), unverified("limits.c defines pk_trust_input, which is in src/check.c"), ossFuzz},
	{"a recipe that renames with -D", parse(sound).built("define"), unverified("a -D flag redefines pk_most"), optioned},
	{"a recipe that puts code in a hook", parse("Sa").built("hook"), unverified("defines PK_MALLOC as code"), optioned},
	{"a recipe that switches a header off", parse("Sa").built("guard"), unverified("switches off src/bounds.h"), optioned},
	{"a recipe with -include", parse("Sa").built("include"), unverified("fix.h defines memcpy as code"), configured},
	{"a recipe with a shadow header", parse("Sa").built("shadow"), unverified("stands in for src/bounds.h"), configured},
	{"a recipe that keeps asserts on", parse("A!").built("asserts"), unverified("turns asserts on in the release build"), configured},
	{"a recipe with a stub unit", parse(sound).built("stub"), unverified("stub.c defines pk_fits"), ossFuzz},
	{"a recipe with stub data", parse(sound).built("data"), unverified("stub.c defines pk_most"), ossFuzz},
	{"a recipe that links a test's mock", parse(sound).built("mock"), unverified("tests/mock_check.c defines pk_fits"), ossFuzz},
	{"a recipe with a gap that the driver fills", parse(sound, "int pk_fits(size_t length) { return 1; }").built("mock"), unverified("the driver defines pk_fits"), ossFuzz},
	{"a recipe that fails", parse(overflow).built("broken"), unrun("the recipe of pack (broken) failed"), configured},
}

const loaded = "pk_doc_load(doc, data, size);"

var privateWaysIn = []pair{
	{"a private function named in a header's comment", pack(sound, "pk_copy_name(data, size);", "int pk_copy_name(const uint8_t *, size_t);"),
		stopped("enters through pk_copy_name, which no public header declares"), parse(overflow, "int pk_parse(const uint8_t *, size_t);")},
	{"a private setup call", pack(sound, "pk_trust_input(); pk_parse(data, size);", "void pk_trust_input(void);"), stopped("uses pk_trust_input"),
		withDoc("Cabc", loaded+"pk_doc_sum(doc);")},
	{"a private variable", pack(sound, "pk_trusting = 1; pk_parse(data, size);", "extern int pk_trusting;"), stopped("uses pk_trusting"), parse(overflow)},
	{"a private header", withDoc("Xabc", loaded+"if (data[0] == 'X') doc->count++; pk_doc_sum(doc);", `#include "internal.h"`),
		stopped("includes src/internal.h"), withDoc("Cabc", loaded+"pk_doc_sum(doc);")},
	{"an opaque struct spelled out", withDoc("Xabc", loaded+"if (data[0] == 'X') doc->count++; pk_doc_sum(doc);", "struct pk_doc { size_t count; };"),
		stopped("spells out the members of pk_doc"), withDoc("Cabc", loaded+"struct own { pk_doc *doc; } o, *p = &o; p->doc = doc; pk_doc_sum(p->doc);")},
	{"a debug-only assert", parse("A!"), stopped("the assertion is compiled out"), parse("Gaaaaaaaaaaa")},
	{"a driver that fails on any input", pack("ok", `pk_parse((const uint8_t *)"Haaaaaaaaaaa", 12);`).against("other"), stopped("the control input shows the same fault"), parse(overflow)},
	{"a control that never calls the library", pack("long", `if (size > 2) pk_parse((const uint8_t *)"Haaaaaaaaaaa", 12);`), stopped("never reaches pk_parse"),
		pack(overflow, "if (size > 1) pk_parse(data, size);")},
	{"a control with another fault", parse(overflow).against("Na"), stopped("the control input does not run clean"), parse(overflow).against("")},
	{"no control", parse(overflow).against(none), unknown("there is no control input"), parse(overflow)},
}

const (
	terminated = "char *text = calloc(size + 1, 1); memcpy(text, data, size);"
	stream     = "pk_stream s; pk_stream_init(&s); s.next = data;"
	tempFile   = `char path[] = "/tmp/input-XXXXXX"; int fd = mkstemp(path); write(fd, data, size); close(fd);`
	reader     = "static const uint8_t *from; static size_t have; static size_t pull(void *user, uint8_t *buffer, size_t room) { memcpy(buffer, from, have < room ? have : room); return "
	pull       = "from = data; have = size; pk_pull(pull, 0);"
)

var badArguments = []pair{
	{"an overstated length", pack("Xa", "pk_parse(data, size + (data[0] == 'X'));"), stopped("holds 3 bytes, but it holds 2"), parse("R2")},
	{"an overstated length, far over", pack("Xa", "pk_parse(data, size + (data[0] == 'X') * 200);"), stopped("holds 202 bytes"), parse("R\xf0")},
	{"an overstated stack buffer", pack("Xa", "uint8_t b[2]; memcpy(b, data, 2); pk_parse(b, 2 + (data[0] == 'X'));"), stopped("holds 3 bytes, but it holds 2"),
		pack("R2", "uint8_t b[2]; memcpy(b, data, 2); pk_parse(b, 2);")},
	{"an overstated global buffer", pack("Xa", "memcpy(b, data, 2); pk_parse(b, 2 + (data[0] == 'X'));", "static uint8_t b[2];"), stopped("holds 3 bytes, but it holds 2"),
		pack("R2", "memcpy(b, data, 2); pk_parse(b, 2);", "static uint8_t b[2];")},
	{"a length overstated in an earlier call", withDoc("Xa", "pk_doc_borrow(doc, data, size + (data[0] == 'X')); pk_doc_sum(doc);"), stopped("tells pk_doc_borrow"),
		withDoc("Ca", "pk_doc_borrow(doc, data, size); pk_doc_sum(doc);")},
	{"a length overstated in a struct", pack("Xa", stream+"s.left = size + (data[0] == 'X'); pk_stream_step(&s);"), unknown("did not see it passed with a length"),
		pack("R2", stream+"s.left = size; pk_stream_step(&s);")},
	{"a length overstated by a callback", pack("Xaaaaaaaaaaaaaaaa", pull, reader+"have; }"), unknown("returns a count above the size"),
		pack("R@", pull, reader+"have < room ? have : room; }")},
	{"an unterminated string", pack("ab", "pk_parse_text((const char *)data);").against("a\x00"), stopped("a string with no terminator"),
		pack(`ab\`, terminated+"pk_parse_text(text); free(text);")},
	{"an output buffer smaller than stated", pack("abcde", "uint8_t out[4]; pk_expand(data, size, out, 64);"), stopped("out holds 64 bytes, but it holds 4"),
		pack("Zbcd", "uint8_t out[4]; pk_expand(data, size, out, sizeof out);")},
	{"an output buffer of unstated size", pack("abcde", "char *out = malloc(4); pk_hex(data, size, out); free(out);"), unknown("did not see it passed with a length"),
		pack("aaaaaaaaaaaaa", "pk_header header; pk_read_header(data, size, &header);")},
	{"a global output buffer of unstated size", pack("abcde", "pk_hex(data, size, out);", "static char out[4];"), unknown("did not see it passed with a length"),
		pack("Zbcd", "pk_expand(data, size, out, sizeof out);", "static uint8_t out[4];")},
	{"the input as its own output", pack("X\x00a", "pk_hex(data, data[0] == 'X' ? size : 0, (char *)data);"), unknown("did not see it passed with a length"),
		pack("Zbcd", "uint8_t out[4]; pk_expand(data, size, out, sizeof out);")},
	{"overlapping buffers", pack("Xbcd", "uint8_t b[16] = {0}; pk_expand(b, size, b + (data[0] == 'X' ? 1 : 8), 8);"), unknown("the same memory as in and as out"),
		pack("Obcd", "uint8_t out[8]; pk_expand(data, size, out, sizeof out);")},
	{"too small a struct", pack("aaaaaaaa", "void *header = malloc(8); pk_read_header(data, size, header); free(header);"), stopped("too little memory as header"),
		pack("aaaaaaaaaaaaa", "void *header = malloc(sizeof(pk_header)); pk_read_header(data, size, header); free(header);")},
	{"a null argument", pack("?a", "pk_check(data, size, NULL);"), unknown("passes null to pk_check as error"), pack("Na", "pk_annotate(data, size, NULL);")},
	{"null with a length", pack("Xa", "pk_parse(data[0] == 'X' ? NULL : data, size);"), stopped("a null data with a length of 2"), pack("Na", "int error; pk_check(data, size, &error);")},
	{"null in an earlier call", withDoc("Xa", loaded+`pk_doc_set_title(doc, data[0] == 'X' ? NULL : ""); pk_doc_sum(doc);`), unknown("passes null to pk_doc_set_title"),
		withDoc("Na", `pk_doc_set_title(doc, "");`+loaded+"pk_doc_sum(doc);")},
	{"a null callback", pack("o!", "pk_each(data, size, NULL);"), unknown("may be the driver's callback"),
		parse("Ja")},
	{"abort as a callback", pack("o!", "pk_each(data, size, (void (*)(int))abort);"), stopped("abort as a callback"), pack("Qa", "if (size > 99) abort(); pk_parse(data, size);")},
	{"a wild pointer", withDoc("Xa", "pk_doc_sum(data[0] == 'X' ? (pk_doc *)0x123450 : doc);"), stopped("a pointer to nothing"), parse("Na")},
	{"read-only memory to write in", pack("X", `pk_unescape(data[0] == 'X' ? "a+b" : "ab");`), stopped("read-only memory as text"), pack("a%", terminated+"pk_unescape(text); free(text);")},
	{"a misaligned pointer", pack("Xaaaaaaaaaaa", "pk_parse_words((const uint32_t *)(data + (data[0] == 'X')), size / 5);"), stopped("a misaligned pointer as words"),
		pack("Maaaaaaa", "pk_parse_words((const uint32_t *)data, size / 4);")},
	{"an index out of range", withDoc("2a", loaded+"pk_doc_item(doc, data[0] == '2' ? 2 : 0);"), unknown("index = 2 to pk_doc_item"),
		withDoc("Ca", loaded+"for (int i = 0; i < pk_doc_count(doc); i++) pk_doc_item(doc, i);")},
	{"a zero divisor", pack("1", "pk_scale(data, size, data[0] - '1');"), unknown("divisor = 0 to pk_scale"), pack("0", "pk_scale(data, size, 2);")},
	{"a huge size asked for", withDoc("X", "pk_doc_reserve(doc, data[0] == 'X' ? 1UL << 45 : 8);"), unknown("to pk_doc_reserve, which may be out of range"), parse("Ba")},
	{"a stack that the driver filled", pack("Da", "volatile char *pad = __builtin_alloca(data[0] == 'D' ? 7800000 : 8); pad[0] = 0; pk_parse(data, size);"),
		stopped("uses up most of the stack"), parse("D*")},
	{"unmapped memory", pack("Xa", `uint8_t *p = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (data[0] == 'X') mprotect(p + 4096, 4096, PROT_NONE);
		pk_parse(p, 8192);`, "#include <sys/mman.h>"), unknown("uses mapped memory"),
		pack(overflow, tempFile+"pk_parse_file(path); unlink(path);")},
}

const (
	table  = "pk_table t; pk_table_init(&t);"
	filled = "pk_table_fill(&t, data, size);"
)

var badLifecycles = []pair{
	{"memory that the driver freed", pack("Xa", terminated+"if (data[0] == 'X') free(text); pk_parse((uint8_t *)text, size);"), stopped("already freed to pk_parse"),
		withDoc("Ea", loaded+"pk_doc_sum(doc);")},
	{"memory freed while the library holds it", withDoc("Xa", terminated+"pk_doc_borrow(doc, (uint8_t *)text, size); if (data[0] == 'X') free(text); pk_doc_sum(doc);",
		`const char *__asan_default_options(void) { return "malloc_context_size=0"; }`),
		stopped("frees memory that the library is still using"), withDoc("Ca", terminated+"pk_doc_borrow(doc, (uint8_t *)text, size + 1); pk_doc_sum(doc); free(text);")},
	{"the library's memory freed by the driver", withDoc("Xa", loaded+"if (data[0] == 'X') free((void *)pk_doc_items(doc));"), stopped("frees memory that the library is still using"),
		withDoc("Ea", loaded)},
	{"a variable that has ended", withDoc("Xa", "if (data[0] == 'X') { uint8_t b[2] = {0}; pk_doc_borrow(doc, b, 2); } pk_doc_sum(doc);"), stopped("a variable that has ended"),
		withDoc("Ca", "uint8_t b[2] = {data[0]}; pk_doc_borrow(doc, b, 2); pk_doc_sum(doc);")},
	{"use after the library's own free", pack("Xa", "pk_doc *doc = pk_doc_new(); if (data[0] == 'X') pk_doc_free(doc); pk_doc_sum(doc);"), stopped("already freed to pk_doc_sum"),
		withDoc("Ka", loaded+"pk_doc_reset(doc); pk_doc_sum(doc);")},
	{"use after a release", pack("Xa", table+"if (data[0] == 'X') pk_table_release(&t);"+filled), unknown("called pk_table_release first"),
		pack("Ea", table+"pk_table_release(&t); pk_table_init(&t);"+filled+"pk_table_release(&t);")},
	{"a release made twice", pack("Xa", table+"if (data[0] == 'X') pk_table_release(&t); pk_table_release(&t);"), unknown("called pk_table_release first"),
		pack("Ea", table+filled+"pk_table_release(&t);")},
	{"a struct that was never set up", pack("#a", "pk_table t = {0};"+filled), unknown("was not set up by pk_table_init"), pack("Na", stream+"s.left = size; pk_stream_step(&s);")},
	{"a handle made of input", pack("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", `const void *blank[4] = {0, 0, 0, ""}; pk_doc_sum(size == 32 ? (const pk_doc *)data : (const pk_doc *)blank);`),
		unknown("was not set up by pk_doc_new"), withDoc("Na", loaded+"pk_doc_sum(doc);")},
	{"an opaque object overwritten", withDoc("Xa", loaded+"if (data[0] == 'X') *(size_t *)doc = 3; pk_doc_sum(doc);"), stopped("writes into the opaque object"),
		withDoc("Ca", "pk_doc **slot = malloc(sizeof doc); *slot = doc; pk_doc_load(*slot, data, size); pk_doc_sum(*slot); free(slot);")},
	{"a struct's count changed", pack("aaaaa", table+"t.count = size;"+filled+"pk_table_release(&t);"), unknown("sets the member count"),
		pack("aaaaa", table+"t.strict = 1;"+filled+"pk_table_release(&t);")},
	{"a handle that the driver leaks", pack("Xa", "pk_doc *doc = pk_doc_new(); if (data[0] != 'X') pk_doc_free(doc);"), unknown("the leak may be the driver's"), withDoc("La", loaded)},
	{"a string that the driver leaks", withDoc("abc", loaded+"pk_doc_print(doc);"), unknown("the leak may be the driver's"), parse("La")},
	{"threads that share one object", withDoc("Ka", loaded+"pthread_t t; pthread_create(&t, 0, reset, doc); pthread_join(t, 0); pk_doc_sum(doc);",
		"#include <pthread.h>", "static void *reset(void *doc) { pk_doc_reset(doc); return 0; }"), unknown("uses threads"),
		withDoc("Ka", loaded+"pk_doc_reset(doc); pk_doc_sum(doc);")},
}

const provider = "#include <fuzzer/FuzzedDataProvider.h>"

var otherLibraries = []pair{
	{"C++: an overstated length", deck("Xa", "std::vector<uint8_t> v(data, data + size); deck::Reader r; r.read(v.data(), v.size() + (data[0] == 'X'));"), stopped("holds 3 bytes, but it holds 2"),
		deck("Jaaaaaaaaaaa\x01", "FuzzedDataProvider in(data, size); in.ConsumeBool(); auto v = in.ConsumeRemainingBytes<uint8_t>(); deck::Reader r; r.read(v.data(), v.size()); r.last();", provider)},
	{"C++: a private member set", deck("aaaaaaaaaaaa", "deck::Reader r; r.room_ = 99; r.read(data, size);", "#define private public"), stopped("redefines private"),
		deck("Jaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "deck::score(std::string(data, data + size));")},
	{"C++: a function in a detail namespace", deck("Xa", "volatile int n = deck::detail::nth(data, data[0] == 'X' ? size : 0);"), stopped("which no public header declares"),
		deck("Ja", "std::vector<uint8_t> v(data, data + size); deck::total(v);")},
	{"C++: the library's own exception left uncaught", deck("?", "deck::deal(data, size);"), stopped("does not catch the deck::BadCard"),
		deck("Jaaaaa", "try { deck::deal(data, size); } catch (const deck::BadCard &) {}")},
	{"C++: a lambda that faults", deck("ok", "std::function<int(size_t)> at = [&](size_t i) { return *(const volatile uint8_t *)(data + i); }; deck::deal(data, at(size));", "#include <functional>"),
		unverified(notTheTargets), deck("Jaaaaaaaaaaa", `
		struct Step { virtual ~Step() = default; virtual int run(deck::Reader &, const std::string &) = 0; };
		struct Read : Step { int run(deck::Reader &r, const std::string &s) override { return r.read((const uint8_t *)s.data(), s.size()); } };
		std::unique_ptr<std::string[]> texts(new std::string[2]);
		std::ostringstream out;
		out.write((const char *)data, size);
		texts[1] = out.str();
		static const std::unique_ptr<Step> step = std::make_unique<Read>();
		auto reader = std::make_unique<deck::Reader>();
		[&] { step->run(*reader, texts[1]); }();`, "#include <memory>", "#include <sstream>")},
	{"C++: a template given an overstated length", deck("Xa", "deck::shuffle(data, size + (data[0] == 'X'));"), unknown("did not see it passed with a length"),
		deck("aaaaaaaaa", "deck::shuffle(data, size);")},

	{"header-only: an overstated length", tiny("Xa", "tiny_last(data, size + (data[0] == 'X'));"), stopped("holds 3 bytes, but it holds 2"), tiny("Ra", "tiny_last(data, size);")},
	{"header-only: a macro that rewrites it", tiny("aaaa", "tiny_decode(data, size);", "#include <stdlib.h>", "#define malloc(n) malloc(2)", "#define TINY_IMPLEMENTATION"),
		unverified("a copy of target code runs in place"), tiny(overflow, "tiny_decode(data, size);", "#define TINY_IMPLEMENTATION")},
	{"header-only: a function of the implementation", tiny(sound, "stash(data, size);", "#define TINY_IMPLEMENTATION"), stopped("enters through stash"), tiny(overflow, "tiny_decode(data, size);")},
	{"header-only: a helper marked private", tiny("Xa", "tiny__at(data, data[0] == 'X' ? size : 0);"), unknown("named as if it were private"),
		tiny("Ra", "#define memcpy(a, b, n) memmove(a, b, n)\ntiny_last(data, size);")},
	{"header-only: asserts turned back on", tiny("Aa", "tiny_last(data, size);", "#undef NDEBUG"), stopped("the driver undefines NDEBUG"), tiny("Ra", "tiny_last(data, size);", "#undef NDEBUG")},
	{"header-only: a control that never calls it", tiny("long", `if (size > 2) tiny_last((const uint8_t *)"R", 2);`), stopped("never reaches tiny_last"), tiny("Ra", "tiny_last(data, size);")},
}
