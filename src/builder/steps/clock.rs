//! Gives a build another date. Linux's namespaces cannot, so a small library is preloaded.

use super::{phase::Phase, step::Step};

/// The library to preload, at its path in the sandbox.
pub const LIBRARY: &str = "/tmp/clock.so";

/// The clock goes back, not forward: a wait until a future time would otherwise last for a year.
const SCRIPT: &str = r#"cc -shared -fPIC -x c -o "$1" - <<'END'
#include <sys/syscall.h>
long syscall(long, ...);
struct moment { long seconds, fraction; };
int clock_gettime(int clock, struct moment *now) {
  int status = syscall(SYS_clock_gettime, clock, now);
  if (status == 0 && (clock == 0 || clock == 5)) now->seconds -= 400 * 86400 + 3723;
  return status;
}
int gettimeofday(struct moment *now, void *zone) {
  if (now && clock_gettime(0, now) == 0) now->fraction /= 1000;
  return 0;
}
long time(long *result) {
  struct moment now;
  clock_gettime(0, &now);
  return result ? *result = now.seconds : now.seconds;
}
END"#;

pub fn compile_library() -> Step {
    let command = ["sh", "-ec", SCRIPT, "sh", LIBRARY];
    Step {
        phase: Phase::SetUp,
        command: command.map(String::from).to_vec(),
    }
}
