/* Runs a driver on each input in a fresh child, and tells anvil what happened.
 *
 * A driver can print anything, so nothing printed counts. Messages go to a descriptor of their
 * own, each marked with a key that is read before any other code runs, and the sanitizer's
 * report is taken from inside the sanitizer. A message is: key, kind, length, newline, text.
 *
 * usage: run SECONDS MEGABYTES PER_CHILD KEEP_OUTPUT INPUT... [-- ARGUMENT...]
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
WEAK int LLVMFuzzerTestOneInput(const uint8_t *, size_t);
WEAK int LLVMFuzzerInitialize(int *, char ***);
WEAK int anvil_driver_main(int, char **, char **);
WEAK void *__asan_region_is_poisoned(void *, size_t);
WEAK size_t __asan_get_free_stack(void *, void **, size_t, int *);

enum { KEY_SIZE = 32, MOST_EVENTS = 50000, MOST_OUTPUT = 1 << 20 };
static char key[KEY_SIZE + 1];
static int channel = -1;

/* Raw system calls: these run inside the sanitizer's report, where its interceptors must not. */
static void send(const char *kind, const char *text, size_t size) {
  char head[96], digits[24];
  size_t n = 0, d = 0;
  for (const char *p = key; *p; p++) head[n++] = *p;
  while (*kind) head[n++] = *kind++;
  head[n++] = ' ';
  size_t rest = size;
  do digits[d++] = (char)('0' + rest % 10); while (rest /= 10);
  while (d) head[n++] = digits[--d];
  head[n++] = '\n';
  struct iovec parts[] = {{head, n}, {(void *)text, size}};
  syscall(SYS_writev, channel, parts, 2);
}

static void sendf(const char *kind, const char *format, ...) {
  char text[1024];
  va_list args;
  va_start(args, format);
  int n = vsnprintf(text, sizeof text, format, args);
  va_end(args);
  send(kind, text, n < (int)sizeof text ? (size_t)n : sizeof text - 1);
}

static void send_tail(const char *kind, int fd, char *buffer, long size) {
  long end = syscall(SYS_lseek, fd, 0L, SEEK_END);
  long n = syscall(SYS_pread64, fd, buffer, size, end > size ? end - size : 0L);
  if (n > 0) send(kind, buffer, (size_t)n);
}

__attribute__((constructor(101))) static void open_channel(void) {
  if (read(0, key, KEY_SIZE) != KEY_SIZE) _exit(120);
  channel = fcntl(1, F_DUPFD_CLOEXEC, 200);
  dup2(2, 1);
}

void __sanitizer_on_print(const char *text) {
  size_t n = 0;
  while (text[n]) n++;
  send("report", text, n);
}

/* libc words a failed assertion on stderr, just before the abort that the sanitizer sees. */
void __asan_on_error(void) {
  static char said[2048];
  send_tail("said", 2, said, sizeof said);
}

static long long now_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000LL + t.tv_nsec / 1000000;
}

/* ---- What the driver passes in; called by the guards around public functions. ---- */

static int logging(void) {
  static int events;
  int n = __atomic_add_fetch(&events, 1, __ATOMIC_RELAXED);
  if (n == MOST_EVENTS) send("too-many-calls", "", 0);
  if (n > MOST_EVENTS) __atomic_store_n(&events, MOST_EVENTS, __ATOMIC_RELAXED);
  return n < MOST_EVENTS;
}

static size_t usable(const void *p, size_t size) {
  unsigned char resident;
  uintptr_t page = (uintptr_t)p & ~((uintptr_t)getpagesize() - 1);
  if (!p || syscall(SYS_mincore, page, 1, &resident) != 0) return 0;
  if (!__asan_region_is_poisoned) return size;
  for (size_t done = 0; done < size; done += 1 << 20) {
    size_t step = size - done < 1 << 20 ? size - done : 1 << 20;
    char *bad = __asan_region_is_poisoned((char *)p + done, step);
    if (bad) return (size_t)(bad - (const char *)p);
    if (done >> 33) return done;
  }
  return size;
}

static void send_pointer(const char *kind, const char *param, const void *p, long long size, int writable) {
  void *frame;
  int thread;
  int freed = p && __asan_get_free_stack && !usable(p, 1) && __asan_get_free_stack((void *)p, &frame, 1, &thread);
  sendf(kind, "%lu %lld %zu %d %d %s", (unsigned long)p, size, usable(p, size > 0 ? (size_t)size : 1), writable, freed, param);
}

enum { BLOCKS = 1 << 12, SITES = 1 << 10, MOST_CONTENT = 256 };
static __thread int depth;
static __thread char *stack_top; /* of the main thread alone */
/* Addresses are kept inverted, or the leak checker would take them for references. */
static struct block { uintptr_t start, size; } blocks[BLOCKS];
static uintptr_t stores[SITES];

static struct block *block_at(const volatile void *p) { return &blocks[((uintptr_t)p >> 4) % (BLOCKS - 3)]; }

/* Remembers blocks that the library allocates. A collision only forgets one. */
void __sanitizer_malloc_hook(const volatile void *p, size_t size) {
  struct block *b = block_at(p);
  if (depth > 0) *b = (struct block){~(uintptr_t)p, size};
  else if (b->start == ~(uintptr_t)p) *b = (struct block){0};
}

/* Called before each of the driver's own writes through a pointer, with its number and address. */
void anvil_store(unsigned site, void *p) { stores[site % SITES] = ~(uintptr_t)p; }

static int altered(const void *p) {
  struct block b = *block_at(p);
  for (int i = 0; p && b.start == ~(uintptr_t)p && i < SITES; i++)
    if (~stores[i] - (uintptr_t)p < b.size) return 1;
  return 0;
}

/* Called as a callback returns that was given a buffer and its size. Either number may be an int. */
void anvil_answer(int room, int count) {
  if (room > 0 && count > room && logging()) send("overfed", "", 0);
}

void anvil_enter(const char *function) {
  depth++;
  if (!logging()) return;
  sendf("enter", "%lld %s", now_ms(), function);
  if (stack_top && stack_top - (char *)__builtin_frame_address(0) > 4 << 20) send("deep-stack", "", 0);
}

void anvil_leave(void) {
  depth--;
  if (logging()) send("leave", "", 0);
}

void anvil_returned(long long value) {
  if (logging()) sendf("returned", "%lld", value);
}

void anvil_number(const char *param, long long value) {
  if (logging()) sendf("number", "0 %lld 0 0 0 %s", value, param);
}

void anvil_span(const char *param, const void *p, long long count, unsigned long element_size, int writable) {
  long long size;
  if (__builtin_mul_overflow(count, element_size, &size)) size = INT64_MAX;
  if (logging()) send_pointer("span", param, p, size, writable);
}

void anvil_object(const char *param, const void *p, unsigned long size) {
  if (!logging()) return;
  send_pointer("object", param, p, (long long)size, 0);
  if (altered(p)) send("altered", "", 0);
  size_t content = usable(p, size < MOST_CONTENT ? size : MOST_CONTENT);
  if (content > sizeof p) send("content", p, content);
}

/* A string's size counts its terminator, so one that has none shows as a byte short. */
void anvil_string(const char *param, const char *p, int writable) {
  if (!logging()) return;
  size_t n = 0;
  for (size_t room; (room = usable(p + n, 256)) > 0;) {
    while (room && p[n]) n++, room--;
    if (room) break;
  }
  send_pointer("string", param, p, (long long)n + 1, writable);
}

/* ---- One child for each input. ---- */

static struct sigaction sanitizer_on_segv;

/* After a call to where no code is, there is no stack to unwind. Step back to the call. */
static void on_segv(int number, siginfo_t *info, void *context) {
  mcontext_t *m = &((ucontext_t *)context)->uc_mcontext;
#if defined __x86_64__
  if ((void *)m->gregs[REG_RIP] == info->si_addr) {
    m->gregs[REG_RIP] = *(greg_t *)m->gregs[REG_RSP] - 1;
    m->gregs[REG_RSP] += 8;
    send("jumped", "", 0);
  }
#elif defined __aarch64__
  if ((void *)m->pc == info->si_addr) {
    m->pc = m->regs[30] - 4;
    send("jumped", "", 0);
  }
#endif
  sanitizer_on_segv.sa_sigaction(number, info, context);
}

static void watch_jumps(void) {
  sigaction(SIGSEGV, NULL, &sanitizer_on_segv);
  struct sigaction ours = sanitizer_on_segv;
  ours.sa_sigaction = on_segv;
  if (ours.sa_flags & SA_SIGINFO) sigaction(SIGSEGV, &ours, NULL);
}

static void run_entry_point(const char *path) {
  struct stat info;
  FILE *f = fopen(path, "rb");
  if (!f || fstat(fileno(f), &info) != 0) sendf("broken", "cannot read %s", path), _exit(121);
  size_t size = (size_t)info.st_size;
  uint8_t *data = malloc(size); /* exactly sized, so that one byte too far shows */
  if (fread(data, 1, size, f) != size) sendf("broken", "cannot read %s", path), _exit(121);
  fclose(f);
  LLVMFuzzerTestOneInput(data, size);
  free(data);
}

static int run_main(char *name, char *path, char **arguments) {
  static char *argv[256];
  int argc = 0;
  argv[argc++] = name;
  for (; *arguments && argc < 255; arguments++) {
    char *at = strstr(*arguments, "{input}");
    argv[argc] = *arguments;
    if (at && asprintf(&argv[argc], "%.*s%s%s", (int)(at - *arguments), *arguments, path, at + 7) < 0) _exit(121);
    argc++;
  }
  return anvil_driver_main(argc, argv, environ);
}

static long resident_mb(pid_t pid) {
  char path[64];
  long size = 0, pages = 0;
  snprintf(path, sizeof path, "/proc/%d/statm", pid);
  FILE *f = fopen(path, "r");
  if (f && fscanf(f, "%ld %ld", &size, &pages) != 2) pages = 0;
  if (f) fclose(f);
  return pages * getpagesize() >> 20;
}

/* A child past a limit is aborted, not killed, so that the sanitizer shows where it was. */
static int watch(pid_t child, const sigset_t *ended, long seconds, long megabytes) {
  long long started = now_ms(), aborted = 0;
  int status;
  while (waitpid(child, &status, WNOHANG) != child) {
    if (sigtimedwait(ended, NULL, &(struct timespec){0, 20000000}) > 0) continue;
    const char *limit = now_ms() - started > seconds * 1000 ? "time" : resident_mb(child) > megabytes ? "memory" : NULL;
    if (limit && !aborted) {
      sendf("limit", "%lld %s", aborted = now_ms(), limit);
      kill(child, SIGABRT);
    } else if (aborted && now_ms() - aborted > 3000) {
      kill(child, SIGKILL);
    }
  }
  kill(-child, SIGKILL);
  return status;
}

int main(int argc, char **argv) {
  long seconds = atol(argv[1]), megabytes = atol(argv[2]), per_child = atol(argv[3]), keep_output = atol(argv[4]);
  int last = 5;
  stack_top = __builtin_frame_address(0);
  watch_jumps();
  while (last < argc && strcmp(argv[last], "--") != 0) last++;
  char **arguments = argv + last + (last < argc);
  if (!anvil_driver_main && LLVMFuzzerInitialize) {
    int count = 1;
    char **words = (char *[]){argv[0], NULL};
    LLVMFuzzerInitialize(&count, &words);
  }
  sigset_t ended, before;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  sigprocmask(SIG_BLOCK, &ended, &before);
  for (int i = 5; i < last; i += per_child) {
    int out = memfd_create("out", 0), err = memfd_create("err", 0);
    fflush(NULL);
    send("begin", "", 0);
    pid_t child = fork();
    if (child < 0) return 122;
    if (child == 0) {
      setpgid(0, 0);
      sigprocmask(SIG_SETMASK, &before, NULL);
      signal(SIGXFSZ, SIG_IGN);
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 << 20, 64 << 20});
      dup2(open(argv[i], O_RDONLY | O_CLOEXEC), 0), dup2(out, 1), dup2(err, 2);
      if (anvil_driver_main) exit(run_main(argv[0], argv[i], arguments));
      for (int k = i; k < last && k < i + per_child; k++) run_entry_point(argv[k]);
      exit(0);
    }
    int status = watch(child, &ended, seconds, megabytes);
    if (keep_output) {
      static char output[MOST_OUTPUT];
      send_tail("stdout", out, output, sizeof output);
      send_tail("stderr", err, output, 2048);
    }
    close(out), close(err);
    sendf("end", "%d %d", WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
  _exit(0);
}

/* Lets the same watcher run a stock program, and tell a real signal from an exit code. */
#ifdef ANVIL_EXEC
int anvil_driver_main(int argc, char **argv, char **envp) {
  signal(SIGXFSZ, SIG_DFL);
  execve(argv[1], argv + 1, envp);
  sendf("broken", "cannot start %s: %m", argv[1]);
  return 127;
}
#endif
