"""The CPU time of every verb: on the baseline stack, and how it grows with ten times the input."""

import argparse
import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import baseline
from measure import Command, Cost, run, work_folder

# The baseline has 11 packages and 1,500 files. Its 800 MiB are left to archives.py.
STACK_PACKAGES, FILES_EACH, MIB_EACH = 11, 136, 2

Costs = dict[str, Cost]


@dataclass
class Subject:
    """What the verbs are run on."""

    # The command, for a root.
    rocbuild: Callable[[Path], Command]
    root: Path
    requested: list[str]
    # A package that is quick to build, for the verbs that build again, and its prepared source.
    small: str
    source: Path
    # Below the prefix.
    library: str
    # On the baseline, `test` needs a GPU and `bump` the network, and the root is not the benchmark's to clear.
    is_fixture: bool
    earlier_generations: int = 0


def write_archive(work: Path, name: str, version: str) -> Path:
    content = f"project({name} VERSION {version} LANGUAGES NONE)\n".encode()
    entry = tarfile.TarInfo(f"{name}/CMakeLists.txt")
    entry.size = len(content)
    archive = work / f"{name}-{version}.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.addfile(entry, io.BytesIO(content))
    return archive


def write_recipe(work: Path, name: str, script: str = "", needs: list[str] | None = None, more: str = "") -> str:
    (work / "recipes").mkdir(exist_ok=True)
    archive = write_archive(work, name, "1.0")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    script = f"mkdir -p $DESTDIR$PREFIX/share/{name}; cd $DESTDIR$PREFIX/share/{name}; echo {name} > name; {script}"
    (work / "recipes" / f"{name}.toml").write_text(
        f"package = {{ name = '{name}', summary = 'A fixture', license = 'MIT', homepage = 'https://example.org' }}\n"
        f"versions.'1.0'.sources = [{{ url = '{archive.as_uri()}', sha256 = '{digest}' }}]\n"
        f"depends.run = {json.dumps(needs or [])}\nbuild = {{ system = 'script', script = '{script}' }}\n{more}\n"
    )
    return name


def write_chain(work: Path, name: str, length: int, script: str = "") -> str:
    """Returns the package that needs all the others."""
    top = write_recipe(work, f"{name}0", script)
    for number in range(1, length):
        top = write_recipe(work, f"{name}{number}", script, [top])
    return top


def stacks(work: Path, scale: int) -> list[str]:
    script = f"seq {FILES_EACH} | split -l 1; seq -f $(cat name)%.0f 9999999 | head -c {MIB_EACH}M > large"
    return [write_chain(work, f"s{number}p", STACK_PACKAGES, script) for number in range(scale)]


def packages(work: Path, scale: int) -> list[str]:
    return [write_recipe(work, f"p{number}") for number in range(100 * scale)]


def depth(work: Path, scale: int) -> list[str]:
    return [write_chain(work, "p", 20 * scale)]


def files(work: Path, scale: int) -> list[str]:
    return [write_recipe(work, "p", f"seq {2000 * scale} | split -l 1 -a 4")]


def generations(work: Path, _scale: int) -> list[str]:
    return [write_recipe(work, "p", "head -c 20M /dev/zero > large; seq 100 | split -l 1")]


def log(work: Path, scale: int) -> list[str]:
    return [write_recipe(work, "p", f'yes progress | tr -d "\\n" | head -c {20 * scale}M')]


def time_every_verb(subject: Subject, work: Path) -> Costs:
    """Each name starts with its verb. The order matters, since a step may use what an earlier one made."""
    ours, other = subject.rocbuild(subject.root), subject.rocbuild(work / "other-root")
    names, top, small = subject.requested, subject.requested[-1], subject.small
    prefix: Command = ["--prefix", work / "prefix"]
    cache: Command = ["--cache", work / "cache"]
    lock: Command = ["--lock-file", work / "stack.lock"]
    costs: Costs = {}

    def time(name: str, *words: str | Path, rocbuild: Command = ours, status: str = "0") -> None:
        # Output that the benchmark held would count as the next command's memory.
        script = f'"$@" > /dev/null; case $? in {status}) ;; *) exit 1 ;; esac'
        costs[name] = run(["sh", "-c", script, "sh", *rocbuild, *name.split(",")[0].split(), *words])

    time("fetch", *names)
    time("install", *names, *prefix)
    for _ in range(subject.earlier_generations // 2):
        run([*ours, "install", small, *prefix])
        run([*ours, "uninstall", small, *prefix])
    time("install, with nothing to do", *names, *prefix)
    time("install, one more package", small, *prefix)
    time("diff", f"{work}/prefix@1", work / "prefix")
    time("uninstall", small, *prefix)
    time("rollback", *prefix)

    for verb in ["plan", "graph"]:
        time(verb, *names)
    for verb in ["show", "path", "provenance", "log", "log --json"]:
        time(verb, top)
    for verb in ["list", "lint", "verify", "schema", "man", "completions bash", "gc --dry-run"]:
        time(verb)
    for verb in ["env", "module", "sbom", "list --kind generations"]:
        time(verb, *prefix)
    time("run", *prefix, "--", "true")
    # These fail for what they find, such as a machine without a GPU.
    time("doctor", *prefix, status="0|1")
    time("audit", work / "prefix" / subject.library, status="0|1")

    time("lock", *names, *lock)
    time("mirror create", *names, "--out", work / "mirror")
    for ecosystem in ["rpm", "easybuild", "guix"]:
        time(f"export {ecosystem}", *names, "--out", work / ecosystem)
    time("pack", *prefix, "--out", work / "pack.tar.zst")
    time("cache keygen", work / "team")
    time("cache push", *names, *cache, "--key", work / "team.key")
    time("cache push, with nothing to do", *names, *cache, "--key", work / "team.key")
    time("install, from the cache", *names, *cache, "--trust", work / "team.pub", "--no-build", rocbuild=other)
    time("cache prune", *cache, "--keep", work / "stack.lock")

    time("shell", top, "--fresh", "--", "true")
    time("reproduce", small)
    time("develop", small, "--source", subject.source, "--no-edits", "--prefix", work / "developed")
    time("new", work / "tiny-2.0.tar.gz", "--name", "fresh", "--out", work / "written")
    if subject.is_fixture:
        time("bump", "tiny", "2.0", "--out", work / "written")
        time("test", *prefix)
    time("gc", "--keep", "1", rocbuild=ours if subject.is_fixture else other)

    (work / "rocbuild.toml").write_text(f"packages = {json.dumps(names)}\nprefix = 'synced'\n")
    time("sync")
    return costs


def prepare(work: Path) -> None:
    # A project above the folder that the benchmark was started in must not count.
    os.chdir(work)
    run(["tar", "-xf", write_archive(work, "tiny", "2.0")])
    script = 'echo "int f() { return 0; }" | cc -shared -xc - -o libtiny.so'
    write_recipe(work, "tiny", script, more="test.run = 'true'")


def time_fixture(binary: Path, write: Callable[[Path, int], list[str]], scale: int) -> Costs:
    with work_folder() as work:
        prepare(work)
        subject = Subject(
            rocbuild=lambda root: [
                binary,
                "--root",
                root,
                "--recipes",
                work / "recipes",
                "--toolchain=host",
                "--offline",
            ],
            root=work / "root",
            requested=write(work, scale),
            small="tiny",
            source=work / "tiny",
            library="share/tiny/libtiny.so",
            is_fixture=True,
            earlier_generations=10 * scale if write is generations else 0,
        )
        return time_every_verb(subject, work)


def time_baseline(binary: Path, root: Path) -> Costs:
    with work_folder() as work:
        prepare(work)
        rocbuild = baseline.command(binary, root)
        baseline.packages(rocbuild)
        (work / "source").mkdir()
        print_source: Command = [*rocbuild, "shell", "rocm-cmake", "--fresh", "--", "tar", "-c", "."]
        run(["sh", "-c", '"$@" | tar -x -C source', "sh", *print_source])
        subject = Subject(
            rocbuild=lambda root: baseline.command(binary, root),
            root=root,
            requested=["rccl"],
            small="rocm-cmake",
            source=work / "source",
            library="lib/librccl.so",
            is_fixture=False,
        )
        return time_every_verb(subject, work)


def listed_verbs(binary: Path) -> set[str]:
    listing = run([binary, "--help"]).output.partition("\nCommands")[2].partition("\n\n")[0]
    return {verb for line in listing.splitlines()[1:] for verb in re.split(r"\s{2,}", line)[-1].split(", ")}


def print_table(real: Costs, growth: dict[str, tuple[Costs, Costs]], steps: list[str]) -> None:
    print(f"| Command | Baseline, CPU | Baseline, wall | {' | '.join(f'10× {name}' for name in growth)} | Most MiB |")
    print("|---" * (len(growth) + 4) + "|")
    for step in steps:
        times = [f"{real[step].cpu:.3f} s", f"{real[step].wall:.3f} s"] if step in real else ["", ""]
        ratios = [
            f"{large[step].cpu / small[step].cpu:.1f} ({large[step].cpu:.2f} s)" for small, large in growth.values()
        ]
        peaks = [costs[step].peak_mib for costs in [real, *(large for _, large in growth.values())] if step in costs]
        print(f"| {step} | {' | '.join([*times, *ratios])} | {max(peaks):.0f} |")


def main() -> None:
    inputs = {write.__name__: write for write in [stacks, packages, depth, files, generations, log]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("--root", type=Path, help=f"{baseline.ROOT_HELP} [default: only the fixtures are timed]")
    parser.add_argument("--grow", nargs="*", choices=inputs, default=list(inputs), help="the inputs [default: all]")
    args = parser.parse_args()
    binary, root = args.rocbuild.resolve(), args.root and args.root.resolve()
    if not root and not args.grow:
        parser.error("there is nothing to time")
    verbs = listed_verbs(binary)

    real = time_baseline(binary, root) if root else {}
    growth = {
        name: (time_fixture(binary, inputs[name], 1), time_fixture(binary, inputs[name], 10)) for name in args.grow
    }
    steps = list(next((small for small, _ in growth.values()), real))
    print_table(real, growth, steps)
    untimed = verbs ^ {step.split()[0].rstrip(",") for step in steps}
    assert not growth or not untimed, f"the benchmark and `rocbuild --help` differ in {untimed}"


if __name__ == "__main__":
    main()
