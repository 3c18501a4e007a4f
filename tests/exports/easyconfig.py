"""Runs one step of a package in an easyconfig, as EasyBuild would, with no toolchain.

Usage: easyconfig.py unpack|prepare FILE NAME BUILD_DIR SOURCES_DIR
"""

import subprocess
import sys
from pathlib import Path
from typing import Any


def parameters(file: Path, name: str) -> dict[str, Any]:
    """The easyconfig's own parameters, or those of its component with this name."""
    found: dict[str, Any] = {"SYSTEM": None}
    exec(file.read_text(encoding="utf-8"), found)  # noqa: S102
    for component, _, specs in found.get("components", []):
        if component.lower().endswith(name):
            return dict(specs)
    return found


def main() -> None:
    step, file, name, build, sources = sys.argv[1:]
    specs = parameters(Path(file), name)

    def run(command: str) -> None:
        subprocess.run(["bash", "-c", command], cwd=build, check=True)

    def resolved(text: str) -> str:
        return text.replace("%(builddir)s", build).replace("%(installdir)s", "/out").replace("%(parallel)s", "1")

    if step == "unpack":
        for source in specs["sources"]:
            run(source.get("extract_cmd", "tar -xf %s") % f"{sources}/{source['filename']}")
    else:
        run(f"cd {resolved(specs['start_dir'])} && {resolved(specs.get('preconfigopts', ''))} true")


if __name__ == "__main__":
    main()
