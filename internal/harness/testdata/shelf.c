#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shelf.h"

#define REQUIRE(c) do { if (!(c)) { fprintf(stderr, "misuse: %s: %s\n", __func__, #c); abort(); } } while (0)
#define SEEN() fprintf(stderr, "seen %s\n", __func__)

static int started;
int shelf_init(void) { started++; return SHELF_OK; }

/* Blocks are offset, so that free() on one is an error. */
static char *block(size_t n) { return (char *)calloc(1, n + 16) + 16; }
void shelf_free(void *memory) { free((char *)memory - 16); }

struct note { size_t lines; };
static int good(const void *p, size_t n) { return n == 4 && memcmp(p, "good", 4) == 0; }
static note *make(const void *p, size_t n) {
  REQUIRE(started == 1);
  if (!good(p, n)) return NULL;
  note *made = malloc(sizeof *made);
  made->lines = 2;
  return made;
}
note *note_parse_bytes(const shelf_byte *bytes, unsigned short length) { return make(bytes, length); }
note *note_parse(const char *text, shelf_bool strict) { return make(text, strlen(text)); }
note *note_parse_range(const char *begin, const char *end) { return make(begin, end - begin); }
note *note_read(FILE *stream) {
  char text[8];
  return make(text, fread(text, 1, sizeof text, stream));
}
int note_load_file(const char *path, note **out) {
  FILE *f = fopen(path, "rb");
  *out = note_read(f);
  fclose(f);
  if (*out) return SHELF_OK;
  *out = (note *)8; /* what a failure leaves is not to be used */
  return 1;
}
size_t note_line_count(const note *n) { return n->lines; }
int note_get_line(const note *n, size_t index) { REQUIRE(index < n->lines); return SEEN(); }
const char *note_get_title(const note *n) { return n->lines ? "title" : ""; }
char *note_print(const note *n) { SEEN(); return block(n->lines); }
int note_get_footer(const note *n) { REQUIRE(0); }
void note_set_title(note *n, const char *title) { REQUIRE(0); }
void note_free_lines(note *n) { REQUIRE(0); }
void note_free(note *n) { n->lines = 0; free(n); }

struct picture { album *from; };
struct album { const void *data; size_t size; int stage; picture cover; };
album *album_new(void) { return calloc(1, sizeof(album)); }
album_status album_open_memory(album *a, size_t size, const void *data) {
  if (!size) return ALBUM_BAD;
  *a = (album){data, size, 1, {a}};
  return ALBUM_OK;
}
album_status album_read_header(album *a) {
  REQUIRE(a->stage == 1);
  if (!good(a->data, a->size)) return ALBUM_BAD;
  a->stage = 2;
  return ALBUM_OK;
}
album_status album_decode(album *a, picture **out) {
  REQUIRE(a->stage == 2);
  *out = malloc(sizeof **out);
  (*out)->from = a;
  return ALBUM_OK;
}
picture *album_get_cover(album *a) { return &a->cover; }
int picture_width(const picture *p) { SEEN(); return p->from->stage; }
void picture_destroy(picture *p) { p->from->stage = 3; free(p); }
void album_destroy(album *a) { free(a); }

int tally_init(tally *t) { t->held = malloc(1); return t->ready = 1; }
int tally_parse(tally *t, const char *s, int n, int flags) { REQUIRE(t->ready && !flags); SEEN(); return good(s, n); }
void tally_free(tally *t) { free(t->held); }

int pipe_inflate_init(pipe_stream *s) { s->state = malloc(1); return SHELF_OK; }
int pipe_inflate(pipe_stream *s, int flush) {
  REQUIRE(s->state);
  if (!good(s->next_in, s->avail_in)) return 1;
  SEEN();
  memset(s->next_out, 0, s->avail_out); /* it never ends */
  s->avail_out = 0;
  return SHELF_OK;
}
int pipe_inflate_end(pipe_stream *s) { free(s->state); return SHELF_OK; }
int pipe_deflate_end(pipe_stream *s) { REQUIRE(0); }

int shelf_decompress(shelf_byte *dst, unsigned long *dst_len, const shelf_byte *src, unsigned long src_len) {
  REQUIRE(*dst_len > 0);
  memset(dst, 0, *dst_len);
  return good(src, src_len) ? SEEN() : 1;
}
unsigned shelf_checksum(const void *data, size_t size) { return good(data, size) ? SEEN() : 0; }
int shelf_scan(const char *data, size_t size, size_t *consumed) {
  *consumed = size;
  if (good(data, size)) SEEN();
  return size && data[size - 1] == '!' ? data[size] : 0;
}
