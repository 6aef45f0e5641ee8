#ifndef TINYIMG_IMAGE_H
#define TINYIMG_IMAGE_H
#include "tinyimg.h"

struct tinyimg {
  unsigned width, height;
  uint8_t *pixels;
  size_t filled;
  uint8_t *palette;
  size_t colours;
};

int read_pixels(tinyimg *image, const uint8_t *body, size_t length);
void apply_palette(tinyimg *image);

#endif
