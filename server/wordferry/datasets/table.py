"""What a format of tables offers. A new one is a class like this, and a line in `shards`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from wordferry.base.errors import InputError, quoted, summarize
from wordferry.datasets.added import Added

Row = Sequence[object]


class Table(ABC):
    """Making one reads the file through, so that a bad row is refused before any work is done."""

    names: Sequence[str]  # of all its columns
    rows = 0
    characters = 0  # in the chosen columns

    @abstractmethod
    def __init__(self, path: Path, columns: Sequence[str], encoding: str | None) -> None: ...

    @abstractmethod
    def texts(self) -> Iterator[Row]:
        """The chosen cells of each row, with None for a null."""

    @abstractmethod
    def write(self, to: Path, gzipped: bool, added: Sequence[Added], values: Iterator[Row]) -> None:
        """Copies the table, with more columns. `values` has one item for each of `texts`."""


def characters(row: Row) -> int:
    return sum(len(value) for value in row if isinstance(value, str))


def no_column(path: Path, names: Sequence[str], wanted: Sequence[str]) -> InputError:
    listed = summarize([quoted(name) for name in names], 40) or "none"
    if missing := [name for name in wanted if name not in names]:
        return InputError(f"{path} has no column {quoted(missing[0])}. Its columns: {listed}.")
    return InputError(f"{path} is a table. Say what to translate with --column. It has: {listed}.")


def places(path: Path, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """A name that is not there as it is written may differ in its case, or in spaces around it."""
    found = []
    for name in wanted:
        own = [i for i, each in enumerate(names) if each == name]
        own = own or [i for i, each in enumerate(names) if loosely(each) == loosely(name)]
        if len(own) > 1:
            raise InputError(f"{path} has {len(own)} columns named {quoted(name)}. Rename one.")
        found += own
    if not wanted or len(found) < len(wanted):
        raise no_column(path, names, wanted)
    return found


def loosely(name: str) -> str:
    return name.strip().casefold()
