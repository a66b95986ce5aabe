"""Splits plain text into lines that stand alone, and those into sentences."""

from collections.abc import Iterator

import regex
import sentencex

from wordferry.results import Span

# sentencex takes quadratic time on some text, so it sees a window at a time.
_WINDOW, _MARGIN = 1024, 128
_WRAPPED_LINE = 30  # characters; a shorter line did not break for lack of room

_NEWLINE = r"(?:\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029])"
_LAYOUT = regex.compile(r"(?:[\s\x1c-\x1f]{2,}|[\x1c-\x1f]|[^\S \xa0\u2000-\u200a\u202f])")
_NEWLINES = regex.compile(_NEWLINE)
_ENDS_LINE = regex.compile(r"""(?<=[\p{STerm}:;]["'”’»)]{0,2})""")

# sentencex never splits inside quotes or brackets, and a model drops sentences there as anywhere.
_TITLE = regex.compile(r"""(?<!\S)["“‘«(\[][^"“”«»()\[\]]{0,40}[\w%]["”’»)\]]""")
_QUOTE = regex.compile(r"""[\p{Ps}\p{Pe}"“”„«»‹›`*_]|(?<!\w)['‘’]|['‘’](?!\w)|[^\S ]""")
_FIRST_LETTER = regex.compile(r"\p{L}")
_LOWER_START = regex.compile(r"(?<=\p{Ll}{2}\. +)[a-z]")
_CLOSERS = regex.compile(r"""[\p{Pe}\p{Pf}"'“‘«*_`]*+(?:[ \xa0\u202f]»(?!\w))?""")
_SPACE_FORGOTTEN = regex.compile(r"""(?<=[ -]\p{Ll}{3,30}[.!?])["”]?\p{Lu}\p{Ll}+,? \w""")
_NEXT_IS_LOWER = regex.compile(r"\s*+\p{Ll}")


def lines(text: str, wraps: bool) -> Iterator[Span]:
    """Cuts at blank lines, tabs, wide gaps, and line breaks that do not merely wrap a sentence."""
    start = line_start = 0
    for gap in _LAYOUT.finditer(text):
        breaks = len(_NEWLINES.findall(gap[0]))
        if wraps:
            cut = False
        elif breaks == 1:
            cut = (
                gap.start() - line_start < _WRAPPED_LINE
                or not text[gap.end() : gap.end() + 1].islower()
                or bool(_ENDS_LINE.match(text, gap.start()))
            )
        else:
            cut = breaks > 1 or "\t" in gap[0] or len(gap[0]) > 3
        if breaks:
            line_start = gap.end()
        if cut:
            yield start, gap.start()
            start = gap.end()
    yield start, len(text)


def sentence_ends(line: str, language: str) -> Iterator[int]:
    """Offsets between sentences, each straight after one's last stop or closing quote."""
    probe = _QUOTE.sub(" ", _TITLE.sub(lambda title: "x" * len(title[0]), line))
    if (first := _FIRST_LETTER.search(line)) and first[0].islower():  # typed without capitals
        probe = _LOWER_START.sub(lambda letter: letter[0].upper(), probe)
    start = done = 0
    while start < len(line):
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
