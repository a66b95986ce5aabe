"""Reads sentence pairs from one file, or from two that are parallel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, starmap, zip_longest

from wordferry.base.errors import InputError
from wordferry.text.reading import (
    STANDARD_INPUT,
    describe,
    joined_lines,
    read_lines,
    read_text,
)
from wordferry.text.tables.tmx import read_tmx

SEPARATOR = "|||"
MAX_WORDS = 4096  # on one side of a pair that is aligned
_TMX = re.compile(r"\s*<(?:\?xml|!DOCTYPE tmx|tmx)\b")
_NUMBERED = re.compile(r"\s*<s snum=(\d{1,18})>(.*)</s>\s*", re.DOTALL)  # of the shared tasks


@dataclass(frozen=True, slots=True)
class TextPair:
    source: str  # without spaces and tabs at its ends
    target: str
    number: int | None = None  # the one that the file gives it, if any


def split_words(text: str) -> list[str]:
    """Only ASCII spaces and tabs separate words, as in fast_align."""
    words = text.replace("\t", " ").split(" ")
    return [word for word in words if word] if "" in words else words


def parse_pair(line: str, where: str) -> TextPair:
    """Splits at "|||", or else at a tab. A blank line is an empty pair."""
    sides = line.split(SEPARATOR)
    if len(sides) > 2:
        raise InputError(f"There are {len(sides) - 1} '{SEPARATOR}' in {where}; a pair has one.")
    if len(sides) == 1:
        if not line.strip():
            return TextPair("", "")
        sides = line.split("\t")
        if len(sides) == 1:
            raise InputError(
                f"There is no separator in {where}. Write source {SEPARATOR} target, or put a tab "
                "between them."
            )
        if "".join(sides[2:]).strip():
            raise InputError(
                f"There are {len(sides)} tab-separated columns in {where}; a pair has 2. "
                "Choose two, as in --columns 2,4."
            )
    return TextPair(sides[0].strip(" \t"), sides[1].strip(" \t"))


def read_pairs(
    path: str, encoding: str | None, languages: tuple[str | None, str | None] = (None, None)
) -> Iterator[TextPair]:
    """From lines, or from TMX, of which `languages` choose the sides."""
    name, texts, head = describe(path), read_text(path, encoding), ""
    while not head.strip() and (text := next(texts, None)) is not None:
        head += text
    if _TMX.match(head) and SEPARATOR not in head:
        yield from starmap(TextPair, read_tmx(chain([head.lstrip()], texts), name, *languages))
        return
    for number, line in enumerate(joined_lines(chain([head], texts)), 1):
        yield parse_pair(line, f"line {number} of {name}")


def read_parallel(source: str, target: str, encoding: str | None) -> Iterator[TextPair]:
    """Blank lines at the end of only one file are ignored."""
    if source == target == STANDARD_INPUT:
        raise InputError("Only one side can come from standard input.")
    lines = zip_longest(read_lines(source, encoding), read_lines(target, encoding))
    for number, (first, second) in enumerate(lines, 1):
        if first is None or second is None:
            surplus = [bool((first or second or "").strip())]
            surplus += [bool((a or b or "").strip()) for a, b in lines]
            if any(surplus):
                longer, shorter = (target, source) if first is None else (source, target)
                raise InputError(
                    f"{describe(shorter)} has {number - 1:,} lines and {describe(longer)} has "
                    f"{number - 1 + len(surplus):,}, so line {number} has no partner; a parallel "
                    "corpus needs one line on each side."
                )
            return
        yield _pair(first, second, number)


def _pair(source: str, target: str, line: int) -> TextPair:
    if (first := _NUMBERED.fullmatch(source)) and (second := _NUMBERED.fullmatch(target)):
        if int(first[1]) != int(second[1]):
            raise InputError(
                f"On line {line}, the source has snum={first[1]} and the target snum={second[1]}."
            )
        return TextPair(first[2].strip(" \t"), second[2].strip(" \t"), int(first[1]))
    return TextPair(source.strip(" \t"), target.strip(" \t"))
