"""Sends a table's rows to be translated in chunks, a few at a time, and journals each in turn."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from wordferry.base.threads import MAX_BATCH_ITEMS
from wordferry.datasets.cells import Cells
from wordferry.datasets.journal import Journal, Results, digest_of
from wordferry.datasets.table import Row, characters

_CHUNK_SECONDS = 1.5  # a kill loses the chunks in flight
_LEAST_CHARACTERS, _MOST_CHARACTERS = 1000, 1 << 20


class Step(NamedTuple):
    """Some rows are in the journal."""

    start: int
    rows: int
    characters: int
    results: Results | None  # None if an earlier run translated them
    changed: bool  # an earlier run had other texts there


class Chunks:
    def __init__(self, in_flight: int) -> None:
        self._in_flight, self._seconds, self._characters = in_flight, 0.0, 0

    def translate(
        self,
        texts: Iterator[Row],
        cells: Sequence[Cells],
        journal: Journal,
        tell: Callable[[Step], object],
    ) -> None:
        running: deque[tuple[Step, bytes, Future[Results]]] = deque()
        pool, start = ThreadPoolExecutor(self._in_flight), 0
        sent, then = sum(each.characters for each in cells), time.monotonic()

        def finish() -> None:
            nonlocal sent, then
            step, source, call = running.popleft()
            results = call.result()
            models = {name: own for each in cells for name, own in each.models.copy().items()}
            journal.add(step.start, source, results, models)
            tell(step._replace(results=results))
            before, sent = sent, sum(each.characters for each in cells)
            self._characters += sent - before
            self._seconds, then = self._seconds + time.monotonic() - then, time.monotonic()

        try:
            while True:
                known = journal.chunk_at(start)
                if not (rows := [*islice(texts, known.rows)] if known else self._next(texts)):
                    break
                source = digest_of(rows)
                changed = bool(known and known.source != source)
                step = Step(start, len(rows), sum(map(characters, rows)), None, changed)
                start += len(rows)
                if known and known.settled and not changed:
                    tell(step)
                    then = then if running else time.monotonic()
                    continue
                running.append((step, source, pool.submit(_translated, rows, cells)))
                while len(running) >= self._in_flight or (running and running[0][2].done()):
                    finish()
            while running:
                finish()
        except BaseException:
            for each in cells:
                each.abandoned.set()
            raise
        finally:
            pool.shutdown(wait=False)  # the calls end when their client is closed

    def _next(self, texts: Iterator[Row]) -> list[Row]:
        """As much as the model has lately done in a moment, however slow it is."""
        pace = self._characters / self._seconds if self._seconds else 0
        room = min(max(pace * _CHUNK_SECONDS, _LEAST_CHARACTERS), _MOST_CHARACTERS)
        rows = []
        for row in islice(texts, MAX_BATCH_ITEMS):
            rows.append(row)
            if (room := room - characters(row)) <= 0:
                break
        return rows


def _translated(rows: Sequence[Row], cells: Sequence[Cells]) -> Results:
    width, values = len(rows[0]), [value for row in rows for value in row]
    each_target = [each.translate(values) for each in cells]
    return [[own[i : i + width] for own in each_target] for i in range(0, len(values), width)]
