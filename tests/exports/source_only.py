"""Prints a recipe that installs a package's source folder, as rocbuild prepares it, in place of building it.

Usage: source_only.py RECIPE
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any


def inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)} = {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def merge(table: dict[str, Any], addition: dict[str, Any]) -> None:
    for key, value in addition.items():
        if isinstance(table.get(key), dict):
            merge(table[key], value)
        elif isinstance(table.get(key), list):
            table[key] += value
        else:
            table[key] = value


def read_with_includes(path: Path) -> dict[str, Any]:
    recipe = tomllib.loads(path.read_text(encoding="utf-8"))
    for name in recipe["package"].pop("include", []):
        merge(recipe, read_with_includes(path.parent / name))
    return recipe


def main() -> None:
    recipe = read_with_includes(Path(sys.argv[1]))
    for release in recipe["versions"].values():
        release.pop("gpu_targets", None)
    recipe["package"].pop("inherits", None)
    before = recipe["build"].get("before", [])
    recipe["build"] = {
        "system": "script",
        "before": ['tar -cf "$DESTDIR$PREFIX/substituted.tar" .', *([before] if isinstance(before, str) else before)],
        "script": 'tar -cf "$DESTDIR$PREFIX/prepared.tar" .',
    }
    for key in ["package", "release_source", "versions", "options", "build", "patch", "substitute"]:
        if key in recipe:
            print(key, "=", inline(recipe[key]))


if __name__ == "__main__":
    main()
