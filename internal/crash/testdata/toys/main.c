/* Runs one input, for builds without libFuzzer. */
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
	uint8_t data[64];
	FILE *input = fopen(argv[argc - 1], "rb");
	size_t size = fread(data, 1, sizeof data, input);
	fclose(input);
	return LLVMFuzzerTestOneInput(data, size);
}
