"""Makes the frameworks of this Python environment load the libraries that rocbuild packed here.

A .pth file imports this module into every Python program, so it imports nothing more until a framework is imported.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def load() -> None:
    """Loads the libraries now, for a program that opens them by itself and imports no framework."""
    from . import loading

    loading.before(None)
    loading.after()


class _Loader:
    """Stands in for a framework's own loader until the module runs. Merely finding a module must load nothing."""

    def __init__(self, loader: "Any", pattern: str) -> None:
        self._loader = loader
        self._pattern = pattern

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: "ModuleSpec") -> "Any":
        from . import loading

        loading.before(self._pattern)
        return self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        from . import loading

        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        loading.after()


class _Finder:
    def __init__(self, patterns: "Sequence[str]") -> None:
        self._patterns = patterns
        self._starts = tuple(pattern.rstrip("*") for pattern in patterns)

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if not name.startswith(self._starts):
            return None
        for pattern, start in zip(self._patterns, self._starts):
            if name == pattern or (pattern != start and name.startswith(start)):
                break
        else:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    stand_in: Any = _Loader(spec.loader, pattern)
                    spec.loader = stand_in
                return spec
        return None


def watch(*patterns: str) -> None:
    """Has the libraries loaded before any of these modules. Python may read a .pth file more than once."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(patterns))
