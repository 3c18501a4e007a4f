"""How long a build of RCCL would take for more targets on more cores, from the times of clang's jobs for one target."""

import csv
import heapq
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Source:
    """Seconds for one target's pass, and for the jobs that run once."""

    device: float = 0
    host: float = 0


@dataclass
class Build:
    sources: list[Source]
    device_link: float
    # Configuring, the host's link and installing.
    serial: float


def read_jobs(report: Iterable[str], outside_ninja: float) -> Build:
    """`report` is clang's CC_PRINT_PROC_STAT_FILE: each job's program, its driver's output, and microseconds."""
    sources: dict[str, Source] = {}
    device_link, serial = 0.0, outside_ninja
    for program, output, microseconds, *_ in csv.reader(report):
        seconds = int(microseconds) / 1e6
        if output.startswith("librccl") and program == "lld":
            device_link += seconds
        elif output.startswith("librccl"):
            serial += seconds
        elif output in sources:
            sources[output].host += seconds
        elif output.startswith("CMakeFiles/rccl.dir/"):
            # The device pass is the first job for each object.
            sources[output] = Source(device=seconds)
    assert sources and device_link, "clang reported no device job"
    return Build(list(sources.values()), device_link, serial)


def span(tasks: Iterable[float], cores: int) -> float:
    """The longest tasks start first, each on the core that is free soonest."""
    ends = [0.0] * cores
    for seconds in sorted(tasks, reverse=True):
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def plain(build: Build, targets: int, cores: int) -> float:
    compiles = [source.device * targets + source.host for source in build.sources]
    return span(compiles, cores) + build.device_link * targets + build.serial


def side_by_side(build: Build, targets: int, cores: int) -> float:
    passes = [seconds for source in build.sources for seconds in [source.host, *[source.device] * targets]]
    return span(passes, cores) + span([build.device_link] * targets, cores) + build.serial
