/* kvconf: a practice configuration format. Lines of key="value" or key=[a,[b,c]]. */
#ifndef KVCONF_H
#define KVCONF_H
#include <stddef.h>

typedef struct kvconf kvconf;

/* Both return NULL on a syntax error. */
kvconf *kvconf_parse(const char *text);
kvconf *kvconf_parse_buffer(const char *data, size_t length);
size_t kvconf_count(const kvconf *conf);
void kvconf_free(kvconf *conf);

#endif
