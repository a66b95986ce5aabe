"""Runs many pieces of work as one call, each in as many rounds of jobs as it needs."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, cast

from wordferry.base.errors import WordferryError
from wordferry.base.threads import checkpoint, compute
from wordferry.engine.backend import Backend, Decoded, Finished, Job, Outcome, Progress
from wordferry.engine.intake import Submission

_T = TypeVar("_T")
_Key = TypeVar("_Key")

# Yields jobs and is sent their hypotheses, or has a job's error raised in it.
Steps = Generator[Sequence[Job], Sequence[Sequence[Decoded]], _T]

_FOLLOW_UP = -1  # the rank of later rounds, so that what has begun ends soon


@dataclass(slots=True)
class _Work(Generic[_Key, _T]):
    key: _Key
    steps: Steps[_T]
    outcomes: list[Outcome | None]  # of its current round


async def run_steps(
    backends: Sequence[Backend],
    works: Iterator[tuple[_Key, Steps[_T]]],
    window: int,
    characters: int,
    size_of: Callable[[_Key], int],
    promptly: bool = False,
) -> AsyncGenerator[list[tuple[_Key, _T | WordferryError | Progress]], None]:
    """Yields the works' results, several at once and in any order.

    At most `window` are under way. `characters` is the size of all the text, which decides whether
    works begin on a thread. `size_of` gives that of one work, which decides where it goes on.
    """
    rounds = _Rounds(works, window)
    await compute(rounds.fill, characters)
    with closing(Submission(backends)) as submission:
        submission.add(rounds.take_jobs(rounds.active))  # a call is admitted by its sentences
        while rounds.news or rounds.active:
            submission.add(rounds.take_jobs())
            if news := rounds.take_news():
                yield news
            if rounds.active:
                updates = await submission.updates(promptly)
                size = max([size_of(rounds.owners[each.index][0].key) for each in updates])
                await compute(partial(rounds.deliver, updates), size)
                if rounds.has_room:
                    await compute(rounds.fill, characters)


class _Rounds(Generic[_Key, _T]):
    def __init__(self, works: Iterator[tuple[_Key, Steps[_T]]], window: int) -> None:
        self.active = 0
        self.news: list[tuple[_Key, _T | WordferryError | Progress]] = []
        self.owners: dict[int, tuple[_Work[_Key, _T], int]] = {}  # by job: its work and place
        self._works: Iterator[tuple[_Key, Steps[_T]]] | None = works
        self._window = window
        self._jobs: list[Job] = []
        self._numbered = 0
        # The works that wait for another's recorded job too, by that job and by its number.
        self._shared: dict[Job, list[tuple[_Work[_Key, _T], int]]] = {}
        self._recorded: dict[int, Job] = {}

    @property
    def has_room(self) -> bool:
        return self._works is not None and self.active <= self._window // 2

    def take_jobs(self, most: int | None = None) -> list[Job]:
        jobs = self._jobs[:most]
        del self._jobs[:most]
        return jobs

    def take_news(self) -> list[tuple[_Key, _T | WordferryError | Progress]]:
        news, self.news = self.news, []
        return news

    def fill(self) -> None:
        """Jobs that begin together share a rank, but for streamed ones, wanted in order."""
        rank = self._numbered
        for key, steps in self._works or ():
            checkpoint()
            self.active += 1
            self._advance(_Work(key, steps, []), rank)
            if self.active == self._window:
                return
        self._works = None

    def deliver(self, updates: Sequence[Progress | Finished]) -> None:
        for update in updates:
            if isinstance(update, Progress):
                self.news.append((self.owners[update.index][0].key, update))
                continue
            waiting = [self.owners.pop(update.index)]
            if self._recorded and (job := self._recorded.pop(update.index, None)):
                waiting += self._shared.pop(job)
            for work, place in waiting:
                work.outcomes[place] = update.outcome
                if None not in work.outcomes:
                    self._advance(work, _FOLLOW_UP)

    def _advance(self, work: _Work[_Key, _T], rank: int) -> None:
        try:
            for outcome in work.outcomes:
                if isinstance(outcome, WordferryError):
                    jobs = work.steps.throw(outcome)
                    break
            else:
                jobs = work.steps.send(cast(Any, work.outcomes or None))
            while not jobs:
                jobs = work.steps.send([])
        except StopIteration as stop:
            self._end(work, stop.value)
        except WordferryError as error:
            self._end(work, error.with_traceback(None))  # its frames hold all the tokens
        else:
            work.outcomes = [None] * len(jobs)
            for place, job in enumerate(jobs):
                if job.recorded and job in self._shared:
                    self._shared[job].append((work, place))
                    continue
                if job.recorded:
                    self._shared[job], self._recorded[self._numbered] = [], job
                self.owners[self._numbered] = (work, place)
                own = self._numbered if job.stream else rank
                self._jobs.append(job if own == job.rank else job.but(rank=own))
                self._numbered += 1

    def _end(self, work: _Work[_Key, _T], result: _T | WordferryError) -> None:
        self.active -= 1
        self.news.append((work.key, result))
