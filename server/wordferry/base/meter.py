"""What a model's queue tells admission, health and metrics about itself, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

_STEPS_REMEMBERED, _SENTENCES_REMEMBERED = 20, 100


@dataclass(slots=True)
class Step:
    """One turn of a model: the sentences that joined, a pass over the batch, those that ended."""

    seconds: float = 0.0
    rows: int = 0
    waits: list[float] = field(default_factory=list)  # how long each newcomer was queued
    source_tokens: int = 0  # of the newcomers
    costs: list[int] = field(default_factory=list)  # rows × steps of each that ended
    sizes: list[int] = field(default_factory=list)  # their jobs' own guesses at that
    target_tokens: int = 0  # of those that ended


@dataclass(frozen=True, slots=True)
class Load:
    calls: int = 0  # with a sentence that waits or runs
    waiting: int = 0  # sentences
    running: int = 0
    rows: int = 0
    cache_used: float = 0.0  # the share that running sentences have reserved
    stalled: float = 0.0  # seconds that the present step has taken; infinite once it is dead
    waited: float = 0.0  # by the first call in line that has no place in the batch
    workers: int = 1  # threads or processes that each run a batch


@dataclass(frozen=True, slots=True)
class QueueLimits:
    """On what one model takes on."""

    queue: int = 8192  # sentences
    wait_seconds: float = 30.0
    stall_seconds: float = 60.0


class Meter:
    """Learns a model's pace from its steps."""

    def __init__(self) -> None:
        self.on_step: Callable[[Step], None] | None = None
        self.on_restart: Callable[[], None] | None = None  # of a worker process
        self._seconds = _Mean(_STEPS_REMEMBERED)
        self._rows = _Mean(_STEPS_REMEMBERED)
        self._cost = _Mean(_SENTENCES_REMEMBERED)
        self._size = _Mean(_SENTENCES_REMEMBERED)

    def record(self, step: Step) -> None:
        if step.rows:
            self._seconds.add(step.seconds)
            self._rows.add(step.rows)
        for cost in step.costs:
            self._cost.add(cost)
        for size in step.sizes:
            self._size.add(size)
        if self.on_step:
            self.on_step(step)

    @property
    def seconds_per_step(self) -> float:
        return self._seconds.value

    @property
    def seconds_per_sentence(self) -> float:
        """Of one worker's time, in batches like the latest."""
        rows = self._rows.value
        return self._cost.value * self._seconds.value / rows if rows else 0.0

    @property
    def seconds_per_size(self) -> float:
        """The same for each unit of a job's size."""
        return self.seconds_per_sentence / self._size.value if self._size.value else 0.0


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

    def add(self, value: float) -> None:
        self._count = min(self._count + 1, self._remembered)
        self.value += (value - self.value) / self._count
