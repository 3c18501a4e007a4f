"""Finds a framework's files, and the folders that it takes ROCm's libraries from."""

from __future__ import annotations

import glob
import os
import re
import struct
import sys
from collections.abc import Container, Iterable
from typing import Any

from .elf import Binary, family

CACHE_MAGIC = b"glibc-ld.so.cache1.1"
CACHE_HEADER_BYTES, CACHE_ENTRY_BYTES = 48, 24


def is_in_environment(path: str) -> bool:
    """Whether the path leads into one of rocbuild's environments, whose runtime is no framework's own."""
    return re.search(r"\.rocbuild/[0-9]+/", os.path.realpath(path)) is not None


def library_path(in_environments: bool) -> list[str]:
    """The folders of LD_LIBRARY_PATH that are in rocbuild's environments, or else the others."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return [folder for folder in folders if is_in_environment(folder) == in_environments]


def cached(name: str) -> list[str]:
    """The files that the loader's cache has for a library's name."""
    try:
        with open("/etc/ld.so.cache", "rb") as file:
            content = file.read()
        content = content[content.index(CACHE_MAGIC) :]
    except (OSError, ValueError):
        return []
    (count,) = struct.unpack_from("<I", content, len(CACHE_MAGIC))
    entries = struct.iter_unpack("<4xII12x", content[CACHE_HEADER_BYTES:][: count * CACHE_ENTRY_BYTES])
    wanted = os.fsencode(name) + b"\0"
    starts = [path for key, path in entries if content.startswith(wanted, key)]
    return [os.fsdecode(content[start : content.index(b"\0", start)]) for start in starts]


def _python_path() -> list[str]:
    """An empty entry is the current folder, which may have been deleted."""
    try:
        return [entry or os.getcwd() for entry in sys.path]
    except FileNotFoundError:
        return [entry for entry in sys.path if entry]


def matches(patterns: Iterable[str]) -> list[str]:
    """Paths are spelled as in sys.path, since a framework opens its libraries under that spelling."""
    found = []
    for pattern in patterns:
        if pattern.startswith("$"):
            variable, _, pattern = pattern[1:].partition("/")
            tops = [os.environ[variable]] if os.environ.get(variable) else []
        else:
            tops = ["/"] if pattern.startswith("/") else _python_path()
        for top in tops:
            paths = sorted(glob.glob(os.path.join(glob.escape(str(top)), pattern)))
            found += paths
            # Python takes a package from the first folder that has it.
            if paths:
                break
    return found


def copies(library: str, folders: Iterable[str]) -> list[str]:
    """The files of a library's family, in the order of the folders."""
    paths = [sorted(glob.glob(os.path.join(glob.escape(folder), f"{library}*.so*"))) for folder in folders]
    return [path for group in paths for path in group if family(path) == library and os.path.isfile(path)]


class Consumer:
    """One of the frameworks of settings.json, as it is installed here."""

    def __init__(self, framework: dict[str, Any], hip: str) -> None:
        self.name: str = framework["name"]
        self.by_handle: bool = framework["by_handle"]
        self.binaries = [Binary(path) for path in matches(framework["binaries"]) if os.path.isfile(path)]
        self.folders = list(dict.fromkeys(binary.folder for binary in self.binaries))
        self.opens_from = [] if copies(hip, self.folders) else matches(framework["opens_from"])

    def users_of(self, library: str) -> list[Binary]:
        return [it for it in self.binaries if it.names_for(library) and family(it.soname) != library]

    def own_copy(self, library: str) -> str | None:
        """The file that the framework would load by itself, with none of rocbuild's environments activated."""
        opened = copies(library, self.opens_from)
        if opened:
            return opened[0]
        users = [(user, user.names_for(library)[0]) for user in self.users_of(library)]
        outside = library_path(in_environments=False)
        paths = [os.path.join(it, name) for user, name in users for it in [*user.rpath, *outside, *user.runpath]]
        found = next(filter(os.path.isfile, paths), None)
        return found or next((path for _, name in users for path in cached(name) if os.path.isfile(path)), None)

    def hidden_beside(self, runtime: str, replaced: Container[str]) -> list[str]:
        """The files in the runtime's folder that it or the framework needs, and that an activated environment hides.

        Each comes after those that it needs.
        """
        environments = library_path(in_environments=True)
        hidden: list[str] = []
        seen: set[str] = set()

        def visit(binary: Binary) -> None:
            for name in binary.needed:
                path = os.path.join(os.path.dirname(runtime), name)
                if name not in seen and family(name) not in replaced and os.path.isfile(path):
                    seen.add(name)
                    visit(Binary(path))
                    if any(os.path.isfile(os.path.join(folder, name)) for folder in environments):
                        hidden.append(path)

        for binary in [Binary(runtime), *self.binaries] if environments else []:
            visit(binary)
        return hidden
