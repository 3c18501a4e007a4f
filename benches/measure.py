"""Timing, and the report that all benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass
class Cost:
    wall: float
    cpu: float
    peak_mib: float
    output: str


def run(command: Command) -> Cost:
    """What a command and its descendants took. If it fails, the benchmark ends."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            sys.exit(f"{output.read()[-2000:]}{errors.read()[-4000:]}\nfailed: {command}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def report(work: str, ours: float, theirs: float, target: float) -> None:
    ratio = ours / theirs
    verdict = "met" if ratio <= target else "MISSED"
    print(f"{work}: {ours:.4g} s against {theirs:.4g} s, ratio {ratio:.3f}; target {target}: {verdict}", flush=True)


def remove(path: Path) -> None:
    """Stores are read-only."""
    if path.exists():
        run(["chmod", "-R", "u+w", path])
        run(["rm", "-rf", path])
