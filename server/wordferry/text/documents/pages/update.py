"""Brings a page's translation up to date a block at a time, and keeps what people wrote in it.

A block is a paragraph, a heading, a table's row or a line of code. The record lies between the
source and the target: it has each block's source, and the lines that stood for it. So the target
is never parsed, and a person may change it in any way.
"""

from collections import defaultdict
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
from wordferry.text.documents.pages.edits import claim_lines, grouped
from wordferry.text.documents.pages.pairing import partners_of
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
        self._has_lines = bool(self._target and LINE_END.search(self._target.text))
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
        prose = {block.digest for block in self._blocks if any(map(is_sentence, block.prose))}
        for note in claimed if notes is None else ():
            note.stale = not note.lines and note.source in prose
        return claimed

    def _is_source(self, language: str) -> bool:
        """A page that is being translated by hand is partly in that."""
        return language == (self._file.source.language or "en").partition("-")[0]

    def _merged(self, notes: Sequence[Note]) -> Iterator[_Part]:
        """In the source's order. What it lacks stays after the block that it followed."""
        partners, following, last = partners_of(self._blocks, notes), defaultdict(list), None
        paired = {*partners.values()}
        for note in _around_orphans(notes, paired):
            note.source, note.ours = "", False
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
        is_copy = old.is_copy and not (old.ours or old.accepted)
        return is_copy and any(map(self._file.is_left, block.prose))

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
        target = self._target
        return LINE_END.sub(target.newline, text) if target and self._has_lines else text


def _around_orphans(notes: Sequence[Note], paired: set[Note]) -> Iterator[Note]:
    """The tags and markers that a person's paragraph needs, once all of it has left the source."""
    for is_paired, run in groupby(notes, paired.__contains__):
        for group in () if is_paired else grouped([*run], lambda note: note.gap == 2):
            if any(
                note.source and note.lines and not (note.ours or note.is_copy) for note in group
            ):
                yield from (note for note in group if note.ours and not note.is_prose)
