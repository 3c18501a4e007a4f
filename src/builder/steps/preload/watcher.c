// Lists each path that a job of the compile cache looks at or changes, whether or not it exists.
// compile_cache/watch.rs reads the list. A record is a letter, the path's inode or 0, a space, the
// path and a NUL.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READ = 'r', LOOK = 's', RESOLVE = 'n', LIST = 'l', WRITE = 'w', CHANGE = 'c', UNKNOWN = 'x' };

// This comes before the call itself. If the path still has this inode when the job ends, the call
// has seen that one too.
static void note_at(int folder, char kind, const char *path) {
  const char *list = getenv("ROCBUILD_WATCH_LIST");
  if (!list || !path || !*path) return;
  if (folder != AT_FDCWD && *path != '/') kind = UNKNOWN, path = "opens a file by its folder's descriptor";
  int error = errno;
  struct stat status;
  unsigned long inode = syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 ? status.st_ino : 0;
  char record[PATH_MAX + 32];
  long length = snprintf(record, sizeof record, "%c%lu %s", kind, inode, path) + 1;
  // A descriptor that stayed open could be closed or replaced by the program.
  long file = syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC);
  // A list that lacks a path must not be used, and nothing is cached without a list.
  if (file < 0 || length > (long)sizeof record || write(file, record, length) != length) {
    syscall(SYS_unlinkat, AT_FDCWD, list, 0);
  }
  if (file >= 0) close(file);
  errno = error;
}

static void note(char kind, const char *path) { note_at(AT_FDCWD, kind, path); }

static char kind_of_open(int flags) {
  if (flags & O_DIRECTORY) return LIST;
  if ((flags & O_ACCMODE) == O_RDONLY) return READ;
  return flags & (O_TRUNC | O_EXCL) ? WRITE : CHANGE;
}

static char kind_of_fopen(const char *mode) {
  return *mode == 'w' ? WRITE : *mode == 'r' && !strchr(mode, '+') ? READ : CHANGE;
}

static char kind_of_stat(int flags) { return flags & AT_SYMLINK_NOFOLLOW ? RESOLVE : LOOK; }

// The C library searches PATH by calls that no preloaded library sees.
static void note_search(const char *program) {
  const char *folders = getenv("PATH");
  if (strchr(program, '/') || !folders) {
    note(LOOK, program);
    return;
  }
  for (const char *end = folders; *end; folders = end + 1) {
    end = strchrnul(folders, ':');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s", (int)(end - folders), folders, end == folders ? "" : "/", program);
    note(LOOK, path);
    if (syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0) return;
  }
}

// Nor is the loader seen. The preloaded libraries are rocbuild's, and change no output.
static int note_library(struct dl_phdr_info *library, size_t size, void *preloaded) {
  (void)size;
  if (strchr(library->dlpi_name, '/') && !strstr(preloaded, library->dlpi_name)) note(READ, library->dlpi_name);
  return 0;
}

__attribute__((constructor, destructor)) static void note_program(void) {
  char program[PATH_MAX] = "", *preloaded = getenv("LD_PRELOAD");
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
  note(READ, program);
  dl_iterate_phdr(note_library, preloaded ? preloaded : "");
}

// All these functions take and return only integers and pointers, which travel in the same registers.
// So one signature serves, whatever the C library's version declares.
typedef long Function(long a, long b, long c, long d, long e, long f);
#define WATCH(name, before, call) \
  Function watched_##name __asm__(#name); \
  long watched_##name(long a, long b, long c, long d, long e, long f) { \
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f; \
    before; \
    return call; \
  }
#define NEXT(name) ((Function *)dlsym(RTLD_NEXT, #name))
#define FORWARD(name, before) WATCH(name, before, NEXT(name)(a, b, c, d, e, f))
#define TEXT(argument) ((const char *)(argument))

// These go straight to the kernel. dlsym allocates memory, and an allocator may call them as it
// starts. Nor does dlsym find the functions that a C library keeps only for older programs.
#define OPEN(name, folder, path, flags, mode) \
  WATCH(name, note_at(folder, kind_of_open(flags), TEXT(path)), syscall(SYS_openat, folder, path, flags, mode))
#define STAT(name, folder, path, status, flags) \
  WATCH(name, note_at(folder, kind_of_stat(flags), TEXT(path)), syscall(SYS_newfstatat, folder, path, status, flags))
#define WITH_64(define, name, ...) define(name, __VA_ARGS__) define(name##64, __VA_ARGS__)

WITH_64(OPEN, open, AT_FDCWD, a, b, c)
WITH_64(OPEN, openat, a, b, c, d)
OPEN(__open_2, AT_FDCWD, a, b, 0)
OPEN(__open64_2, AT_FDCWD, a, b, 0)
OPEN(__openat_2, a, b, c, 0)
OPEN(__openat64_2, a, b, c, 0)
WITH_64(OPEN, creat, AT_FDCWD, a, O_WRONLY | O_CREAT | O_TRUNC, b)
WITH_64(STAT, stat, AT_FDCWD, a, b, 0)
WITH_64(STAT, __xstat, AT_FDCWD, b, c, 0)
WITH_64(STAT, lstat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW)
WITH_64(STAT, __lxstat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
WITH_64(STAT, fstatat, a, b, c, d)
WITH_64(STAT, __fxstatat, b, c, d, e)
WATCH(access, note(LOOK, TEXT(a)), syscall(SYS_faccessat, AT_FDCWD, a, b))
WATCH(readlink, note(RESOLVE, TEXT(a)), syscall(SYS_readlinkat, AT_FDCWD, a, b, c))
WATCH(execve, note(LOOK, TEXT(a)), syscall(SYS_execve, a, b, c))

// dlsym may find the oldest realpath, which cannot allocate its result.
WATCH(realpath, note(RESOLVE, TEXT(a)), NEXT(__realpath_chk)(a, b, PATH_MAX, 0, 0, 0))
FORWARD(__realpath_chk, note(RESOLVE, TEXT(a)))
FORWARD(__readlink_chk, note(RESOLVE, TEXT(a)))
FORWARD(readlinkat, note_at(a, RESOLVE, TEXT(b)))
FORWARD(statx, note_at(a, kind_of_stat(c), TEXT(b)))
FORWARD(faccessat, note_at(a, LOOK, TEXT(b)))
FORWARD(eaccess, note(LOOK, TEXT(a)))
FORWARD(euidaccess, note(LOOK, TEXT(a)))
FORWARD(opendir, note(LIST, TEXT(a)))
WITH_64(FORWARD, fopen, note(kind_of_fopen(TEXT(b)), TEXT(a)))
WITH_64(FORWARD, freopen, note(kind_of_fopen(TEXT(b)), TEXT(a)))
FORWARD(execv, note(LOOK, TEXT(a)))
FORWARD(execvp, note_search(TEXT(a)))
FORWARD(posix_spawnp, note_search(TEXT(b)))

FORWARD(rename, note(CHANGE, TEXT(b)))
FORWARD(renameat, note_at(c, CHANGE, TEXT(d)))
FORWARD(renameat2, note_at(c, CHANGE, TEXT(d)))
FORWARD(link, note(CHANGE, TEXT(b)))
FORWARD(linkat, note_at(c, CHANGE, TEXT(d)))
FORWARD(symlink, note(CHANGE, TEXT(b)))
FORWARD(symlinkat, note_at(b, CHANGE, TEXT(c)))
FORWARD(remove, note(CHANGE, TEXT(a)))
FORWARD(unlink, note(CHANGE, TEXT(a)))
FORWARD(unlinkat, note_at(a, CHANGE, TEXT(b)))
FORWARD(mkdir, note(CHANGE, TEXT(a)))
FORWARD(mkdirat, note_at(a, CHANGE, TEXT(b)))
FORWARD(rmdir, note(CHANGE, TEXT(a)))
FORWARD(chmod, note(CHANGE, TEXT(a)))
FORWARD(fchmodat, note_at(a, CHANGE, TEXT(b)))

FORWARD(chdir, note(UNKNOWN, "changes its folder"))
FORWARD(fchdir, note(UNKNOWN, "changes its folder"))
// Clang asks for the local time only for __DATE__ and its like, and not if it has SOURCE_DATE_EPOCH.
FORWARD(localtime, note(UNKNOWN, "asks for the date"))
FORWARD(localtime_r, note(UNKNOWN, "asks for the date"))
