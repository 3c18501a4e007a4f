"""The real stack against plain CMake and Ninja at -j2. It needs an idle machine."""

import argparse
import difflib
import hashlib
import json
import subprocess
import tarfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import simulation
from measure import Command, Cost, remove, report, run, timed_lines
from turns import in_turns

TARGET = "gfx90a"
MESSAGE, NEW_MESSAGE = "Init COMPLETE", "Init is complete"
# The rest of an installed library differs by its run path.
CODE = "for part in .hip_fatbin .text; do objcopy --dump-section $part=/dev/stdout {} /dev/null | sha256sum; done"
JOB_TIMES = "/tmp/job-times"
BETWEEN_STEPS = "<step>"


@dataclass
class PlainBuild:
    # The seconds that each command took.
    steps: dict[str, float]
    output: list[str]

    @property
    def wall(self) -> float:
        return sum(self.steps.values())


class Bench:
    def __init__(self, binary: Path, root: Path, flags: Command) -> None:
        self.root = root
        self.rocbuild: Command = [binary, "--root", self.root, "--sources", "debian", "-j2", *flags]

    def install(self, package: str, *flags: str) -> tuple[Cost, list[str]]:
        """What a whole install took, and what it built."""
        cost = run([*self.rocbuild, "install", package, "--json", *flags])
        return cost, json.loads(cost.output)["built"]

    def install_timed(self, package: str, *flags: str) -> tuple[float, dict[str, float]]:
        """The seconds until the install ended, and until each package was built."""
        lines = timed_lines([*self.rocbuild, "install", package, *flags])
        return lines[-1][0], {line.split()[1]: seconds for seconds, line in lines if line.startswith("built ")}

    def plain(self, package: str, first: str = "", then: str = "") -> PlainBuild:
        """Runs the package's own commands, with no jobserver, jemalloc or cache, between two scripts."""
        shell: Command = [*self.rocbuild, "shell", package, "--fresh"]
        listing = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
        steps = split_commands(listing.split("the build runs these commands:\n")[1])
        mark = f"echo '{BETWEEN_STEPS}'"
        # As in a build, the output goes to a file.
        logged = [f"{mark}; {{ {step}\n}} > /tmp/log 2>&1 || {{ tail /tmp/log; exit 1; }}" for step in steps]
        lines = timed_lines([*shell, "--", "bash", "-ec", "\n".join([first, *logged, mark, then])])
        marks = [number for number, (_, line) in enumerate(lines) if line == BETWEEN_STEPS]
        seconds = [lines[end][0] - lines[start][0] for start, end in pairwise(marks)]
        return PlainBuild(dict(zip(steps, seconds, strict=True)), [line for _, line in lines[marks[-1] + 1 :]])

    def code(self, library: str) -> list[str]:
        installed = self.root / "environments/default/lib" / library
        return run(["sh", "-ec", CODE.format('"$0"'), installed]).output.splitlines()


def split_commands(listing: str) -> list[str]:
    """A command ends with the first line that leaves no quote open."""
    commands, pending = [], ""
    for line in listing.splitlines(keepends=True):
        pending += line
        if subprocess.run(["bash", "-nc", pending], check=False, capture_output=True).returncode == 0:
            commands.append(pending.strip())
            pending = ""
    return commands


def write_patch(archive: str, patch: Path) -> None:
    with tarfile.open(archive) as tar:
        source = tar.extractfile(next(name for name in tar.getnames() if name.endswith("/src/init.cc")))
        assert source
        before = source.read().decode()
    lines = [text.splitlines(keepends=True) for text in [before, before.replace(MESSAGE, NEW_MESSAGE, 1)]]
    patch.write_text("".join(difflib.unified_diff(lines[0], lines[1], "a/src/init.cc", "b/src/init.cc")))


def plain_stack(bench: Bench, names: list[str]) -> dict[str, PlainBuild]:
    builds = {name: bench.plain(name) for name in names if name != "rccl"}
    record_jobs = f"export CC_PRINT_PROC_STAT=1 CC_PRINT_PROC_STAT_FILE={JOB_TIMES}"
    return builds | {
        "rccl": bench.plain("rccl", record_jobs, CODE.format("../build/librccl.so") + f"; cat {JOB_TIMES}")
    }


def stack(bench: Bench, other: Bench, work: Path) -> None:
    """`other` is the plain side's root, which holds what each package is built against."""
    remove(bench.root)
    sources = json.loads(run([*bench.rocbuild, "fetch", "rccl", "--json"]).output)["sources"]
    names = [
        package["name"] for package in json.loads(run([*bench.rocbuild, "plan", "rccl", "--json"]).output)["packages"]
    ]
    run([*other.rocbuild, "shell", "rccl", "--fresh", "--", "true"])

    ours, plain = in_turns(lambda: bench.install_timed("rccl"), lambda: plain_stack(other, names))
    cold, built = ours
    assert sorted(built) == sorted(names), built
    rccl = plain["rccl"]
    (work / "job-times.csv").write_text("\n".join(rccl.output[2:]))
    assert rccl.output[:2] == bench.code("librccl.so"), "the code differs"
    # RCCL needs all the others.
    rccl_cold = built["rccl"] - max(built[name] for name in names if name != "rccl")
    print(f"RCCL alone: {rccl_cold:.0f} s against {rccl.wall:.0f} s")
    report("the baseline stack, cold", cold, sum(build.wall for build in plain.values()))

    patch = work / "host.patch"
    write_patch(next(source["path"] for source in sources if source["name"] == "rccl"), patch)
    patched, rebuilt = bench.install("rccl", f"--with-patch=rccl={patch}")
    assert rebuilt == ["rccl"], rebuilt
    run(["grep", "-q", NEW_MESSAGE, bench.root / "environments/default/lib/librccl.so"])
    report("a patch to one line of host code, against RCCL's cold build", patched.wall, rccl_cold)

    outside_ninja = sum(seconds for step, seconds in rccl.steps.items() if not step.startswith("ninja"))
    build = simulation.read_jobs(rccl.output[2:], outside_ninja)
    print(f"simulated for this run: {simulation.plain(build, 1, 2):.0f} s, where {rccl.wall:.0f} s was measured")
    fast, slow = simulation.side_by_side(build, 10, 64), simulation.plain(build, 10, 64)
    print(f"simulated for ten targets on 64 cores: {fast:.0f} s against {slow:.0f} s, ratio {fast / slow:.3f}")


def write_heavy_recipe(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    archive = folder / "heavy.tar"
    run(["tar", "-cf", archive, "-C", Path(__file__).parent, "heavy"])
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    (folder / "heavy.toml").write_text(
        'package = { name = "heavy", summary = "A fixture", license = "MIT" }\n'
        f'versions.1.sources = [{{ url = "{archive.as_uri()}", sha256 = "{digest}" }}]\n'
        'depends.run = ["hip"]\ngpu = {}\n'
        'build = { system = "cmake", compiler = "{dep:hip}/bin/hipcc", flags = ["-DGPU_TARGETS={gpu_targets}"] }\n'
    )


def heavy_file(bench: Bench, other: Bench) -> None:
    run([*other.rocbuild, "shell", "heavy", "--fresh", "--", "true"])
    bench.install("hip")
    if (bench.root / "environments/default/lib/libheavy.so").exists():
        run([*bench.rocbuild, "uninstall", "heavy"])
    run([*bench.rocbuild, "gc", "--keep", "1"])
    remove(bench.root / "links/heavy")
    installed, plain = in_turns(
        lambda: bench.install("heavy"), lambda: other.plain("heavy", then=CODE.format("../build/libheavy.so"))
    )
    ours, built = installed
    assert built == ["heavy"], built
    assert plain.output == bench.code("libheavy.so"), "the code differs"
    report("one heavy file for two targets", ours.wall, plain.wall)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("work", type=Path, help="a folder for the roots `ours`, which is made anew, and `plain`")
    parser.add_argument("--heavy-only", action="store_true", help="only the heavy file, with the roots as they are")
    args = parser.parse_args()
    binary, work = args.rocbuild.resolve(), args.work.resolve()
    work.mkdir(exist_ok=True)

    def sides(*flags: str | Path) -> tuple[Bench, Bench]:
        return Bench(binary, work / "ours", flags), Bench(binary, work / "plain", flags)

    if not args.heavy_only:
        stack(*sides("--gpu", TARGET), work)
    write_heavy_recipe(work / "recipes")
    heavy_file(*sides("--gpu", f"{TARGET},gfx1100", "--recipes", work / "recipes"))


if __name__ == "__main__":
    main()
