#include <dlfcn.h>
#include <stdio.h>

/* Opens each library in turn, and prints the version that the last one reports. */
int main(int argc, char **argv) {
  void *library = NULL;
  for (int i = 1; i < argc; i++) {
    library = dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
  }
  int version = 0;
  int (*get_version)(int *) = (int (*)(int *))dlsym(library, "ncclGetVersion");
  if (!get_version || get_version(&version) != 0) return 1;
  printf("%d\n", version);
  return 0;
}
