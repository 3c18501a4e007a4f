"""The real stack against plain CMake and Ninja at -j2. It takes about 40 minutes on an idle machine."""

import argparse
import difflib
import hashlib
import json
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import simulation
from measure import Command, Cost, remove, report, run

TARGET = "gfx90a"
MESSAGE, NEW_MESSAGE = "Init COMPLETE", "Init is complete"
# The rest of an installed library differs by its run path.
CODE = "for part in .hip_fatbin .text; do objcopy --dump-section $part=/dev/stdout {} /dev/null | sha256sum; done"
JOB_TIMES = "/tmp/job-times"


@dataclass
class PlainBuild:
    # The seconds that each command took.
    steps: dict[str, float]
    output: list[str]

    @property
    def wall(self) -> float:
        return sum(self.steps.values())


class Bench:
    def __init__(self, binary: Path, work: Path, flags: Command) -> None:
        self.work, self.root = work, work / "root"
        self.rocbuild: Command = [binary, "--root", self.root, "--sources", "debian", "-j2", *flags]

    def install(self, package: str, *flags: str) -> tuple[Cost, list[str]]:
        """What a whole install took, and what it built."""
        cost = run([*self.rocbuild, "install", package, "--json", *flags])
        return cost, json.loads(cost.output)["built"]

    def plain(self, package: str, first: str = "", then: str = "") -> PlainBuild:
        """Runs the package's own commands, with no jobserver, allocator or cache, between two scripts."""
        shell: Command = [*self.rocbuild, "shell", package, "--fresh"]
        listing = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
        steps = split_commands(listing.split("the build runs these commands:\n")[1])
        timed = [f"{{ time {{ {step}\n}} >&3 2>&3; }} 3>&2 2>&1" for step in steps]
        lines = run(
            [*shell, "--", "bash", "-ec", "\n".join(["TIMEFORMAT=%R", first, *timed, then])]
        ).output.splitlines()
        return PlainBuild(dict(zip(steps, map(float, lines))), lines[len(steps) :])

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


def stack(bench: Bench) -> None:
    sources = json.loads(run([*bench.rocbuild, "fetch", "rccl", "--json"]).output)["sources"]
    cold, built = bench.install("rccl", f"--timings={bench.work}/cold.html")
    print(f"built in {cold.wall:.0f} s: {' '.join(built)}", flush=True)
    ours = bench.code("librccl.so")
    (usage,) = (bench.root / "usage/rccl").iterdir()
    rccl_cold = json.loads(usage.read_text())["seconds"]

    patch = bench.work / "host.patch"
    write_patch(next(source["path"] for source in sources if source["name"] == "rccl"), patch)
    patched, rebuilt = bench.install("rccl", f"--with-patch=rccl={patch}")
    assert rebuilt == ["rccl"], rebuilt
    run(["grep", "-q", NEW_MESSAGE, bench.root / "environments/default/lib/librccl.so"])
    report("a patch to one line of host code, against RCCL's cold build", patched.wall, rccl_cold, 0.15)

    record_jobs = f"export CC_PRINT_PROC_STAT=1 CC_PRINT_PROC_STAT_FILE={JOB_TIMES}"
    rccl = bench.plain("rccl", record_jobs, CODE.format("../build/librccl.so") + f"; cat {JOB_TIMES}")
    (bench.work / "job-times.csv").write_text("\n".join(rccl.output[2:]))
    assert rccl.output[:2] == ours, "the code differs"
    print(f"RCCL alone: {rccl_cold:.0f} s against {rccl.wall:.0f} s", flush=True)
    below = sum(bench.plain(name).wall for name in built if name != "rccl")
    report("the baseline stack, cold", cold.wall, below + rccl.wall, 0.88)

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


def heavy_file(bench: Bench) -> None:
    bench.install("hip")
    run([*bench.rocbuild, "gc", "--keep", "1"])
    remove(bench.root / "links/heavy")
    ours, built = bench.install("heavy")
    assert built == ["heavy"], built
    plain = bench.plain("heavy", then=CODE.format("../build/libheavy.so"))
    assert plain.output == bench.code("libheavy.so"), "the code differs"
    report("one heavy file for two targets", ours.wall, plain.wall, 0.60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("work", type=Path, help="a new folder, which keeps the root and a chart")
    parser.add_argument("--heavy-only", action="store_true", help="only the heavy file; the folder may have a root")
    args = parser.parse_args()
    binary, work = args.rocbuild.resolve(), args.work.resolve()
    work.mkdir(exist_ok=args.heavy_only)
    if not args.heavy_only:
        stack(Bench(binary, work, ["--gpu", TARGET]))
    write_heavy_recipe(work / "recipes")
    heavy_file(Bench(binary, work, ["--gpu", f"{TARGET},gfx1100", "--recipes", work / "recipes"]))


if __name__ == "__main__":
    main()
