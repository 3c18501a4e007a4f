"""How CPU time and memory grow with ten times the packages, files, generations or log."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import Command, Cost, remove, report, run


def recipe(work: Path, name: str, script: str) -> None:
    (work / "recipes").mkdir(parents=True, exist_ok=True)
    build = f"build = {{ system = 'script', script = '{script}' }}" if script else "build.system = 'bundle'"
    (work / "recipes" / f"{name}.toml").write_text(
        f"package = {{ name = '{name}', summary = 'A fixture', license = 'MIT' }}\nversions.1 = {{}}\n{build}\n"
    )


def maintain(rocbuild: Command, install: Command) -> dict[str, Cost]:
    steps: dict[str, Command] = {"install": install, "install again": install, "verify": ["verify"], "gc": ["gc"]}
    return {name: run([*rocbuild, *words]) for name, words in steps.items()}


def packages(rocbuild: Command, work: Path, scale: int) -> dict[str, Cost]:
    names = [f"p{number}" for number in range(200 * scale)]
    for name in names:
        recipe(work, name, "")
    return maintain(rocbuild, ["install", *names])


def files(rocbuild: Command, work: Path, scale: int) -> dict[str, Cost]:
    recipe(work, "a", f"cd $DESTDIR$PREFIX; seq {5000 * scale} | split -l 1 -a 4")
    return maintain(rocbuild, ["install", "a"])


def generations(rocbuild: Command, work: Path, scale: int) -> dict[str, Cost]:
    recipe(work, "a", "cd $DESTDIR$PREFIX; head -c 20M /dev/zero > big; seq 100 | split -l 1")
    recipe(work, "b", "")
    run([*rocbuild, "install", "a"])
    for _ in range(10 * scale):
        run([*rocbuild, "install", "b"])
        run([*rocbuild, "uninstall", "b"])
    return maintain(rocbuild, ["install", "b"]) | {"gc --keep": run([*rocbuild, "gc", "--keep", "1"])}


def log(rocbuild: Command, work: Path, scale: int) -> dict[str, Cost]:
    recipe(work, "a", f'yes progress | tr -d "\\n" | head -c {20 * scale}M; touch $DESTDIR$PREFIX/a')
    quietly: Command = ["sh", "-c", 'exec "$@" > /dev/null', "sh", *rocbuild]
    steps: dict[str, Command] = {"install": ["install", "a"], "log": ["log", "a"], "log --json": ["log", "a", "--json"]}
    return {name: run([*quietly, *words]) for name, words in steps.items()}


def measure(binary: Path, scenario: Callable[[Command, Path, int], dict[str, Cost]], scale: int) -> dict[str, Cost]:
    work = Path(tempfile.mkdtemp())
    try:
        return scenario(
            [binary, "--root", work / "root", "--recipes", work / "recipes", "--toolchain", "host"], work, scale
        )
    finally:
        remove(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    binary = parser.parse_args().rocbuild.resolve()
    for scenario in [packages, files, generations, log]:
        small, large = measure(binary, scenario, 1), measure(binary, scenario, 10)
        for step in small:
            report(f"ten times the {scenario.__name__}, {step}, CPU time", large[step].cpu, small[step].cpu)
            if scenario is log:
                print(f"  at most {large[step].peak_mib:.0f} MiB, against {small[step].peak_mib:.0f}")


if __name__ == "__main__":
    main()
