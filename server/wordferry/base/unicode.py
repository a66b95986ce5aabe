"""Unicode's normal forms, in linear time."""

import unicodedata
from itertools import pairwise
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time, and holds its lock meanwhile. No real
# text has more than 30 in a row (UAX #15), so a longer run is normalised in pieces.
_LONGEST_RUN = 30
_MARKS = regex.compile(rf"[\p{{M}}\uff9e\uff9f]{{{_LONGEST_RUN}}}(?=[\p{{M}}\uff9e\uff9f])")


def normalized(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    if text.isascii():
        return text
    cuts = [run.end() for run in _MARKS.finditer(text)] if len(text) > _LONGEST_RUN else []
    pieces = (text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)  # noqa: TID251
