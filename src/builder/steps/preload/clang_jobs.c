// Sends a clang driver's compiles to rocbuild's launcher, which caches them, and runs those of HIP
// side by side. The driver finds no compiler through COMPILER_PATH, as it does its linker.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Whether the job is `-cc1`, and has `option`. If there is a `value`, it must follow the option.
static bool compiles_with(char *const words[], const char *option, const char *value) {
  if (!words[0] || !words[1] || strcmp(words[1], "-cc1") != 0) return false;
  for (size_t i = 2; words[i] && words[i + 1]; i++) {
    if (strcmp(words[i], option) == 0 && (!value || strcmp(words[i + 1], value) == 0)) return true;
  }
  return false;
}

static bool is_in(const char *folder, const char *program) {
  return strncmp(program, folder, strlen(folder)) == 0 && program[strlen(folder)] == '/';
}

int posix_spawn(pid_t *child, const char *program, const posix_spawn_file_actions_t *redirections,
                const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {
  // Once a HIP compile may be waiting, each later job must reach a launcher, since it may need the result.
  static bool has_compiled_hip;
  if (!redirections && compiles_with(words, "-x", "hip")) has_compiled_hip = true;
  bool is_wanted = has_compiled_hip || (!redirections && compiles_with(words, "-o", NULL));

  const char *launchers = getenv("ROCBUILD_LAUNCHERS");
  if (!is_wanted || !launchers || is_in(launchers, program)) {
    // Before glibc 2.36, dlsym finds an older version, which hands unknown files to a shell.
    __typeof__(posix_spawn) *next = dlvsym(RTLD_NEXT, "posix_spawn", "GLIBC_2.15");
    if (!next) next = dlsym(RTLD_NEXT, "posix_spawn");
    return next(child, program, redirections, attributes, words, variables);
  }

  char launcher[PATH_MAX];
  snprintf(launcher, sizeof launcher, "%s/clang-job", launchers);
  size_t count = 1;
  while (words[count]) count++;
  char *launch[count + 2];
  launch[0] = launcher;
  launch[1] = (char *)program;
  memcpy(launch + 2, words + 1, count * sizeof *words);
  return posix_spawn(child, launcher, redirections, attributes, launch, variables);
}
