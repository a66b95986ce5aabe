"""Judges the translations that stay in a catalogue, and notes what a reviewer has accepted."""

from collections.abc import Iterator, Sequence
from functools import partial

from wordferry.base.results import EntryState, WarningCode
from wordferry.text.arguments import Mismatch, mismatch
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.entries import Catalogue, Draft, Entry, Kind
from wordferry.text.documents.catalogues.prose import is_prose
from wordferry.text.documents.catalogues.record import Note, digest
from wordferry.text.documents.file import Edit, File
from wordferry.text.documents.messages import is_pattern, quotes_an_argument
from wordferry.text.documents.review import REPEATED, STALE, Listed, Problem

_EMPTY = (
    WarningCode.UNTRANSLATED,
    "Its translation is empty, and is kept so. Delete the entry to have it translated.",
)
_FLAGGED = WarningCode.STALE_TRANSLATION, "The file marks its translation as out of date."
_BY_NAME = "!"  # ends the mark of an entry that may also leave a placeholder out


def is_accepted(item: Entry, found: Entry, old: Note | None) -> bool:
    return bool(old and old.accepted and old.accepted.startswith(_mark([item], [found])))


def noted_problems(note: Note) -> list[Problem]:
    codes = WarningCode.__members__
    return [(codes.get(name, WarningCode.UNTRANSLATED), words) for name, words in note.warnings]


def _mark(items: Sequence[Entry], found: Sequence[Entry]) -> str:
    sources = (leaf.text for item in items for leaf in item.leaves())
    return digest("\0".join([*sources, *(leaf.standing for e in found for leaf in e.leaves())]))


class Standing:
    def __init__(self, target: Catalogue) -> None:
        self._target = target
        self._file: File = target.source.file
        self._asked = self._file.source.revision

    def judge(self, item: Entry, found: Entry, key: str, note: Note, old: Note) -> Iterator[Edit]:
        """Warns of an entry, or makes it a person's. What would break a program always stands."""
        address = self._target.address(item, key)
        note.accepted = old.accepted * is_accepted(item, found, old)
        doubts = [] if note.accepted else [*self._doubts(item, found, key, note)]
        faults = [*self._mismatches(item, found, key)] * (not note.ours)
        omissions = [each for each in faults if not each.breaks]
        state = EntryState.KEPT
        if doubts and self._asked.accepts(address):
            note.accepted, doubts, state = _mark([item], [found]), [], EntryState.ACCEPTED
            note.source, note.ours, note.stale, note.warnings = digest(item.text), False, False, ()
            yield from self._target.approve(found)
        elif omissions and self._asked.names(address):
            note.accepted, state = _mark([item], [found]) + _BY_NAME, EntryState.ACCEPTED
        faults = [each for each in faults if each.breaks or not note.accepted.endswith(_BY_NAME)]
        problems = [*((WarningCode.PLACEHOLDER_BROKEN, f.message) for f in faults[:1]), *doubts]
        if problems or state is EntryState.ACCEPTED:
            listed = self.listed(item, key, Draft(item, partial(str, found.translation)), state)
            listed.ours, listed.problems = note.ours, self.warn(problems, item, key)

    def unfit(
        self,
        message: str,
        item: Entry,
        key: str,
        sides: tuple[Sequence[Entry], Sequence[Entry]],
        note: Note,
    ) -> None:
        """Warns of a group or a list whose translation has another shape."""
        if note.accepted == (mark := _mark(*sides)) or self._asked.excludes(key):
            return
        source, target = ("\n".join(f.standing for e in s for f in e.leaves()) for s in sides)
        listed = Listed(self._file.line(item.start), key, source, partial(str, target))
        self._file.listed.append(listed)
        if self._asked.accepts(key):
            note.accepted, listed.state = mark, EntryState.ACCEPTED
        else:
            listed.problems = [(WarningCode.STALE_TRANSLATION, message)]
            self._file.warn(*listed.problems[0], item.start, key)

    def listed(self, item: Entry, key: str, draft: Draft, state: EntryState) -> Listed:
        """Only a review keeps it."""
        target, file = self._target, self._file
        made = Listed(0, "", "", lambda: target.shown(draft.render()), state, True)
        if self._asked.review:
            made.line, made.key = file.line(item.value[0]), target.address(item, key)
            made.source = target.shown(item.text)
            file.listed.append(made)
        return made

    def warn(self, problems: Sequence[Problem], item: Entry, key: str) -> Sequence[Problem]:
        for problem in problems:
            self._file.warn(*problem, item.value[0], key)
        return problems

    def is_copy(self, item: Entry, found: Entry) -> bool:
        """Whether a sentence is still in the source's language."""
        source = self._target.shown(item.text)
        if found.kind is not Kind.TEXT or source != self._target.shown(found.translation):
            return False
        return self._file.is_left(source)

    def _doubts(self, item: Entry, found: Entry, key: str, note: Note) -> Iterator[Problem]:
        if note.ours:
            yield from noted_problems(note)
        elif (self._target.has_gap(found) and found.kind is item.kind) or not found.translation:
            yield _EMPTY
        elif note.stale:
            yield STALE
        elif self._asked.review and self.is_copy(item, found) and is_prose(key, item.text):
            yield REPEATED
        elif self._asked.review and self._target.is_flagged(found):
            yield _FLAGGED

    def _mismatches(self, item: Entry, found: Entry, key: str) -> Iterator[Mismatch]:
        if not (self._asked.review and found.kind is Kind.TEXT):
            return
        for source, target, context, _ in self._target.compared(item, found, key):
            if is_pattern(source) or not target:
                continue
            if own := mismatch(source, target, plurals.is_small(context)):
                yield own
            elif quotes_an_argument(source, target) and self._target.source.is_icu:
                yield Mismatch("An apostrophe hides its placeholder. Write it twice.", True)
