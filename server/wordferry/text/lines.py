"""Tells the line breaks that end a text from those that only wrap a sentence."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache

import regex

from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.lexicon import Lexicon
from wordferry.text.sentences import sentence_ends

FORCED_BREAK = "\u2028"  # one that a writer put in, as with \n in a string: lengths say nothing
HARD_BREAK = "\f"

_SHORTEST, _LONG, _WIDEST = 20, 30, 125  # columns of a wrapped line
_NEIGHBOURS = 3  # lines on each side that show the width
_FULL, _HALF_FULL = 0.85, 0.6  # of the width, with the next line's first word

_LAYOUT = re.compile(r"(?:[\s\x1c-\x1f]{2,}|[\x1c-\x1f]|[^\S \xa0\u2000-\u200a\u202f])")
_NEWLINES = regex.compile(r"\r\n|[\n\r\v\x85\u2028]")
_PARAGRAPH_END = regex.compile(r"[\f\x1c-\x1e\u2029]")
_ENDED = regex.compile(r"""(?r)[\p{STerm}:;]["'”’»)」』）]{0,2}\Z""")
_HAS_STOP = regex.compile(r"""\p{STerm}["'”’»)]{0,2}(?![!-~])|:\Z""")
_SHORT_FORM = regex.compile(r"(?r)(?<![\p{L}.])(?:\p{L}{1,4}|(?:\p{L}\.){1,3}\p{L})\.\Z")
_ITEM = regex.compile(
    r"[-*+•·◦▪–—>#]+\s|[|\[]\W|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]\s|\p{Lu}[\w-]{1,20}:\s"
)
_STANDS_ALONE = regex.compile(r"#+\s|\|")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_FIRST_WORD = regex.compile(r"""["“‘'(¿¡]?([\p{L}\p{M}]*)\S*""")
_WIDE = regex.compile(r"\p{East_Asian_Width=W}")
# Words that never end a sentence or a title, and after the bar those that seldom do.
_HANGING = {
    "en": """a an the and or but nor of than my your our their its within into onto whose because
        although whether if unless every during between towards toward via per | to for with from
        in on at by as about before after until since under over through without against that which
        is are was were be been not no has have had will would can could may must should his her
        called named""",
    "de": """der die den dem des eine einen einem einer eines und oder sowie von vom zum zur im am
        beim für dass | das ein in zu mit auf an aus bei nach über unter durch als""",
    "es": "el la los las un una y o de del al en con para por | a que",
    "fr": "le la les un une et ou de du des au aux à dans par | en pour sur avec que",
    "it": "il lo la gli le un una e o di del della dei nel nella al alla con per | a da in che",
    "pt": "o os as um uma e ou de do da dos das no na ao em com para por | a que",
}


class _Break(Enum):
    ENDS = auto()
    WRAPS = auto()
    MAY_WRAP = auto()  # if a stop follows, as it does in prose and not in a list


def unwrapped_lines(text: str, wraps: bool, language: str, lexicon: Lexicon) -> Iterator[Span]:
    """Cuts at blank lines, tabs, wide gaps, and line breaks that do not merely wrap a sentence.

    If the format `wraps`, as HTML does, only a forced break can be a cut.
    """
    if not _LAYOUT.search(text):
        yield 0, len(text)
        return
    judge = _Judge(text, language, lexicon)
    block: list[Span] = []
    start = 0
    for gap in _LAYOUT.finditer(text):
        checkpoint()
        if wraps and FORCED_BREAK not in gap[0]:
            continue
        breaks = gap[0].count(FORCED_BREAK) if wraps else len(_NEWLINES.findall(gap[0]))
        wide = not breaks and ("\t" in gap[0] or len(gap[0]) > 3)
        ends = breaks > 1 or wide or _PARAGRAPH_END.search(gap[0])
        if breaks or ends:
            block.append((start, gap.start()))
            start = gap.end()
        if ends:
            yield from judge.joined(block)
            block = []
    yield from judge.joined([*block, (start, len(text))])


class _Judge:
    def __init__(self, text: str, language: str, lexicon: Lexicon) -> None:
        self._text, self._language, self._lexicon = text, language, lexicon
        code = language.partition("-")[0]
        self._english = code == "en"
        self._never_last, self._seldom_last = _hanging(code)

    def joined(self, block: Sequence[Span]) -> Iterator[Span]:
        """The lines of a block, with those that wrap joined to the next."""
        if len(block) == 1:
            yield block[0]
            return
        lines = [self._text[start:end].strip() for start, end in block]
        widths = [_columns(line) for line in lines]
        spans, stop_ahead = [block[-1]], False
        for index in reversed(range(len(block) - 1)):
            checkpoint()
            stop_ahead = stop_ahead or bool(_HAS_STOP.search(lines[index + 1]))
            width = max(widths[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1])
            forced = FORCED_BREAK in self._text[block[index][1] : block[index + 1][0]]
            kind = self._kind(lines[index], lines[index + 1], widths[index], width, forced)
            if kind is _Break.WRAPS or (kind is _Break.MAY_WRAP and stop_ahead):
                spans[-1] = (block[index][0], spans[-1][1])
            else:
                spans.append(block[index])
                stop_ahead = False
        yield from reversed(spans)

    def _kind(self, line: str, following: str, length: int, width: int, forced: bool) -> _Break:
        """`length` is the line's, and `width` that of the longest near it."""
        tail, opening = line[-_WIDEST:], _FIRST_WORD.match(following, 0, _WIDEST)
        words = _WORD.findall(tail)
        if not (words and opening and any(map(str.isalnum, following[:_WIDEST]))):
            return _Break.ENDS
        if _ITEM.match(following) or _STANDS_ALONE.match(line):
            return _Break.ENDS
        long = length >= _LONG
        reach = (length + 1 + (2 if _WIDE.match(following) else len(opening[0]))) / width
        if _ENDED.match(tail):
            abbreviated = length >= _SHORTEST and self._is_abbreviated(tail, opening[0])
            listed = following[-1] in ";," or tail[-1] not in ":;"
            goes_on = not listed and opening[1].islower() and length >= 2 * _LONG and reach > 1
            return _Break.WRAPS if abbreviated or goes_on else _Break.ENDS
        last = words[-1] if len(words) > 1 and tail.endswith(words[-1]) else ""
        last = last.lower() if tail.isupper() and len(last) > 1 else last
        if last in self._never_last:
            return _Break.WRAPS
        hangs = last in self._seldom_last or (long and tail[-1] in ",，、-–—/")
        if opening[1][:1].islower():
            if long or forced or hangs:
                return _Break.WRAPS
            return _Break.MAY_WRAP if len(words) > 1 and reach >= _HALF_FULL else _Break.ENDS
        shouted = tail.isupper() and following.isupper()
        opens = opening[1][:1].isupper() and not shouted and self._lexicon.is_common(opening[1])
        full = (
            (length >= _SHORTEST or (width >= _SHORTEST and reach > 1))
            and reach >= _FULL
            and width <= _WIDEST
        )
        # A line that is no title, and has no room for the next word, was wrapped whatever that is.
        midway = line[0].islower() or _HAS_STOP.search(tail) or "," in tail
        if (full and (hangs or (midway and reach > 1))) or (hangs and not opens):
            return _Break.MAY_WRAP
        titled = not shouted and all(word[0].isupper() for word in words if len(word) > 3)
        titled = titled and self._english and not midway
        return _Break.MAY_WRAP if full and not (opens or titled) else _Break.ENDS

    def _is_abbreviated(self, tail: str, following: str) -> bool:
        """Whether a line's last stop is that of "Mr." or "e.g."."""
        if not _SHORT_FORM.match(tail):
            return False
        probe = f"{tail} {following[0].upper()}{following[1:]} word"
        return len(tail) not in sentence_ends(probe, self._language)


@lru_cache(maxsize=64)
def _hanging(language: str) -> tuple[set[str], set[str]]:
    never, _, seldom = _HANGING.get(language, "").partition("|")
    return {*never.split()}, {*seldom.split()}


def _columns(line: str) -> int:
    return len(line) + (0 if line.isascii() else len(_WIDE.findall(line, 0, _WIDEST)))
