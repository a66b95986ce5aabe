"""Deals one model's jobs to several backends."""

from collections.abc import Sequence

from wordferry.base.meter import Load, Meter
from wordferry.engine.backend import Backend, Job, Numbered, Recipient
from wordferry.engine.scheduler import check_room

_SUSPECT_SECONDS = 2.0  # a backend that is stalled for longer gets no work that another can take


class Spread:
    """A Backend. A job goes to the one with the least to do, counted in whole `grain`s of jobs.

    So a few sentences stay together in the first one's batch. All report to the same `meter`.
    """

    def __init__(
        self, backends: Sequence[Backend], meter: Meter, grain: int, queue_limit: int
    ) -> None:
        self.meter, self.queue_limit = meter, queue_limit
        self.backends, self._grain = backends, grain

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        loads = [backend.load() for backend in self.backends]
        if not accepted:
            check_room(len(jobs), sum([load.waiting for load in loads]), self.queue_limit)
        counts = [load.waiting + load.running for load in loads]
        sound = [index for index, load in enumerate(loads) if load.stalled < _SUSPECT_SECONDS]
        shares: dict[int, list[tuple[int, Job]]] = {}
        start = 0
        while start < len(jobs):
            index = min(sound or range(len(loads)), key=lambda i: counts[i] // self._grain)
            count = self._grain - counts[index] % self._grain
            shares.setdefault(index, []).extend(jobs[start : start + count])
            counts[index], start = counts[index] + count, start + count
        for index, share in shares.items():
            self.backends[index].submit(call, share, accepted=True)

    def cancel(self, call: Recipient) -> None:
        for backend in self.backends:
            backend.cancel(call)

    def drain(self) -> None:
        for backend in self.backends:
            backend.drain()

    def close(self) -> None:
        for backend in self.backends:
            backend.close()

    def load(self) -> Load:
        loads = [backend.load() for backend in self.backends]
        calls, waiting, running, rows, used, stalled, waited, _ = zip(*loads, strict=True)
        workers = sum([load.workers for load in loads if load.calls])
        counts = (max(calls), sum(waiting), sum(running), sum(rows))
        return Load(*counts, sum(used) / len(loads), min(stalled), max(waited), workers)
