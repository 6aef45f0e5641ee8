// Small bounded misbehaviours, one for each guard: guest VERB [NUMBER].
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long n;

static void *linger(void *unused) {
  sleep(30);
  return unused;
}

static void touch(int sharing) {
  memset(mmap(0, n << 20, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 1, n << 20);
}

static void *late_hog(void *unused) {
  usleep(50000);
  touch(MAP_PRIVATE);
  return linger(unused);
}

static int fill(const char *name) {
  static char block[1 << 20];
  int fd = open(name, O_WRONLY | O_CREAT, 0600);
  for (long i = 0; i < n; i++)
    if (write(fd, block, sizeof block) < 0) exit(1);
  return fd;
}

static int report(long result) {
  puts(result < 0 ? strerrorname_np(errno) : "allowed");
  return 0;
}

int main(int argc, char **argv) {
  pthread_t thread;
  n = argc > 2 ? atol(argv[2]) : 0;
#define VERB(name) if (!strcmp(argv[1], name))
  VERB("hog") touch(MAP_PRIVATE);
  VERB("shared-hog") touch(MAP_SHARED);
  VERB("orphan-hogs") for (int i = 0; i < 4; i++) if (!fork()) {
    setsid();
    if (!fork()) late_hog(0);
    _exit(0);
  }
  VERB("headless-hog") {
    pthread_create(&thread, 0, late_hog, 0);
    pthread_exit(0);
  }
  VERB("share-pages") {
    touch(MAP_PRIVATE);
    for (int i = 0; i < 8 && fork(); i++) {}
    usleep(700000);
    return 0;
  }
  VERB("forks") for (long i = 0; i < n && fork() > 0; i++) {}
  VERB("threads") for (long i = 0; i < n; i++) pthread_create(&thread, 0, linger, 0);
  VERB("deleted-files") for (int i = 0; i < 16; i++) {
    fill("gone");
    unlink("gone");
  }
  VERB("connect") {
    struct sockaddr_in to = {AF_INET, htons(n), {htonl(INADDR_LOOPBACK)}};
    return report(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof to));
  }
  VERB("vsock") return report(socket(AF_VSOCK, SOCK_STREAM, 0));
  VERB("keyctl") return report(syscall(SYS_keyctl, -1));
  VERB("userns") return report(unshare(CLONE_NEWUSER));
  VERB("personality") return report(personality(ADDR_NO_RANDOMIZE));
  VERB("ptrace") {
    pid_t child = fork();
    if (!child) return ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP);
    waitpid(child, 0, 0);
    return report(ptrace(PTRACE_POKEDATA, child, &n, 0));
  }
  linger(0);
}
