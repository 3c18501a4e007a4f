"""Gives a process the packed libraries and one HIP runtime: the framework's own, if it has one.

`rocbuild run --for` follows the same rule, from the same facts, which are in settings.json. The framework's runtime is
loaded first, so that the packed libraries bind to it. Then each name and path by which the framework would open its
own copy of a packed library gets an alias: an empty library that has that name as its soname, and needs the packed one.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import shlex
import sys
import warnings
from typing import Any

from .elf import Binary, family
from .search import Consumer, copies, is_in_environment, matches

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "settings.json"), encoding="utf-8") as _file:
    SETTINGS: dict[str, Any] = json.load(_file)
WHEEL: str = SETTINGS["name"]
FACTS: dict[str, Any] = SETTINGS["frameworks"]
RUNTIME: list[str] = FACTS["runtime"]
HIP = RUNTIME[0]
LIBRARIES = {family(entry["file"]): entry for entry in SETTINGS["libraries"]}

_loaded: dict[str, ctypes.CDLL] = {}
_aliases: set[str] = set()
_served: set[str] = set()


class Refusal(RuntimeError):
    """This is no ImportError, since programs take that to mean that a framework is absent, and go on without it."""

    def __init__(self, problem: str, *hints: str) -> None:
        super().__init__(problem, *hints)

    def __str__(self) -> str:
        problem, *hints = self.args
        undo = f"`pip uninstall {WHEEL}` gives frameworks their own libraries back"
        return "\nhint: ".join([f"{WHEEL}: {problem}", *hints, undo])


def mapped(library: str) -> list[str]:
    """The files of a library's family that this process has loaded."""
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in maps if library in line]
    return list(dict.fromkeys(row[5] for row in rows if len(row) == 6 and "x" in row[1] and family(row[5]) == library))


def before(pattern: str | None) -> None:
    """Prepares for the framework whose modules `pattern` matches, or for a program that imports none."""
    nameless: dict[str, Any] = {"name": "this program", "binaries": [], "opens_from": [], "by_handle": True}
    framework = next((it for it in FACTS["framework"] if pattern in it["modules"]), nameless)
    if framework["name"] in _served:
        return
    consumer = Consumer(framework, HIP)
    # A framework's build for CPUs, or for other GPUs, has no use for the libraries.
    if consumer.by_handle or not consumer.binaries or any(consumer.users_of(name) for name in [HIP, *LIBRARIES]):
        for name, entry in LIBRARIES.items():
            if not _yields_to_preload(name):
                _serve(consumer, Binary(os.path.join(HERE, entry["file"])), tuple(entry["symbol_prefixes"]))
    _served.add(framework["name"])


def after() -> None:
    """Reports a second copy that a framework has loaded in a way that was not foreseen."""
    for name in RUNTIME if _loaded else []:
        files = mapped(name)
        if len(files) > 1:
            raise Refusal(
                f"two copies of {name} are loaded: {' and '.join(files)}",
                "import the framework that brings its own runtime first, and check LD_PRELOAD and ROCM_PATH",
            )
    for name in _loaded:
        for other in _other_copies(name):
            warnings.warn(f"{WHEEL}: {other} is loaded too, behind the packed {name}", RuntimeWarning)


def _other_copies(name: str) -> list[str]:
    own = os.path.realpath(os.path.join(HERE, LIBRARIES[name]["file"]))
    return [path for path in mapped(name) if not path.startswith(own)]


def _yields_to_preload(name: str) -> bool:
    """Whether the user has chosen another copy for this run. A copy that came first in any other way is an error."""
    others = [] if name in _loaded else _other_copies(name)
    if not others:
        return False
    if name not in map(family, os.environ.get("LD_PRELOAD", "").replace(":", " ").split()):
        raise Refusal(
            f"{others[0]} was loaded before the packed {name} could be",
            f"start the program with `import {__package__}; {__package__}.load()`",
        )
    warnings.warn(f"{WHEEL}: LD_PRELOAD names {others[0]}, which is used in place of the packed {name}", RuntimeWarning)
    return True


def _serve(consumer: Consumer, library: Binary, symbol_prefixes: tuple[str, ...]) -> None:
    name = family(library.path)
    runtime = _find_runtime(consumer, library)
    if name not in _loaded:
        try:
            if runtime:
                _load_dependencies(library, runtime, consumer)
            _loaded[name] = ctypes.CDLL(library.path, ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise _cannot_load(consumer, library, runtime, str(error)) from None
    users = consumer.users_of(name)
    asked = {it for user in users for it in user.names_for(name)}
    lacking = {it for it in asked if not _agree(it, library.soname)}
    for user in users if symbol_prefixes else []:
        symbols = [it for it in user.undefined_symbols() if it.startswith(symbol_prefixes)]
        lacking.update(it for it in symbols if not hasattr(_loaded[name], it))
    if lacking:
        problem = f"the packed {name} lacks {', '.join(sorted(lacking))}, which {consumer.name} needs"
        raise Refusal(problem, _rebuild(runtime, library.names_for(HIP)))
    paths = copies(name, consumer.opens_from)
    for other in {f"{name}.so", *asked, *paths, *map(os.path.realpath, paths)} - {library.soname}:
        _alias(other, library.soname)


def _agree(asked: str, soname: str) -> bool:
    """Whether two names are of one major version. A name with no version agrees with any."""
    majors = {name.partition(".so.")[2].partition(".")[0] for name in (asked, soname)}
    return len(majors - {""}) <= 1


def _find_runtime(consumer: Consumer, library: Binary) -> str | None:
    """The HIP runtime that the process is to have, once it is known to be of the major version that both need."""
    needed = library.names_for(HIP)
    if not needed:
        return None
    own = consumer.own_copy(HIP)
    asked = [name for user in consumer.users_of(HIP) for name in user.names_for(HIP)]
    runtime = next(iter(mapped(HIP)), own)
    if runtime is None and all(_agree(name, needed[0]) for name in asked):
        with contextlib.suppress(OSError):
            ctypes.CDLL(needed[0])
        runtime = next(iter(mapped(HIP) or copies(HIP, _folders_of_all_frameworks())), None)
    for path in filter(None, [own, runtime]):
        soname = Binary(path).soname
        if not _agree(soname, needed[0]):
            problem = f"the packed {family(library.path)} needs {needed[0]}, but {consumer.name} has {soname} ({path})"
            raise Refusal(problem, _rebuild(path, [soname]))
    for name in asked:
        if not _agree(name, needed[0]):
            problem = f"the packed {family(library.path)} needs {needed[0]}, but {consumer.name} needs {name}"
            raise Refusal(problem, _rebuild(None, [name]))
    return runtime


def _folders_of_all_frameworks() -> list[str]:
    """Those in site-packages come first."""
    frameworks = FACTS["framework"]
    patterns = [os.path.dirname(it) for framework in frameworks for it in framework["binaries"]]
    patterns += [it for framework in frameworks for it in framework["opens_from"]]
    return matches(sorted(dict.fromkeys(patterns), key=lambda pattern: pattern.startswith(("$", "/"))))


def _libraries_of_all_wheels() -> set[str]:
    """Another of rocbuild's wheels may have yet to load its libraries."""
    names = set(LIBRARIES)
    for path in matches(["rocbuild_*/settings.json"]):
        with open(path, encoding="utf-8") as file:
            names.update(family(entry["file"]) for entry in json.load(file)["libraries"])
    return names


def _load_dependencies(library: Binary, runtime: str, consumer: Consumer) -> None:
    """Loads the runtime, and from beside it whatever else the library needs, so that its own run path is not used."""
    if not mapped(HIP):
        # With a module of rocbuild's loaded, the loader's search would end at that environment's copies of these.
        for path in consumer.hidden_beside(runtime, _libraries_of_all_wheels()):
            ctypes.CDLL(path)
            name, own_name = os.path.basename(path), Binary(path).soname
            if name != own_name:
                _alias(name, own_name)
        ctypes.CDLL(runtime)
    for needed in library.needed:
        name = family(needed)
        for path in mapped(name) or copies(name, [os.path.dirname(runtime), *consumer.opens_from]):
            # A file that has been deleted since it was loaded cannot be read.
            soname = Binary(path).soname if os.path.isfile(path) else None
            if soname and (_agree(soname, needed) or name in FACTS["any_soname"]):
                ctypes.CDLL(path)
                if soname != needed:
                    _alias(needed, soname)
                break


def _alias(name: str, target: str) -> None:
    if name in _aliases:
        return
    size = SETTINGS["alias_field_bytes"]
    with open(os.path.join(HERE, "alias.bin"), "rb") as template:
        content = template.read()[: -2 * size] + b"".join(os.fsencode(it).ljust(size, b"\0") for it in (target, name))
    # Some builds of Python lack os.memfd_create. The file stays open, since the loader knows it by its number.
    close_on_exec = 1
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"rocbuild-alias", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"{WHEEL} cannot make a file in memory")
    os.write(descriptor, content)
    ctypes.CDLL(f"/proc/self/fd/{descriptor}")
    _aliases.add(name)


def _cannot_load(consumer: Consumer, library: Binary, runtime: str | None, error: str) -> Refusal:
    name = family(library.path)
    missing = error.partition(": cannot open shared object file")[0]
    if runtime is None and family(missing) in RUNTIME:
        problem = f"the packed {name} needs {missing}, and {consumer.name} has no HIP runtime"
        return Refusal(problem, "install the ROCm that the framework was built for, and put its lib on LD_LIBRARY_PATH")
    problem = f"the packed {name} cannot run on {runtime or 'this machine'}: {error}"
    supplier = SETTINGS["suppliers"].get(missing)
    if supplier and family(missing) not in RUNTIME:
        return Refusal(problem, f"pack it again with `--only {supplier}` too")
    if runtime and _rocm_of(runtime) is None:
        command = f"{SETTINGS['install']} --for {shlex.quote(sys.prefix)} --rocm DIR"
        return Refusal(problem, f"with the framework's release of ROCm in DIR, run `{command}`, and pack that")
    return Refusal(problem, _rebuild(runtime, library.names_for(HIP)))


def _rocm_of(runtime: str) -> str | None:
    """The value for --rocm that builds on this runtime. A runtime that a framework bundles has no headers."""
    folder = os.path.dirname(os.path.realpath(runtime))
    if FACTS["sdk_folder"] in folder.split("/"):
        return sys.prefix
    # One of rocbuild's environments is no ROCm to build on.
    if is_in_environment(runtime):
        return None
    tops = [os.path.dirname(folder), os.path.dirname(os.path.dirname(folder))]
    return next((top for top in tops if os.path.isdir(os.path.join(top, "include/hip"))), None)


def _rebuild(runtime: str | None, sonames: list[str]) -> str:
    words = ["--for", sys.prefix]
    rocm = _rocm_of(runtime) if runtime else None
    profile = SETTINGS["profiles"].get(sonames[0]) if sonames else None
    if rocm:
        words += ["--rocm", rocm]
    elif profile:
        words += ["--profile", profile]
    return f"run `{SETTINGS['install']} {shlex.join(words)}` with your patches and options, and pack that"
