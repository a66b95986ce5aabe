"""Brings a page's translation up to date a block at a time, and keeps what people wrote in it.

A block is a paragraph, a heading, a table's row or a line of code. The record lies between the
source and the target: it has each block's source, and the lines that stood for it. So the target
is never parsed, and a person may change it in any way.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from wordferry.base.errors import BadFileError, OutputExistsError
from wordferry.base.results import EntryState, WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.detection import foreign_language
from wordferry.text.documents.file import LINE_END, File, Write, edited
from wordferry.text.documents.pages.blocks import Block, blocks_of, lines_of
from wordferry.text.documents.pages.edits import claim_lines, differing_runs
from wordferry.text.documents.pages.record import Line, Note, read_notes, write_notes
from wordferry.text.documents.review import REPEATED, STALE, Listed, Problem, is_sentence

_GONE = (
    WarningCode.STALE_TRANSLATION,
    "This has left the source. A person wrote its translation, so that is kept.",
)
_LACKING = (
    WarningCode.STALE_TRANSLATION,
    "Nothing in the translation seems to stand for this. A person wrote the page, so it is kept.",
)
_MOST_COMPARED = 10_000  # pairs of blocks, in one changed run


@dataclass(slots=True, eq=False)
class _Part:
    """Of the new target. With no block, it is a person's own."""

    note: Note
    block: Block | None = None
    due: bool = False


def update_page(file: File) -> Write:
    """Its format has read it, and has left all its changes as edits."""
    return _Update(file).write


class _Update:
    def __init__(self, file: File) -> None:
        self._file, self._asked = file, file.source.revision
        self._target = file.previous
        self._lines = lines_of(self._target.text, file.cuts) if self._target else []
        self._blocks = blocks_of(file)
        notes = self._notes(self._target) if self._target else []
        self._parts = [*self._merged(notes)]
        file.texts = [t for p in self._parts if p.due and p.block for t in p.block.texts]

    def write(self) -> bytes:
        file, target = self._file, self._target or self._file
        pieces, last, widest = list[str](), None, ""
        for part in self._parts:
            checkpoint()
            if part.block and Line.width_of(part.block.gap) >= Line.width_of(widest):
                widest = part.block.gap
            if body := self._body(part):
                pieces += [self._gap(last, part, widest) if last else "", body]
                last, widest = part, ""
        for part in self._parts:
            part.note.gap = part.block.width if part.block else part.note.gap
        own = self._lines or [line for block in self._blocks for line in block.lines]
        head, tail = (target.text[: own[0].start], target.text[own[-1].end :]) if own else ("", "")
        file.record = write_notes(file.target, [part.note for part in self._parts])
        return target.encoded(head + "".join(pieces) + tail if own else target.text)

    def _notes(self, target: File) -> list[Note]:
        """With the lines that each has now. With no record, the whole page is a person's."""
        language, notes = read_notes(self._file.source.record)
        if notes is None and not self._asked.review:
            raise OutputExistsError(self._file.source.name)
        known = {digest for note in notes or () for digest in note.digests}
        known.update(line.digest for block in self._blocks for line in block.lines)
        new = [target.text[n.start : n.end] for n in self._lines if n.digest not in known]
        if notes is None or 2 * len(new) > len(self._lines):
            language = foreign_language(new, target.target)
        if language and not target.is_target(language) and not self._is_source(language):
            raise BadFileError(
                f"{target.source.name} is in {language}, and not in {target.target}, so it is left "
                "as it is. Name another place, or pass --force to replace it."
            )
        claimed = claim_lines(notes or [b.note(not b.texts) for b in self._blocks], self._lines)
        prose = {block.digest for block in self._blocks if self._is_sentence(block)}
        for note in claimed if notes is None else ():
            note.stale = not note.lines and note.source in prose
        return claimed

    def _is_source(self, language: str) -> bool:
        """A page that is being translated by hand is partly in that."""
        return language == (self._file.source.language or "en").partition("-")[0]

    def _merged(self, notes: Sequence[Note]) -> Iterator[_Part]:
        """In the source's order. What it lacks stays after the block that it followed."""
        partners, following, last = _partners(self._blocks, notes), defaultdict(list), None
        paired = {*partners.values()}
        for note in notes:
            if note in paired:
                last = note
            elif note.lines and not (note.ours or note.is_copy):
                following[last].append(note)
            elif note.lines:
                self._list(None, note, EntryState.REPLACED)
        yield from map(self._own, following.pop(None, ()))
        for block in self._blocks:
            checkpoint()
            yield self._part(block, old := partners.get(block))
            yield from map(self._own, following.pop(old, ()) if old else ())

    def _part(self, block: Block, old: Note | None) -> _Part:
        if old is None or self._is_outdated(block, old):
            part = _Part(block.note(ours=True), block, due=True)
            part.note.lines = old.lines if old else ()
            part.note.gap = old.gap if old else -1
            state = EntryState.REPLACED if old else EntryState.ADDED
            if block.texts or self._target:
                listed = self._list(block, part.note, state)
                listed.target, listed.texts = partial(self._rendered, block), block.texts
            return part
        if old.source != block.digest:
            old.stale, old.accepted = block.digest != old.was, False
            old.was = (old.was or old.source) * old.stale
            old.source, old.sketch = block.digest, block.sketch
        self._file.recalled += [text.shown(text.document.text) for text in block.texts]
        problems = old.problems
        if old.stale:
            problems = [STALE if old.was else _LACKING]
        elif self._asked.review and self._is_repeated(block, old):
            problems = [REPEATED]
        self._judge(block, old, problems)
        return _Part(old, block)

    def _is_outdated(self, block: Block, old: Note) -> bool:
        if old.source != block.digest:
            return old.ours or old.is_copy
        if old.ours:
            return bool(block.texts) and (self._asked.redo or old.variant != block.variant)
        is_judged = self._asked.accepts(block.key)
        return self._asked.redo_copies and self._is_repeated(block, old) and not is_judged

    def _is_repeated(self, block: Block, old: Note) -> bool:
        is_copy = old.is_copy and not (old.ours or old.accepted or self._file.keeps_language)
        return is_copy and self._is_sentence(block)

    def _is_sentence(self, block: Block) -> bool:
        return any(is_sentence(flow.text) for t in block.texts for flow in t.document.flows)

    def _own(self, note: Note) -> _Part:
        if note.source:
            note.was, note.source, note.stale = note.source, "", True
        self._judge(None, note, [_GONE] * note.stale)
        return _Part(note)

    def _judge(self, block: Block | None, note: Note, problems: Sequence[Problem]) -> None:
        if problems and self._asked.accepts(note.key):
            note.ours, note.stale, note.accepted, note.was = False, False, True, ""
            note.problems = ()
            self._list(block, note, EntryState.ACCEPTED)
        elif problems:
            self._list(block, note, EntryState.KEPT).problems = problems
            for problem in problems:
                self._file.warn(*problem, block.start if block else -1)

    def _list(self, block: Block | None, note: Note, state: EntryState) -> Listed:
        file = self._file
        source = file.text[block.start : block.end] if block else ""
        line, standing = file.line(block.start) if block else 0, self._standing(note)
        made = Listed(line, note.key, source, partial(str, standing), state, note.ours)
        file.listed += [made] * self._asked.review
        return made

    def _standing(self, note: Note) -> str:
        target = self._target
        return (
            target.text[note.lines[0].start : note.lines[-1].end] if target and note.lines else ""
        )

    def _rendered(self, block: Block) -> str:
        return edited(self._file.text, block.edits, block.start, block.end)

    def _body(self, part: _Part) -> str:
        if not (part.due and part.block):
            return self._standing(part.note)
        body, note = self._rendered(part.block), part.note
        note.digests = [line.digest for line in lines_of(body, self._file.cuts)]
        note.problems = [*dict.fromkeys(p for text in part.block.texts for p in text.problems)]
        return self._for_target(body)

    def _gap(self, first: _Part, second: _Part, in_source: str) -> str:
        """Two neighbours keep the space that they had, unless the source has changed it."""
        before, after = first.note.lines, second.note.lines
        same = not second.block or second.note.gap == second.block.width
        if before and after and before[-1].number + 1 == after[0].number and same:
            return after[0].gap
        own = [after[0].gap] if after and not second.block and after[0].number else []
        if not first.block and before[-1].number + 1 < len(self._lines):
            own.append(self._lines[before[-1].number + 1].gap)
        if second.block and second.block is not self._blocks[0]:
            own.insert(0, in_source)
        return self._for_target(max(own, key=Line.width_of, default="\n\n"))

    def _for_target(self, text: str) -> str:
        return LINE_END.sub(self._target.newline, text) if self._target else text


def _partners(blocks: Sequence[Block], notes: Sequence[Note]) -> dict[Block, Note]:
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
