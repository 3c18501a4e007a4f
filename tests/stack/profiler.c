#include <stdint.h>
#include <stdio.h>

/* A stand-in for rocprofiler-sdk. rocprofiler-register hands it the runtimes' tables if it finds both functions. */
void *rocprofiler_configure(uint32_t version, const char *runtime, uint32_t priority, void *client) { return NULL; }

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
  if (count > 0 && tables[0]) printf("table %s\n", name);
  return 0;
}
