"""What `cargo build --release` costs against the released commit, and whether unpacking or hashing pays for it.

It needs git's history, bwrap, gzip, xz, zstd and bzip2.
"""

import argparse
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from measure import Cost, remove, report, run
from turns import in_turns

RELEASED = "caf84d4b6259f0c2e282a11df2787aaeee919b90"
CHECKOUT = Path(__file__).resolve().parent.parent
ROUNDS = 11
# "No slower", with room for the noise between two medians.
NO_SLOWER = 1.03


def build(source: Path, target: Path) -> Cost:
    """Cargo looks for its configuration from the working folder."""
    return run(["env", "--chdir", source, "cargo", "build", "--release", "--frozen", "--target-dir", target])


def build_both(work: Path) -> list[Path]:
    source = work / "released"
    source.mkdir()
    run(["git", "-C", CHECKOUT, "archive", "--output", work / "released.tar", RELEASED])
    run(["tar", "-xf", work / "released.tar", "-C", source])
    for folder in [CHECKOUT, source]:
        run(["cargo", "fetch", "--locked", "--manifest-path", folder / "Cargo.toml"])
    # An empty wrapper turns off a compiler cache, also one that Cargo's configuration names.
    os.environ["RUSTC_WRAPPER"] = ""
    ours, released = in_turns(partial(build, CHECKOUT, work / "ours"), partial(build, source, source / "target"))
    report("cargo build --release, cold, CPU time", ours.cpu, released.cpu, 0.7)
    print(f"on {len(os.sched_getaffinity(0))} cores, it took {ours.wall:.0f} s against {released.wall:.0f} s")
    return [work / "ours/release/rocbuild", source / "target/release/rocbuild"]


def compare(name: str, ours: Callable[[], Cost], released: Callable[[], Cost]) -> None:
    """They take turns, so that other load on the machine falls on both."""
    pairs = [(ours().cpu, released().cpu) for _ in range(ROUNDS)]
    report(f"{name}, CPU time", median(a for a, _ in pairs), median(b for _, b in pairs), NO_SLOWER)


def write_recipe(work: Path, sources: str, script: str) -> None:
    (work / "recipes").mkdir(exist_ok=True)
    (work / "recipes/fixture.toml").write_text(
        'package = { name = "fixture", summary = "A fixture", license = "MIT" }\n'
        f'versions.1.sources = [{sources}]\nbuild = {{ system = "script", script = {json.dumps(script)} }}\n'
    )


def install(binary: Path, work: Path, root: Path) -> Cost:
    remove(root)
    flags: list[str | Path] = ["--root", root, "--recipes", work / "recipes", "--toolchain", "host", "--json"]
    cost = run([binary, *flags, "install", "fixture"])
    assert json.loads(cost.output)["built"] == ["fixture"]
    return cost


def unpacking(binaries: list[Path], work: Path) -> None:
    """Machine code and text, in few files, so that the file system's share is small."""
    (work / "top").mkdir()
    run(["cp", binaries[1], work / "top/program"])
    run(["tar", "-cf", work / "top/text", "-C", CHECKOUT, "src", "tests", "recipes", "patches", "docs"])
    for suffix in ["gz", "xz", "zst", "bz2"]:
        archive = work / f"source.tar.{suffix}"
        run(["tar", "--auto-compress", "-cf", archive, "-C", work, "top"])
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        # Several times over, so that the cost of a sandbox is small too.
        sources = [f'{{ url = "{archive.as_uri()}", sha256 = "{digest}", into = "{copy}" }}' for copy in "abcd"]
        write_recipe(work, ", ".join(sources), "test -s d/text && touch $DESTDIR$PREFIX/done")
        compare(f"install from .tar.{suffix}", *(partial(install, binary, work, work / "root") for binary in binaries))


def hashing(binaries: list[Path], work: Path) -> None:
    write_recipe(work, "", "head -c 512M /dev/urandom > $DESTDIR$PREFIX/data")
    install(binaries[1], work, work / "root")
    compare("verify 512 MiB", *(partial(run, [binary, "--root", work / "root", "verify"]) for binary in binaries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binaries", nargs=2, type=Path, metavar=("OURS", "RELEASED"), help="build nothing")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and keep both builds")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir()
    work = args.keep.resolve() if args.keep else Path(tempfile.mkdtemp())
    try:
        binaries = [path.resolve() for path in args.binaries] if args.binaries else build_both(work)
        unpacking(binaries, work)
        hashing(binaries, work)
    finally:
        if not args.keep:
            remove(work)


if __name__ == "__main__":
    main()
