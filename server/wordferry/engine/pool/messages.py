"""What a pool and its worker say to each other, pickled, over a socket that only they hold."""

from dataclasses import dataclass

from wordferry.base.meter import Load, Step
from wordferry.engine.backend import Finished, Numbered, Progress

HEARTBEAT_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Submit:
    call: int
    deadline: float
    jobs: Numbered


@dataclass(frozen=True, slots=True)
class Cancel:
    call: int


@dataclass(frozen=True, slots=True)
class Drain:
    """The server is stopping."""


Order = Submit | Cancel | Drain


@dataclass(frozen=True, slots=True)
class Report:
    """Sent once the worker is warm, when it has updates, and as a heartbeat."""

    updates: list[tuple[int, Progress | Finished]]  # each with its call
    load: Load
    steps: list[Step]  # since the last report
