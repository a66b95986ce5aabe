"""Splits a line into sentences.

ICU proposes each end, by Unicode's rules. It knows no abbreviations, so where the word before a
stop looks like one, sentencex's lists decide.
"""

import re
from collections.abc import Iterator
from heapq import merge
from itertools import groupby

import regex
import sentencex
from icu4py.breakers import SentenceBreaker

from wordferry.base.threads import checkpoint

_WINDOW, _MARGIN, _CONTEXT = 4096, 128, 48  # characters

_MAY_END = re.compile(r"[\w\s,'’\"()-]*+.\W*+\w", re.S)  # a sign, and then more words
_UNSPACED = re.compile(r"\.(?=\w)")
_TITLE = regex.compile(r"""(?<!\S)["“‘«(\[][^"“”«»()\[\]]{0,40}[\w%]["”’»)\]]""")
# A model drops sentences inside quotes and brackets as anywhere, so the splitters do not see those.
_QUOTE = regex.compile(
    r"""[\p{Ps}\p{Pe}"“”„«»‹›`*_]|(?<!\w)['‘’]|['‘’](?!\w)|[^\S ]|[^\0-\uffff]"""
)
_FIRST_LETTER = regex.compile(r"\p{L}")
_LOWER_START = regex.compile(r"(?<=\p{Ll}{2}\. +)[a-z]")
_CLOSERS = regex.compile(
    r"""(?:[\p{Pe}\p{Pf}*_`]|["'“‘«](?![\p{L}\p{N}])|(?<=[ -~]["']?)["”])*+"""
    r"""(?:[ \xa0\u202f]»(?!\w))?"""
)
_SPACE_FORGOTTEN = regex.compile(r"""(?<=[ -]\p{Ll}{3,30}[.!?])["”]?\p{Lu}\p{Ll}+,? \w""")
# As in "Why?" he asked; «Почему?» — спросил он; and 「なぜ？」と言った.
_GOES_ON = regex.compile(
    r"\s*+(?:[,，、،;:.。]|[-–—]\s*+(?:\p{Ll}|\Z))|(?<=[\p{Pe}\p{Pf}\"“])(?:\s*+\p{Ll}|と|って)"
)
_IN_NAME = regex.compile(r"(?<=\p{Lu}\p{Ll}{1,20}!) \p{Ll}")  # Yahoo! and its like
_ABBREVIATION = regex.compile(
    r"(?<=(?<![\w'’])(?:\p{Lu}\p{Ll}{0,4}|(?:\p{L}{1,3}\.)+\p{L}{1,3}|\d\d?|[\p{Lo}\p{M}]{1,5}|[a-z][a-z]?)\.)"
    r"|(?<=\b\p{L}{1,4}\.) ?\d"
)
_NAMED_LETTER = regex.compile(r"(?<=\p{Arabic} [a-zA-Z]\.) \p{Arabic}")  # which is no initial


def sentence_ends(line: str, language: str) -> Iterator[int]:
    """Offsets between sentences, each straight after one's last stop or closing quote."""
    if not _MAY_END.match(line):
        return
    probe = _QUOTE.sub(" ", _TITLE.sub(_as_one_word, line))
    if (first := _FIRST_LETTER.search(line)) and first[0].islower():  # typed without capitals
        probe = _LOWER_START.sub(lambda letter: letter[0].upper(), probe)
    forgotten = (f.end() for f in _UNSPACED.finditer(line) if _SPACE_FORGOTTEN.match(line, f.end()))
    for stop, _ in groupby(merge(_proposed(probe, language), forgotten)):
        if _IN_NAME.match(probe, stop):
            continue
        shortened = _ABBREVIATION.match(probe, stop) and not _NAMED_LETTER.match(probe, stop)
        if shortened and not _is_listed_end(probe, stop, language):
            continue
        if end := _after_closers(line, stop):
            yield end


def _as_one_word(title: regex.Match[str]) -> str:
    return title[0][1:].lstrip()[0].ljust(len(title[0]), "x")


def _proposed(probe: str, language: str) -> Iterator[int]:
    """A window at a time, so that a long line can be given up."""
    start = done = 0
    while start < len(probe):
        checkpoint()
        last, at = start + _WINDOW >= len(probe), start
        for sentence in [*SentenceBreaker(probe[start : start + _WINDOW], language)][:-1]:
            stop, at = at + len(sentence.rstrip()), at + len(sentence)
            if stop > done and (last or stop < start + _WINDOW - _MARGIN):
                yield (done := stop)
        if last:
            return
        start = max(done, start + _WINDOW - 2 * _MARGIN)


def _is_listed_end(probe: str, stop: int, language: str) -> bool:
    start = max(0, stop - _CONTEXT)
    window = probe[start : stop + _CONTEXT]
    found = sentencex.get_sentence_boundaries(language.partition("-")[0], window)[:-1]
    return any(start + len(window[: each["end_index"]].rstrip()) == stop for each in found)


def _after_closers(line: str, stop: int) -> int | None:
    closers = _CLOSERS.match(line, stop)
    assert closers
    end = closers.end()
    joined = line[stop - 1].isascii() and not line[end : end + 1].isspace()
    if joined and not _SPACE_FORGOTTEN.match(line, stop):  # ASP.NET
        return None
    return None if _GOES_ON.match(line, end) else end
