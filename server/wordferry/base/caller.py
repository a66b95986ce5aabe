"""The call that the running task works for: its deadline, and an account of its work."""

import math
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_CLOCK_SLACK = 0.05  # a caller that gives up does so just before the server's copy of its deadline

Account = tuple[str, float, float, float, int, int, int]  # what a worker has done for a call


@dataclass(slots=True)
class Caller:
    """Times are those of `time.monotonic`, which worker processes share."""

    request_id: str = ""
    deadline: float = math.inf
    key: str = ""  # the name of its API key
    # In a worker: whether the front has admitted the call, and has given other workers a part of
    # it; how many workers it may spread its sentences over, and how.
    admitted: bool = False
    divided: bool = False
    helpers: int = 1
    ask_helper: Callable[[Any], Awaitable[Any]] | None = None
    characters: int = 0  # that it has had translated
    model: str = ""
    queued: float = math.inf  # when its first sentence was queued,
    started: float = math.inf  # when the first one started,
    finished: float = -math.inf  # and when the last one ended
    source_tokens: int = 0
    target_tokens: int = 0
    backlog: int = 0  # the sizes of its unfinished jobs
    unqueued: float = 0.0  # about the same, for the sentences that have no job yet

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() + _CLOCK_SLACK >= self.deadline

    def account(self) -> Account:
        counts = self.characters, self.source_tokens, self.target_tokens
        return self.model, self.queued, self.started, self.finished, *counts

    def add(self, account: Account) -> None:
        """That of a worker which did a part of the call."""
        model, queued, started, finished, characters, read, written = account
        self.model, self.finished = model or self.model, max(self.finished, finished)
        self.queued, self.started = min(self.queued, queued), min(self.started, started)
        self.characters += characters
        self.source_tokens += read
        self.target_tokens += written


CALLER: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    """Work that no call asked for has no deadline."""
    return CALLER.get(None) or Caller()
