"""Finds what people have done to a page's translation since the last run."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

from rapidfuzz.distance import Indel, Levenshtein

from wordferry.base.threads import checkpoint
from wordferry.text.documents.pages.record import Line, Note

_Item = TypeVar("_Item")

_MOST_CELLS = 1 << 28  # of a table that finds the longest common run, at a bit each
_PLAIN = "00"  # the shape of a line that starts with no marker


def differing_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, slice, slice]]:
    """Runs that are the same take turns with runs that are not."""
    measure = Indel if len(old) * len(new) <= _MOST_CELLS else Levenshtein
    first = second = 0
    for a, b, size in measure.opcodes(old, new).as_matching_blocks():
        if (a, b) != (first, second):
            yield False, slice(first, a), slice(second, b)
        yield True, slice(a, first := a + size), slice(b, second := b + size)


def claim_lines(notes: Sequence[Note], lines: Sequence[Line]) -> list[Note]:
    """Gives each note its lines. One whose lines have changed is now a person's."""
    digests = [digest for note in notes for digest in note.digests]
    places: dict[int, int] = {}
    for same, old, new in differing_runs(digests, [line.digest for line in lines]):
        if same:
            places.update(zip(range(old.start, old.stop), range(new.start, new.stop), strict=True))
    claimed, changed, done = list[Note](), list[Note](), 0
    for note, start in zip(notes, accumulate((len(n.digests) for n in notes), initial=0)):  # noqa: B905
        checkpoint()
        at, size = places.get(start, -1), len(note.digests)
        if size and all(places.get(start + step) == at + step for step in range(size)):
            claimed += [*_shared_out(changed, lines[done:at]), note]
            note.lines, changed, done = lines[at : at + size], [], at + size
        else:
            changed.append(note)
    claimed += _shared_out(changed, lines[done:])
    return [note for note in claimed if note.source or note.lines]


def _shared_out(notes: Sequence[Note], lines: Sequence[Line]) -> Iterator[Note]:
    """By paragraphs, and inside each by its items. What is left over is a person's own."""
    paragraphs = grouped(notes, lambda n: n.gap == 2), grouped(lines, lambda n: n.width == 2)
    for own, theirs in _side_by_side(*paragraphs):
        sizes = [len(note.digests) for note in own]
        if len(own) == 1:
            yield _with(own[0], theirs)
        elif sum(sizes) == len(theirs):
            for note, end in zip(own, accumulate(sizes), strict=True):
                yield _with(note, theirs[end - len(note.digests) : end])
        else:
            items = grouped(theirs, lambda line: line.shape != _PLAIN)
            for one, item in _side_by_side([[note] for note in own], items):
                yield _with(one[0] if one else Note(), item)


def grouped(items: Sequence[_Item], opens: Callable[[_Item], bool]) -> list[list[_Item]]:
    groups: list[list[_Item]] = []
    for item in items:
        groups += [[]] * (not groups or opens(item))
        groups[-1].append(item)
    return groups


def _side_by_side(
    notes: Sequence[list[Note]], lines: Sequence[list[Line]]
) -> Iterator[tuple[list[Note], list[Line]]]:
    """By their shapes. Notes that a person had emptied come last in the choice."""
    filled = [own for own in notes if any(note.digests for note in own)]
    if len(filled) == len(lines):
        rest = iter(lines)
        yield from ((own, next(rest) if any(n.digests for n in own) else []) for own in notes)
        return
    shapes = [own[0].sketch[:2] or _PLAIN for own in notes], [own[0].shape for own in lines]
    for _, a, b, c, d in Levenshtein.opcodes(*shapes).as_list():
        for step in range(max(b - a, d - c)):
            yield notes[a + step] if a < b else [], lines[c + step] if c < d else []


def _with(note: Note, lines: Sequence[Line]) -> Note:
    digests = [line.digest for line in lines]
    if digests != [*note.digests]:
        note.ours = note.stale = note.accepted = False
        note.was, note.problems = "", ()
    note.lines, note.digests = lines, digests
    if lines and not note.source:
        note.gap, note.sketch = lines[0].width, lines[0].shape
    return note
