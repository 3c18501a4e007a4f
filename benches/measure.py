"""Timing, and the report that all benchmarks share."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# Work that runs in turns has a clock of its own.
clock: Callable[[], float] = time.perf_counter


@dataclass
class Cost:
    wall: float
    cpu: float
    peak_mib: float
    output: str


def run(command: Command) -> Cost:
    """What a command and its descendants took. If it fails, the benchmark ends."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = clock()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall = clock() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            sys.exit(f"{output.read()[-2000:]}{errors.read()[-4000:]}\nfailed: {command}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def timed_lines(command: Command) -> list[tuple[float, str]]:
    """Each line that a command prints, with the seconds since its start. If it fails, the benchmark ends."""
    started = clock()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=subprocess.STDOUT, text=True) as child:
        assert child.stdout
        lines = [(clock() - started, line.rstrip("\n")) for line in child.stdout]
    if child.returncode != 0:
        sys.exit("\n".join([*(line for _, line in lines[-40:]), f"failed: {command}"]))
    return lines


def report(work: str, ours: float, theirs: float) -> None:
    print(f"{work}: {ours:.4g} s against {theirs:.4g} s, ratio {ours / theirs:.3f}", flush=True)


def remove(path: Path) -> None:
    """Stores are read-only. Files keep their modes, since they may be hard links into a store that stays."""
    if path.exists():
        run(["find", path, "-type", "d", "-exec", "chmod", "u+w", "{}", "+"])
        run(["rm", "-rf", path])


@contextlib.contextmanager
def work_folder() -> Iterator[Path]:
    work = Path(tempfile.mkdtemp())
    try:
        yield work
    finally:
        remove(work)
