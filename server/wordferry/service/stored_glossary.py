"""The file of a glossary that the server wrote: a line about it, and then its terms as TSV."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from wordferry.base.errors import InputError

Pair = tuple[str, str]  # a source and a target language
Terms = dict[str, str]

_MARK = re.compile(rb"# wordferry glossary (\d{1,4}) ")
_VERSION = 2


class Dictionary(msgspec.Struct, frozen=True):
    source: str
    target: str
    entries: int  # its rows, which follow those of the dictionary before


class Description(msgspec.Struct, frozen=True):
    name: str
    created: str = ""  # empty for an operator's own file, which may have any languages
    owner: str = ""  # the name of the only API key that may use it
    dictionaries: tuple[Dictionary, ...] = ()


@dataclass(slots=True)
class StoredGlossary:
    name: str
    created: str
    owner: str
    dictionaries: dict[Pair, Terms] = field(default_factory=dict)

    @property
    def description(self) -> Description:
        sizes = tuple(Dictionary(*pair, len(terms)) for pair, terms in self.dictionaries.items())
        return Description(self.name, self.created, self.owner, sizes)

    @classmethod
    def read(cls, about: Description, rows: Iterable[str]) -> "StoredGlossary":
        """The last dictionary takes the rest, so an operator may add rows to it."""
        cells = (row.partition("\t")[::2] for row in rows if row.strip())
        read = cls(about.name, about.created, about.owner)
        for each in about.dictionaries:
            own = cells if each is about.dictionaries[-1] else islice(cells, each.entries)
            read.dictionaries[each.source, each.target] = dict(own)
        return read

    def written(self) -> bytes:
        first = f"# wordferry glossary {_VERSION} {msgspec.json.encode(self.description).decode()}"
        rows = ("\t".join(entry) for terms in self.dictionaries.values() for entry in terms.items())
        return "\n".join([first, *rows, ""]).encode()


def read_description(name: str, first_line: bytes) -> Description:
    """Version 1 has one dictionary, whose fields stand among the glossary's own."""
    if not (mark := _MARK.search(first_line)):
        return Description(name)
    if int(mark[1]) > _VERSION:
        raise InputError(f"The glossary {name} was written by a newer Wordferry.")
    try:
        about = msgspec.json.decode(stated := first_line[mark.end() :], type=Description)
        if int(mark[1]) == 1:
            only = msgspec.json.decode(stated, type=Dictionary)
            return msgspec.structs.replace(about, dictionaries=(only,))
        return about
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"The first line of the glossary {name} is damaged.") from None
