/* A header-only practice library. Every bug in it is planted. */
#ifndef TINY_H
#define TINY_H
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline int tiny__at(const uint8_t *data, size_t size) { return data[size]; }

static inline int tiny_last(const uint8_t *data, size_t size) {
  if (size == 0) return -1;
  assert(data[0] != 'A');
  return tiny__at(data, data[0] == 'R' ? size : size - 1);
}

int tiny_decode(const uint8_t *data, size_t size);

#ifdef TINY_IMPLEMENTATION
static char *volatile tiny_scratch;

static int stash(const uint8_t *data, size_t size) {
  tiny_scratch = malloc(8);
  memcpy(tiny_scratch, data, size);
  free(tiny_scratch);
  return 0;
}

int tiny_decode(const uint8_t *data, size_t size) { return size > 0 && (size <= 8 || data[0] == 'H') ? stash(data, size) : -1; }
#endif
#endif
