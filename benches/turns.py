"""Runs two pieces of work in turns, so that a machine whose speed drifts treats both alike.

Each has the whole machine for a second, while the other's processes are stopped and its clock stands still.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import measure

TURN_SECONDS = 1.0
FORK = multiprocessing.get_context("fork")

Result = TypeVar("Result")
Other = TypeVar("Other")


def descendants(top: int) -> set[int]:
    """With `top` itself. Sandboxes start sessions of their own, so no process group holds them all."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:
            parents[int(name)] = int(stat.read().rpartition(b")")[2].split()[1])
    found = {top}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def send(processes: set[int], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


class Side(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self.waited = FORK.RawValue("d", 0.0)
        self.results, sender = FORK.Pipe(duplex=False)

        def in_child() -> None:
            measure.clock = lambda: time.perf_counter() - self.waited.value
            sender.send(work())

        self.process = FORK.Process(target=in_child)
        self.process.start()
        sender.close()
        self.stopped: set[int] = set()
        self.pause()

    def running(self) -> set[int]:
        assert self.process.pid
        return descendants(self.process.pid) - self.stopped

    def pause(self) -> None:
        running = self.running()
        self.paused_at = time.perf_counter()
        # A process may have started another since it was listed.
        while running:
            send(running, signal.SIGSTOP)
            self.stopped |= running
            running = self.running()

    def kill(self) -> None:
        if self.process.is_alive():
            send(self.stopped | self.running(), signal.SIGKILL)

    def resume(self) -> None:
        if self.stopped:
            self.waited.value += time.perf_counter() - self.paused_at
            send(self.stopped, signal.SIGCONT)
            self.stopped = set()

    def take_turn(self) -> bool:
        """Returns whether the work has ended."""
        self.resume()
        if self.results.poll(TURN_SECONDS):
            return True
        self.pause()
        return False

    def result(self) -> Result:
        self.resume()
        try:
            result: Result = self.results.recv()
        except EOFError:
            sys.exit("one side of the comparison failed")
        self.process.join()
        return result


def in_turns(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """What each returns. Once one has ended, the other runs on alone."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    one, other = Side(first), Side(second)
    try:
        while not one.take_turn():
            if other.take_turn():
                ended_first = other.result()
                return one.result(), ended_first
        return one.result(), other.result()
    finally:
        # After a failure or an interrupt, nothing may stay stopped.
        one.kill()
        other.kill()
