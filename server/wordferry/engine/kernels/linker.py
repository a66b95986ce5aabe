"""Turns LLVM's ELF object into one block of code that runs wherever it is mapped.

A user's machine may have no linker, and LLVM's own loader would keep all of LLVM in the server.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from wordferry.engine.kernels.image import Image

_X86_64, _AARCH64 = 62, 183
_SYMBOLS, _RELOCATIONS, _ALLOCATED, _FUNCTION = 2, 4, 2, 2
# Each jumps to the address in the 8 bytes after it.
_JUMPS = {_X86_64: bytes.fromhex("ff2502000000cccc"), _AARCH64: bytes.fromhex("5000005800021fd6")}


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def _relative(target: int, place: int) -> int:
    return (target - place) & 0xFFFFFFFF


def _branch(target: int, place: int) -> int:
    return (target - place) >> 2 & 0x3FFFFFF


def _page(target: int, place: int) -> int:
    pages = (target >> 12) - (place >> 12)
    return (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5


def _in_page(shift: int) -> Callable[[int, int], int]:
    return lambda target, _: (target & 0xFFF) >> shift << 10


# The bits that each kind of relocation adds to the word at its place.
_PATCHES: dict[int, dict[int, Callable[[int, int], int]]] = {
    _X86_64: {2: _relative, 4: _relative},  # PC32 and PLT32
    _AARCH64: {261: _relative, 275: _page, 282: _branch, 283: _branch}  # PREL32, ADRP, B and BL
    | {kind: _in_page(n) for kind, n in {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}.items()},
}


def link(elf: bytes) -> Image:
    (machine,), (first,), (count,) = (
        struct.unpack_from(kind, elf, at) for kind, at in (("<H", 18), ("<Q", 40), ("<H", 60))
    )
    headers = struct.iter_unpack("<IIQQQQIIQQ", elf[first : first + 64 * count])
    sections = [_Section(*header) for header in headers]
    contents = [elf[section.offset : section.offset + section.size] for section in sections]
    code, starts = bytearray(), {}

    def append(data: bytes, alignment: int) -> int:
        code.extend(bytes(-len(code) % max(alignment, 1)) + data)
        return len(code) - len(data)

    for index, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            starts[index] = append(contents[index], section.alignment)
    [table] = (index for index, section in enumerate(sections) if section.kind == _SYMBOLS)
    names, places, functions, imports = contents[sections[table].link], [], {}, {}
    for at, kind, _, home, value, _ in struct.iter_unpack("<IBBHQQ", contents[table]):
        name = names[at : names.index(0, at)].decode()
        if name and not home:
            places.append(append(_JUMPS[machine] + bytes(8), 8))
            imports[name] = len(code) - 8
            continue
        places.append(starts.get(home, 0) + value)
        if kind & 15 == _FUNCTION:
            functions[name] = places[-1]
    for section, entries in zip(sections, contents, strict=True):
        if section.kind == _RELOCATIONS and section.info in starts:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", entries):
                place = starts[section.info] + offset
                bits = _PATCHES[machine][kind](places[symbol] + addend, place)
                struct.pack_into("<I", code, place, struct.unpack_from("<I", code, place)[0] | bits)
    return Image(bytes(code), functions, imports)
