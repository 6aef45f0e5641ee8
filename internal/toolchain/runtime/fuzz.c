/* Sits between libFuzzer and a driver. Undefined behaviour does not stop the run, since a wrapped
 * product is often the way to a memory fault; its input is saved here instead. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((weak)) int anvil_driver_entry(const uint8_t *, size_t);
__attribute__((weak)) int anvil_driver_main(int, char **, char **);

static const uint8_t *current;
static size_t current_size;
static jmp_buf exited;

void __ubsan_on_report(void) {
  static int saved;
  char path[64];
  if (!current || saved >= 200) return;
  snprintf(path, sizeof path, "/artifacts/undefined-%d", saved++);
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (write(fd, current, current_size) < 0) unlink(path);
  close(fd);
}

/* A driver with a main calls this in place of exit. */
void anvil_driver_exit(int status) { longjmp(exited, 1); }

static void run_main(const uint8_t *data, size_t size) {
  static int fd;
  static char path[32];
  if (!fd) snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
  if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size) return;
  optind = 1;
  if (!setjmp(exited)) anvil_driver_main(2, (char *[]){"driver", path, NULL}, environ);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0; /* libFuzzer starts with it, so a fault there would block all others */
  current = data, current_size = size;
  if (anvil_driver_main) run_main(data, size);
  else anvil_driver_entry(data, size);
  current = NULL;
  return 0;
}
