"""Runs one step of a package in an easyconfig, as EasyBuild would, with no toolchain, and prints its start_dir.

Usage: easyconfig.py unpack|patch|prepare FILE NAME BUILD_DIR SOURCES_DIR
"""

import subprocess
import sys
from pathlib import Path
from typing import Any


def parameters(file: Path, name: str) -> dict[str, Any]:
    """The easyconfig's own parameters, or those of its component with this name."""
    found: dict[str, Any] = {"SYSTEM": None, "SHLIB_EXT": "so"}
    exec(file.read_text(encoding="utf-8"), found)  # noqa: S102
    for component, version, specs in found.get("components", []):
        if component.lower().endswith(name):
            return dict(specs, version=version, is_component=True)
    return found


def name_and_folder(patch: str | tuple[str, str | int] | dict[str, Any]) -> tuple[str, str]:
    """Reads an entry of `patches`, in any of its forms."""
    if isinstance(patch, dict):
        return patch["name"], patch["sourcepath"]
    if isinstance(patch, str):
        return patch, ""
    name, folder_or_level = patch
    return name, folder_or_level if isinstance(folder_or_level, str) else ""


def main() -> None:
    step, file, name, build, sources = sys.argv[1:]
    specs = parameters(Path(file), name)

    def run(command: str, folder: Path) -> None:
        subprocess.run(["bash", "-c", command], cwd=folder, check=True, stdout=sys.stderr)

    def resolved(text: str) -> str:
        templates = {"builddir": build, "installdir": "/out", "parallel": "1", "version": specs["version"]}
        for template, value in templates.items():
            text = text.replace(f"%({template})s", value)
        return text

    if step == "unpack":
        for source in specs["sources"]:
            entry = source if isinstance(source, dict) else {"filename": source}
            run(entry.get("extract_cmd", "tar -xf %s") % f"{sources}/{resolved(entry['filename'])}", Path(build))
    [unpacked] = Path(build).iterdir()
    is_component = specs.get("is_component", False)
    start = (Path(build) if is_component else unpacked) / resolved(specs.get("start_dir", ""))
    if step == "patch":
        for patch in specs.get("patches", []):
            patch_name, path = name_and_folder(patch)
            folder = (start if is_component else unpacked) / resolved(path)
            run(f"patch -p1 -F0 --no-backup-if-mismatch --input {sources}/{patch_name}", folder)
    if step == "prepare":
        run(f"{resolved(specs.get('preconfigopts', ''))} true", start)
    print(start)


if __name__ == "__main__":
    main()
