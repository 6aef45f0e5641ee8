#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../kvconf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = calloc(1, size + 1);
  memcpy(text, data, size);
  kvconf_free(kvconf_parse(text));
  free(text);
  return 0;
}
