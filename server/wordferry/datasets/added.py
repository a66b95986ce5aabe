"""Names the columns that a translation adds to a table, and gives their values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wordferry.base.errors import InputError, quoted
from wordferry.datasets.cells import Cell

EXTRAS = ("quality", "warnings", "language", "error")


@dataclass(frozen=True, slots=True)
class Added:
    name: str
    field: str  # of a Cell
    column: int  # which of the translated columns it is about
    target: int  # and which of the target languages

    def value(self, cells: Sequence[Sequence[Cell]]) -> str | float | None:
        """From one row's cells, by target and then by column."""
        value: str | float | None = getattr(cells[self.target][self.column], self.field)
        return value


def added_columns(
    columns: Sequence[str], targets: Sequence[str], extras: Sequence[str]
) -> list[Added]:
    if unknown := [name for name in extras if name not in EXTRAS]:
        raise InputError(f"No column for {quoted(unknown[0])} can be added: {', '.join(EXTRAS)}.")
    added = []
    for column, name in enumerate(columns):
        for target, language in enumerate(targets):
            added.append(Added(f"{name}_{language}", "text", column, target))
            added += [
                Added(f"{name}_{language}_{field}", field, column, target)
                for field in EXTRAS
                if field in extras and field != "language"
            ]
        added += [Added(f"{name}_language", "language", column, 0)] * ("language" in extras)
    return added


def refuse_clash(where: str, names: Iterable[object], added: Sequence[Added]) -> None:
    if taken := sorted({each.name for each in added}.intersection(names)):
        raise InputError(
            f"{where} has a column {quoted(taken[0])} already. Rename it or drop it first."
        )
