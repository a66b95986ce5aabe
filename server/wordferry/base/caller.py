"""The call that the running task works for: its deadline, and an account of its work."""

import math
import time
from contextvars import ContextVar
from dataclasses import dataclass

_CLOCK_SLACK = 0.05  # a caller that gives up does so just before the server's copy of its deadline


@dataclass(slots=True)
class Caller:
    """Times are those of `time.monotonic`, which worker processes share."""

    request_id: str = ""
    deadline: float = math.inf
    key: str = ""  # the name of its API key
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


CALLER: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    """Work that no call asked for has no deadline."""
    return CALLER.get(None) or Caller()
