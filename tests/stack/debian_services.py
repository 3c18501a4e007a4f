"""Lays out replacements of Debian's archive and snapshot service, for a static web server.

Usage: debian_services.py ROOT OUT
The indexes are the real ones, which apt has fetched into the root. The files are the root's downloads.
"""

import hashlib
import json
import lzma
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def read_index(state: Path) -> str:
    (index,) = [*state.glob("lists/*_Sources*"), *state.glob("lists/*_Packages*")]
    return subprocess.check_output(["/usr/lib/apt/apt-helper", "cat-file", index], text=True)


def main(root: Path, out: Path) -> None:
    downloads = {path.name: path for path in (root / "downloads").iterdir()}
    revisions: dict[str, list[dict[str, str]]] = defaultdict(list)
    for state in (root / "apt").iterdir():
        suite, kind = state.name.split("-", 1)
        index = read_index(state)
        name = "source/Sources.xz" if kind == "deb-src" else "binary-amd64/Packages.xz"
        write(out / "debian/dists" / suite / "main" / name, lzma.compress(index.encode(), preset=0))
        for record in index.split("\n\n"):
            words = record.split()
            for digest in downloads.keys() & words:
                fields = dict(line.split(": ", 1) for line in record.splitlines() if ": " in line)
                package, version = fields["Package"], fields["Version"]
                if kind == "deb-src":
                    path = Path(fields["Directory"], words[words.index(digest) + 2])
                    revisions[f"package/{package}"].append({"version": version})
                    listing = f"package/{package}/{version}/srcfiles"
                else:
                    path = Path(fields["Filename"])
                    source = path.parent.name
                    revision = {"name": package, "binary_version": version, "source": source, "version": version}
                    revisions[f"binary/{package}"].append(revision)
                    listing = f"package/{source}/{version}/binfiles/{package}/{version}"
                content = downloads[digest].read_bytes()
                sha1 = hashlib.sha1(content).hexdigest()
                write(out / "debian" / path, content)
                write(out / "snapshots/file" / sha1, content)
                write(out / "snapshots/mr" / listing, json.dumps({"fileinfo": {sha1: [{"name": path.name}]}}).encode())
    for folder, result in revisions.items():
        write(out / "snapshots/mr" / folder / "index.html", json.dumps({"result": result}).encode())
    shutil.copytree(out / "debian/dists", out / "emptied/dists")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
