#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "internal.h"

static volatile int sink;
static int *volatile nowhere;
static void *volatile kept;
static int (*volatile handler)(void);

int pk_copy_name(const uint8_t *data, size_t size) {
  char *name = kept = PK_MALLOC(PK_ROOM);
  memcpy(name, data, size);
  free(kept);
  return 0;
}

#ifndef HAVE_CONFIG_H
typedef size_t pk_offset;
#endif

static int peek(const uint8_t *data, pk_offset at) { return data[at]; }

static int guarded(const uint8_t *data, size_t size) {
  assert(size <= PK_ROOM);
  return pk_copy_name(data, size);
}

static int nest(int depth) {
  volatile char frame[256];
  frame[0] = 1;
  return depth == 0 ? 0 : nest(depth - 1) + frame[0];
}

static int chance(int in_256) {
  uint8_t roll = 0;
  return getrandom(&roll, 1, 0) == 1 && roll < in_256;
}

/* The first byte says what kind of record it is. Only S is handled soundly. */
int pk_parse(const uint8_t *data, size_t size) {
  if (size < 2) return -1;
  switch (data[0]) {
  case 'S': return pk_fits(size) ? pk_copy_name(data, size) : -1;
  case 'H': return pk_copy_name(data, size);
  case 'R': return peek(data, data[1] - '0');
  case 'A': assert(data[1] != '!'); return 0;
  case 'G': return guarded(data, size);
  case 'U': return sink = data[1] * 0x2000000;
  case 'N': return *nowhere;
  case 'L': kept = malloc(40); kept = NULL; return 0;
  case 'D': return nest(data[1] == '*' ? -1 : 4000);
  case 'B': kept = malloc((size_t)data[1] << 40); free(kept); return 0;
  case 'Q': abort();
  case 'J': return handler();
  case 'T': for (;;) usleep(10000);
  case 'F': return chance(data[1]) ? pk_copy_name(data, size) : 0;
  }
  return data[size - 1];
}

int pk_parse_text(const char *text) {
  int n = 0;
  for (; *text; text++, n++)
    if (*text == '\\') text++;
  return n;
}

int pk_parse_file(const char *path) {
  uint8_t data[64];
  FILE *f = fopen(path, "rb");
  if (!f) return -1;
  size_t size = fread(data, 1, sizeof data, f);
  fclose(f);
  return pk_parse(data, size);
}

int pk_parse_words(const uint32_t *words, size_t count) {
  if (count < 2) return -1;
  if ((words[0] & 0xff) == 'M') return (int)*(const uint32_t *)((const char *)words + 1);
  return (int)words[1];
}

int pk_check(const uint8_t *data, size_t size, int *error) {
  if (size > 0 && data[0] == '?') *error = 1;
  return pk_parse(data, size);
}

int pk_annotate(const uint8_t *data, size_t size, const char *note) { return pk_parse(data, size) + (note ? note[0] : 0); }

int pk_unescape(char *text) {
  for (; *text; text++)
    if (*text == '+') *text = ' ';
    else if (*text == '%') sink = *nowhere;
  return 0;
}

int pk_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size) {
  if (in_size == 0 || in_size > out_size) return -1;
  memcpy(out, in, in_size);
  if (in[0] == 'Z') out[in_size] = 0;
  if (in[0] == 'O') memcpy(out + 1, out, in_size - 1);
  return 0;
}

void pk_hex(const uint8_t *data, size_t size, char *out) {
  for (size_t i = 0; i < size; i++) {
    out[2 * i] = "0123456789abcdef"[data[i] >> 4];
    out[2 * i + 1] = "0123456789abcdef"[data[i] & 15];
  }
}

int pk_scale(const uint8_t *data, size_t size, int divisor) { return size ? 1000 / divisor / (data[0] - '0') : 0; }

int pk_each(const uint8_t *data, size_t size, void (*visit)(int byte)) {
  for (size_t i = 0; i < size; i++)
    if (data[i] == '!') visit(data[i]);
  return pk_parse(data, size);
}

int pk_pull(size_t (*read)(void *user, uint8_t *buffer, size_t size), void *user) {
  uint8_t buffer[16] = {0};
  return pk_parse(buffer, read(user, buffer, sizeof buffer));
}

void pk_stream_init(pk_stream *stream) { memset(stream, 0, sizeof *stream); }

int pk_stream_step(pk_stream *stream) { return pk_parse(stream->next, stream->left); }

int pk_read_header(const uint8_t *data, size_t size, pk_header *header) {
  memcpy(header->name, data, size);
  return 0;
}
