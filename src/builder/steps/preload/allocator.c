// A faster malloc for clang and lld: blocks of one size lie together, on huge pages. Every other
// program gets the allocator that it would have had. Freed blocks are reused, but never merged.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define REGION ((size_t)32 << 30)
#define HUGE_PAGE ((size_t)2 << 20)
// A chunk holds blocks of one size class.
#define CHUNK ((size_t)64 << 10)
// Classes go up in steps to SMALL bytes, and then double up to LARGEST.
#define STEP 16
#define SMALL 1024
#define DOUBLINGS 10
#define LARGEST ((size_t)SMALL << DOUBLINGS)

// Null in other programs.
static char *region;
static size_t region_used;
static uint8_t chunk_classes[REGION / CHUNK];

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
  // Each freed block holds the address of the next.
  void *freed;
  char *unused, *end;
} pools[SMALL / STEP + DOUBLINGS + 1];

// The functions that these hide.
static struct {
  __typeof__(malloc) *malloc;
  __typeof__(free) *free;
  __typeof__(realloc) *realloc;
  __typeof__(aligned_alloc) *aligned_alloc;
  __typeof__(posix_memalign) *posix_memalign;
  __typeof__(malloc_usable_size) *malloc_usable_size;
} hidden;

#define FIND(name) hidden.name = dlsym(RTLD_NEXT, #name)
#define NEXT(name) (hidden.name ? hidden.name : (find_hidden(), hidden.name))

// All at the first call: a later dlsym would free, and so lose, a message that dlerror holds.
static void find_hidden(void) {
  FIND(malloc);
  FIND(free);
  FIND(realloc);
  FIND(aligned_alloc);
  FIND(posix_memalign);
  FIND(malloc_usable_size);
}

static bool is_clang_or_lld(void) {
  char path[PATH_MAX] = "";
  if (readlink("/proc/self/exe", path, sizeof path - 1) < 0) return false;
  const char *name = basename(path);
  return strncmp(name, "clang", 5) == 0 || strcmp(name, "lld") == 0;
}

__attribute__((constructor)) static void reserve_region(void) {
  // Under `ulimit -v`, unused addresses would take the room of real memory.
  struct rlimit limit;
  if (!is_clang_or_lld() || getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  char *start = mmap(NULL, REGION + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return;
  region = start + -(uintptr_t)start % HUGE_PAGE;
  madvise(region, REGION, MADV_HUGEPAGE);
}

static size_t class_of(size_t size) {
  if (size <= SMALL) return (size + STEP - 1) / STEP;
  return SMALL / STEP + 64 - __builtin_clzl((size - 1) / SMALL);
}

static size_t size_of(size_t class) {
  return class <= SMALL / STEP ? class * STEP : (size_t)SMALL << (class - SMALL / STEP);
}

static bool is_ours(void *block) { return region && (uintptr_t)block - (uintptr_t)region < REGION; }

static size_t class_at(void *block) { return chunk_classes[((char *)block - region) / CHUNK]; }

static bool refill(size_t class) {
  size_t length = size_of(class) > CHUNK ? size_of(class) : CHUNK;
  size_t start = __atomic_fetch_add(&region_used, length, __ATOMIC_RELAXED);
  size_t whole_pages = (start + length + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  if (whole_pages > REGION) return false;
  if (mprotect(region + start, whole_pages - start, PROT_READ | PROT_WRITE) != 0) return false;
  chunk_classes[start / CHUNK] = class;
  pools[class].unused = region + start;
  pools[class].end = region + start + length / size_of(class) * size_of(class);
  return true;
}

void *malloc(size_t size) {
  if (!region || size == 0 || size > LARGEST) return NEXT(malloc)(size);
  size_t class = class_of(size);
  void *block = pools[class].freed;
  if (block) {
    pools[class].freed = *(void **)block;
    return block;
  }
  if (pools[class].unused == pools[class].end && !refill(class)) return NEXT(malloc)(size);
  block = pools[class].unused;
  pools[class].unused += size_of(class);
  return block;
}

void free(void *block) {
  if (is_ours(block)) {
    size_t class = class_at(block);
    *(void **)block = pools[class].freed;
    pools[class].freed = block;
  } else if (block) {
    NEXT(free)(block);
  }
}

void *realloc(void *block, size_t size) {
  if (!is_ours(block)) return NEXT(realloc)(block, size);
  size_t held = size_of(class_at(block));
  if (size <= held) return block;
  void *larger = malloc(size);
  if (larger) {
    memcpy(larger, block, held);
    free(block);
  }
  return larger;
}

// C++'s aligned `new`, which LLVM uses for its tables and slabs, calls one of these two.
void *aligned_alloc(size_t alignment, size_t size) {
  return region && alignment <= STEP ? malloc(size) : NEXT(aligned_alloc)(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  if (region && alignment <= STEP && (*block = malloc(size))) return 0;
  return NEXT(posix_memalign)(block, alignment, size);
}

size_t malloc_usable_size(void *block) {
  return is_ours(block) ? size_of(class_at(block)) : NEXT(malloc_usable_size)(block);
}
