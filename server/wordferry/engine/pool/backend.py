"""Deals sentences to worker processes, and replaces a worker that dies or hangs."""

import itertools
import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from wordferry.base.bundle import copied
from wordferry.base.errors import EngineDownError, SetupError, ShuttingDownError, WordferryError
from wordferry.base.meter import Load, Meter, QueueLimits
from wordferry.engine.backend import Finished, Job, Numbered, Recipient
from wordferry.engine.pool.messages import Cancel, Drain, Report, Submit
from wordferry.engine.pool.process import WorkerProcess
from wordferry.engine.scheduler import check_room
from wordferry.engine.spec import EngineSpec

logger = logging.getLogger(__name__)

_MOST_DEATHS = 3  # a sentence that this many workers died with may be what kills them
_SUSPECT_SECONDS = 2.0  # a worker that is stalled for longer gets no new sentences
_FIRST_START_SECONDS = 600.0
_START_MARGIN = 3  # a replacement may take this many times as long as the first workers did
_LONGEST_PAUSE = 30.0  # between tries to start a worker


@dataclass(slots=True)
class _Sentence:
    job: Job
    worker: WorkerProcess | None = None
    deaths: int = 0

    @property
    def cost(self) -> int:
        return len(self.job.source) * self.job.beam_size

    def move(self, worker: WorkerProcess | None) -> None:
        if self.worker:
            self.worker.cost -= self.cost
        if worker:
            worker.cost += self.cost
        self.worker = worker


@dataclass(slots=True)
class _PendingCall:
    number: int
    recipient: Recipient
    sentences: dict[int, _Sentence] = field(default_factory=dict)  # unfinished, by index


class Pool:
    """A Backend. Each sentence goes to the worker with the least to do, whichever call it is of.

    A dead worker's sentences start again on another. The search takes the same path there, so no
    call fails, and what a stream has sent stays true.
    """

    def __init__(self, spec: EngineSpec, workers: int, limits: QueueLimits) -> None:
        if os.name == "nt":
            raise SetupError("Windows cannot hand a model to worker processes. Use --workers 1.")
        self.queue_limit = limits.queue
        self.meter = Meter()
        # Workers read copies, so they all serve one model whatever becomes of its folder.
        self._copies = ExitStack()
        bundle = self._copies.enter_context(copied(spec.bundle, spec.files()))
        self._spec = replace(spec, bundle=bundle)
        self._start_seconds = limits.stall_seconds + _FIRST_START_SECONDS
        self._stall_seconds = limits.stall_seconds
        self._numbers = itertools.count()
        self._closed = threading.Event()
        self._lock = threading.Lock()  # guards the four below, and the workers' costs
        self._workers: list[WorkerProcess] = []  # warm or starting
        self._calls: dict[Recipient, _PendingCall] = {}
        self._numbered: dict[int, _PendingCall] = {}
        self._unfinished = 0
        self._cannot_start = False
        began = time.monotonic()
        starts: list[Future[None]] = [Future() for _ in range(workers)]
        self._keepers = [
            threading.Thread(target=self._keep, args=(start,), name="wordferry-pool", daemon=True)
            for start in starts
        ]
        for keeper in self._keepers:
            keeper.start()
        try:
            for start in starts:
                start.result()
        except BaseException:
            self.close()
            raise
        self._start_seconds = limits.stall_seconds + _START_MARGIN * (time.monotonic() - began)

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        with self._lock:
            if self._closed.is_set():
                raise ShuttingDownError()
            if not accepted:
                check_room(len(jobs), self.load().waiting, self.queue_limit)
            if call not in self._calls:
                known = self._calls[call] = _PendingCall(next(self._numbers), call)
                self._numbered[known.number] = known
            self._calls[call].sentences.update((index, _Sentence(job)) for index, job in jobs)
            self._unfinished += len(jobs)
            self._deal(self._calls[call], [index for index, _ in jobs])

    def cancel(self, call: Recipient) -> None:
        with self._lock:
            if known := self._calls.get(call):
                for worker in {sentence.worker for sentence in known.sentences.values()}:
                    if worker:
                        worker.send(Cancel(known.number))
                for index in list(known.sentences):
                    self._forget(known, index)
                self._forget_if_done(known)

    def drain(self) -> None:
        for worker in tuple(self._workers):
            worker.send(Drain())

    def load(self) -> Load:
        loads = [load for worker in tuple(self._workers) if (load := worker.load)]
        running = sum(load.running for load in loads)
        return Load(
            calls=len(self._calls),
            waiting=max(0, self._unfinished - running),
            running=running,
            rows=sum(load.rows for load in loads),
            cache_used=sum(load.cache_used for load in loads) / max(len(loads), 1),
            stalled=math.inf if self._cannot_start and not loads else 0.0,
            waited=min((load.waited for load in loads), default=0.0),
            workers=len(loads),
        )

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._workers:
                worker.kill()
        for keeper in self._keepers:
            keeper.join()
        self._copies.close()

    def _keep(self, first_start: Future[None]) -> None:
        """Runs one worker after another."""
        name, pause = self._spec.bundle.manifest.name, 0.0
        while not self._closed.wait(pause):
            worker = None
            try:
                worker = self._spawn()
                for report in worker.reports(self._stall_seconds):
                    self._take(report)
                    if not first_start.done():
                        first_start.set_result(None)
            except Exception as error:
                cause = error
            was_warm = bool(worker and worker.load)
            self._retire(worker, was_warm)
            if not first_start.done():
                first_start.set_exception(cause)
                return
            if not self._closed.is_set():
                fate = "is being replaced" if was_warm else "cannot start"
                logger.error("A worker of %s %s. %s", name, fate, cause)
            pause = 0.0 if was_warm else min(max(2 * pause, 1.0), _LONGEST_PAUSE)

    def _spawn(self) -> WorkerProcess:
        worker = WorkerProcess(self._spec, self._start_seconds)
        with self._lock:
            self._workers.append(worker)
            if self._closed.is_set():
                worker.kill()
            self._deal_again(None)
        return worker

    def _retire(self, worker: WorkerProcess | None, was_warm: bool) -> None:
        with self._lock:
            self._workers = [other for other in self._workers if other is not worker]
            self._cannot_start = not was_warm
            self._deal_again(worker)
        if was_warm and self.meter.on_restart and not self._closed.is_set():
            self.meter.on_restart()

    def _take(self, report: Report) -> None:
        with self._lock:
            self._cannot_start = False
            for number, update in report.updates:
                if (call := self._numbered.get(number)) and update.index in call.sentences:
                    if isinstance(update, Finished):
                        self._forget(call, update.index)
                        self._forget_if_done(call)
                    call.recipient.send(update)
        for step in report.steps:
            self.meter.record(step)

    def _deal_again(self, dead: WorkerProcess | None) -> None:
        """The sentences of a worker that has gone, and those that have none."""
        for call in list(self._calls.values()):
            orphans = [i for i, s in call.sentences.items() if s.worker in (None, dead)]
            for index in orphans:
                sentence = call.sentences[index]
                sentence.deaths += bool(sentence.worker and sentence.worker.load)
                sentence.move(None)
            self._deal(call, orphans)

    def _deal(self, call: _PendingCall, indices: Iterable[int]) -> None:
        warm = [w for w in self._workers if w.load and w.stalled < _SUSPECT_SECONDS]
        workers = warm or self._workers
        hands: defaultdict[WorkerProcess, list[tuple[int, Job]]] = defaultdict(list)
        for index in sorted(indices, key=lambda index: -call.sentences[index].cost):
            sentence = call.sentences[index]
            if error := self._hopeless(sentence):
                self._forget(call, index)
                call.recipient.send(Finished(index, error))
            elif workers:  # otherwise it waits for the one that is about to start
                sentence.move(worker := min(workers, key=lambda worker: worker.cost))
                hands[worker].append((index, sentence.job))
        for worker, jobs in hands.items():
            worker.send(Submit(call.number, call.recipient.deadline, jobs))
        self._forget_if_done(call)

    def _hopeless(self, sentence: _Sentence) -> WordferryError | None:
        if self._closed.is_set():
            return ShuttingDownError()
        if sentence.deaths >= _MOST_DEATHS:
            return WordferryError(f"{_MOST_DEATHS} workers in a row died with this sentence.")
        return EngineDownError() if self._cannot_start and not self._workers else None

    def _forget(self, call: _PendingCall, index: int) -> None:
        call.sentences.pop(index).move(None)
        self._unfinished -= 1

    def _forget_if_done(self, call: _PendingCall) -> None:
        if not call.sentences and call.number in self._numbered:
            del self._calls[call.recipient], self._numbered[call.number]
