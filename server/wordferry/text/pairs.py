"""A person's translation of a text, and what a memory of those has for one sentence."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from wordferry.base.results import Match, Span

UNDATED = math.inf  # which counts as now


class Pair(NamedTuple):
    """Plain text, with any tags and placeholders as a program's string has them."""

    source: str
    target: str
    context: str = ""  # a key or a msgctxt. That of a plural form ends in its name: "files_few"
    changed: float = UNDATED  # seconds since 1970


@dataclass(frozen=True, slots=True)
class Recalled:
    """A match that stands for the sentence's translation."""

    span: Span  # in the document
    text: str  # in the document's format; empty if the sentence's tags have no place in it yet
    words: tuple[str | int, ...] = ()  # in that case: plain words, and the numbers of kept spans


@dataclass(frozen=True, slots=True)
class Matches:
    near: tuple[Match, ...]  # the nearest first
    recalled: Recalled | None = None  # from the first
    strangeness: float = 0.0  # from 0, if they have all of the sentence's words, to 1
