"""The thread that runs one model: admit, step, deliver, over and over."""

import itertools
import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from wordferry.backend import Finished, Job, Progress, Updates
from wordferry.engine.beam import Search, likely_demand, worst_demand
from wordferry.engine.constrained import ConstrainedSearch
from wordferry.engine.mailbox import Mailbox
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.step import Arrival, Budget, Scores, StepModel
from wordferry.errors import CacheTooSmallError, ShuttingDownError, WordferryError
from wordferry.manifest import Decoding

logger = logging.getLogger(__name__)

_REST_AFTER_SECONDS = 3.0


_Call = Mailbox[Progress | Finished]


@dataclass(slots=True)
class _Sentence:
    call: _Call
    index: int
    job: Job
    streamed: int = 0


class Engine:
    """A Backend that batches continuously: sentences join and leave at every step.

    Only jobs with phrases need `spellings`, the text that each token adds.
    """

    def __init__(
        self,
        model: StepModel,
        decoding: Decoding,
        budget: Budget,
        queue_limit: int,
        spellings: Sequence[str] = (),
    ) -> None:
        self.queue_limit = queue_limit
        self._spellings = spellings
        self._model = model
        self._decoding = decoding
        self._budget = budget
        self._keys = itertools.count()
        self._searches: dict[int, Search] = {}  # the running sentences; the thread's alone
        self._changed = threading.Condition()  # guards the three below
        self._scheduler = Scheduler(budget, model.fits, queue_limit)
        self._sentences: dict[int, _Sentence] = {}  # waiting or running, and still wanted
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="wordferry-engine", daemon=True)
        self._thread.start()

    async def decode(self, jobs: Sequence[Job]) -> Updates:
        call = _Call()
        self._submit(call, jobs, 0, self._scheduler.add)
        try:
            submitted, finished = len(jobs), 0
            while finished < submitted:
                update = await call.updates.get()
                finished += isinstance(update, Finished)
                if more := (yield update):
                    self._submit(call, more, submitted, self._scheduler.extend)
                    submitted += len(more)
        finally:
            with self._changed:
                for key in self._scheduler.cancel(call):
                    del self._sentences[key]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _submit(
        self,
        call: _Call,
        jobs: Sequence[Job],
        first: int,
        queue: Callable[[Hashable, Sequence[Arrival]], None],
    ) -> None:
        sentences, arrivals = {}, []
        for index, job in enumerate(jobs, first):
            demand = likely_demand(job, self._budget)
            arrival = Arrival(next(self._keys), job.source, demand, job.rank)
            if self._scheduler.fits([worst_demand(job, self._budget)]):
                sentences[arrival.key] = _Sentence(call, index, job)
                arrivals.append(arrival)
            else:
                call.updates.put_nowait(Finished(index, _too_large(job)))
        with self._changed:
            if self._closed:
                raise ShuttingDownError()
            if arrivals:
                queue(call, arrivals)
                self._sentences.update(sentences)
                self._changed.notify()

    def _run(self) -> None:
        while self._wait_for_work():
            try:
                self._admit()
                self._step()
            except Exception:
                logger.exception("A decoding step failed.")
                error = WordferryError("The model failed; the server's log has the cause.")
                for key in list(self._searches):
                    self._finish(key, error)
        with self._changed:
            for sentence in self._sentences.values():
                sentence.call.send(Finished(sentence.index, ShuttingDownError()))

    def _wait_for_work(self) -> bool:
        def awake() -> bool:
            return self._closed or bool(self._searches or self._sentences)

        with self._changed:
            if not self._changed.wait_for(awake, _REST_AFTER_SECONDS):
                self._model.rest()
                self._changed.wait_for(awake)
            return not self._closed

    def _admit(self) -> None:
        with self._changed:
            for key in self._searches.keys() - self._sentences.keys():  # cancelled
                self._release(key)
            arrivals = self._scheduler.admit()
            for arrival in arrivals:
                job = self._sentences[arrival.key].job
                self._searches[arrival.key] = (
                    ConstrainedSearch(job, self._decoding, self._spellings)
                    if job.phrases
                    else Search(job, self._decoding)
                )
        if arrivals:
            self._model.admit(arrivals)

    def _step(self) -> None:
        feeds = {key: search.feed() for key, search in self._searches.items()}
        for key, feed in list(feeds.items()):
            if not self._model.has_room(key, len(feed.tokens)):
                del feeds[key]
                self._restart(key)
        if feeds:
            for key, scores in zip(feeds, self._model.step(feeds), strict=True):
                self._advance(key, scores)

    def _restart(self, key: int) -> None:
        """Requeues a sentence whose beams stayed apart, with room for the worst case.

        The search will take the same path again, so what a stream has sent stays true.
        """
        self._release(key)
        with self._changed:
            if sentence := self._sentences.get(key):
                arrival = Arrival(
                    key, sentence.job.source, worst_demand(sentence.job, self._budget)
                )
                self._scheduler.restart(sentence.call, arrival)

    def _advance(self, key: int, scores: Scores) -> None:
        search = self._searches[key]
        try:
            search.advance(scores)
        except WordferryError as error:
            self._finish(key, error)
            return
        if search.done:
            self._finish(key)
        elif (sentence := self._sentences.get(key)) and sentence.job.stream:
            settled = search.settled()
            if len(settled) > sentence.streamed:
                sentence.streamed = len(settled)
                sentence.call.send(Progress(sentence.index, settled))

    def _finish(self, key: int, error: WordferryError | None = None) -> None:
        outcome = error or self._searches[key].best()
        self._release(key)
        with self._changed:
            if sentence := self._sentences.pop(key, None):
                self._scheduler.finish(sentence.call, key)
                sentence.call.send(Finished(sentence.index, outcome))

    def _release(self, key: int) -> None:
        del self._searches[key]
        self._model.release(key)


def _too_large(job: Job) -> CacheTooSmallError:
    return CacheTooSmallError(
        f"A sentence of {len(job.source)} tokens with beam_size {job.beam_size} and max_length "
        f"{job.max_length} does not fit this server's batch even alone. Lower one of them, or "
        "start the server with a larger --cache-tokens or --max-rows."
    )
