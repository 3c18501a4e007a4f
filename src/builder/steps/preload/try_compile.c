// Gives the folder of CMake's try_compile the first free number in place of a random name. CMake
// deletes that folder after each check, so a check has the same paths in every build.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *mkdtemp(char *pattern) {
  const char *name = strstr(pattern, "/CMakeScratch/");
  if (!name || strcmp(name, "/CMakeScratch/TryCompile-XXXXXX") != 0) {
    __typeof__(mkdtemp) *next = dlsym(RTLD_NEXT, "mkdtemp");
    return next(pattern);
  }
  char *digits = strrchr(pattern, '-') + 1;
  for (unsigned number = 0; number < 1000000; number++) {
    sprintf(digits, "%06u", number);
    if (mkdir(pattern, 0700) == 0) return pattern;
    if (errno != EEXIST) break;
  }
  return NULL;
}
