/* tinyimg: a practice image format. "TIMG", then chunks of a tag, a length byte and a body. */
#ifndef TINYIMG_H
#define TINYIMG_H
#include <stddef.h>
#include <stdint.h>

typedef struct tinyimg tinyimg;

/* Returns NULL if the data is not an image. */
tinyimg *tinyimg_decode(const uint8_t *data, size_t size);
unsigned tinyimg_get_width(const tinyimg *image);
unsigned tinyimg_get_height(const tinyimg *image);
void tinyimg_free(tinyimg *image);

#endif
