"""The baseline stack in a root that has built it, for the benchmarks that build nothing large."""

import json
from pathlib import Path

from measure import Command, run

ROOT_HELP = "a root after `rocbuild install rccl --gpu gfx90a --sources debian`; nothing in it is deleted"


def command(binary: Path, root: Path) -> Command:
    return [binary, "--root", root, "--sources", "debian", "--gpu", "gfx90a", "--offline"]


def packages(rocbuild: Command) -> list[str]:
    """All that the stack is made of, in build order."""
    planned = json.loads(run([*rocbuild, "plan", "rccl", "--json"]).output)["packages"]
    assert all(package["action"] == "reuse" for package in planned), "the root has not built the stack"
    return [package["name"] for package in planned]
