"""The thread that runs one model: admit, step, deliver, over and over."""

import heapq
import itertools
import logging
import math
import threading
import time
from array import array
from dataclasses import dataclass

from wordferry.base.errors import (
    CacheTooSmallError,
    DeadlineError,
    EngineDownError,
    GpuFullError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.base.manifest import Decoding
from wordferry.base.meter import Load, Meter, Turn
from wordferry.engine.backend import Finished, Job, Numbered, Outcome, Progress, Recipient
from wordferry.engine.kernels.records import Leash
from wordferry.engine.rows import StepModel
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.search.batch import News, Searches
from wordferry.engine.search.beam import likely_demand, worst_demand
from wordferry.engine.search.constrained import Spell
from wordferry.engine.step import Arrival, Budget, Total

logger = logging.getLogger(__name__)

_REST_AFTER_SECONDS = 3.0
_LIKELY_GROWTH = 1.5  # few translations have more tokens than this for each of their source
_CRAMPED_SECONDS = 60.0  # for which a batch stays small once the GPU has run out of memory
_CLOSE_SECONDS = 10.0  # a thread that has hung is left behind
_TURN_SECONDS = 0.005  # steps follow each other for so long, unless something happens
_SHORTEST_STEP = 0.00005  # seconds, where the clock is too coarse to tell
_STEPS, _PULLED = int(Leash.STEPS), int(Leash.PULLED)


@dataclass(slots=True)
class _Sentence:
    key: int
    call: Recipient
    index: int
    job: Job
    queued: float
    started: float = math.inf
    streamed: tuple[int, ...] = ()


class Engine:
    """A Backend that batches continuously: sentences join and leave between any two steps.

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
        self._model = model
        self._decoding = decoding
        self._budget = budget
        self._keys = itertools.count()
        # These three are the thread's alone.
        self._searches = Searches(model, decoding, budget.rows, spellings)
        self._running: dict[int, _Sentence] = {}  # by place
        self._free_places = list(range(budget.rows))  # a heap
        self.adapts = self._searches.adapts  # whether it takes jobs with datastores
        self._turn = Turn()
        self._turn_began = math.inf  # while it waits for work
        self._first_queued = math.inf  # of the first call in line
        self._cramped_until = -math.inf
        self._occupancy = (0, 0.0)  # rows, and the share of the cache
        self._changed = threading.Condition()  # guards the five below
        self._scheduler = Scheduler(budget, model.fits, queue_limit)
        self._sentences: dict[int, _Sentence] = {}  # waiting or running, and still wanted
        self._leash = array("q", [0] * len(Leash))  # pulled if a sentence may join, or is cancelled
        self._cancelled = False
        self._ended: type[WordferryError] | None = None
        self._thread = threading.Thread(target=self._run, name="wordferry-engine", daemon=True)
        self._thread.start()

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        sentences, arrivals, now, budget = {}, [], time.monotonic(), self._budget
        for index, job in jobs:
            worst = worst_demand(job, budget)
            if self._scheduler.fits(Total().plus(worst)):
                key, demand = next(self._keys), likely_demand(job, worst)
                sentences[key] = _Sentence(key, call, index, job, now)
                arrivals.append(Arrival(key, job.source, demand, job.rank, job.shortlist, call))
            else:
                call.send(Finished(index, _too_large(job)))
        with self._changed:
            if self._ended:
                raise self._ended()
            if arrivals:
                (self._scheduler.extend if accepted else self._scheduler.add)(call, arrivals)
                self._sentences.update(sentences)
                self._leash[_PULLED] = True
                self._changed.notify()

    def cancel(self, call: Recipient) -> None:
        with self._changed:
            for key in self._scheduler.cancel(call):
                del self._sentences[key]
                self._leash[_PULLED] = self._cancelled = True

    def drain(self) -> None:
        self._scheduler.draining = self._leash[_PULLED] = True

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
            while not self._ended and (self._running or self._wait_for_work()):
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
            self._leash[_PULLED] = True
            return not self._ended

    def _take_turn(self) -> None:
        self._turn, self._turn_began = Turn(), time.monotonic()
        try:
            if self._leash[_PULLED]:
                self._admit()
            self._take_steps()
        except GpuFullError as error:
            self._make_room(error.with_traceback(None))
        except Exception:
            logger.exception("A decoding step failed.")
            self._recover()
        self._turn.seconds = time.monotonic() - self._turn_began
        if not self._running:
            self._occupancy = (0, 0.0)
        self.meter.record(self._turn)

    def _make_room(self, error: GpuFullError) -> None:
        """Starts the batch again with half as many sentences."""
        sentences = [self._release(place) for place in list(self._running)]
        if len(sentences) == 1:
            self._deliver(sentences[0], error)
            return
        self._scheduler.most_running = half = max(len(sentences) // 2, 1)
        self._cramped_until = time.monotonic() + _CRAMPED_SECONDS
        logger.warning("The GPU is out of memory, so a batch now has %d sentence(s).", half)
        for sentence in sentences:
            self._restart(sentence)

    def _recover(self) -> None:
        """Fails the batch. Raises if the model cannot run at all, as after a fault of the GPU."""
        failed = [self._release(place) for place in list(self._running)]
        trial = Job(source=(self._decoding.end_token,), max_length=1)
        self._searches.add(0, trial)
        self._model.admit({0: Arrival(0, trial.source, worst_demand(trial, self._budget))})
        self._searches.feed()
        self._model.step()
        self._searches.remove(0)
        self._model.release(0)
        for sentence in failed:
            self._deliver(
                sentence, WordferryError("The model failed; the server's log has the cause.")
            )

    def _admit(self) -> None:
        arrivals, scheduler, now = {}, self._scheduler, time.monotonic()
        with self._changed:
            if self._cancelled:
                for place in [p for p, s in self._running.items() if s.key not in self._sentences]:
                    self._release(place)
            if now > self._cramped_until:
                scheduler.most_running = math.inf
            admitted = scheduler.admit()
            self._leash[_PULLED], self._cancelled = scheduler.paused, False
            for arrival in admitted:
                if self._in_time(sentence := self._sentences[arrival.key], now):
                    arrivals[place := heapq.heappop(self._free_places)] = arrival
                    self._running[place] = sentence
            first = scheduler.first_in_line()
            self._first_queued = math.inf if first is None else self._sentences[first].queued
        for place in arrivals:
            self._searches.add(place, self._running[place].job)
        if arrivals:
            self._model.admit(arrivals)

    def _in_time(self, sentence: _Sentence, now: float) -> bool:
        job = sentence.job
        # Its place is better given to a call that waits, if it is unlikely to finish in time.
        if (deadline := sentence.call.deadline) < math.inf:
            crowded = self._scheduler.calls > 2 * self._scheduler.running
            steps = min(_LIKELY_GROWTH * len(job.source), job.max_length) if crowded else 0
            if now + steps * self.meter.seconds_per_step >= deadline:
                self._deliver(sentence, DeadlineError())
                return False
        if now < sentence.started:
            sentence.started = now
            self._turn.waits.append(now - sentence.queued)
            self._turn.source_tokens += len(job.source)
        return True

    def _take_steps(self) -> None:
        searches, model, turn = self._searches, self._model, self._turn
        end, used = self._turn_began + _TURN_SECONDS, model.used()
        while self._running:
            began = time.monotonic()
            self._occupancy = (rows := searches.feed(), used)
            if (crowded := model.step()) is not None:
                self._restart(self._release(crowded))
                continue
            turn.rows.append(rows)
            for place, news in searches.advance() or self._run_on(rows, began, end):
                if not isinstance(news, list):
                    self._deliver(self._release(place), news)
                elif len(news) > len((sentence := self._running[place]).streamed):
                    sentence.streamed = (*news,)
                    sentence.call.send(Progress(sentence.index, sentence.streamed))
            if self._leash[_PULLED] or time.monotonic() > end:
                return

    def _run_on(self, rows: int, began: float, end: float) -> list[tuple[int, News]]:
        """Takes as many steps like the one that `began` then as fit before the turn's `end`."""
        now = time.monotonic()
        if (most := int((end - now) / max(now - began, _SHORTEST_STEP))) < 1:
            return []
        self._leash[_STEPS] = most
        news = self._searches.run_on(self._leash)
        self._turn.rows += [rows] * (most - self._leash[_STEPS])
        return news

    def _restart(self, sentence: _Sentence) -> None:
        """Requeues a sentence with room for the worst case. What a stream has sent stays true."""
        if not self._model.repeatable:
            sentence.job = sentence.job.after(sentence.streamed)
        job, call = sentence.job, sentence.call
        with self._changed:
            if sentence.key in self._sentences:
                demand = worst_demand(job, self._budget)
                arrival = Arrival(sentence.key, job.source, demand, 0, job.shortlist, call)
                self._scheduler.restart(call, arrival)
                self._leash[_PULLED] = True

    def _deliver(self, sentence: _Sentence, outcome: Outcome) -> None:
        with self._changed:
            if not self._sentences.pop(sentence.key, None):
                return
            self._scheduler.finish(sentence.call, sentence.key)
            if self._scheduler.waiting:
                self._leash[_PULLED] = True
            sentence.call.send(Finished(sentence.index, outcome, sentence.started))
        if isinstance(outcome, tuple) and outcome:
            turn, tokens = self._turn, len(outcome[0].tokens)
            turn.target_tokens += tokens
            turn.costs.append(tokens * sentence.job.beam_size)
            turn.sizes.append(sentence.job.size)

    def _release(self, place: int) -> _Sentence:
        self._searches.remove(place)
        self._model.release(place)
        heapq.heappush(self._free_places, place)
        return self._running.pop(place)


def _too_large(job: Job) -> CacheTooSmallError:
    return CacheTooSmallError(
        f"A sentence of {len(job.source)} tokens with beam_size {job.beam_size} and max_length "
        f"{job.max_length} does not fit this server's batch even alone. Lower one of them, or "
        "start the server with a larger --cache-tokens or --max-rows."
    )
