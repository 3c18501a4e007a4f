// Sends each run of a recipe's pure tools to rocbuild's launcher, which caches it. A build may name a
// tool by its full path, so PATH is of no use. The process is taken over as it starts.

#define _GNU_SOURCE
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool is_script(const char *program) {
  char start[3] = "";
  FILE *file = fopen(program, "re");
  bool has_start = file && fgets(start, sizeof start, file);
  if (file) fclose(file);
  return has_start && strcmp(start, "#!") == 0;
}

__attribute__((constructor)) static void redirect_pure_tool(int count, char **words) {
  // Each of the names has a slash before and after it.
  const char *names = getenv("ROCBUILD_PURE_TOOLS"), *launchers = getenv("ROCBUILD_LAUNCHERS");
  char *program = (char *)getauxval(AT_EXECFN), text[PATH_MAX];
  if (!names || !launchers || !program) return;
  const char *slash = strrchr(program, '/');
  snprintf(text, sizeof text, "/%s/", slash ? slash + 1 : program);
  if (!strstr(names, text)) return;

  // For a script this process is the interpreter, which has perhaps an option and then the script's path.
  int name = !is_script(program) ? 0 : count > 1 && strcmp(words[1], program) == 0 ? 1 : 2;
  if (name >= count) return;
  snprintf(text, sizeof text, "%s/pure-tool", launchers);
  char *launch[count + 2];
  launch[0] = text;
  launch[1] = program;
  memcpy(launch + 2, words + name + 1, (count - name) * sizeof *words);
  execv(text, launch);
}
