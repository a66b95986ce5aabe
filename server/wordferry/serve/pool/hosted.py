"""The front's side of the models, which only the workers load."""

import asyncio
import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from wordferry.base.bundle import Bundle, copied
from wordferry.base.meter import Load, Meter, Pace
from wordferry.serve.pool.process import WorkerProcess

_KEYS = itertools.count()


@dataclass(eq=False)
class Hosted:
    """One model. It is Metered, with the sum of what the workers report of it."""

    name: str
    open: Callable[[], tuple[Bundle[Any], Sequence[str], Any]]  # with its files, and its source
    ready: Sequence[WorkerProcess]  # the pool's own list
    is_down: Callable[[], bool]
    pinned: bool = False  # whether every worker loads it, rather than on demand
    key: int = field(default_factory=lambda: next(_KEYS))
    meter: Meter = field(default_factory=Meter)
    size: int = 0  # of its copies
    _borrowers: list[WorkerProcess] = field(default_factory=list)
    _lent: tuple[Bundle[Any], Any] | None = None
    _copies: ExitStack = field(default_factory=ExitStack)
    _copying: asyncio.Lock = field(default_factory=asyncio.Lock)
    _load: Load | None = None
    _unreported: int = 0  # calls that have been admitted since the last report

    async def lend(self, worker: WorkerProcess) -> tuple[Bundle[Any], Any]:
        """Workers map the same copies. So they share the weights, and the folder may change."""
        async with self._copying:
            lent = self._lent = self._lent or await asyncio.to_thread(self._copy)
        self._borrowers.append(worker)
        worker.send_files([*lent[0].copies.values()])
        return lent

    def take_back(self, worker: WorkerProcess, wholly: bool = False) -> None:
        while worker in self._borrowers:
            self._borrowers.remove(worker)
            if not wholly:
                break
        if not (self._borrowers or self.pinned or self._copying.locked()):
            self.close()

    def close(self) -> None:
        self._lent, self.size = None, 0
        self._copies.close()

    def changed(self) -> None:
        self._load, self._unreported = None, 0

    def admit(self) -> None:
        self._unreported += 1

    def load(self) -> Load:
        if not (load := self._load):
            load = self._load = self._sum()
        if self._unreported and load.waiting:
            more = self._unreported
            return load._replace(calls=load.calls + more, waiting=load.waiting + more)
        return load

    def drain(self) -> None:
        """The workers drain their own queues."""

    def _copy(self) -> tuple[Bundle[Any], Any]:
        bundle, files, source = self.open()
        self.size = sum(bundle.stamps[name][1] for name in {*files})
        return self._copies.enter_context(copied(bundle, files)), source

    def _sum(self) -> Load:
        reports = [own for each in tuple(self.ready) if (own := each.last_report.get(self.key))]
        loads = [report.load for report in reports]
        if paces := [report.pace for report in reports if report.pace.cost]:
            self.meter.pace = Pace(*(sum(each) / len(paces) for each in zip(*paces, strict=True)))
        return Load(
            calls=sum([load.calls for load in loads]),
            waiting=sum([load.waiting for load in loads]),
            running=sum([load.running for load in loads]),
            rows=sum([load.rows for load in loads]),
            cache_used=sum([load.cache_used for load in loads]) / max(len(loads), 1),
            stalled=math.inf if self.is_down() else 0.0,
            waited=min([load.waited for load in loads], default=0.0),
            workers=sum([load.workers for load in loads]),
        )
