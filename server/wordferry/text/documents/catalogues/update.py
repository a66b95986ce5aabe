"""Brings a catalogue's translation up to date: the one place that decides what is translated.

It walks the source's entries and the target's side by side, with the notes of the last run. At a
first run the target is a copy of the source. Only what we wrote is ever replaced or removed.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from wordferry.base.errors import BadFileError
from wordferry.base.results import EntryState, WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues import layout, lists
from wordferry.text.documents.catalogues.calendar import Calendar
from wordferry.text.documents.catalogues.comments import Comments
from wordferry.text.documents.catalogues.entries import Catalogue, Draft, Entry, Kind
from wordferry.text.documents.catalogues.language import check_language
from wordferry.text.documents.catalogues.lists import Pairing
from wordferry.text.documents.catalogues.prose import is_prose
from wordferry.text.documents.catalogues.record import (
    Note,
    Record,
    digest,
    read_record,
    write_record,
)
from wordferry.text.documents.catalogues.standing import Standing, is_accepted, noted_problems
from wordferry.text.documents.file import Edit, File, Write, edited
from wordferry.text.documents.messages import is_pattern
from wordferry.text.documents.review import is_sentence
from wordferry.text.documents.texts import Text

_LONGEST_KEY = 200  # characters, in a warning
_FEWEST_BLANKS = 5  # so many empty translations are a tool's, and were not meant
_OF_LIST = "!"  # the name of the note on a list itself
_SHAPE = "The source has another kind of value here. A person wrote this one, so it is kept."
_LENGTHS = (
    "This list has {} item(s) and its translation {}, and nothing tells which belong together. It "
    "is kept as it is: make the two equally long, or delete the translation's."
)
_RETIRED = "This item has left the source's list. A person's translation is kept in the record."

Notes = dict[str, Note]


@dataclass(frozen=True, slots=True)
class _Place:
    """Where the walk is."""

    key: str
    old: Notes | None  # on the entries here, if the last run saw their parent
    new: Notes


@dataclass(slots=True)
class _Due:
    """A text that the target lacks."""

    draft: Draft
    key: str
    note: Note
    replaces: bool = False
    texts: Sequence[Text] = ()


def update(kind: type[Catalogue], file: File) -> Write:
    return _Update(kind, file).write


class _Update:
    def __init__(self, kind: type[Catalogue], file: File) -> None:
        self._file, source = file, kind(file)
        self._asked, previous = file.source.revision, file.previous or _in_place(source)
        self._first = previous is None
        self._target = target = kind(previous, source) if previous else source
        self._standing = Standing(target)
        old = read_record(file.source.record, kind.names)
        self._record = Record(language=file.target, retired=old.retired if old else {})
        if kind.multilingual:
            self._record.languages = dict(old.languages if old else {})
            old = old and Record(language=file.target, entries=old.languages.get(file.target, {}))
        elif not self._first:
            check_language(target, old)
        # Version 1 noted no settings, since it copied them all.
        self._copied_settings = bool(old and not old.language)
        self._blank = not kind.bilingual and (self._first or not target.root.has_text)
        blanks = [sum(not leaf.translation for leaf in c.root.leaves()) for c in (target, source)]
        self._has_blanks = self._asked.review and blanks[0] - blanks[1] >= _FEWEST_BLANKS
        self._edits: list[Edit] = []
        self._due: list[_Due] = []
        self._kept = Counter[str]()
        # The translations of entries that have gone, for those that come under another name.
        self._spare: dict[tuple[str, str], tuple[Entry, Note]] = {}
        notes = old.entries if old and not self._first else None
        self._group(source.root, target.root, _Place("", notes, self._record.entries))
        self._translate()

    def write(self) -> bytes:
        for due in self._due:
            due.draft.render = partial(str, written := due.draft.render())
            due.note.translation = digest(written)
            problems = (problem for text in due.texts for problem in text.problems)
            due.note.warnings += tuple((code.name, message) for code, message in problems)
        target = self._target
        edits = [(a, b, new if isinstance(new, str) else new()) for a, b, new in self._edits]
        content = target.file.encoded(edited(target.text, [*target.finish(bool(edits)), *edits]))
        if not self._first and content != target.file.source.content:
            self._verify(content)
        if target.multilingual:
            record = self._record
            languages = dict(sorted((record.languages | {record.language: record.entries}).items()))
            self._record = Record(language="mul", languages=languages)
        self._file.record = write_record(self._record)
        return content

    def _verify(self, content: bytes) -> None:
        """A person's file is handed back only if it still loads, with all that was to stay."""
        name = f"The new translation of {self._file.source.name}"
        try:
            result = type(self._target)(self._file.sibling(name, content), self._target.source)
            lost = self._kept - Counter(leaf.standing for leaf in result.root.leaves())
            problem = "an entry would change that should stay." * bool(lost)
        except BadFileError as error:
            problem = str(error).partition(": ")[2]
        if problem:
            raise BadFileError(
                f"{self._target.file.source.name} is left as it is, since the new entries do not "
                f"fit its layout: {problem}"
            )

    def _group(self, wanted: Entry, found: Entry, place: _Place) -> None:
        items = [item for item in self._target.wanted(wanted) if item.kind is not Kind.OTHER]
        there = [child for child in found.children if child.kind is not Kind.OTHER]
        if (pairing := self._pair(wanted, items, there, place)) is None:
            place.new.update((place.old or {}) | place.new)
            return
        removed, after = set[Entry](), None
        # Of two entries with one name the later counts, so a new one must follow its namesake.
        hidden = {child.name: child for child in found.children if child.kind is Kind.OTHER}
        added: defaultdict[Entry | None, list[layout.Write]] = defaultdict(list)
        for item in items:
            checkpoint()
            key, partner = self._key(place, wanted, item), pairing.partners.get(item)
            old = pairing.notes.get(partner) if partner else None
            if self._target.bilingual and self._is_excluded(item, key):
                after = partner or after
                continue
            if partner and item.kind is not partner.kind and (item.nests or partner.nests):
                if not self._gives_way(item, partner, old, key, place):
                    after = partner
                    continue
                removed.add(partner)
            elif partner and partner in pairing.moved:
                first = len(self._edits)
                self._both(item, partner, old, key, place)
                own, self._edits[first:] = self._edits[first:], []
                added[after].append(partial(self._moved, partner, own))
                removed.add(partner)
                continue
            elif partner:
                self._both(item, after := partner, old, key, place)
                continue
            elif not self._is_missing(item, wanted, found, place):
                if not item.unnamed:
                    place.new[item.name] = Note()
                continue
            draft = self._draft(item, key, place.new)
            added[hidden.get(item.name, after)].append(partial(self._target.written, draft, found))
        paired = {*pairing.partners.values()}
        for child in (child for child in there if child not in paired):
            checkpoint()
            if self._goes(child, found, pairing.notes.get(child), place):
                removed.add(child)
        if removed or added:
            self._edits += layout.rearrange(self._target, found, wanted, removed, added)

    def _pair(
        self, wanted: Entry, items: Sequence[Entry], there: Sequence[Entry], place: _Place
    ) -> Pairing | None:
        """None leaves a list as it is."""
        old = place.old or {}
        if wanted.kind is Kind.GROUP or self._first or (self._blank and not old):
            return self._pair_by_name(items, there, old)
        pairing = lists.pair_items(items, there, old)
        if wanted.has_text:
            if pairing is None:
                message = _LENGTHS.format(len(items), len(there))
                sides, note = (items, there), old.get(_OF_LIST) or Note()
                self._standing.unfit(message, wanted, place.key, sides, note)
                place.new[_OF_LIST] = note
            return pairing
        # The order of settings may be what a person chose, as that of day, month and year is.
        ours = pairing and all(self._is_ours(c, pairing.notes.get(c)) for c in there)
        untouched = [*map(lists.source_marks, items)] == [*map(lists.source_marks, there)]
        return pairing if (ours and (there or not old)) or untouched else None

    def _pair_by_name(self, items: Sequence[Entry], there: Sequence[Entry], old: Notes) -> Pairing:
        named = {child.name: child for child in there}
        pairing = Pairing(
            {item: named.pop(item.name) for item in items if item.name in named},
            {c: Note(entries=old) if c.unnamed else old[c.name] for c in there if _noted(c, old)},
        )
        former: defaultdict[object, deque[Entry]] = defaultdict(deque)
        for child in (child for child in named.values() if child.label and child.has_text):
            marks = lists.noted_marks(pairing.notes.get(child) or Note())
            if self._target.bilingual and not child.nests and not marks:
                marks = lists.source_marks(child)
            former[_likeness(child, marks)].append(child)
        for item in items if former else ():
            if item not in pairing.partners and item.label and item.has_text:
                likes = former.get(_likeness(item, lists.source_marks(item)))
                if likes and not item.optional:
                    pairing.partners[item] = renamed = likes.popleft()
                    self._edits += self._target.rename(renamed, item)
        return pairing

    def _both(self, item: Entry, found: Entry, old: Note | None, key: str, place: _Place) -> None:
        if item.nests:
            notes = place.new
            if not item.unnamed:
                remarks = self._remarks(found) if self._first else old.remarks if old else ""
                place.new[item.name] = Note(remarks=remarks, entries=(notes := {}))
            seen = place.old if item.unnamed else old.entries if old else None
            self._group(item, found, _Place(key, seen, notes))
        elif self._is_outdated(item, found, old, key):
            draft = self._draft(item, key, place.new, bool(found.translation) and not self._first)
            if not self._first:
                place.new[item.name].remarks = old.remarks if old else "?"
            if item.kind is Kind.TEXT or item.text != found.text:
                self._edits += self._target.put(found, draft)
        elif note := self._keep(item, found, old or Note(), key):
            place.new[item.name] = note

    def _is_outdated(self, item: Entry, found: Entry, old: Note | None, key: str) -> bool:
        target, is_text = self._target, item.kind is Kind.TEXT
        if self._first and not (is_text and target.bilingual):
            return True
        if old and self._is_ours(found, old):
            given = target.bilingual and item.translation and item.approved
            again = self._asked.redo or (found.standing != item.text and self._stays(item, key))
            return bool(given or (again and is_text)) or old.source != digest(item.text)
        if not is_text:
            return self._copied_settings and item.text == found.text
        empty = not found.translation.strip()
        if empty and (self._blank or (target.bilingual and found.kind is Kind.TEXT)):
            return True
        if not (self._asked.redo_copies or self._has_blanks) or is_accepted(item, found, old):
            return False
        if self._asked.accepts(target.address(item, key)) or self._stays(item, key):
            return False
        if empty:
            return len(item.text) > 2 if self._has_blanks else is_sentence(item.text)
        return self._asked.redo_copies and self._standing.is_copy(item, found)

    def _is_excluded(self, item: Entry, key: str) -> bool:
        names = (key, self._target.address(item, key), item.name * self._target.bilingual)
        return item.kind is Kind.TEXT and any(map(self._asked.excludes, filter(None, names)))

    def _stays(self, item: Entry, key: str) -> bool:
        """Whether the target is to have the source's own value."""
        own = "" if self._target.bilingual else key
        return self._is_excluded(item, key) or not is_prose(own, item.text)

    def _keep(self, item: Entry, found: Entry, old: Note, key: str) -> Note | None:
        """Its warnings stand for as long as their cause does."""
        target, now, ours = self._target, digest(item.text), self._is_ours(found, old)
        note = Note(now, digest(found.standing), ours, remarks=old.remarks * ours)
        self._kept[found.standing] += 1
        if item.kind is Kind.SETTING or (found.kind is Kind.SETTING and found.translation):
            return note
        self._file.recalled.append(item.text)
        self._edits += target.keep(found)
        evident = target.bilingual and target.same_source(found.text, item.text)
        was = now if evident else old.source or digest(found.text) * target.bilingual
        judged = not self._asked.excludes(key)
        if ours:
            note.warnings = old.warnings
        elif was not in ("", now) and not (old.stale and old.translation != note.translation):
            note.source, note.stale = was, True
        if judged:
            self._edits += self._standing.judge(item, found, key, note, old)
        if not (ours or note.stale or target.has_gap(found)) and found.kind is Kind.TEXT:
            self._learn(target, item, found, key)
        return None if evident and not (ours or note.accepted) else note

    def _gives_way(
        self, item: Entry, found: Entry, old: Note | None, key: str, place: _Place
    ) -> bool:
        """Whether a value of another shape may be replaced. One form can stand for a plural."""
        empty = not found.children and not (found.translation or self._remarks(found))
        if (empty and item.has_text) or self._is_removable(found, old):
            return True
        plural = any(plurals.is_plural(c.name for c in each.children) for each in (item, found))
        place.new[item.name] = note = old or Note()
        if item.has_text and found.has_text and not plural:
            self._standing.unfit(_SHAPE, item, key, ([item], [found]), note)
        return False

    def _is_missing(self, item: Entry, wanted: Entry, found: Entry, place: _Place) -> bool:
        """A target need not have a setting or a pattern, unless that is new since the last run."""
        if self._first or wanted.kind is Kind.LIST:
            return True
        if item.optional or self._target.inherits(found, item.name):
            return False
        texts = (leaf.text for leaf in item.leaves() if leaf.kind is Kind.TEXT)
        if self._blank or not all(map(is_pattern, texts)):
            return True
        is_new = place.old is not None and item.name not in place.old and not item.unnamed
        return is_new and not self._copied_settings

    def _draft(self, item: Entry, key: str, notes: Notes, replaces: bool = False) -> Draft:
        draft, note = Draft(item), Note()
        if not item.unnamed:
            notes[item.name] = note
        if self._first or self._target.bilingual:  # whose new entries are copies, comments and all
            note.remarks = self._remarks(item, self._target.source)
        if item.nests:
            if not item.unnamed:
                notes = note.entries = {}
            for child in self._target.wanted(item):
                if child.kind is not Kind.OTHER:
                    inner = self._key(_Place(key, None, notes), item, child)
                    draft.children.append(self._draft(child, inner, notes))
            return draft
        note.source, note.ours = digest(item.text), True
        if item.kind is Kind.TEXT:
            self._due.append(_Due(draft, key, note, replaces))
        else:
            note.translation, draft.render = note.source, partial(str, item.text)
        return draft

    def _goes(self, found: Entry, parent: Entry, old: Note | None, place: _Place) -> bool:
        """Whether to remove an entry that the source lacks."""
        if self._first:
            return True
        for leaf, note in _with_notes(found, old):
            source = note.source or digest(leaf.text) * self._target.bilingual
            if source and leaf.kind is Kind.TEXT and leaf.translation and not note.stale:
                self._spare.setdefault((source, plurals.category(leaf.name)), (leaf, note))
        if self._is_removable(found, old):
            return True
        key = self._key(place, parent, found)
        if parent.kind is Kind.LIST and old and lists.noted_marks(old):
            return self._retire(found, old, key)
        if parent.kind is Kind.LIST:
            marks = (Note(translation=digest(leaf.standing)) for leaf in found.leaves())
            name = f"{lists.EXTRA}{len(place.new)}"
            place.new[name] = Note(entries={str(n): note for n, note in enumerate(marks)})
        elif old:
            self._thin_out(found, old, key, place)
        else:
            self._kept.update(leaf.standing for leaf in found.leaves() if leaf.kind is Kind.TEXT)
        self._edits += self._target.abandon(found)
        return False

    def _thin_out(self, found: Entry, old: Note, key: str, place: _Place) -> None:
        """Takes our own entries out of a group that has a person's too."""
        if found.kind is not Kind.GROUP or plurals.is_plural(c.name for c in found.children):
            if not found.unnamed:
                place.new[found.name] = old
            return
        notes = place.new
        if not found.unnamed:
            place.new[found.name] = Note(remarks=old.remarks, entries=(notes := {}))
        self._group(Entry(Kind.GROUP, "", 0, 0), found, _Place(key, old.entries, notes))

    def _retire(self, found: Entry, old: Note, key: str) -> bool:
        """An item that stayed in its list would shift those after it."""
        for leaf, note in _with_notes(found, old):
            if leaf.kind is Kind.TEXT and not self._is_ours(leaf, note):
                name = f"{key} {digest(leaf.translation)}"
                self._record.retired[name] = (note.source, leaf.translation)
        self._file.warn(WarningCode.STALE_TRANSLATION, _RETIRED, -1, key)
        return True

    def _translate(self) -> None:
        """Each text that is due, unless a translation of it is at hand."""
        file, retired = self._file, self._record.retired
        comments = Comments(self._target.source)
        by_source = {source: key for key, (source, _) in retired.items()}
        language = file.language or file.source.language or "en"
        calendar = self._due and Calendar(self._target.source.root, language, file.target)
        for due in self._due:
            item, note, draft = due.draft.entry, due.note, due.draft
            own = retired.get(due.key, ("?",))[0] in ("", note.source)
            name = due.key if own else by_source.get(note.source)
            spare = self._spare.get((note.source, plurals.category(item.name)))
            state = EntryState.REPLACED if due.replaces else EntryState.ADDED
            listed = self._standing.listed(item, due.key, draft, state)
            if self._target.bilingual and item.translation:
                text, note.ours, draft.approved = item.translation, False, item.approved
                self._learn(self._target.source, item, item, due.key)
            elif name in retired:
                text, note.ours, draft.approved = retired.pop(name)[1], False, True
            elif spare and not (self._asked.redo and self._is_ours(*spare)):
                text, note.ours = spare[0].translation, self._is_ours(*spare)
                note.warnings, draft.approved = spare[1].warnings * note.ours, spare[0].approved
                listed.problems = self._standing.warn(noted_problems(note), item, due.key)
            elif self._stays(item, due.key):
                draft.render = partial(str, self._target.copied(item))
                continue
            elif named := calendar and calendar.translation(item, due.key):
                draft.render = partial(str, named)
                file.settled += 1
                continue
            else:
                first = len(file.texts)
                draft.render = self._target.translate(item, due.key)
                listed.texts = due.texts = file.texts[first:]
                for each in due.texts:
                    each.comment = partial(comments.on, item)
                continue
            draft.render, listed.ours = partial(str, text), note.ours
            file.recalled.append(item.text)

    def _learn(self, holder: Catalogue, item: Entry, found: Entry, key: str) -> None:
        """A person's translation guides the new entries, unless it only repeats its source."""
        pairs = holder.pairs(item, found, key)
        self._file.pairs += [
            pair for pair in pairs if pair.source and pair.target not in ("", pair.source)
        ]

    def _is_ours(self, found: Entry, old: Note | None) -> bool:
        return all(
            note.ours and not leaf.approved and note.translation == digest(leaf.standing)
            for leaf, note in _with_notes(found, old)
        )

    def _is_removable(self, found: Entry, old: Note | None) -> bool:
        """All of it is ours, and nobody has written a comment in it."""
        if old is None or self._remarks(found) != old.remarks or self._target.is_needed(found):
            return False
        if not found.nests:
            return self._is_ours(found, old)
        notes = old.entries or {}
        return bool(found.children or old.entries == {}) and all(
            child.kind is not Kind.OTHER
            and self._is_removable(child, old if child.unnamed else notes.get(child.name))
            for child in found.children
        )

    def _remarks(self, entry: Entry, catalogue: Catalogue | None = None) -> str:
        words = " ".join((catalogue or self._target).remarks(entry).split())
        return words and digest(words)

    def _key(self, place: _Place, parent: Entry, entry: Entry) -> str:
        key = place.key if entry.unnamed else self._target.key(place.key, parent, entry)
        return key if len(key) <= _LONGEST_KEY else f"{key[:100]}…{key[-90:]}"

    def _moved(self, entry: Entry, edits: Sequence[Edit], space: str) -> str:
        return edited(self._target.text, edits, entry.start, entry.end)


def _in_place(source: Catalogue) -> File | None:
    """A file that is its own target, once a record tells whose its translations are."""
    file = source.file
    is_own = not source.language or file.is_target(source.language)
    if not (source.bilingual and is_own and file.source.record and file.is_copied):
        return None
    for leaf in (leaf for leaf in source.root.leaves() if leaf.kind is Kind.TEXT):
        leaf.translation, leaf.approved = "", False
    return file.standing()


def _noted(entry: Entry, notes: Notes) -> bool:
    return entry.unnamed or entry.name in notes


def _likeness(entry: Entry, marks: lists.Marks) -> object:
    """What an entry keeps when it is renamed. The forms of a plural may all have one source."""
    return entry.kind, plurals.category(entry.name), marks


def _with_notes(entry: Entry, note: Note | None) -> Iterator[tuple[Entry, Note]]:
    """Each leaf with its note."""
    todo = [(entry, note or Note())]
    while todo:
        entry, note = todo.pop()
        if entry.nests:
            notes = note.entries or {}
            todo += [
                (c, note if c.unnamed else notes.get(c.name) or Note()) for c in entry.children
            ]
        elif entry.kind is not Kind.OTHER:
            yield entry, note
