/* A practice library with planted bugs. A deck is a row of cards: a letter, a length, that many bytes. */
#ifndef DECK_H
#define DECK_H
#include <stddef.h>

int deck_read(const unsigned char *data, size_t size);

#endif
