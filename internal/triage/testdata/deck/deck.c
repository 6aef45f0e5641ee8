#include "deck.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void copy_bytes(char *to, const unsigned char *from, size_t n) { memcpy(to, from, n); }

static int copy_text(char *to, const unsigned char *from, size_t n) {
  copy_bytes(to, from, n);
  return n ? to[0] + to[n - 1] : 0;
}

/* Planted twice, under the same two helpers: neither caller checks the length. */
static int read_name(const unsigned char *p, size_t n) {
  char *name = malloc(8);
  int sum = copy_text(name, p, n);
  free(name);
  return sum;
}

static int read_title(const unsigned char *p, size_t n) {
  char *title = malloc(12);
  int sum = copy_text(title, p, n);
  free(title);
  return sum;
}

/* Planted: the index is not checked, so it can land anywhere. */
static int read_slot(const unsigned char *p, size_t n) {
  static const long strides[] = {1, 1L << 40, 0};
  if (n < 2) return 0;
  char *volatile table = calloc(16, 1), *volatile spare = calloc(16, 1);
  long index = p[0] == 2 ? spare - table : p[1] * strides[p[0] % 3];
  free(spare);
  int value = table[index];
  free(table);
  return value;
}

/* Planted: the product overflows, and nothing worse follows. */
static int read_area(const unsigned char *p, size_t n) { return n ? (p[0] * 0x2000000) >> 24 : 0; }

/* Planted: a note that starts with ! is never freed. */
static int read_note(const unsigned char *p, size_t n) {
  char *volatile note = malloc(n + 1);
  if (n && p[0] == '!') return note = NULL, 0;
  free(note);
  return 1;
}

/* Planted: the assert fails, and a release build does not care. */
static int read_version(const unsigned char *p, size_t n) {
  assert(n == 0 || p[0] < 10);
  return (int)n;
}

/* Planted: a wait of 255 seconds passes for a hang. */
static int read_wait(const unsigned char *p, size_t n) { return n ? (int)sleep(p[0]) : 0; }

int deck_read(const unsigned char *data, size_t size) {
  int sum = 0;
  while (size >= 2 && data[1] <= size - 2) {
    const unsigned char *p = data + 2;
    size_t n = data[1];
    switch (data[0]) {
    case 'N': sum += read_name(p, n); break;
    case 'T': sum += read_title(p, n); break;
    case 'S': sum += read_slot(p, n); break;
    case 'A': sum += read_area(p, n); break;
    case 'L': sum += read_note(p, n); break;
    case 'V': sum += read_version(p, n); break;
    case 'W': sum += read_wait(p, n); break;
    }
    data += n + 2, size -= n + 2;
  }
  return sum;
}
