#include "tinyimg.h"

int main(void) {
  static const uint8_t file[] = "TIMGHEAD\4\0\2\0\2PALT\2xyDATA\4\0\1\1\0";
  tinyimg *image = tinyimg_decode(file, sizeof file - 1);
  if (!image || tinyimg_get_width(image) != 2) return 1;
  tinyimg_free(image);
  return tinyimg_decode(file, 4) != NULL;
}
