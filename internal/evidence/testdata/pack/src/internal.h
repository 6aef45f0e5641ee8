#ifndef PACK_INTERNAL_H
#define PACK_INTERNAL_H
#include "pack.h"
#ifdef HAVE_CONFIG_H
#include "config.h"
#endif
#include <bounds.h>

#ifndef PK_MALLOC
#define PK_MALLOC(n) malloc(n)
#endif

struct pk_doc {
  size_t count;
  uint8_t *items;
  const uint8_t *borrowed;
  const char *title;
};

extern int pk_trusting;
extern const size_t pk_most;
int pk_fits(size_t length);
int pk_copy_name(const uint8_t *data, size_t size);
void pk_trust_input(void);
#endif
