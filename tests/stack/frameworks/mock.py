"""Puts a mock of PyTorch into a virtual environment, with copies of a prefix's real HIP and RCCL as its own.

Run it with that environment's Python: mock.py bundled|sdk PREFIX

`torch.message()` gives RCCL's words for success, and `torch.lib` leads to the functions of RCCL and HIP.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

RUNTIME = ["libamdhip64.so.6", "libhsa-runtime64.so.1", "librocm_smi64.so.1"]
RCCL = "librccl.so.1"

FRAMEWORK = """import ctypes
{start}
lib = ctypes.CDLL(__path__[0] + "/lib/libtorch_hip.so")
lib.message.restype = ctypes.c_char_p
message = lambda: lib.message().decode()
"""

SDK = """import ctypes, pathlib
def find_libraries(*names):
    site = pathlib.Path(__file__).parent.parent
    return [sorted(site.glob(f"_rocm_sdk_*/lib/lib{name}.so*"))[0] for name in names]
def initialize_process(preload_shortnames):
    for path in find_libraries(*preload_shortnames):
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
"""


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def renamed(content: bytes, old: str, new: str) -> bytes:
    return content.replace(f"\0{old}\0".encode(), f"\0{new}".encode().ljust(len(old) + 2, b"\0"))


def without_version(name: str) -> str:
    return name.rpartition(".")[0]


def bundle(path: Path, content: bytes) -> None:
    """As in PyTorch's wheels, a file keeps its soname, and asks for the others by names with no version."""
    for name in [*RUNTIME, RCCL]:
        if without_version(name) != path.name:
            content = renamed(content, name, without_version(name))
    # AMD's builds of ROCm 6 give rocm-smi this soname.
    write(path, renamed(content, "librocm_smi64.so.1", "librocm_smi64.so.7"))


def main(layout: str, libraries: Path) -> None:
    site = Path(sysconfig.get_path("platlib"))
    binary = site / "torch/lib/libtorch_hip.so"
    binary.parent.mkdir(parents=True)
    source = "const char *ncclGetErrorString(int); const char *message(void) { return ncclGetErrorString(0); }"
    linked = [f"-L{libraries}", "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN", "-lamdhip64", "-lrccl"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", binary, "-xc", "-", *linked], input=source.encode(), check=True)
    if layout == "bundled":
        core, start = binary.parent, ""
        bundle(binary, binary.read_bytes())
        for name in [*RUNTIME, RCCL]:
            bundle(core / without_version(name), (libraries / name).read_bytes())
    else:
        core, start = site / "_rocm_sdk_core/lib", "from . import _rocm_init"
        for name in RUNTIME:
            write(core / name, (libraries / name).read_bytes())
        write(site / "_rocm_sdk_libraries/lib" / RCCL, (libraries / RCCL).read_bytes())
        write(site / "rocm_sdk/__init__.py", SDK.encode())
        preloads = b"import rocm_sdk\nrocm_sdk.initialize_process(['amdhip64', 'rocm_smi64', 'rccl'])\n"
        write(site / "torch/_rocm_init.py", preloads)
    # These are large, and no check asks which copy of them is loaded.
    for name in ["libamd_comgr.so.3", "llvm", "runtime"]:
        (core / name).symlink_to(libraries / name)
    write(site / "torch/__init__.py", FRAMEWORK.format(start=start).encode())


main(sys.argv[1], Path(sys.argv[2]).absolute() / "lib")
