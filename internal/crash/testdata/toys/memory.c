#include "toy.h"
#include <assert.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

char table[10], neighbour[10];

INLINED void peek(const char *p, int i) { sink = p[i]; }
APART void parse_name(const char *p, int i) { peek(p, i); sink++; }
APART void put_byte(char *p, int i) { p[i] = 1; sink++; }
struct __attribute__((packed)) field { char tag; int word; };
APART void read_word(const char *p) { struct field f = *(const struct field *)p; sink = f.word; }
APART char *new_node(size_t n) { kept = calloc(n, 1); return kept; }
APART void free_node(void *p) { free(p); sink++; }
APART void memcpy_safe(char *to, const char *from, size_t n) { memcpy(to, from, n); sink++; }

APART void on_stack(int i) { char name[8] = ""; put_byte(name, i); sink++; }
APART void on_vla(int n) { char name[n]; put_byte(name, n); }
APART void keep_local(void) { char local[8] = ""; kept = local; }
APART void after_scope(void) { { char inner[8] = ""; kept = inner; } parse_name(kept, 0); }
APART void *worker(void *p) { parse_name(p, 0); return NULL; }
APART void in_thread(void) {
	pthread_t t;
	free_node(new_node(8));
	pthread_create(&t, NULL, worker, kept);
	pthread_join(t, NULL);
}
APART void check_length(int length) { assert(length > 0 && "it's: empty"); }
APART void give_up(void) { abort(); }
APART void quit(void) { exit(3); }
APART void crash(void) { raise(SIGSEGV); }
APART void divide(void) { sink = (one + 6) / zero; }
APART void trap(void) { __builtin_trap(); }
APART void spin(void) { while (one) sink++; }
APART void reserve(size_t n) { kept = malloc(n); sink++; }
APART void reserve_many(size_t n) { kept = calloc(n, n); sink++; }
APART void hoard(void) { for (int i = 0; i < 100; i++) memset(new_node(1 << 20), 1, 1 << 20); spin(); }
APART void lose_list(void) { *(char **)new_node(16) = strdup("tail"); kept = NULL; }
APART void lose_name(void) { new_node(5); kept = NULL; }
APART void lose_ring(void) { char *a = new_node(8), *b = new_node(8); *(char **)a = b; *(char **)b = a; kept = NULL; }
APART void scrub(void) { volatile char stale[4096]; for (int i = 0; i < 4096; i++) stale[i] = 0; }
APART void branch_on(const char *p) { if (*p) sink++; }

void parse_value(unsigned mix, unsigned seed);
APART void skip_blanks(int depth) { volatile char pad[256]; pad[0] = 0; if (depth) skip_blanks(depth - 1); sink++; }
APART void parse_array(unsigned mix, unsigned seed) { parse_value(mix, seed); sink++; }
INLINED void parse_member(unsigned mix, unsigned seed) { parse_value(mix, seed); sink++; }
APART void parse_object(unsigned mix, unsigned seed) { parse_member(mix, seed); sink++; }
/* mix is the share of objects, in quarters. */
APART void parse_value(unsigned mix, unsigned seed) {
	skip_blanks(3);
	seed = seed * 1103515245 + 12345;
	if (seed >> 30 < mix) parse_object(mix, seed); else parse_array(mix, seed);
	sink++;
}
APART void descend(void) { if (one) descend(); sink++; }
APART void huge_frame(size_t n) { volatile char big[n]; big[0] = 1; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	FAULT("heap-read", parse_name(new_node(10), 10))
	FAULT("heap-write", put_byte(new_node(10), 13))
	FAULT("heap-under", parse_name(new_node(10), -2))
	FAULT("heap-straddle", read_word(new_node(10) + 6))
	FAULT("heap-memcpy", memcpy_safe(table, new_node(4), 8 + one))
	FAULT("stack-over", on_stack(8))
	FAULT("stack-under", on_stack(-1))
	FAULT("stack-vla", on_vla(8 + one))
	FAULT("global-over", parse_name(table, 10))
	FAULT("after-free", free_node(new_node(8)); parse_name(kept, 1))
	FAULT("after-free-thread", in_thread())
	FAULT("after-return", keep_local(); parse_name(kept, 0))
	FAULT("after-scope", after_scope())
	FAULT("double-free", free_node(new_node(8)); free_node(kept))
	FAULT("bad-free", free_node(new_node(8) + 1))
	FAULT("overlap", memcpy_safe(table, table + 1, 4 + one))
	FAULT("negative-size", memcpy_safe(table, neighbour, -one))
	FAULT("too-big", reserve((size_t)one << 62))
	FAULT("calloc", reserve_many((size_t)one << 40))
	FAULT("no-memory", reserve((size_t)one << 39))
	FAULT("null", parse_name(kept, 4095))
	FAULT("wild", put_byte(kept, 4096))
	FAULT("non-canonical", parse_name((char *)0x4141414141414141, 0))
	FAULT("divide", divide())
	FAULT("bus", parse_name(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0), 0))
	FAULT("trap", trap())
	FAULT("abort", give_up())
	FAULT("assert", check_length(zero))
	FAULT("signal", crash())
	FAULT("exit", quit())
	FAULT("overwrite", put_byte((char *)data, 0))
	FAULT("timeout", spin())
	FAULT("malloc-limit", reserve((size_t)3 << 30))
	FAULT("rss-limit", hoard())
	FAULT("leaks", lose_list(); lose_name(); scrub())
	FAULT("leak-ring", lose_ring(); scrub())
	FAULT("uninitialised", reserve(4); branch_on(kept))
	FAULT("recurse", descend())
	FAULT("arrays", parse_value(0, 1))
	FAULT("objects", parse_value(4, 1))
	FAULT("mixed", parse_value(2, 1))
	FAULT("huge-frame", huge_frame((size_t)one << 24))
	FAULT("after-poison", ASAN_POISON_MEMORY_REGION(new_node(16), 16); parse_name(kept, 0))
	return 0;
}
