#include <stddef.h>

int pk_fits(size_t length) { return 1; }
