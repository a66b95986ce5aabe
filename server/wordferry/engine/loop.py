"""The thread that runs one model: admit, step, deliver, over and over."""

import itertools
import logging
import math
import threading
import time
from dataclasses import dataclass

from wordferry.base.errors import (
    CacheTooSmallError,
    DeadlineError,
    EngineDownError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.base.manifest import Decoding
from wordferry.base.meter import Load, Meter, Step
from wordferry.engine.backend import Finished, Job, Numbered, Outcome, Progress, Recipient
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.search.beam import Search, likely_demand, worst_demand
from wordferry.engine.search.constrained import ConstrainedSearch, Spell
from wordferry.engine.search.greedy import GreedySearch
from wordferry.engine.step import Arrival, Budget, Demand, Feed, StepModel, Total

logger = logging.getLogger(__name__)

_REST_AFTER_SECONDS = 3.0
_LIKELY_GROWTH = 1.5  # few translations have more tokens than this for each of their source
_CLOSE_SECONDS = 10.0  # a thread that has hung is left behind


@dataclass(slots=True)
class _Sentence:
    call: Recipient
    index: int
    job: Job
    queued: float
    started: float = math.inf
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
        spellings: Spell = str,
    ) -> None:
        self.queue_limit = queue_limit
        self.meter = Meter()
        self._spellings = spellings
        self._model = model
        self._decoding = decoding
        self._budget = budget
        self._keys = itertools.count()
        self._searches: dict[int, Search] = {}  # the running sentences; the thread's alone
        self._special: dict[int, _Sentence] = {}  # those that need a look at every step
        self._turn = Step()
        self._turn_began = math.inf  # while it waits for work
        self._first_queued = math.inf  # of the first call in line
        self._occupancy = (0, 0.0)  # rows, and the share of the cache
        self._changed = threading.Condition()  # guards the four below
        self._scheduler = Scheduler(budget, model.fits, queue_limit)
        self._sentences: dict[int, _Sentence] = {}  # waiting or running, and still wanted
        self._unsettled = False  # whether a sentence may be able to join, or has been cancelled
        self._ended: type[WordferryError] | None = None
        self._thread = threading.Thread(target=self._run, name="wordferry-engine", daemon=True)
        self._thread.start()

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        sentences, arrivals, now = {}, [], time.monotonic()
        for index, job in jobs:
            demand = likely_demand(job, self._budget)
            arrival = Arrival(next(self._keys), job.source, demand, job.rank, job.shortlist)
            if self._scheduler.fits(Total().plus(worst_demand(job, self._budget))):
                sentences[arrival.key] = _Sentence(call, index, job, now)
                arrivals.append(arrival)
            else:
                call.send(Finished(index, _too_large(job)))
        with self._changed:
            if self._ended:
                raise self._ended()
            if arrivals:
                (self._scheduler.extend if accepted else self._scheduler.add)(call, arrivals)
                self._sentences.update(sentences)
                self._unsettled = True
                self._changed.notify()

    def cancel(self, call: Recipient) -> None:
        with self._changed:
            for key in self._scheduler.cancel(call):
                del self._sentences[key]
                self._unsettled = True

    def drain(self) -> None:
        self._scheduler.draining = self._unsettled = True

    def load(self) -> Load:
        now, queue = time.monotonic(), self._scheduler
        stalled, waited = max(0.0, now - self._turn_began), max(0.0, now - self._first_queued)
        return Load(queue.calls, queue.waiting, queue.running, *self._occupancy, stalled, waited)

    def close(self) -> None:
        with self._changed:
            self._ended = self._ended or ShuttingDownError
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            while not self._ended and (self._searches or self._wait_for_work()):
                self._take_turn()
        except BaseException:
            logger.exception("The engine has died.")
            self._turn_began = -math.inf
        with self._changed:
            self._ended = self._ended or EngineDownError
            for sentence in self._sentences.values():
                sentence.call.send(Finished(sentence.index, self._ended()))

    def _wait_for_work(self) -> bool:
        def awake() -> bool:
            return bool(self._ended or self._sentences)

        self._turn_began = math.inf
        with self._changed:
            if not self._changed.wait_for(awake, _REST_AFTER_SECONDS):
                self._model.rest()
                self._changed.wait_for(awake)
            return not self._ended

    def _take_turn(self) -> None:
        self._turn, self._turn_began = Step(), time.monotonic()
        try:
            if self._unsettled:
                self._admit()
            self._step()
        except Exception:
            logger.exception("A decoding step failed.")
            self._recover()
        self._turn.seconds = time.monotonic() - self._turn_began
        if not self._searches:
            self._occupancy = (0, 0.0)
        self.meter.record(self._turn)

    def _recover(self) -> None:
        """Fails the batch. Raises if the model cannot run at all, as after a fault of the GPU."""
        for key in self._searches:
            self._model.release(key)
        trial = Arrival(next(self._keys), (self._decoding.end_token,), Demand(1, 1, 1))
        self._model.admit([trial])
        self._model.step({trial.key: Feed([self._decoding.start_token], [0])})
        self._model.release(trial.key)
        error = WordferryError("The model failed; the server's log has the cause.")
        for key in list(self._searches):
            self._finish(key, error)

    def _admit(self) -> None:
        with self._changed:
            for key in self._searches.keys() - self._sentences.keys():  # cancelled
                self._release(key)
            arrivals = [arrival for arrival in self._scheduler.admit() if self._begin(arrival.key)]
            self._unsettled = bool(self._scheduler.waiting)
            first = self._scheduler.first_in_line()
            self._first_queued = math.inf if first is None else self._sentences[first].queued
        if arrivals:
            self._model.admit(arrivals)

    def _begin(self, key: int) -> bool:
        sentence, now = self._sentences[key], time.monotonic()
        job = sentence.job
        # Its place is better given to a call that waits, if it is unlikely to finish in time.
        crowded = self._scheduler.calls > 2 * self._scheduler.running
        steps = min(_LIKELY_GROWTH * len(job.source), job.max_length) if crowded else 0
        if now + steps * self.meter.seconds_per_step >= sentence.call.deadline:
            self._deliver(key, DeadlineError())
            return False
        if job.phrases:
            self._searches[key] = ConstrainedSearch(job, self._decoding, self._spellings)
        elif job.beam_size > 1:
            self._searches[key] = Search(job, self._decoding)
        else:
            self._searches[key] = GreedySearch(job, self._decoding, self._model.watches_cheaply)
        if job.beam_size > 1 or job.prefix or job.stream:
            self._special[key] = sentence
        if now < sentence.started:
            sentence.started = now
            self._turn.waits.append(now - sentence.queued)
            self._turn.source_tokens += len(job.source)
        return True

    def _step(self) -> None:
        searches = self._searches
        feeds = {key: search.feed() for key, search in searches.items()}
        self._turn.rows = len(feeds)
        if self._special:
            self._share_rows(feeds)
        if not feeds:
            return
        self._occupancy = (self._turn.rows, self._model.used())
        for key, scores in zip(feeds, self._model.step(feeds), strict=True):
            try:
                (search := searches[key]).advance(scores)
            except WordferryError as error:
                self._finish(key, error)
                continue
            if search.done:
                self._finish(key)
        for key, sentence in self._special.items():
            if sentence.job.stream and len(settled := searches[key].settled()) > sentence.streamed:
                sentence.streamed = len(settled)
                sentence.call.send(Progress(sentence.index, settled))

    def _share_rows(self, feeds: dict[int, Feed]) -> None:
        """Beams need their rows. Spare ones go to later tokens of prefixes, to the same effect."""
        turn = self._turn
        for key in list(self._special):
            if self._model.has_room(key, rows := len(feeds[key].tokens)):
                turn.rows += rows - 1
            else:
                turn.rows -= 1
                del feeds[key]
                self._restart(key)
        for key, sentence in self._special.items() if self._model.looks_ahead else ():
            if sentence.job.prefix and self._searches[key].in_prefix:
                feeds[key] = self._searches[key].known_steps(self._budget.rows - turn.rows)
                turn.rows += len(feeds[key].following)

    def _restart(self, key: int) -> None:
        """Requeues a sentence whose beams stayed apart, with room for the worst case.

        The search will take the same path again, so what a stream has sent stays true.
        """
        self._release(key)
        with self._changed:
            if sentence := self._sentences.get(key):
                job = sentence.job
                demand = worst_demand(job, self._budget)
                arrival = Arrival(key, job.source, demand, shortlist=job.shortlist)
                self._scheduler.restart(sentence.call, arrival)
                self._unsettled = True

    def _finish(self, key: int, error: WordferryError | None = None) -> None:
        outcome = error or self._searches[key].best()
        self._release(key)
        self._deliver(key, outcome)

    def _deliver(self, key: int, outcome: Outcome) -> None:
        with self._changed:
            if sentence := self._sentences.pop(key, None):
                self._scheduler.finish(sentence.call, key)
                sentence.call.send(Finished(sentence.index, outcome, sentence.started))
        if sentence and isinstance(outcome, tuple) and outcome:
            self._turn.target_tokens += len(outcome[0].tokens)
            self._turn.costs.append(len(outcome[0].tokens) * sentence.job.beam_size)
            self._turn.sizes.append(sentence.job.size)

    def _release(self, key: int) -> None:
        del self._searches[key]
        self._special.pop(key, None)
        self._model.release(key)


def _too_large(job: Job) -> CacheTooSmallError:
    return CacheTooSmallError(
        f"A sentence of {len(job.source)} tokens with beam_size {job.beam_size} and max_length "
        f"{job.max_length} does not fit this server's batch even alone. Lower one of them, or "
        "start the server with a larger --cache-tokens or --max-rows."
    )
