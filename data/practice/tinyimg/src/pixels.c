#include <assert.h>
#include <stdlib.h>

#include "image.h"

int read_pixels(tinyimg *image, const uint8_t *body, size_t length) {
  size_t total = (size_t)image->width * image->height;
  if (total == 0 || length > total - image->filled) return 0;
  if (!image->pixels) {
    uint16_t buffer_size = image->width * image->height;
    image->pixels = malloc(buffer_size);
  }
  for (size_t i = 0; i < length; i++) image->pixels[image->filled++] = body[i];
  return 1;
}

void apply_palette(tinyimg *image) {
  for (size_t i = 0; i < image->filled; i++) {
    size_t index = image->pixels[i] & 15;
    assert(index < image->colours);
    image->pixels[i] = image->palette[index];
  }
}
