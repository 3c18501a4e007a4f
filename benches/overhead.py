"""What rocbuild itself costs, on packages that take no time. It needs CMake, Ninja and Nix."""

import argparse
import hashlib
import json
import os
from pathlib import Path
from statistics import median

from measure import Command, remove, report, run, work_folder

PACKAGES = 20
TOP = f"p{PACKAGES - 1}"

LISTS = """cmake_minimum_required(VERSION 3.16)
project({name} C)
{finds}
install(FILES {name}.h DESTINATION include)
"""

# For each archive in $2..., into the prefix $1.
LOOP = """work=$1; shift
for archive; do
  source=$work/$(basename "$archive" .tar.gz)
  tar -xf "$archive" -C "$work"
  cmake -S "$source" -B "$source/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$work/prefix"
  cmake --build "$source/build" -j1
  cmake --install "$source/build"
done"""

DERIVATION = """{name} = derivation {{
  name = "{name}"; system = builtins.currentSystem; builder = "/bin/sh"; PATH = "/usr/bin:/bin";
  src = ./{name}.tar.gz; needs = [ {needs} ];
  args = [ "-ec" ''tar -xf $src; CMAKE_PREFIX_PATH=$(echo $needs | tr ' ' :) cmake -S {name} -B build -G Ninja \\
    -DCMAKE_INSTALL_PREFIX=$out; cmake --build build; cmake --install build'' ];
}};"""


def needs(number: int) -> list[str]:
    """Stacked diamonds: every third package joins the two before it, which share the one before them."""
    below = [number - 1, number - 2] if number % 3 == 0 else [number - number % 3]
    return [f"p{other}" for other in below if other >= 0]


def write_recipe(folder: Path, number: int, sources: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"p{number}.toml").write_text(
        f'package = {{ name = "p{number}", summary = "A fixture", license = "MIT" }}\n'
        f'versions.1.sources = [{sources}]\ndepends.run = {json.dumps(needs(number))}\nbuild.system = "cmake"\n'
    )


def write_package(work: Path, number: int) -> Path:
    name = f"p{number}"
    (work / name).mkdir()
    finds = "\n".join(f"find_file({other} {other}.h REQUIRED)" for other in needs(number))
    (work / name / "CMakeLists.txt").write_text(LISTS.format(name=name, finds=finds))
    (work / name / f"{name}.h").write_text(f"#define NUMBER_{number} {number}\n")
    archive = work / f"{name}.tar.gz"
    run(["tar", "-czf", archive, "-C", work, name])
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    write_recipe(work / "recipes", number, f'{{ url = "{archive.as_uri()}", sha256 = "{digest}" }}')
    return archive


def diamonds(rocbuild: Command, work: Path) -> Command:
    """Returns the command that has installed the packages."""
    archives = [write_package(work, number) for number in range(PACKAGES)]
    install: Command = [*rocbuild, "--recipes", work / "recipes", "install", TOP, "-j1", "--json"]
    ours, loop = [], []
    for _ in range(7):
        remove(work / "root")
        remove(work / "loop")
        (work / "loop").mkdir()
        # No side waits for the disk to take what the other wrote.
        os.sync()
        cold = run(install)
        assert len(json.loads(cold.output)["built"]) == PACKAGES
        ours.append(cold)
        os.sync()
        loop.append(run(["sh", "-ec", LOOP, "sh", work / "loop", *archives]))
    report("20 packages, cold", median(cost.wall for cost in ours), median(cost.wall for cost in loop))
    report("20 packages, cold, CPU time", median(cost.cpu for cost in ours), median(cost.cpu for cost in loop))
    return install


def nothing_to_do(install: Command, work: Path) -> None:
    derivations = "\n".join(DERIVATION.format(name=f"p{n}", needs=" ".join(needs(n))) for n in range(PACKAGES))
    (work / "default.nix").write_text(f"let {derivations} in [ {TOP} ]")
    os.environ |= {f"NIX_{name}_DIR": str(work / "nix" / name) for name in ["STORE", "STATE", "LOG", "CONF"]}
    os.environ["NIX_CONFIG"] = "substituters =\nsandbox = false\nbuild-users-group ="
    nix: Command = ["nix-build", work / "default.nix", "--out-link", work / "result"]
    run(nix)
    pairs = [(run(install).wall, run(nix).wall) for _ in range(51)]
    report("20 packages, nothing to do", median(a for a, _ in pairs), median(b for _, b in pairs))


def planning(rocbuild: Command, work: Path) -> None:
    plans: list[Command] = []
    for count in [2000, 200]:
        folder = work / f"recipes-{count}"
        for number in range(count):
            write_recipe(folder, number, "")
        plans.append([*rocbuild, "--recipes", folder, "plan", f"p{count - 1}", "--json"])
        assert len(json.loads(run(plans[-1]).output)["packages"]) == count
    large, small = zip(*([run(plan) for plan in plans] for _ in range(21)))
    report("plan 2,000 recipes", median(cost.wall for cost in large), median(cost.wall for cost in small))
    print(f"plan 2,000 recipes: at most {max(cost.peak_mib for cost in large):.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    binary = parser.parse_args().rocbuild.resolve()
    os.environ["PATH"] = "/usr/local/bin:/usr/bin:/bin"
    with work_folder() as work:
        rocbuild: Command = [binary, "--root", work / "root", "--toolchain", "host"]
        install = diamonds(rocbuild, work)
        planning(rocbuild, work)
        nothing_to_do(install, work)


if __name__ == "__main__":
    main()
