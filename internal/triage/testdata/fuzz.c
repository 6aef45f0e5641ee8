#include <stdint.h>
#include <stdlib.h>

#include "deck.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  /* Planted: the driver's own fault. */
  if (size > 0 && data[0] == '#') return data[size];
  deck_read(data, size);
  return 0;
}
