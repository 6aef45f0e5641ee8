#include "memo.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define UNCHECKED __attribute__((no_sanitize("address")))

volatile unsigned memo_tally;
jmp_buf memo_escape;

static void copy(unsigned char *to, const unsigned char *from, size_t n) {
  for (size_t i = 0; i < n; i++) to[i] = from[i];
}

/* Planted: the length is not checked. */
static int read_name(const unsigned char *text, size_t n) {
  unsigned char *name = calloc(8, 1);
  copy(name, text, n);
  memo_tally += name[0];
  free(name);
  return 0;
}

/* Planted: the same mistake, in the same helper. No fix of a name has to mend it. */
static int read_title(const unsigned char *text, size_t n) {
  unsigned char *title = calloc(12, 1);
  copy(title, text, n);
  memo_tally ^= title[0];
  free(title);
  return 0;
}

/* Planted: a draft that starts with ! is freed twice. */
static int read_draft(const unsigned char *text, size_t n) {
  int status = 0;
  char *volatile draft = malloc(n + 1);
  memcpy(draft, text, n);
  if (n > 0 && text[0] == '!') {
    free(draft); /* early */
    status = -1;
  }
  free(draft); /* late */
  return status;
}

/* Planted: nothing limits the depth. */
static int read_list(const unsigned char *text, size_t n, int depth) {
  volatile char scratch[4096];
  scratch[n % sizeof scratch] = (char)depth;
  if (n == 0 || text[0] != '(') return 0;
  int status = read_list(text + 1, n - 1, depth + 1);
  memo_tally += scratch[n % sizeof scratch];
  return status;
}

/* Planted: an envelope with no stamp is a null pointer. */
static int read_envelope(const unsigned char *text, size_t n) {
  const unsigned char *volatile stamp = memchr(text, '$', n);
  memo_tally += *stamp;
  return 0;
}

int memo_read(const unsigned char *data, size_t size) {
  if (size == 0) return -1;
  switch (data[0]) {
  case 'N': return read_name(data + 1, size - 1);
  case 'T': return read_title(data + 1, size - 1);
  case 'D': return read_draft(data + 1, size - 1);
  case 'E': return read_envelope(data + 1, size - 1);
  case 'L': return read_list(data + 1, size - 1, 0);
  }
  return 0;
}
