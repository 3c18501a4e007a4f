"""Prints a recipe that installs a package's source folder, as rocbuild prepares it, in place of building it.

Usage: source_only.py RECIPE
"""

import json
import sys
import tomllib
from pathlib import Path


def inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)} = {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def main() -> None:
    recipe = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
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
