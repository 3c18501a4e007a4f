"""Finds a framework's files, and the folders that it takes ROCm's libraries from."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Iterable
from typing import Any

from .elf import Binary, family


def matches(patterns: Iterable[str]) -> list[str]:
    """Paths are spelled as in sys.path, since a framework opens its libraries under that spelling."""
    found = []
    for pattern in patterns:
        if pattern.startswith("$"):
            variable, _, pattern = pattern[1:].partition("/")
            tops = [os.environ[variable]] if os.environ.get(variable) else []
        else:
            tops = ["/"] if pattern.startswith("/") else [entry or os.getcwd() for entry in sys.path]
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
        """The file that the framework would load by itself, unless the loader's cache would supply it."""
        opened = copies(library, self.opens_from)
        if opened:
            return opened[0]
        library_path = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
        for user in self.users_of(library):
            for folder in [*user.rpath, *library_path, *user.runpath]:
                path = os.path.join(folder, user.names_for(library)[0])
                if os.path.isfile(path):
                    return path
        return None
