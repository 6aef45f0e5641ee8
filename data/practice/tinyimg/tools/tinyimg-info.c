#include <stdio.h>

#include "tinyimg.h"

int main(int argc, char **argv) {
  static uint8_t data[1 << 20];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) return fprintf(stderr, "usage: tinyimg-info FILE\n"), 2;
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);
  tinyimg *image = tinyimg_decode(data, size);
  if (!image) return fprintf(stderr, "not an image\n"), 1;
  printf("%u x %u\n", tinyimg_get_width(image), tinyimg_get_height(image));
  tinyimg_free(image);
  return 0;
}
