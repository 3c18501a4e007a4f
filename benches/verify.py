"""The CPU time of `verify`, against another build of rocbuild."""

import argparse
from pathlib import Path
from statistics import median

from measure import report, run, work_folder

ROUNDS = 11
RECIPE = """package = { name = "fixture", summary = "A fixture", license = "MIT" }
versions.1.sources = []
build = { system = "script", script = "head -c 512M /dev/urandom > $DESTDIR$PREFIX/data" }
"""


def compare(name: str, ours: Path, older: Path, root: Path) -> None:
    """The two alternate, so that other load on the machine falls on both."""
    pairs = [[run([binary, "--root", root, "verify"]).cpu for binary in (ours, older)] for _ in range(ROUNDS)]
    report(f"verify {name}, CPU time", median(a for a, _ in pairs), median(b for _, b in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("older", type=Path, help="a release build of an older commit")
    parser.add_argument("--root", type=Path, help="a root that both can read [default: a new one with 512 MiB]")
    args = parser.parse_args()
    ours, older = args.rocbuild.resolve(), args.older.resolve()
    if args.root:
        compare(str(args.root), ours, older, args.root)
        return
    with work_folder() as work:
        (work / "recipes").mkdir()
        (work / "recipes/fixture.toml").write_text(RECIPE)
        run([older, "--root", work / "root", "--recipes", work / "recipes", "--toolchain=host", "install", "fixture"])
        compare("512 MiB", ours, older, work / "root")


if __name__ == "__main__":
    main()
