#include <stdlib.h>
#include <string.h>

#include "internal.h"

static void *volatile scratch;

pk_doc *pk_doc_new(void) {
  pk_doc *doc = calloc(1, sizeof *doc);
  doc->title = "";
  return doc;
}

int pk_doc_load(pk_doc *doc, const uint8_t *data, size_t size) {
  if (size == 0) return -1;
  doc->items = memcpy(malloc(size), data, size);
  doc->count = data[0] == 'C' ? size + 1 : size;
  if (data[0] == 'E') free(doc->items);
  if (data[0] == 'L') scratch = malloc(24), scratch = NULL;
  if (data[0] == 'N') doc->title = NULL;
  return 0;
}

void pk_doc_borrow(pk_doc *doc, const uint8_t *data, size_t size) {
  doc->borrowed = data;
  doc->count = size > 0 && data[0] == 'C' ? size + 1 : size;
}

void pk_doc_set_title(pk_doc *doc, const char *title) { doc->title = title; }

int pk_doc_reserve(pk_doc *doc, size_t amount) {
  doc->items = realloc(doc->items, amount);
  return doc->items ? 0 : -1;
}

int pk_doc_count(const pk_doc *doc) { return (int)doc->count; }

int pk_doc_item(const pk_doc *doc, int index) { return doc->items[index]; }

const uint8_t *pk_doc_items(const pk_doc *doc) { return doc->items; }

int pk_doc_sum(const pk_doc *doc) {
  const volatile uint8_t *items = doc->borrowed ? doc->borrowed : doc->items;
  int sum = doc->title[0];
  for (size_t i = 0; i < doc->count; i++) sum += items[i];
  return sum;
}

char *pk_doc_print(const pk_doc *doc) { return doc->count > 2 ? strdup(doc->title) : NULL; }

void pk_doc_reset(pk_doc *doc) {
  int keep = doc->count > 0 && doc->items[0] == 'K';
  free(doc->items);
  if (!keep) doc->items = NULL, doc->count = 0;
}

void pk_doc_free(pk_doc *doc) {
  free(doc->items);
  free(doc);
}

void pk_table_init(pk_table *table) {
  table->count = 4;
  table->strict = 0;
  table->cells = calloc(table->count, sizeof *table->cells);
}

int pk_table_fill(pk_table *table, const uint8_t *data, size_t size) {
  size_t room = table->strict ? table->count + 1 : table->count;
  if (size > 0 && data[0] == '#') table->cells[0] = 0;
  if (size > 0 && data[0] == 'E') free(table->cells);
  else for (size_t i = 0; i < size && i < room; i++) table->cells[i] = data[i];
  return 0;
}

void pk_table_release(pk_table *table) { free(table->cells); }
