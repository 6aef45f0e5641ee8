#include "../memo.h"

int main(void) { return memo_read((const unsigned char *)"", 0) != -1; }
