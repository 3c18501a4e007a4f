"""Writes a recipe whose source is a folder of a tag on GitHub, and a mirror with that tag's archive.

Usage: monorepo.py DIR
"""

import hashlib
import io
import sys
import tarfile
from pathlib import Path

CMAKE = """cmake_minimum_required(VERSION 3.16)
project(inner NONE)
file(WRITE ${CMAKE_BINARY_DIR}/version "${VERSION}${MORE}")
install(FILES word ${CMAKE_BINARY_DIR}/version DESTINATION share/inner)
install(FILES inner.h DESTINATION include/inner)
"""
FILES = {"CMakeLists.txt": CMAKE, "word": "old\n", "inner.h": "", "LICENSE": "Free\n", "README.md": "Inner\n"}
RELEASE = """
[archives.many]
url = "https://github.com/team/many/archive/refs/tags/therock-10.0.tar.gz"
sha256 = "{digest}"
"""
RECIPE = """
[package]
name = "inner"
summary = "Folder of a monorepo"
license = "MIT"
[[release_source]]
folder = "many/projects/inner"
[build]
system = "cmake"
flags = ["-DVERSION={version}", { flags = ["-DMORE=+tests"], when = "run-tests" }]
test = "echo the suite ran"
[[substitute]]
files = "word"
find = "old"
replace = "new"
why = "Say something new"
[check]
files = ["include/inner/inner.h"]
"""


def main() -> None:
    top = Path(sys.argv[1])
    for folder in ["mirror", "recipes/releases"]:
        (top / folder).mkdir(parents=True)
    path = top / "mirror/therock-10.0.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, text in FILES.items():
            entry = tarfile.TarInfo(f"many-therock-10.0/projects/inner/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    (top / "recipes/releases/10.0.0.toml").write_text(RELEASE.format(digest=digest), encoding="utf-8")
    (top / "recipes/inner.toml").write_text(RECIPE, encoding="utf-8")


if __name__ == "__main__":
    main()
