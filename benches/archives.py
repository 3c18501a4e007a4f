"""`cache push`, `pack` and an install from a cache, against tar with zstd, rattler-build and micromamba.

Every side handles all the files of the baseline stack. It needs zstd, rattler-build and micromamba in PATH.
"""

import argparse
import json
import os
from pathlib import Path
from statistics import median

import baseline
from measure import Command, Cost, remove, report, run, work_folder

# As in src/store/archive.rs.
LEVEL = 6

# rocbuild's outputs need no relocation, so rattler-build is spared that work too.
CONDA_RECIPE = """package: {{ name: {name}, version: "1" }}
build:
  script: cp -al {tree}/. $PREFIX
  dynamic_linking: {{ binary_relocation: false }}
  prefix_detection: {{ ignore: true }}
"""


def shell(script: str, *words: str | Path) -> Command:
    return ["bash", "-o", "pipefail", "-ec", script, "bash", *words]


def write_conda_recipes(work: Path, trees: dict[str, Path]) -> None:
    """Each recipe links the files of a copy, so that rattler-build cannot change the store."""
    for name, tree in trees.items():
        folder = work / "conda-recipes" / name
        folder.mkdir(parents=True)
        run(["cp", "-a", tree, folder / "files"])
        run(["chmod", "-R", "u+w", folder])
        (folder / "recipe.yaml").write_text(CONDA_RECIPE.format(name=name, tree=folder / "files"))


def sides(binary: Path, root: Path, work: Path) -> dict[str, Command]:
    """The commands in an order in which each finds its input. They write only below `out`."""
    out = work / "out"
    rocbuild = baseline.command(binary, root)
    names = baseline.packages(rocbuild)
    trees = {name: Path(run([*rocbuild, "path", name]).output.strip()) for name in names}
    run([*rocbuild, "install", *names, "--prefix", work / "prefix"])
    run([*rocbuild, "cache", "keygen", work / "team"])
    write_conda_recipes(work, trees)

    cache: Command = ["--cache", out / "cache"]
    folders: Command = ["-C", root / "store", *(tree.name for tree in trees.values())]
    unpack = 'mkdir "$2"; zstd -dc "$1" | tar -x -C "$2"'
    return {
        "cache push": [*rocbuild, "cache", "push", *names, *cache, "--key", work / "team.key"],
        "pack": [*rocbuild, "pack", "--dev", "--prefix", work / "prefix", "--out", out / "pack.tar.zst"],
        "tar | zstd": shell(f'tar -c "${{@:2}}" | zstd -{LEVEL} > "$1"', out / "plain.tar.zst", *folders),
        "tar | zstd -T0, synced": shell(
            f'tar -c "${{@:2}}" | zstd -{LEVEL} -T0 > "$1"; sync "$1"', out / "threads.tar.zst", *folders
        ),
        "rattler-build": [
            *("rattler-build", "build", "--recipe-dir", work / "conda-recipes", "--output-dir", out / "channel"),
            *("--channel", (out / "channel").as_uri(), "--package-format", f"conda:{LEVEL}"),
            *("--test", "skip", "--no-include-recipe"),
        ],
        "install": [
            *baseline.command(binary, out / "root"),
            *("install", *names, *cache, "--trust", work / "team.pub", "--no-build", "--json"),
        ],
        "zstd -d | tar": shell(unpack, out / "plain.tar.zst", out / "plain"),
        "zstd -d | tar, synced": shell(f'{unpack}; sync -f "$2"', out / "plain.tar.zst", out / "synced"),
        "micromamba": [
            *("env", f"HOME={out}", "micromamba", "create", "--yes", "--no-rc", "--offline"),
            *("--root-prefix", out / "mamba", "--prefix", out / "conda"),
            *("--override-channels", "--channel", (out / "channel").as_uri(), *names),
        ],
    }


def one_round(commands: dict[str, Command], out: Path) -> dict[str, Cost]:
    remove(out)
    out.mkdir()
    costs = {}
    for name, command in commands.items():
        # No side waits for the disk to take what another wrote.
        os.sync()
        costs[name] = run(command)
    downloaded = json.loads(costs["install"].output)["downloaded"]
    assert len(downloaded) == len(list(out.glob("conda/conda-meta/*.json"))), "the sides installed other packages"
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("root", type=Path, help=baseline.ROOT_HELP)
    parser.add_argument("--rounds", type=int, default=3, help="how often each side runs [default: 3]")
    args = parser.parse_args()
    binary, root = args.rocbuild.resolve(), args.root.resolve()
    with work_folder() as work:
        os.chdir(work)
        commands = sides(binary, root, work)
        rounds = [one_round(commands, work / "out") for _ in range(args.rounds)]

    packers = ["tar | zstd", "tar | zstd -T0, synced", "rattler-build"]
    unpackers = ["zstd -d | tar", "zstd -d | tar, synced", "micromamba"]
    for ours, others in [("cache push", packers), ("pack", packers), ("install", unpackers)]:
        for other in others:
            report(f"{ours}, against {other}", *(median(it[side].wall for it in rounds) for side in [ours, other]))
            report("  CPU time", *(median(it[side].cpu for it in rounds) for side in [ours, other]))


if __name__ == "__main__":
    main()
