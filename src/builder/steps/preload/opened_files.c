// Lists the files that a job of clang opens for reading, so that the compile cache can tell whether
// a key covers them all. LLVM opens every file through `open`.

#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void record(const char *path) {
  const char *list = getenv("ROCBUILD_OPENED_FILES");
  if (!list) return;
  long file = syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC);
  long length = strlen(path) + 1;
  // A list that lacks a file must not be used, and nothing is cached without a list.
  if (file < 0 || write(file, path, length) != length) unlink(list);
  if (file >= 0) close(file);
}

// This library is preloaded last, so only the C library's own `open` is passed over. dlsym could
// find that one, but it allocates memory, and an allocator may open files while it starts.
int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  int file = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (file >= 0 && (flags & O_ACCMODE) == O_RDONLY) record(path);
  return file;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
