/* Runs a command, and kills it just before its Nth rename, link or sync, counted over all its threads.
   Exits with 137 then, and otherwise as the command does. Usage: kill-at N COMMAND... */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int counts(unsigned long long call) {
  static const unsigned long long calls[] = {SYS_rename, SYS_renameat, SYS_renameat2, SYS_link,  SYS_linkat,
                                             SYS_symlink, SYS_symlinkat, SYS_fsync,    SYS_fdatasync, SYS_syncfs};
  for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++)
    if (calls[i] == call) return 1;
  return 0;
}

int main(int count, char **words) {
  if (count < 3) return 2;
  int left = atoi(words[1]), status;
  pid_t command = fork(), thread;
  if (command == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execvp(words[2], words + 2);
    _exit(127);
  }
  waitpid(command, &status, 0);
  if (ptrace(PTRACE_SETOPTIONS, command, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)) return 127;
  ptrace(PTRACE_SYSCALL, command, 0, 0);
  while ((thread = waitpid(-1, &status, __WALL)) > 0) {
    if (!WIFSTOPPED(status)) {
      if (thread == command) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      continue;
    }
    int signal = WSTOPSIG(status);
    struct __ptrace_syscall_info info;
    if (signal == (SIGTRAP | 0x80) && ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) > 0 &&
        info.op == PTRACE_SYSCALL_INFO_ENTRY && counts(info.entry.nr) && --left == 0)
      kill(command, SIGKILL);
    int is_tracers_own = (signal & 0x7f) == SIGTRAP || signal == SIGSTOP;
    ptrace(PTRACE_SYSCALL, thread, 0, is_tracers_own ? 0 : signal);
  }
  return 127;
}
