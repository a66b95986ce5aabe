"""SubRip and WebVTT. A sentence is translated whole, and alignment shares it out among its cues."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import regex

from wordferry.base.boundaries import is_unspaced
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.texts import Code, Piece, Text
from wordferry.text.flow import Role

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.](\d{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_TAG = re.compile(r"<(/?)([a-zA-Z]++|(?=\d\d:))[^<>]*+>|\{\\[^{}]*\}")
# What belongs to a cue's place or its speaker, and so stays with the cue.
_NAME = r"[A-Z][A-Z .'#\d]{1,30}+:\s"
_LEAD = re.compile(rf"(?:\s|\{{\\[^{{}}]*\}}|<v[ .][^<>]*>|[-–—♪♫]|>>|&gt;&gt;)*+(?:{_NAME}\s*+)?")
_STAMP = re.compile(r"<\d[\d:.]++>")
_FORCED = "\\N"  # a line break, as SubStation writes it
_TAIL = regex.compile(r"(?r)(?:\s|</v>|[♪♫])*+\Z")
_SPEAKER = re.compile(
    r"(?:\s|<[ibu]>|\{\\[^{}]*\})*+(?:[-–—♪♫\[(]|>>|&gt;&gt;|<v[ .]|" + _NAME + ")"
)
_ENDED = regex.compile(r"""(?r)(?:\p{STerm}(?<!\.\.|\b(?:Mrs?|Ms|Dr|St)\.)|[♪♫\])])["'”’»\s]*+\Z""")
_LEADING_DOTS, _TRAILING_DOTS = re.compile(r"(?:\.{2,3}|…) ?"), re.compile(r" ?(?:\.{3}|…)\Z")
_LONGEST_PAUSE, _MOST_TURNS = 4.0, 10  # in seconds; and for captions that have no punctuation


@dataclass(frozen=True, slots=True)
class _Turn:
    """One speaker's lines in one cue."""

    start: int
    end: int
    words: str
    opens: bool  # whether it cannot continue the turn before


def read_srt(file: File) -> Write:
    return _read(file, vtt=False)


def read_vtt(file: File) -> Write:
    if not re.match(r"\s*WEBVTT(?!\S)", file.text):
        raise file.broken(0, "it does not start with WEBVTT")
    return _read(file, vtt=True)


def _read(file: File, vtt: bool) -> Write:
    runs: list[list[_Turn]] = []
    for turn in _turns(file, vtt):
        last = _TAG.sub("", runs[-1][-1].words) if runs else ""
        trails, words = last.endswith(("...", "…")), _TAG.sub("", turn.words)
        broken_off = trails and not (_LEADING_DOTS.match(words) or words[:1].islower())
        if (
            not runs
            or turn.opens
            or broken_off
            or _ENDED.match(last)
            or len(runs[-1]) == _MOST_TURNS
        ):
            runs.append([])
        else:
            runs[-1][-1], turn = _without_dots(runs[-1][-1], turn)
        runs[-1].append(turn)
    for run in runs:
        pieces = [piece for turn in run for piece in ("\n", *_pieces(turn.words, vtt))][1:]
        shared = _Shared(file.add_pieces(pieces, run[0].start, wraps=True), run, vtt, file.newline)
        for index, turn in enumerate(run):
            file.replace(turn.start, turn.end, partial(shared.render, index))
    return file.write


def _without_dots(first: _Turn, second: _Turn) -> tuple[_Turn, _Turn]:
    """The ellipses that only join two cues stay where they are, and the model does not see them."""
    if (dots := _TRAILING_DOTS.search(first.words)) and dots.start():
        first = replace(first, end=first.start + dots.start(), words=first.words[: dots.start()])
    if (lead := _LEADING_DOTS.match(second.words)) and (words := second.words[lead.end() :]):
        second = replace(second, start=second.start + lead.end(), words=words)
    return first, second


def _turns(file: File, vtt: bool) -> Iterator[_Turn]:
    starts, text = file.line_starts, file.text
    lines = [
        text[a:b].rstrip("\r\n") for a, b in zip(starts, [*starts[1:], len(text)], strict=True)
    ]
    number, ended, cues = 0, 0.0, 0
    while number < len(lines):
        checkpoint()
        line, number = lines[number], number + 1
        if not (timing := _TIMING.fullmatch(line)):
            if "-->" in line or (not vtt and line.strip() and not line.strip().isdigit()):
                raise file.broken(
                    starts[number - 1],
                    "a cue's times should be here, as in 00:00:01,000 --> 00:00:02,500",
                )
            continue
        begins, cues, first = _seconds(timing.groups()[:4]), cues + 1, number
        paused, ended = begins - ended > _LONGEST_PAUSE, _seconds(timing.groups()[4:])
        while number < len(lines) and not _ends_cue(lines, number, vtt):
            number += 1
        own = [n for n in range(first, number) if lines[n].strip()]
        cuts = [
            i for i, n in enumerate(own) if not i or _SPEAKER.match(lines[n]) or own[i - 1] < n - 1
        ]
        for a, b in zip(cuts, [*cuts[1:], len(own)], strict=False):
            start, end = starts[own[a]], starts[own[b - 1]] + len(lines[own[b - 1]])
            lead, tail = _LEAD.match(text, start, end), _TAIL.match(text, start, end)
            if lead and tail and lead.end() < tail.start():
                opens = paused or bool(a or _SPEAKER.match(lines[own[a]]))
                yield _Turn(lead.end(), tail.start(), text[lead.end() : tail.start()], opens)
    if not cues and not vtt and text.strip():
        raise file.broken(0, "it has no cue")


def _ends_cue(lines: Sequence[str], number: int, vtt: bool) -> bool:
    """Some SubRip files have blank lines inside a cue, and some none between two."""
    if vtt:
        return not lines[number] or "-->" in lines[number]
    following = lines[number + 1] if number + 1 < len(lines) else ""
    counter = lines[number].strip().isdigit() and (
        "-->" in following or not lines[number - 1].strip()
    )
    return counter or "-->" in lines[number]


def _seconds(parts: Sequence[str | None]) -> float:
    hours, minutes, seconds, thousandths = (int(part or 0) for part in parts)
    return 3600 * hours + 60 * minutes + seconds + thousandths / 1000


def _lines(words: str) -> list[str]:
    return words.replace(_FORCED, "\n").splitlines()


def _pieces(words: str, vtt: bool) -> Iterator[Piece]:
    words, done = " ".join(map(str.strip, _lines(words))), 0
    for tag in [*_TAG.finditer(words), None]:
        between = words[done : tag.start() if tag else None]
        yield html.unescape(between).replace("\n", " ") if vtt else between
        if tag:
            role = (Role.CLOSE if tag[1] else Role.OPEN) if tag[2] else Role.POINT
            yield Code(tag[0], role, (tag[2] or "").lower())
            done = tag.end()


@dataclass
class _Shared:
    text: Text
    turns: Sequence[_Turn]
    vtt: bool
    newline: str
    _open: list[Code] = field(default_factory=list)

    def render(self, index: int) -> str:
        if not self.text.changed:
            return self.turns[index].words
        return self._written[index]

    @cached_property
    def _written(self) -> list[str]:
        """A cue that is left with no word shows those of its neighbour for longer."""
        shares: list[list[Piece]] = [[]]
        for piece in self.text.pieces():
            first, *others = piece.split("\n") if isinstance(piece, str) else [piece]
            shares[-1].append(first)
            shares += [[other] for other in others]
        shares += [[]] * (len(self.turns) - len(shares))  # a term may have taken in a cue's end
        written = [self._cue(share, turn) for share, turn in zip(shares, self.turns, strict=True)]
        shown = next(filter(None, written), "")
        return [shown := own or shown for own in written]

    def _cue(self, share: list[Piece], turn: _Turn) -> str:
        """A style that runs on into the next cue is closed here and opened there."""
        share = [*self._open, *_in_time(share, _STAMP.findall(turn.words))]
        self._open = []
        for code in (piece for piece in share if isinstance(piece, Code)):
            if code.role is Role.OPEN:
                self._open.append(code)
            elif code.role is Role.CLOSE and self._open:
                self._open.pop()
        endings = {code.name: code for code in self.text.codes if code.role is Role.CLOSE}
        share += [endings[code.name] for code in reversed(self._open) if code.name in endings]
        words = "".join(piece for piece in share if isinstance(piece, str))
        if not words.strip():
            return ""
        cuts, at, parts = _line_breaks(words, len(_lines(turn.words))), 0, []
        for piece in share:
            if isinstance(piece, str):
                letters = ("\n" + c.strip() if at + i in cuts else c for i, c in enumerate(piece))
                piece, at = "".join(letters), at + len(piece)
                piece = html.escape(piece, quote=False) if self.vtt else piece.replace("-->", "->")
            parts.append(str(piece))
        written = "".join(parts).strip().replace("\n", _FORCED, turn.words.count(_FORCED))
        return written.replace("\n", self.newline)


def _in_time(share: Sequence[Piece], stamps: list[str]) -> Iterator[Piece]:
    """Words change places, and a cue's own time stamps must still rise."""
    rest = (Code(stamp, Role.POINT) for stamp in stamps)
    for piece in share:
        is_stamp = isinstance(piece, Code) and _STAMP.fullmatch(str(piece))
        yield next(rest, "") if is_stamp else piece
    yield from rest


def _line_breaks(words: str, lines: int) -> set[int]:
    """As many lines as the cue had, of about one length."""
    inner = range(len(words) - len(words.lstrip()) + 1, len(words.rstrip()))
    anywhere = is_unspaced(words)
    places = [
        at
        for at in inner
        if (words[at] == " " != words[at - 1])
        or (anywhere and words[at].isalpha() and not words[at].isascii() and words[at - 1] != " ")
    ]
    shares = (len(words) * part / lines for part in range(1, lines if places else 0))

    def nearest(share: float) -> int:
        after = bisect_left(places, share)
        return min(places[max(after - 1, 0) : after + 1], key=lambda at: abs(at - share))

    return {*map(nearest, shares)}
