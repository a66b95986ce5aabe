"""What a model's queue tells admission, health and metrics about itself, as plain data."""

import threading
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_ROWS = tuple(2**power for power in range(11))
_STEPS_REMEMBERED, _SENTENCES_REMEMBERED = 20, 100


@dataclass(slots=True)
class Turn:
    """The sentences that joined a model's batch, some steps, and the sentences that ended."""

    seconds: float = 0.0
    rows: list[int] = field(default_factory=list)  # of each step
    waits: list[float] = field(default_factory=list)  # how long each newcomer was queued
    source_tokens: int = 0  # of the newcomers
    costs: list[int] = field(default_factory=list)  # rows × steps of each that ended
    sizes: list[int] = field(default_factory=list)  # their jobs' own guesses at that
    target_tokens: int = 0  # of those that ended


class Load(NamedTuple):
    calls: int = 0  # with a sentence that waits or runs
    waiting: int = 0  # sentences
    running: int = 0
    rows: int = 0
    cache_used: float = 0.0  # the share that running sentences have reserved
    stalled: float = 0.0  # seconds that the present step has taken; infinite once it is dead
    waited: float = 0.0  # by the first call in line that has no place in the batch
    workers: float = 1  # threads or processes that each run a batch, or its share of them


@dataclass(frozen=True, slots=True)
class QueueLimits:
    """On what one model takes on."""

    queue: int = 8192  # sentences
    wait_seconds: float = 30.0
    stall_seconds: float = 60.0


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds, self.total = bounds, 0.0
        self.counts = [0] * (len(bounds) + 1)  # up to each bound, and past the last

    def observe(self, value: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, value)] += times
        self.total += value * times

    def add(self, other: "Histogram") -> None:
        self.counts = [*map(int.__add__, self.counts, other.counts)]
        self.total += other.total


class Tally:
    """What a model has done, for the metrics. Those of several workers add up."""

    def __init__(self) -> None:
        self.waits, self.steps, self.rows = map(Histogram, (SECONDS, SECONDS, _ROWS))
        self.sentences = self.source_tokens = self.target_tokens = self.restarts = 0

    def record(self, turn: Turn) -> None:
        if turn.rows:
            self.steps.observe(turn.seconds / len(turn.rows), len(turn.rows))
        for rows in turn.rows:
            self.rows.observe(rows)
        for wait in turn.waits:
            self.waits.observe(wait)
        self.sentences += len(turn.costs)
        self.source_tokens += turn.source_tokens
        self.target_tokens += turn.target_tokens

    def add(self, other: "Tally") -> None:
        self.waits.add(other.waits)
        self.steps.add(other.steps)
        self.rows.add(other.rows)
        self.sentences += other.sentences
        self.source_tokens += other.source_tokens
        self.target_tokens += other.target_tokens


class Pace(NamedTuple):
    """Means over the latest steps and sentences."""

    seconds: float = 0.0  # of a step
    rows: float = 0.0
    cost: float = 0.0  # of a sentence, in rows × steps
    size: float = 0.0  # its job's own guess at that


class Meter:
    """Learns a model's pace from its turns."""

    def __init__(self) -> None:
        self.tally: Tally | None = None  # if somebody keeps one
        self.pace = Pace()
        self._means = [*map(_Mean, [_STEPS_REMEMBERED] * 2 + [_SENTENCES_REMEMBERED] * 2)]
        self._tallying = threading.Lock()

    def record(self, turn: Turn) -> None:
        seconds, rows, cost, size = self._means
        if steps := len(turn.rows):
            seconds.add(turn.seconds, steps)
            rows.add(sum(turn.rows), steps)
        if turn.costs:
            cost.add(sum(turn.costs), len(turn.costs))
        if turn.sizes:
            size.add(sum(turn.sizes), len(turn.sizes))
        self.pace = Pace(seconds.value, rows.value, cost.value, size.value)
        if self.tally:
            with self._tallying:
                self.tally.record(turn)

    def hear(self, pace: Pace, tally: Tally | None) -> None:
        """Of a model that runs in another process."""
        self.pace = pace
        if tally and self.tally:
            with self._tallying:
                self.tally.add(tally)

    def take_tally(self) -> Tally | None:
        """What has been counted since the last time, if anything has."""
        with self._tallying:
            if (taken := self.tally) and taken.rows.total:
                self.tally = Tally()
                return taken
        return None

    @property
    def seconds_per_step(self) -> float:
        return self.pace.seconds

    @property
    def seconds_per_sentence(self) -> float:
        """Of one worker's time, in batches like the latest."""
        seconds, rows, cost, _ = self.pace
        return cost * seconds / rows if rows else 0.0

    @property
    def seconds_per_size(self) -> float:
        """The same for each unit of a job's size."""
        return self.seconds_per_sentence / self.pace.size if self.pace.size else 0.0


class Metered(Protocol):
    meter: Meter

    def load(self) -> Load:
        """Never blocks, since it is asked of a model that may have hung."""

    def drain(self) -> None:
        """From now on, finishes the calls with the least left first, and shares no more."""


class _Mean:
    """The plain mean of the first values, and then a moving one."""

    def __init__(self, remembered: int) -> None:
        self.value = 0.0
        self._remembered = remembered
        self._count = 0

    def add(self, total: float, count: int) -> None:
        self._count = min(self._count + count, self._remembered)
        self.value += (total / count - self.value) * min(count / self._count, 1)
