"""The real stack against plain CMake and Ninja at -j2. It takes about an hour on an idle machine."""

import argparse
import json
import subprocess
from pathlib import Path

from measure import Command, remove, report, run

ONE_TARGET = "gfx90a"
TWO_TARGETS = "gfx90a,gfx1100"
EDIT = "sed -i 's/Init COMPLETE/Init is complete/' src/init.cc; grep -q 'Init is complete' src/init.cc"
DEVICE_CODE = "objcopy --dump-section .hip_fatbin=/dev/stdout {} /dev/null | sha256sum"


class Bench:
    def __init__(self, binary: Path, work: Path) -> None:
        self.work, self.root = work, work / "root"
        self.rocbuild: Command = [binary, "--root", self.root, "--sources", "debian", "-j2"]

    def install(self, targets: str) -> tuple[float, list[str]]:
        """The time of a whole install with no cached device link, and what it built."""
        remove(self.root / "links")
        chart = f"--timings={self.work}/{targets}.html"
        cost = run([*self.rocbuild, "--gpu", targets, "install", "rccl", "--json", chart])
        return cost.wall, json.loads(cost.output)["built"]

    def plain(self, package: str, targets: str, then: str = "") -> list[str]:
        """Runs the package's own commands, with no jobserver and no cache. Returns their time, then `then`'s output."""
        shell: Command = [*self.rocbuild, "--gpu", targets, "shell", package, "--fresh"]
        listing = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
        steps = listing.split("the build runs these commands:\n")[1]
        script = f"TIMEFORMAT=%R; {{ time {{\n{steps}\n}} >&3 2>&3; }} 3>&2 2>&1\n{then}"
        return run([*shell, "--", "bash", "-ec", script]).output.splitlines()

    def plain_rccl(self, targets: str, then: str = "") -> list[float]:
        """The same for RCCL, whose device code must be what rocbuild has just installed."""
        seconds, digest, *more = self.plain("rccl", targets, DEVICE_CODE.format("../build/librccl.so") + "\n" + then)
        ours = run(["sh", "-c", DEVICE_CODE.format('"$0"'), self.root / "environments/default/lib/librccl.so"])
        assert digest == ours.output.strip(), "the device code differs"
        return [float(text) for text in [seconds, *more]]

    def develop(self, archive: str) -> float:
        checkout = self.work / "checkout"
        checkout.mkdir()
        run(["tar", "-xf", archive, "-C", checkout, "--strip-components=1"])
        develop: Command = [*self.rocbuild, "--gpu", ONE_TARGET, "develop", "rccl", "--source", checkout]
        run(develop)
        run(["sh", "-ec", f'cd "$0"; {EDIT}', checkout])
        return run(develop).wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rocbuild", type=Path, help="a release build")
    parser.add_argument("work", type=Path, help="a new folder, which keeps the root and the charts")
    args = parser.parse_args()
    args.work.mkdir()
    bench = Bench(args.rocbuild.resolve(), args.work.resolve())
    sources = json.loads(run([*bench.rocbuild, "--gpu", ONE_TARGET, "fetch", "rccl", "--json"]).output)["sources"]

    cold, built = bench.install(ONE_TARGET)
    print(f"built in {cold:.0f} s: {' '.join(built)}", flush=True)
    below = sum(float(bench.plain(name, ONE_TARGET)[0]) for name in built if name != "rccl")
    rccl, ninja = bench.plain_rccl(ONE_TARGET, f"{EDIT}; {{ time ninja -C ../build -j2 >&3 2>&3; }} 3>&2 2>&1")
    report("the baseline stack, cold", cold, below + rccl, 0.95)
    archive = next(source["path"] for source in sources if source["name"] == "rccl")
    report("develop, after one line changes", bench.develop(archive), ninja, 0.10)

    both, built = bench.install(TWO_TARGETS)
    assert built == ["rccl"], built
    report("RCCL for two targets", both, bench.plain_rccl(TWO_TARGETS)[0], 0.80)


if __name__ == "__main__":
    main()
