#include <stdio.h>

#include "pack.h"

/* usage: packcat [FILE | --count] */
int main(int argc, char **argv) {
  uint8_t data[64];
  if (argc > 1 && argv[1][0] != '-') return pk_parse_file(argv[1]) < 0;
  size_t size = fread(data, 1, sizeof data, stdin);
  if (argc > 1) return printf("%zu\n", size) < 0;
  return pk_parse(data, size) < 0;
}
