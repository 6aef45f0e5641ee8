#include <stddef.h>

const size_t pk_most = 8;
