/* A practice library with planted bugs. A memo is a letter, which picks a feature, and its text. */
#ifndef MEMO_H
#define MEMO_H
#include <setjmp.h>
#include <stddef.h>

/* Where an error in an envelope jumps to. */
extern jmp_buf memo_escape;

/* Returns 0, or -1 for a memo that it refuses. */
int memo_read(const unsigned char *data, size_t size);

#endif
