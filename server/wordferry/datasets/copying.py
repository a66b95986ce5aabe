"""Writes the copy of each table with its translations, and resumes a run that was stopped.

A table is read three times: to check it, to translate its cells into a journal, and to join the
two. So the output appears whole or not at all, and memory does not grow with the rows.
"""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError, OutputExistsError
from wordferry.base.outputs import Output
from wordferry.datasets.added import added_columns, refuse_clash
from wordferry.datasets.cells import Cells
from wordferry.datasets.chunks import Chunks, Step
from wordferry.datasets.journal import Journal, journal_of
from wordferry.datasets.settings import Settings
from wordferry.datasets.shards import Copy
from wordferry.datasets.table import Table

logger = logging.getLogger(__name__)

_MOST_SHOWN = 20  # errors, and as many warnings

Tell = Callable[[int, str, bool], object]  # characters, the place, and whether they took any work


@dataclass(frozen=True, slots=True)
class Wanted:
    """Each is the flag of `wordferry translate` with the same name."""

    columns: Sequence[str]
    add: Sequence[str]
    encoding: str | None
    force: bool


class Copying:
    def __init__(self, copies: Sequence[Copy], wanted: Wanted) -> None:
        """Checks every table and every output, before a model loads."""
        self._copies, self._wanted, self._shown = copies, wanted, Counter[str]()
        shards = dict.fromkeys(copy.shard for copy in copies)
        self._stamps = {shard: _stamp(shard.path) for shard in shards}
        self._tables = {shard: shard.open(wanted.columns, wanted.encoding) for shard in shards}
        for copy in copies:
            added = added_columns(wanted.columns, copy.targets, [*wanted.add, "error"])
            refuse_clash(str(copy.shard.path), self._tables[copy.shard].names, added)
            self._output(copy)
        self.characters = sum(self._tables[copy.shard].characters for copy in copies)

    def sample(self) -> str:
        rows = self._tables[self._copies[0].shard].texts()
        first = (value for row, _ in zip(rows, range(100), strict=False) for value in row)
        text = " ".join(value[:200] for value in first if isinstance(value, str))
        return text.encode(errors="ignore").decode()

    def run(
        self, cells: Mapping[str, Cells], settings: Settings, chunks: Chunks, tell: Tell
    ) -> Counter[str]:
        """Counts the rows, and those of them that have `failed` or are `warned` of."""
        self._cells, self._settings, self._chunks, self._tell = cells, settings, chunks, tell
        return sum(map(self._copy, self._copies), Counter[str]())

    def _output(self, copy: Copy) -> Output:
        if not ((output := Output(copy.path)).replaceable or self._wanted.force):
            raise OutputExistsError(copy.shard.path)
        return output

    def _copy(self, copy: Copy) -> Counter[str]:
        table, output, wanted = self._tables[copy.shard], self._output(copy), self._wanted
        settings = self._settings.digest(copy.targets, wanted.columns, wanted.encoding)
        with copy.shard.path.open("rb") as file:
            made_from = [hashlib.file_digest(file, "sha256").hexdigest(), settings, *wanted.add]
        before = json.loads(output.marks.get("table", "{}"))
        same = before.get("from") == made_from and not self._settings.replaced(before["models"])
        if same and copy.path.exists() and not wanted.force and not before["counts"].get("passing"):
            logger.info("Left %s: its table and the settings are as they were.", copy.path)
            self._tell(table.characters, copy.shard.name, False)
            return Counter(before["counts"])
        with journal_of(copy.path, settings) as journal:
            self._translate(copy, table, journal)
            counts = _counts(table, journal)
            # Shards must have the same columns, whichever of them has a row that failed.
            reasons = ["error"] * bool(counts["failed"] or not copy.shard.alone)
            added = added_columns(wanted.columns, copy.targets, [*wanted.add, *reasons])
            values = ([each.value(row) for each in added] for row in journal.results(table.rows))

            def write(path: Path) -> None:
                self._check_unchanged(copy)
                table.write(path, copy.path.suffix == ".gz", added, values)
                self._check_unchanged(copy)

            mark = {"from": made_from, "models": journal.models, "counts": counts}
            output.write(write, marks={"table": json.dumps(mark)})
            if not counts["passing"]:  # otherwise the next run tries those rows again
                journal.delete()
        logger.info("Wrote %s: %s row(s).", copy.path, f"{table.rows:,}")
        return counts

    def _translate(self, copy: Copy, table: Table, journal: Journal) -> None:
        path, said = copy.shard.path, False
        if model := self._settings.replaced(journal.models):
            logger.info("The model %s has changed, so %s starts again.", model, path)
            journal.clear()
        elif journal.chunk_at(0):
            logger.info("Resuming %s.", path)
        elif journal.others:
            logger.info("The settings have changed since the last run, so %s starts again.", path)

        def tell(step: Step) -> None:
            nonlocal said
            if step.changed and not said:
                said = True
                logger.info("%s has changed, so the rows that differ are translated again.", path)
            self._show(path, step)
            place = f"{copy.shard.name}, row {step.start + step.rows:,}"
            self._tell(step.characters, place, step.results is not None)

        self._check_unchanged(copy)
        cells = [self._cells[target] for target in copy.targets]
        self._chunks.translate(table.texts(), cells, journal, tell)
        self._check_unchanged(copy)

    def _show(self, path: Path, step: Step) -> None:
        for number, row in enumerate(step.results or (), step.start + 1):
            for cell in (cell for cells in row for cell in cells):
                if message := cell.error or cell.warnings:
                    self._shown[kind := "error" if cell.error else "warning"] += 1
                    if self._shown[kind] <= _MOST_SHOWN:
                        logger.warning("%s, row %s: %s: %s", path, f"{number:,}", kind, message)

    def _check_unchanged(self, copy: Copy) -> None:
        if _stamp(copy.shard.path) != self._stamps[copy.shard]:
            raise InputError(f"{copy.shard.path} has changed during the run. Run it again.")


def _counts(table: Table, journal: Journal) -> Counter[str]:
    counts = Counter(rows=table.rows)
    for row in journal.results(table.rows):
        if notable := [cell for cells in row for cell in cells if cell.error or cell.warnings]:
            counts["failed"] += any(cell.error for cell in notable)
            counts["warned"] += any(cell.warnings for cell in notable)
            counts["passing"] += not all(cell.settled for cell in notable)
    return counts


def _stamp(path: Path) -> tuple[int, int]:
    try:
        return path.stat().st_size, path.stat().st_mtime_ns
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
