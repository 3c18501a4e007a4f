"""The real stack at -j2: cold against plain CMake and Ninja, and patched against cold. It needs an idle machine."""

import argparse
import difflib
import hashlib
import json
import re
import subprocess
import tarfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import simulation
from measure import Command, Cost, remove, report, run, timed_lines
from turns import in_turns

TARGET = "gfx90a"
# The rest of an installed library differs by its run path.
CODE = "for part in .hip_fatbin .text; do objcopy --dump-section $part=/dev/stdout {} /dev/null | sha256sum; done"
JOB_TIMES = "/tmp/job-times"
BETWEEN_STEPS = "<step>"


@dataclass
class Edit:
    """A change to one line of a package's host code, which shows in its library."""

    package: str
    file: str
    old: str
    new: str
    library: str


RCCL = Edit("rccl", "src/init.cc", "Init COMPLETE", "Init is complete", "librccl.so")
HIP = Edit("hip", "hipamd/src/hip_context.cpp", "Direct Dispatch: %d", "Direct dispatch is %d", "libamdhip64.so")
NUMA = Edit("numactl", "libnuma.c", "Cannot parse cpumap", "Cannot read cpumap", "libnuma.so")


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
        self.binary, self.root, self.flags = binary, root, flags
        self.rocbuild: Command = [binary, "--root", self.root, "--sources", "debian", "-j2", *flags]

    def beside(self, name: str, *flags: str | Path) -> "Bench":
        """A new root that has only this one's toolchain and downloads."""
        root = self.root.with_name(name)
        remove(root)
        root.mkdir()
        run(["cp", "-al", *(self.root / part for part in ["rocbuild.json", "toolchains", "downloads"]), root])
        return Bench(self.binary, root, [*self.flags, *flags])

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


def write_patch(bench: Bench, edit: Edit, work: Path) -> str:
    """Returns the flag that applies the patch."""
    sources = json.loads(run([*bench.rocbuild, "fetch", edit.package, "--json"]).output)["sources"]
    with tarfile.open(next(source["path"] for source in sources if source["name"] == edit.package)) as tar:
        source = tar.extractfile(next(name for name in tar.getnames() if name.partition("/")[2] == edit.file))
        assert source
        before = source.read().decode()
    assert edit.old in before
    old, new = (text.splitlines(keepends=True) for text in [before, before.replace(edit.old, edit.new, 1)])
    patch = work / f"{edit.package}.patch"
    patch.write_text("".join(difflib.unified_diff(old, new, f"a/{edit.file}", f"b/{edit.file}")))
    return f"--with-patch={edit.package}={patch}"


def install_patched(bench: Bench, edit: Edit, patch: str) -> tuple[float, str]:
    """The seconds of the whole install, and the digest of the output."""
    cost, built = bench.install(edit.package, patch)
    assert built == [edit.package], built
    run(["grep", "-qF", edit.new, bench.root / "environments/default/lib" / edit.library])
    log = run([*bench.rocbuild, "log", edit.package]).output
    print(*re.findall(r"^(?:== .*|from the cache: .*)", log, re.MULTILINE), sep="; ")
    return cost.wall, Path(run([*bench.rocbuild, "path", edit.package, patch]).output.strip()).name


def patched_builds(bench: Bench, edit: Edit, cold: float, work: Path, in_new_root: bool) -> str:
    """`bench` has built the package in `cold` seconds. Returns the flag of the patch."""
    patch, name = write_patch(bench, edit, work), f"one line of {edit.package}"
    if in_new_root:
        remove(work / "team")
        run([*bench.rocbuild, "cache", "keygen", work / "team/key"])
        cache: Command = ["--cache", work / "team/cache"]
        run([*bench.rocbuild, "cache", "push", edit.package, "--compiles", "--key", work / "team/key.key", *cache])
    seconds, output = install_patched(bench, edit, patch)
    report(f"{name}, against its cold build", seconds, cold)
    if in_new_root:
        runner = bench.beside("runner", *cache, "--trust", work / "team/key.pub")
        seconds, same_output = install_patched(runner, edit, patch)
        assert same_output == output, "the new root got other bytes"
        report(f"{name} in a new root with the team's cache, against its cold build", seconds, cold)
    return patch


def reproduce(bench: Bench, edit: Edit, patch: str) -> None:
    run([*bench.rocbuild, "reproduce", edit.package, patch])
    print(f"reproduce confirms the bytes of the patched {edit.package}", flush=True)


def plain_stack(bench: Bench, names: list[str]) -> dict[str, PlainBuild]:
    builds = {name: bench.plain(name) for name in names if name != "rccl"}
    record_jobs = f"export CC_PRINT_PROC_STAT=1 CC_PRINT_PROC_STAT_FILE={JOB_TIMES}"
    return builds | {
        "rccl": bench.plain("rccl", record_jobs, CODE.format("../build/librccl.so") + f"; cat {JOB_TIMES}")
    }


def stack(bench: Bench, other: Bench, work: Path) -> None:
    """`other` is the plain side's root, which holds what each package is built against."""
    remove(bench.root)
    run([*bench.rocbuild, "fetch", "rccl"])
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

    rccl_patch = patched_builds(bench, RCCL, rccl_cold, work, in_new_root=True)
    # In rocbuild's cold build HIP may share the machine with another package, which would flatter the ratio.
    run([*bench.rocbuild, "uninstall", "rccl"])
    hip_patch = patched_builds(bench, HIP, plain["hip"].wall, work, in_new_root=False)
    reproduce(bench, HIP, hip_patch)
    reproduce(bench, RCCL, rccl_patch)

    outside_ninja = sum(seconds for step, seconds in rccl.steps.items() if not step.startswith("ninja"))
    build = simulation.read_jobs(rccl.output[2:], outside_ninja)
    print(f"simulated for this run: {simulation.plain(build, 1, 2):.0f} s, where {rccl.wall:.0f} s was measured")
    fast, slow = simulation.side_by_side(build, 10, 64), simulation.plain(build, 10, 64)
    print(f"simulated for ten targets on 64 cores: {fast:.0f} s against {slow:.0f} s, ratio {fast / slow:.3f}")


def small(bench: Bench, work: Path) -> None:
    remove(bench.root)
    run([*bench.rocbuild, "fetch", NUMA.package])
    cold, _ = bench.install(NUMA.package)
    reproduce(bench, NUMA, patched_builds(bench, NUMA, cold.wall, work, in_new_root=True))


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
    parser.add_argument(
        "--only",
        choices=["stack", "heavy", "small"],
        help="`heavy` is the heavy file, with the roots as they are; `small` tries the patched builds on numactl",
    )
    parser.add_argument("--mirror", type=Path, help="passed on to rocbuild")
    args = parser.parse_args()
    binary, work = args.rocbuild.resolve(), args.work.resolve()
    work.mkdir(exist_ok=True)

    def sides(*own_flags: str | Path) -> tuple[Bench, Bench]:
        flags = ["--no-project", *(["--mirror", args.mirror] if args.mirror else []), *own_flags]
        return Bench(binary, work / "ours", flags), Bench(binary, work / "plain", flags)

    if args.only == "small":
        small(sides("--gpu", TARGET)[0], work)
    if args.only in [None, "stack"]:
        stack(*sides("--gpu", TARGET), work)
    if args.only in [None, "heavy"]:
        write_heavy_recipe(work / "recipes")
        heavy_file(*sides("--gpu", f"{TARGET},gfx1100", "--recipes", work / "recipes"))


if __name__ == "__main__":
    main()
