"""Chooses the calls that a stopping server cannot finish, so that their callers retry at once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

from wordferry.base.caller import Caller
from wordferry.models.gate import Gate

# The estimates are rough. A call in doubt stays, since it runs last and so delays no other.
_DOUBT = 1.25

_Key = TypeVar("_Key", bound=Hashable)


def hopeless(calls: Iterable[tuple[_Key, Caller, Gate]], seconds: float) -> list[_Key]:
    """Those that would end after `seconds`, when each model takes its smallest calls first."""
    queues: defaultdict[Gate, list[tuple[float, _Key]]] = defaultdict(list)
    for key, caller, gate in calls:
        queues[gate].append((caller.backlog + caller.unqueued, key))
    late = []
    for gate, queue in queues.items():
        load = gate.queue.load()
        if not load.waiting:  # all are in the batch, where they hardly slow each other
            continue
        pace = gate.queue.meter.seconds_per_size / max(load.workers, 1)
        # A running sentence counts in full, though it is half done on average.
        needed = -gate.queue.meter.seconds_per_sentence * load.running / max(load.workers, 1) / 2
        for size, key in sorted(queue, key=lambda entry: entry[0]):
            needed += size * pace
            if size and needed > _DOUBT * seconds:
                late.append(key)
    return late
