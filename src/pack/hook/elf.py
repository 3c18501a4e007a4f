"""Reads what the loader would read of a 64-bit little-endian ELF file."""

from __future__ import annotations

import mmap
import os
import re
import struct
from collections.abc import Iterator

SHT_DYNAMIC, SHT_DYNSYM = 6, 11
DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 14, 15, 29
STB_GLOBAL = 1


def family(name: str) -> str:
    """A library's name without its folder, its version, or the hash that wheels add."""
    return re.sub(r"-[0-9a-f]{8}$", "", os.path.basename(name).partition(".so")[0])


class Binary:
    """A file that is not ELF, or has no section headers, reads as one that needs nothing."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        tagged: dict[int, list[str]] = {}
        for tag, text in self._table(SHT_DYNAMIC):
            tagged.setdefault(tag, []).append(text)
        self.needed = tagged.get(DT_NEEDED, [])
        self.soname = tagged.get(DT_SONAME, [os.path.basename(path)])[0]
        self.runpath = self._folders(tagged.get(DT_RUNPATH, []))
        self.rpath = [] if self.runpath else self._folders(tagged.get(DT_RPATH, []))

    def names_for(self, library: str) -> list[str]:
        """The names by which this file asks for a library of that family."""
        return [name for name in self.needed if family(name) == library]

    def undefined_symbols(self) -> list[str]:
        """Weak references are left out, since a file works without them."""
        return [name for _, name in self._table(SHT_DYNSYM)]

    def _folders(self, lists: list[str]) -> list[str]:
        entries = [entry for text in lists for entry in text.split(":")]
        return [entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", self.folder) for entry in entries]

    def _table(self, kind: int) -> Iterator[tuple[int, str]]:
        """The dynamic entries that are strings, with their tags, or else the undefined symbols."""
        with open(self.path, "rb") as file:
            if file.read(6) != b"\x7fELF\x02\x01":
                return
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with data:
            start, count = struct.unpack_from("<Q12xH", data, 0x28)
            sections = list(struct.iter_unpack("<4xI16xQQI20x", data[start : start + 64 * count]))
            for section_kind, offset, size, link in sections:
                if section_kind != kind:
                    continue
                table = data[offset : offset + size]
                if kind == SHT_DYNAMIC:
                    tags = (DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH)
                    entries = [(tag, text) for tag, text in struct.iter_unpack("<qQ", table) if tag in tags]
                else:
                    symbols = struct.iter_unpack("<IBxH16x", table)
                    entries = [(0, text) for text, info, section in symbols if not section and info >> 4 == STB_GLOBAL]
                for tag, text in entries:
                    text += sections[link][1]
                    yield tag, os.fsdecode(data[text : data.find(b"\0", text)])
