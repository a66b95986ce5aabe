"""A catalogue as a tree of entries that know their place, and what each format must provide."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar

from wordferry.base.results import Span
from wordferry.text.documents import messages, plurals
from wordferry.text.documents.file import Edit, File
from wordferry.text.documents.texts import Render
from wordferry.text.pairs import Pair

MAX_NESTING = 64


class Kind(Enum):
    TEXT = auto()
    SETTING = auto()  # a value that is copied: a number, a switch, a note for translators
    GROUP = auto()  # of entries with names
    LIST = auto()
    OTHER = auto()  # only takes up room, as a header does, or a key that a later one hides


@dataclass(slots=True, eq=False)
class Entry:
    kind: Kind
    name: str
    start: int  # of all of it, with its key
    end: int
    value: Span = (0, 0)
    text: str = ""  # what it says as a source; of a setting, as it is written
    translation: str = ""  # what it says as a target
    label: Span | None = None  # its name, if that can be changed where it stands
    children: Sequence["Entry"] = ()
    opening: int = -1  # where the children may begin
    comma: int = -1  # the one after it
    count: str | None = None  # the number that a plural form is to agree with
    optional: bool = False  # a target that lacks it is complete
    unnamed: bool = False  # its children's names are their whole keys
    approved: bool = False  # the file says that a person has passed its translation
    node: Any = None  # the format's own

    @property
    def nests(self) -> bool:
        return self.kind is Kind.GROUP or self.kind is Kind.LIST

    @property
    def standing(self) -> str:
        """What a target has here."""
        return self.translation if self.kind is Kind.TEXT else self.text

    def leaves(self) -> Iterator["Entry"]:
        todo = [self]
        while todo:
            if (entry := todo.pop()).nests:
                todo += reversed(entry.children)
            elif entry.kind is not Kind.OTHER:
                yield entry

    @property
    def has_text(self) -> bool:
        return any(leaf.kind is Kind.TEXT for leaf in self.leaves())


@dataclass(slots=True, eq=False)
class Draft:
    """What the target is to have for an entry of the source. Its text is known only at the end."""

    entry: Entry
    render: Render = str
    approved: bool = False  # it is a person's translation from elsewhere
    children: list["Draft"] = field(default_factory=list)


class Catalogue(ABC):
    """One file. A target is made with its `source`; at a first run, the source is both."""

    bilingual: ClassVar[bool] = False  # each entry has its source beside its translation
    multilingual: ClassVar[bool] = False  # and the translations into all other languages
    comment: ClassVar[re.Pattern[str]]

    def __init__(self, file: File, source: Any = None) -> None:
        self.file, self.text = file, file.text
        self.source: Any = source or self
        self.language = ""  # of its translations, as it states it
        self.root = self.read()

    @abstractmethod
    def read(self) -> Entry:
        """Raises a BadFileError with the line and the cause."""

    @abstractmethod
    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        """Gives an entry another value."""

    @abstractmethod
    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        """A new entry. `space` stands before it, and so has its indentation."""

    def translate(self, entry: Entry, key: str) -> Render:
        """One of the source's."""
        file: File = self.source.file
        render = file.message(entry.text, entry.value[0], key, entry.count)
        return lambda: messages.apostrophe_safe(entry.text, render(), self.source.is_icu)

    @cached_property
    def is_icu(self) -> bool:
        """Flutter reads ICU's syntax, but by default not its quotes."""
        is_flutter = self.file.source.name.endswith(".arb")
        return not is_flutter and any(messages.is_icu(leaf.text) for leaf in self.root.leaves())

    def pairs(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        """A person's translation of one of the source's entries, as a memory has it."""
        if entry.count and not plurals.category(key):
            key += "_" + plurals.form_of(self.file.target, int(entry.count))
        yield Pair(self.as_read(entry.text), self.as_read(translated.translation), key)

    def compared(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        """The parts of the two that must have the same placeholders."""
        return self.pairs(entry, translated, key)

    def copied(self, entry: Entry) -> str:
        """The translation of one of the source's entries that only repeats it."""
        return entry.text

    def shown(self, text: str) -> str:
        """An entry's text or translation, for a reviewer."""
        return self.as_read(text)

    def address(self, entry: Entry, key: str) -> str:
        """What a reviewer and `exclude` call it."""
        return key

    def is_flagged(self, entry: Entry) -> bool:
        """Whether the file itself says that the translation is out of date."""
        return False

    def approve(self, entry: Entry) -> Iterator[Edit]:
        """Takes that mark away."""
        return iter(())

    def as_read(self, text: str) -> str:
        """Without the format's own escapes."""
        return text.strip()

    def wanted(self, parent: Entry) -> Sequence[Entry]:
        """The children of one of the source's entries, with the target's plural forms."""
        return parent.children

    def finish(self, changed: bool) -> Iterator[Edit]:
        """Makes the file state its language, and declare what its new entries need."""
        return iter(())

    def keep(self, entry: Entry) -> Iterator[Edit]:
        """Is told of a translation that stays in use."""
        return iter(())

    def abandon(self, entry: Entry) -> Iterator[Edit]:
        """Is told of a person's entry that the source lacks."""
        return iter(())

    def rename(self, entry: Entry, like: Entry) -> Iterator[Edit]:
        """Gives it the name of one of the source's."""
        if entry.label and like.label:
            yield *entry.label, self.source.text[slice(*like.label)]

    def is_needed(self, entry: Entry) -> bool:
        """Whether another part of the file refers to it."""
        return False

    def inherits(self, parent: Entry, name: str) -> bool:
        """Whether a group gets an entry from elsewhere in the file."""
        return False

    def same_source(self, first: str, second: str) -> bool:
        return first == second

    def has_gap(self, entry: Entry) -> bool:
        """Whether a part of its translation is empty."""
        return not entry.translation

    def has_commas(self, parent: Entry) -> bool:
        return False

    def remarks(self, entry: Entry) -> str:
        """The comments that would go with it, apart from those of its children."""
        starts = [entry.start, *(child.end for child in entry.children)]
        ends = [*(child.start for child in entry.children), entry.end]
        starts[0] = entry.label[1] if entry.label else entry.start
        gaps = zip(starts, ends, strict=True) if entry.nests else ()
        return "".join(found for gap in gaps for found in self.comment.findall(self.text, *gap))

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        """What the format itself has for an entry's translator, if not comments above it."""
        return []

    def space_before(self, entry: Entry) -> str:
        return self.file.space_before(entry.start)

    def space_inside(self, parent: Entry, like: Entry, after: Entry | None) -> str:
        """What goes before a new child. `like` is the source's entry for the parent."""
        if not parent.children:
            return self.deeper(self.file.newline + self.file.margin(parent.start), like)
        near = (after or parent.children[0], parent.children[0], parent.children[-1])
        spaces = [*map(self.space_before, near)]
        between = spaces[-1] if len(parent.children) > 1 else " " * self.has_commas(parent)
        return next((space for space in spaces if "\n" in space), between)

    def deeper(self, space: str, like: Entry) -> str:
        """What goes before the children of a new entry, which stand on lines if the source's do."""
        if "\n" not in space or not self.source.is_spread(like):
            return ""
        return space + (self.file.indentation or self.source.file.indentation or "  ")

    def is_spread(self, parent: Entry) -> bool:
        return bool(parent.children) and "\n" in self.space_before(parent.children[0])

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        """Fills a group or a list that has no entry."""
        closed = "\n" not in space or "\n" in self.text[parent.opening : parent.end]
        ending = "" if closed else self.file.newline + self.file.margin(parent.start)
        yield parent.opening, parent.opening, lambda: children() + ending

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        """As messages name it. A dot inside a name is escaped, so flat and nested keys differ."""
        return f"{parent_key}{'.' * bool(parent_key)}" + entry.name.replace(".", "\\.")

    @staticmethod
    def names(key: str) -> list[str]:
        """The way to a key's entry."""
        return [name.replace("\\.", ".") for name in re.split(r"(?<!\\)\.", key, maxsplit=200)]


def hide_repeats(entries: Sequence[Entry]) -> None:
    """Of several entries with one name, a program reads the last."""
    last = {entry.name: entry for entry in entries if entry.kind is not Kind.OTHER}
    for entry in entries:
        if last.get(entry.name) is not entry:
            entry.kind = Kind.OTHER
