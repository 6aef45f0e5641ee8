/* A practice library. Every bug in it is planted. */
#ifndef PACK_H
#define PACK_H
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif

/* Reads one record. The work is done by
 *   int pk_copy_name(const uint8_t *data, size_t size);
 */
int pk_parse(const uint8_t *data, size_t size);
int pk_parse_text(const char *text);
int pk_parse_file(const char *path);
int pk_parse_words(const uint32_t *words, size_t count);
int pk_check(const uint8_t *data, size_t size, int *error);
/** The note may be NULL. */
int pk_annotate(const uint8_t *data, size_t size, const char *note);
int pk_unescape(char *text);
int pk_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size);
void pk_hex(const uint8_t *data, size_t size, char *out);
int pk_scale(const uint8_t *data, size_t size, int divisor);
int pk_each(const uint8_t *data, size_t size, void (*visit)(int byte));
int pk_pull(size_t (*read)(void *user, uint8_t *buffer, size_t size), void *user);

typedef struct pk_doc pk_doc;
pk_doc *pk_doc_new(void);
int pk_doc_load(pk_doc *doc, const uint8_t *data, size_t size);
void pk_doc_borrow(pk_doc *doc, const uint8_t *data, size_t size);
void pk_doc_set_title(pk_doc *doc, const char *title);
int pk_doc_reserve(pk_doc *doc, size_t amount);
int pk_doc_count(const pk_doc *doc);
int pk_doc_item(const pk_doc *doc, int index);
const uint8_t *pk_doc_items(const pk_doc *doc);
int pk_doc_sum(const pk_doc *doc);
char *pk_doc_print(const pk_doc *doc);
void pk_doc_reset(pk_doc *doc);
void pk_doc_free(pk_doc *doc);

typedef struct {
  int *cells;
  size_t count;
  int strict;
} pk_table;
void pk_table_init(pk_table *table);
int pk_table_fill(pk_table *table, const uint8_t *data, size_t size);
void pk_table_release(pk_table *table);

typedef struct {
  const uint8_t *next;
  unsigned left;
  unsigned long total;
} pk_stream;
void pk_stream_init(pk_stream *stream);
int pk_stream_step(pk_stream *stream);

typedef struct {
  int version;
  char name[12];
} pk_header;
int pk_read_header(const uint8_t *data, size_t size, pk_header *header);

#ifdef __cplusplus
}
#endif
#endif
