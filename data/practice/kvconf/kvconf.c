#include "kvconf.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct kvconf {
  size_t count;
  unsigned checksum;
};

typedef struct {
  const char *p, *end;
} scanner;

static int accept(scanner *s, char c) {
  if (s->p >= s->end || *s->p != c) return 0;
  s->p++;
  return 1;
}

static int read_word(scanner *s) {
  const char *start = s->p;
  while (s->p < s->end && (isalnum((unsigned char)*s->p) || *s->p == '_')) s->p++;
  return s->p > start;
}

static int read_value(scanner *s, kvconf *conf) {
  while (s->p < s->end && *s->p != '"') {
    char c = *s->p++;
    if (c == '\\') c = *s->p++ == 'n' ? '\n' : c;
    conf->checksum = conf->checksum * 31 + (unsigned char)c;
  }
  return accept(s, '"');
}

static int skip_list(scanner *s) {
  do {
    if (accept(s, '[') ? !skip_list(s) : !read_word(s)) return 0;
  } while (accept(s, ','));
  return accept(s, ']');
}

static int read_line(scanner *s, kvconf *conf) {
  if (!read_word(s) || !accept(s, '=')) return 0;
  if (accept(s, '"')) return read_value(s, conf);
  return accept(s, '[') && skip_list(s);
}

kvconf *kvconf_parse_buffer(const char *data, size_t length) {
  scanner s = {data, data + length};
  kvconf *conf = calloc(1, sizeof *conf);
  while (s.p < s.end) {
    if (accept(&s, '\n')) continue;
    if (!read_line(&s, conf)) {
      free(conf);
      return NULL;
    }
    conf->count++;
  }
  return conf;
}

kvconf *kvconf_parse(const char *text) { return kvconf_parse_buffer(text, strlen(text)); }
size_t kvconf_count(const kvconf *conf) { return conf->count; }
void kvconf_free(kvconf *conf) { free(conf); }
