"""Refuses a call, before any work is spent on it, if its model has too much to do."""

import math
import time
from collections.abc import Callable

from wordferry.base.errors import EngineDownError, OverloadedError
from wordferry.base.meter import Metered, QueueLimits

_BURST_SECONDS = 2.0
_WARY_SECONDS = 5.0
_SHORT_WAIT = 1 / 8  # of the time that a call has


class Gate:
    """Bounds the wait for a place in the batch, and turns away calls that would run out of time.

    Both rest on estimates, which are poor while the batch is still filling. So a burst is taken
    whole, and they apply only once a queue has stood for a moment or a deadline has been missed.

    A queue that takes all of its calls' time leaves none for their work. So once it has cost a
    call its place, it is kept short for calls with no more time, until the refusals stop.
    """

    def __init__(
        self, queue: Metered, limits: QueueLimits, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.queue = queue
        self._limits = limits
        self._clock = clock
        self._last_clear = -math.inf  # when a call last found no other waiting for its first place
        self._wary_until = -math.inf
        self._too_little = 0.0  # the most time that the queue has taken from a call, with a margin

    @property
    def alive(self) -> bool:
        return self.queue.load().stalled < self._limits.stall_seconds

    def note_missed_deadline(self) -> None:
        self._wary_until = self._clock() + _WARY_SECONDS

    def admit(self, sentences: int, deadline: float) -> None:
        """Raises if the call is refused. `sentences` is about how many it has."""
        load = self.queue.load()
        if load.stalled >= self._limits.stall_seconds:
            raise EngineDownError()
        now = self._clock()
        # Calls share the batch evenly, so a large one delays a newcomer no more than its equal.
        unstarted = min(load.waiting, max(0, load.calls - load.running))
        ahead = min(load.waiting + load.running, sentences * load.calls)
        if not unstarted:
            self._last_clear = now
        left = max(deadline - now, 0)
        if now >= self._wary_until:
            self._too_little = 0.0
            burst = min(_BURST_SECONDS, self._limits.wait_seconds / 4, _SHORT_WAIT * left)
            if now - self._last_clear <= burst:
                return
        each = self.queue.meter.seconds_per_sentence / (load.workers or 1)
        # The pace is that of earlier sentences, so the real wait corrects it if these are slower.
        wait = max(unstarted * each, load.waited) if unstarted else 0.0
        # Running counts twice, to leave time for a sentence of twice the usual length.
        running = min(ahead, load.running) * each
        needed = max(ahead * each, wait + running) + running
        patience = _SHORT_WAIT * left if left < self._too_little else math.inf
        if load.calls > 1 and needed > left:
            problem = f"the call would take about {needed:.1f} s, which is past its deadline"
            if wait > left / 4:
                self._too_little = max(self._too_little, 1.1 * left)
        elif wait > min(patience, self._limits.wait_seconds):
            problem = f"a call would wait {wait:.1f} s to start"
        else:
            return
        self._wary_until = now + _WARY_SECONDS
        raise OverloadedError(problem)
