#include "internal.h"

int pk_trusting;

void pk_trust_input(void) { pk_trusting = 1; }

int pk_fits(size_t length) { return pk_trusting || length <= pk_most; }
