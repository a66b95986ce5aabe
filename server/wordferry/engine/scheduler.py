"""Decides which waiting sentences join the next decoding step."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from wordferry.base.errors import BatchTooLargeError, OverloadedError
from wordferry.engine.step import Arrival, Budget, Demand, Total

_REFILL = 0.9  # of a full batch
_FOLLOW_UPS = 8  # the most jobs in a row with which a call that comes back is first in line


@dataclass(slots=True)
class _CallQueue:
    waiting: list[tuple[float, int, int, Arrival]] = field(default_factory=list)  # a heap
    running: dict[int, Demand] = field(default_factory=dict)
    follow_ups: int = 0  # that are left


def check_room(sentences: int, waiting: int, queue_limit: int) -> None:
    if sentences > queue_limit:
        raise BatchTooLargeError(
            f"The call has {sentences:,} sentences and the server's queue holds "
            f"{queue_limit:,}. Send smaller batches, or raise --max-queue."
        )
    if waiting + sentences > queue_limit:
        raise OverloadedError(f"{waiting:,} sentences are waiting")


class Scheduler:
    """Shares the batch fairly between calls.

    The next sentence always comes from the call with the fewest running, and nothing overtakes
    it, so neither a small call nor a large sentence starves. A call that already has a sentence
    running leaves some of the batch free, so that a newcomer need not wait for one to end.

    A call whose jobs have all started may come back with more, such as checks. It has waited once,
    so those go to the head of the line.

    While `draining`, no newcomer will come, and a call that is half done is worth nothing. So the
    next sentence comes from the call with the fewest waiting.
    """

    def __init__(self, budget: Budget, fits: Callable[[Total], bool], queue_limit: int) -> None:
        self._budget = budget
        self._cache_fits = fits
        self._queue_limit = queue_limit
        self._calls: dict[Hashable, _CallQueue] = {}
        # Calls with a waiting sentence, next turn first.
        self._turns: OrderedDict[Hashable, _CallQueue] = OrderedDict()
        self._served: set[Hashable] = set()  # calls that have had their turn, until cancelled
        self._running: dict[int, Demand] = {}
        self.waiting = 0
        self.draining = False
        self.most_running = math.inf  # sentences, after the device has run out of memory
        self._full = 0  # sentences, when the batch last had no room for another
        self.paused = False  # whether the last `admit` stopped only to bound the encoder's work

    @property
    def calls(self) -> int:
        return len(self._calls)

    @property
    def running(self) -> int:
        return len(self._running)

    def fits(self, total: Total) -> bool:
        return total.rows <= self._budget.rows and self._cache_fits(total)

    def add(self, call: Hashable, sentences: Sequence[Arrival]) -> None:
        """Queues all of a call's sentences, each of which must fit alone, or none of them."""
        check_room(len(sentences), self.waiting, self._queue_limit)
        self.extend(call, sentences)

    def extend(self, name: Hashable, sentences: Sequence[Arrival]) -> None:
        """Queues more for a call that was accepted, however full the queue is."""
        returning = name not in self._turns and (name in self._served or name in self._calls)
        for sentence in sentences:
            self._queue(name, sentence, sentence.rank)
        if returning and sentences:
            self._calls[name].follow_ups = _FOLLOW_UPS
            self._turns.move_to_end(name, last=False)

    def admit(self) -> list[Arrival]:
        """Moves sentences from the queue into the batch, and returns them."""
        admitted: list[Arrival] = []
        if not self._turns or self._waits_for_more():
            self.paused = False
            return admitted
        self._full, self.paused = 0, False
        tokens, total = 0, Total.of(self._running.values())
        while self._turns:
            name, call = self._next_turn()
            sentence = call.waiting[0][-1]
            tokens += len(sentence.source)
            if admitted and tokens > self._budget.encoded_tokens:
                self.paused = True
                break
            total = total.plus(sentence.demand)
            left_free = 1 + total.sentences // 8 if call.running and not self.draining else 0
            crowded = total.sentences > self.most_running
            if crowded or not self.fits(total.plus(sentence.demand, left_free)):
                self._full = len(self._running)
                break
            admitted.append(heapq.heappop(call.waiting)[-1])
            self.waiting -= 1
            call.running[sentence.key] = self._running[sentence.key] = sentence.demand
            call.follow_ups -= 1
            if not call.waiting:
                del self._turns[name]
            elif call.follow_ups <= 0:
                self._turns.move_to_end(name)
        return admitted

    def first_in_line(self) -> int | None:
        """The key of the next sentence, if its call has none running."""
        call = self._next_turn()[1] if self._turns else None
        return call.waiting[0][-1].key if call and not call.running else None

    def finish(self, name: Hashable, key: int) -> None:
        call = self._calls[name]
        del call.running[key], self._running[key]
        if not call.running and not call.waiting:
            del self._calls[name]
            self._served.add(name)

    def restart(self, name: Hashable, sentence: Arrival) -> None:
        """Puts a running sentence back at the front of its call's queue."""
        self._queue(name, sentence, -math.inf)
        self.finish(name, sentence.key)

    def cancel(self, name: Hashable) -> list[int]:
        """Drops what is left of a call, and returns the keys that were running or waiting."""
        self._served.discard(name)
        call = self._calls.pop(name, None)
        if call is None:
            return []
        self._turns.pop(name, None)
        self.waiting -= len(call.waiting)
        for key in call.running:
            del self._running[key]
        return [*call.running, *(sentence.key for *_, sentence in call.waiting)]

    def _waits_for_more(self) -> bool:
        """The encoder is faster on several sentences, so a lone call refills its batch in lumps."""
        return len(self._calls) == 1 and len(self._running) > self._full * _REFILL > 0

    def _queue(self, name: Hashable, sentence: Arrival, rank: float) -> None:
        call = self._turns[name] = self._calls[name] = self._calls.get(name) or _CallQueue()
        # Longest first: the short ones then fill the batch to the end of the call.
        heapq.heappush(call.waiting, (rank, -sentence.demand.target_slots, sentence.key, sentence))
        self.waiting += 1

    def _next_turn(self) -> tuple[Hashable, _CallQueue]:
        if self.draining:
            return min(self._turns.items(), key=lambda turn: len(turn[1].waiting))
        for name, call in self._turns.items():
            if not call.running:  # spares a long queue of single calls a full scan
                return name, call
        return min(self._turns.items(), key=lambda turn: len(turn[1].running))
