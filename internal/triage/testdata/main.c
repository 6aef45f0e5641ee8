#include <stdio.h>

#include "deck.h"

int main(int argc, char **argv) {
  static unsigned char data[4096];
  FILE *f = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (!f) return 2;
  size_t size = fread(data, 1, sizeof data, f);
  fclose(f);
  printf("%d\n", deck_read(data, size));
  return 0;
}
