#include <stdlib.h>
#include <string.h>

#include "image.h"

static int read_header(tinyimg *image, const uint8_t *body, size_t length) {
  if (length != 4 || image->width) return 0;
  image->width = body[0] << 8 | body[1];
  image->height = body[2] << 8 | body[3];
  return image->width > 0 && image->height > 0;
}

static int read_palette(tinyimg *image, const uint8_t *body, size_t length) {
  if (length == 0 || image->palette) return 0;
  image->palette = malloc(length);
  memcpy(image->palette, body, length);
  image->colours = length;
  return 1;
}

static int read_chunk(tinyimg *image, const uint8_t *tag, const uint8_t *body, size_t length) {
  if (memcmp(tag, "HEAD", 4) == 0) return read_header(image, body, length);
  if (memcmp(tag, "PALT", 4) == 0) return read_palette(image, body, length);
  if (memcmp(tag, "DATA", 4) == 0) return read_pixels(image, body, length);
  return 1;
}

tinyimg *tinyimg_decode(const uint8_t *data, size_t size) {
  if (size < 4 || memcmp(data, "TIMG", 4) != 0) return NULL;
  tinyimg *image = calloc(1, sizeof *image);
  for (size_t offset = 4; size - offset >= 5;) {
    size_t chunk_size = data[offset + 4];
    if (chunk_size > size - offset - 5 || !read_chunk(image, data + offset, data + offset + 5, chunk_size)) {
      tinyimg_free(image);
      return NULL;
    }
    offset += 5 + chunk_size;
  }
  if (!image->pixels) {
    tinyimg_free(image);
    return NULL;
  }
  if (image->palette) apply_palette(image);
  return image;
}

unsigned tinyimg_get_width(const tinyimg *image) { return image->width; }
unsigned tinyimg_get_height(const tinyimg *image) { return image->height; }

void tinyimg_free(tinyimg *image) {
  free(image->pixels);
  free(image->palette);
  free(image);
}
