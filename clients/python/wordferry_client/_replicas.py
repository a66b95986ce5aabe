"""Chooses the replica for each try of a call, and decides whether and when to try again."""

import math
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import grpc

from wordferry_client._errors import ServerError

_AVOID_SECONDS = 2.0  # a replica that could not be reached
_SILENT_SECONDS = 30.0  # one that has answered nothing for all of a call's time
_SILENT_FACTOR = 20  # of that time, since a short timeout says little
_FIRST_TOKENS, _MOST_TOKENS = 10.0, 100.0
# As a server stops, gRPC cancels the calls that it has received and not yet handed over.
_RETRIED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)

_Connection = TypeVar("_Connection")


@dataclass(frozen=True, slots=True, kw_only=True)
class RetryPolicy:
    """How a call that failed with UNAVAILABLE is tried again, within its timeout.

    The pause starts at about `backoff` seconds and doubles up to `max_backoff`. Each call earns
    its client `budget` retries, so that retries add at most that share to a server's overload.
    """

    limit: int = 3  # retries of one call
    backoff: float = 0.2
    max_backoff: float = 5.0
    budget: float = 0.2

    def __post_init__(self) -> None:
        for name in ("limit", "backoff", "max_backoff", "budget"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be 0 or more.")


class Replicas(Generic[_Connection]):
    def __init__(self, connections: Sequence[_Connection], retries: int | RetryPolicy) -> None:
        self.connections = connections
        self.closed = False
        self.policy = retries if isinstance(retries, RetryPolicy) else RetryPolicy(limit=retries)
        self._lock = threading.Lock()
        self._next = random.randrange(len(connections))  # many clients do not start on one
        self._avoided_until = [-math.inf] * len(connections)
        self.answered = [-math.inf] * len(connections)  # when each last did
        self._tokens = _FIRST_TOKENS

    def begin(self, timeout: float | None) -> "Tries[_Connection]":
        now, count = time.monotonic(), len(self.connections)
        with self._lock:
            self._tokens = min(self._tokens + self.policy.budget, _MOST_TOKENS)
            order = [(self._next + step) % count for step in range(count)]
            order.sort(key=lambda index: self._avoided_until[index] > now)
            self._next = order[0] + 1
        return Tries(self, order, None if timeout is None else now + timeout)

    def avoid(self, index: int, seconds: float) -> None:
        self._avoided_until[index] = time.monotonic() + seconds

    def heard(self, index: int) -> None:
        self.answered[index], self._avoided_until[index] = time.monotonic(), -math.inf

    def spend(self) -> bool:
        with self._lock:
            enough = self._tokens >= 1
            self._tokens -= enough
            return enough


class Tries(Generic[_Connection]):
    """One call's way through the replicas."""

    def __init__(
        self, replicas: Replicas[_Connection], order: Sequence[int], deadline: float | None
    ) -> None:
        self._replicas = replicas
        self._order = order
        self._deadline = deadline
        self._failures = self._retries = 0
        self._began = time.monotonic()  # of the present try

    @property
    def _index(self) -> int:
        return self._order[self._failures % len(self._order)]

    def answered(self) -> None:
        self._replicas.heard(self._index)

    @property
    def connection(self) -> _Connection:
        return self._replicas.connections[self._index]

    @property
    def timeout(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def pause_after(self, error: ServerError) -> float:
        """The seconds until the next try. Raises the error if there is to be none."""
        policy = self._replicas.policy
        silent = self._replicas.answered[self._index] < self._began and not error.reason
        waited = time.monotonic() - self._began
        if silent and error.code is grpc.StatusCode.DEADLINE_EXCEEDED:
            self._replicas.avoid(self._index, min(_SILENT_FACTOR * waited, _SILENT_SECONDS))
        if error.code not in _RETRIED or self._replicas.closed:
            raise error
        gone = error.reason != "OVERLOADED"
        if gone:
            hung = silent and waited > _AVOID_SECONDS
            self._replicas.avoid(self._index, _SILENT_SECONDS if hung else _AVOID_SECONDS)
        self._failures, self._began = self._failures + 1, time.monotonic()
        untried = self._failures < len(self._order)
        if gone and untried and policy.limit:
            return 0.0  # moving a call off a dead replica adds no load, so it is not counted
        rounds = min(self._failures // len(self._order) - 1, 32)
        pause = 0.0 if untried else min(policy.backoff * 2.0**rounds, policy.max_backoff)
        pause *= random.uniform(0.5, 1.0)
        too_late = (left := self.timeout) is not None and left <= pause
        self._retries += 1
        if self._retries > policy.limit or too_late or not self._replicas.spend():
            raise error
        return pause
