"""Pairs each block of a page's source with one of the last run, though it may have changed."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from wordferry.base.threads import checkpoint
from wordferry.text.documents.pages.blocks import Block
from wordferry.text.documents.pages.edits import differing_runs
from wordferry.text.documents.pages.record import Note

_MOST_COMPARED = 10_000  # pairs of blocks, in one changed run


def partners_of(blocks: Sequence[Block], notes: Sequence[Note]) -> dict[Block, Note]:
    """Prose first, since lines such as </p> are all alike. Those are paired between it."""
    partners = _paired([b for b in blocks if b.texts], [n for n in notes if n.is_prose])
    places = {note: place for place, note in enumerate(notes)}
    pairs = [(at, places[partners[block]]) for at, block in enumerate(blocks) if block in partners]
    order = [str(place) for _, place in pairs]
    runs = differing_runs(order, sorted(order, key=int))
    anchors = [pair for same, own, _ in runs if same for pair in pairs[own]]
    for (a, b), (c, d) in pairwise([(-1, -1), *anchors, (len(blocks), len(notes))]):
        new = [block for block in blocks[a + 1 : c] if not block.texts]
        partners |= _paired(new, [note for note in notes[b + 1 : d] if not note.is_prose])
    return partners


def _paired(blocks: Sequence[Block], notes: Sequence[Note]) -> dict[Block, Note]:
    """Those with the same source, in order and then moved; and then those that have changed."""
    known = [note for note in notes if note.source]
    partners: dict[Block, Note] = {}
    runs = []
    for same, old, new in differing_runs([n.source for n in known], [b.digest for b in blocks]):
        if same:
            partners.update(zip(blocks[new], known[old], strict=True))
        else:
            runs.append((known[old], blocks[new]))
    loose: defaultdict[str, deque[Note]] = defaultdict(deque)
    for note in [
        *(n for old_ones, _ in runs for n in old_ones),
        *(n for n in notes if not n.source),
    ]:
        loose[note.source or note.was].append(note)
    for block in (block for _, new_ones in runs for block in new_ones if block.texts):
        if loose[block.digest]:
            partners[block] = loose[block.digest].popleft()
    taken = {*partners.values()}
    for old_ones, new_ones in runs:
        checkpoint()
        rest = [n for n in old_ones if n not in taken], [b for b in new_ones if b not in partners]
        partners.update(_alike(*rest))
    return partners


def _alike(notes: Sequence[Note], blocks: Sequence[Block]) -> Iterator[tuple[Block, Note]]:
    """By the words that they share, and what is left by its place among those of its shape."""
    taken = set[object]()
    if 1 < len(notes) * len(blocks) <= _MOST_COMPARED:
        pairs = ((note.likeness(block.sketch), block, note) for block in blocks for note in notes)
        for likeness, block, note in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness and taken.isdisjoint((block, note)):
                taken.update((block, note))
                yield block, note
    old, new = [n for n in notes if n not in taken], [b for b in blocks if b not in taken]
    if len(old) == len(new) == 1:
        yield new[0], old[0]
        return
    shapes = {k: [*own] for k, own in groupby(sorted(new, key=_shape), _shape)}
    for shape, own in groupby(sorted(old, key=_shape), _shape):
        yield from zip(shapes.get(shape, ()), own, strict=False)


def _shape(each: Block | Note) -> str:
    return each.sketch[:2]
