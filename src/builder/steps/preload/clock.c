// Gives a build another date, which Linux's namespaces cannot. The clock goes back, not forward: a
// wait until a future time would otherwise last for a year.

#include <sys/syscall.h>

// The headers' declarations of these functions differ between versions of the C library.
long syscall(long, ...);
struct moment {
  long seconds, fraction;
};
enum { REALTIME = 0, REALTIME_COARSE = 5 };

int clock_gettime(int clock, struct moment *now) {
  int status = syscall(SYS_clock_gettime, clock, now);
  if (status == 0 && (clock == REALTIME || clock == REALTIME_COARSE)) now->seconds -= 400 * 86400 + 3723;
  return status;
}

int gettimeofday(struct moment *now, void *zone) {
  (void)zone;
  if (now && clock_gettime(REALTIME, now) == 0) now->fraction /= 1000;
  return 0;
}

long time(long *result) {
  struct moment now;
  clock_gettime(REALTIME, &now);
  return result ? *result = now.seconds : now.seconds;
}
