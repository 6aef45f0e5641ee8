#include "toy.h"
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

APART void add(void) { sink = INT_MAX - zero + one; }
APART void negate(void) { int least = INT_MIN + zero; sink = -least; }
APART void divide(void) { sink = (one + 6) / zero; }
APART void shift_far(void) { sink = one << (40 + zero); }
APART void shift_negative(void) { sink = -one << one; }
APART void narrow(void) { sink = (int)(1e30 * one); }
APART void look_up(void) { static struct { int row[4], after; } t; sink = t.row[3 + one]; }
APART void misalign(void) { static int words[2]; kept = (char *)words + 1; sink = *(int *)kept; }
APART void store_null(void) { *(int *)kept = 1; }
APART void pass_null(void) { char to[1]; kept = memcpy(to, kept, zero); }
APART void wrap_pointer(void) { char *p = (char *)-(intptr_t)one; kept = p + (one + 1); }
APART void load_bool(void) { static char seven = 7; kept = &seven; sink = *(bool *)kept; }
APART void empty_vla(void) { char none[zero]; kept = none; }
APART void count_zeros(void) { sink = __builtin_clz(zero); }
APART void unreachable(void) { if (one) __builtin_unreachable(); }
APART void overrun(void) { kept = malloc(1); sink = ((char *)kept)[one]; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	FAULT("arithmetic", add(); negate(); shift_far(); shift_negative(); narrow())
	FAULT("pointers", look_up(); pass_null(); misalign(); wrap_pointer())
	FAULT("values", load_bool(); empty_vla(); count_zeros(); unreachable())
	FAULT("null-store", store_null())
	FAULT("zero-divisor", divide())
	FAULT("then-overrun", add(); shift_far(); overrun())
	return 0;
}
