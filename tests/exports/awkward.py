"""Writes recipes full of text that each format must quote, and what building them must give.

Usage: awkward.py DIR
"""

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path

LINE = "100% %% %{name} %(name)s $HOME ${x} `id` 'a' \"b\" \\1 \\n & | @ #$x #~y é"
TEXT = LINE + "\n%files\n# end\\"
CMAKE = """cmake_minimum_required(VERSION 3.16)
project(awkward NONE)
file(WRITE ${CMAKE_BINARY_DIR}/flag "${TEXT}")
file(WRITE ${CMAKE_BINARY_DIR}/targets "${GPU_TARGETS}")
install(FILES ${CMAKE_BINARY_DIR}/flag ${CMAKE_BINARY_DIR}/targets DESTINATION share/awkward)
"""
PATCH = "Says that it is patched.\n\n--- a/patched\n+++ b/patched\n@@ -1 +1 @@\n-no\n+yes\n"
FILES = {
    "CMakeLists.txt": CMAKE,
    "patched": "no\n",
    "literal": f"<{TEXT}>\n",
    "a.rx": "set(A 12)\r\nkeep set(B 3)\nset(é_c 4)",
    "b.rx": "x]-^\\y\n",
}
EXPECTED = {
    "patched": "yes\n",
    "literal": f"<[{TEXT}]>\n",
    "a.rx": "12=A&\\\r\nkeep set(B 3)\n4=é_c&\\",
    "b.rx": "x_y\n",
    "variable": TEXT,
    "script": TEXT + "\n",
    "flag": LINE,
    "targets": "gfx90a:xnack+;gfx942",
}


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def source(path: Path, files: dict[str, str], folder: str = "top") -> str:
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f'{{ url = "file://{path}", sha256 = "{hashlib.sha256(path.read_bytes()).hexdigest()}" }}'


def main() -> None:
    top = Path(sys.argv[1]).resolve()
    before = f"printf %s \"$TEXT\" > variable\ncat > script <<'END'\n{TEXT}\nEND\n"
    after = 'to=$DESTDIR$PREFIX/share/awkward\nmkdir -p "$to"\ncp patched literal *.rx variable script "$to"'
    top.mkdir(parents=True)
    recipe = f"""
[package]
name = "awkward"
summary = "Text that needs quoting"
description = {quoted(LINE)}
license = "MIT"
[versions."1.0"]
sources = [{source(top / "awkward-1.0.tar", FILES)}]
[gpu]
[build]
system = "cmake"
flags = [{quoted("-DTEXT=" + LINE)}]
env = {{ TEXT = {quoted(TEXT)} }}
before = {quoted(before)}
after = {quoted(after)}
[[patch]]
file = "awkward.patch"
why = {quoted(TEXT)}
[[substitute]]
files = "literal"
find = {quoted(TEXT)}
replace = {quoted(f"[{TEXT}]")}
why = {quoted(TEXT)}
[[substitute]]
files = "*.rx"
regex = '^(?:set|let)\\((\\w+)\\s+(.*)\\)$'
replace = '\\2=\\1&\\\\'
[[substitute]]
files = ["b.rx", "?.rx"]
regex = '[\\]\\-^\\\\]{{2,}}'
replace = "_"
[export]
vars = {{ AWKWARD = {quoted(LINE + " {prefix}")} }}
[check]
files = ["share/awkward/flag"]
commands = 'test -s "$PREFIX/share/awkward/script" && test -s share/awkward/script'
"""
    holder = f"""
[package]
name = "holder"
summary = "Bundle with a part"
license = "MIT"
[versions."2.0"]
sources = [{source(top / "holder-2.0.tar", {"held": "held"}, "holder-2.0")}]
[depends]
run = ["awkward"]
[build]
system = "script"
script = 'install -D held "$DESTDIR$PREFIX/share/held"'
[check]
files = ["share/held"]
[packaging.easybuild]
parts = ["awkward"]
"""
    first = source(top / "first/data.tar", {"one": "first"})
    second = source(top / "second/data.tar", {"two": "second"})
    twins = f"""
[package]
name = "twins"
summary = "Two sources with one file name"
license = "MIT"
[versions."1.0"]
sources = [{first}, {second}]
[build]
system = "script"
script = 'mkdir -p "$DESTDIR$PREFIX/share" && cat one two > "$DESTDIR$PREFIX/share/twins"'
"""
    group = """
[package]
name = "group"
summary = "Bundle with no files"
license = "MIT"
[versions."1.0"]
sources = []
[depends]
run = ["twins"]
[build]
system = "bundle"
[packaging.easybuild]
sanity_check_commands = "test -s $EBROOTTWINS/share/twins"
"""
    variant = '[package]\nname = "variant"\ninherits = "awkward"\n[build]\nflags = ["-DVARIANT=ON"]\n'
    files = {f"expected/{name}": text for name, text in EXPECTED.items()}
    files |= {"recipes/awkward.toml": recipe, "recipes/holder.toml": holder, "recipes/variant.toml": variant}
    files |= {"recipes/twins.toml": twins, "recipes/group.toml": group}
    for name, text in (files | {"patches/awkward.patch": PATCH}).items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_bytes(text.encode())


if __name__ == "__main__":
    main()
