"""Splits a line into sentences."""

from collections.abc import Iterator

import regex
import sentencex

from wordferry.base.threads import checkpoint

# sentencex takes quadratic time on some text, so it sees a window at a time.
_WINDOW, _MARGIN = 1024, 128

# sentencex never splits inside quotes or brackets, and a model drops sentences there as anywhere.
_TITLE = regex.compile(r"""(?<!\S)["“‘«(\[][^"“”«»()\[\]]{0,40}[\w%]["”’»)\]]""")
_QUOTE = regex.compile(r"""[\p{Ps}\p{Pe}"“”„«»‹›`*_]|(?<!\w)['‘’]|['‘’](?!\w)|[^\S ]""")
_FIRST_LETTER = regex.compile(r"\p{L}")
_LOWER_START = regex.compile(r"(?<=\p{Ll}{2}\. +)[a-z]")
_CLOSERS = regex.compile(r"""[\p{Pe}\p{Pf}"'“‘«*_`]*+(?:[ \xa0\u202f]»(?!\w))?""")
_SPACE_FORGOTTEN = regex.compile(r"""(?<=[ -]\p{Ll}{3,30}[.!?])["”]?\p{Lu}\p{Ll}+,? \w""")
_NEXT_IS_LOWER = regex.compile(r"\s*+\p{Ll}")


def sentence_ends(line: str, language: str) -> Iterator[int]:
    """Offsets between sentences, each straight after one's last stop or closing quote."""
    probe = _QUOTE.sub(" ", _TITLE.sub(lambda title: "x" * len(title[0]), line))
    if (first := _FIRST_LETTER.search(line)) and first[0].islower():  # typed without capitals
        probe = _LOWER_START.sub(lambda letter: letter[0].upper(), probe)
    start = done = 0
    while start < len(line):
        checkpoint()
        window = probe[start : start + _WINDOW]
        last = start + _WINDOW >= len(line)
        for found in sentencex.get_sentence_boundaries(language.partition("-")[0], window)[:-1]:
            stop = start + len(window[: found["end_index"]].rstrip())
            if stop > done and (last or stop < start + _WINDOW - _MARGIN):
                done = stop
                if end := _after_closers(line, stop):
                    yield end
        if last:
            return
        start = max(done, start + _WINDOW - 2 * _MARGIN)


def _after_closers(line: str, stop: int) -> int | None:
    closers = _CLOSERS.match(line, stop)
    assert closers
    end = closers.end()
    joined = line[stop - 1].isascii() and not line[end : end + 1].isspace()
    if joined and not _SPACE_FORGOTTEN.match(line, stop):  # ASP.NET
        return None
    if end > stop and _NEXT_IS_LOWER.match(line, end):  # "Why?" he asked.
        return None
    return end
