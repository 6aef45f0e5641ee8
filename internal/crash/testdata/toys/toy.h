/* Practice programs with planted faults. The input is the name of one. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define FAULT(name, call) \
	if (size == strlen(name) && memcmp(data, name, size) == 0) { call; }

/* Volatile, so that no compiler sees a fault coming or removes it. */
static volatile int zero, one = 1, sink;
static void *volatile kept;
