"""What the translator asks of a model family: sentences in, hypotheses out, as plain data."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec import Struct, structs

from wordferry.base.errors import EngineDownError, WordferryError
from wordferry.base.meter import Metered
from wordferry.base.results import PhrasePair

MAX_BEAM_SIZE = 16


@dataclass(frozen=True, slots=True)
class Phrase:
    """Whole words that a translation must have."""

    text: str  # as `tokens` spell it
    tokens: tuple[int, ...]
    least: int = 1  # times
    most: int = 1
    ordered: bool = False  # such phrases come once each, in the job's order


class Datastore(Struct, frozen=True):
    """Known translations that a search leans on. See `kernels/neighbours.py`."""

    sentences: tuple[bytes, ...]  # the `entries` of each
    similarities: tuple[float, ...]  # of each one's source to the job's, from 0 to 1
    margin: float = 0.0  # by which votes must beat the model's own choice


class Job(Struct, frozen=True, kw_only=True):
    """One sentence to decode. Lengths count the prefix and the end token, but not `forced`."""

    source: tuple[int, ...]
    forced: tuple[int, ...] = ()  # control tokens that open the output; no part of the result
    prefix: tuple[int, ...] = ()  # one that closes with the end token is scored, not continued
    max_length: int
    min_length: int = 0
    beam_size: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    stream: bool = False
    # (layer, head): attention to return for the prefix. With no prefix, for the tokens of the
    # best hypothesis, if the model gives it cheaply.
    heads: tuple[tuple[int, int], ...] = ()
    scored: bool = True  # if not, the prefix is only watched, which spares the output layer
    floor: float = -math.inf  # a prefix is given up once its log-probability is below this
    rivalry: float = 0.0  # if positive, a greedy search may note the tokens so many nats behind
    phrases: tuple[Phrase, ...] = ()
    most_copies: int = 0  # of one run of tokens, back to back; 0 lets the model loop
    rank: int = 0  # a call's jobs start from the lowest
    shortlist: bool = False  # whether the model may keep to the source's likely translations
    hop: int = 0  # which of its call's backends runs it
    # Only for a model that adapts: a datastore, or whether to make entries of the prefix.
    datastore: Datastore | None = None
    recorded: bool = False

    def but(self, **changes: Any) -> "Job":
        return structs.replace(self, **changes)

    def after(self, settled: tuple[int, ...]) -> "Job":
        """To start again where a stream has had these tokens, and the search might differ."""
        if len(settled) <= len(self.prefix):
            return self
        return self.but(prefix=settled, heads=self.heads if self.prefix else ())

    @property
    def size(self) -> int:
        """About the rows × steps that it will take."""
        steps = max(len(self.source), len(self.prefix), self.min_length)
        return min(steps, self.max_length) * self.beam_size


class Decoded(Struct, frozen=True):
    """One finished hypothesis."""

    tokens: tuple[int, ...]  # with the end token, if it has one
    log_probabilities: tuple[float, ...]  # one for each token, or for each of `phrases`
    score: float
    complete: bool  # False if the length limit or a loop ended it
    attention: Any = ()  # [watched token, head, source token], at the step that scores each
    looped: bool = False
    phrases: tuple[PhrasePair, ...] = ()  # what a phrase-based model made it of
    omitted: tuple[str, ...] = ()  # the source words that those leave out
    rivals: Sequence[int] | None = None  # if noted: the tokens that nearly won, and those that did
    entries: bytes = b""  # of a job that is `recorded`, one for each token
    overruled: int = 0  # bit n % 64: a datastore has changed a row's choice of the nth token


Outcome = tuple[Decoded, ...] | WordferryError  # best first


@dataclass(frozen=True, slots=True)
class Progress:
    """The tokens that the best hypothesis of a streamed job is now sure to start with."""

    index: int
    tokens: tuple[int, ...]


@dataclass(slots=True)
class Finished:
    """The last word on a job."""

    index: int
    outcome: Outcome
    started: float = field(default=math.inf, compare=False)  # when it left the queue

    @property
    def abandoned(self) -> bool:
        return isinstance(self.outcome, EngineDownError)


Numbered = Sequence[tuple[int, Job]]


class Recipient(Hashable, Protocol):
    """Stands for a call."""

    @property
    def deadline(self) -> float: ...

    def send(self, update: Progress | Finished) -> None:
        """Never blocks, on whichever thread."""


class Backend(Metered, Protocol):
    queue_limit: int  # the most jobs that a call may start with

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        """Queues jobs, to run in any order. Those of a call not yet accepted may be refused."""

    def cancel(self, call: Recipient) -> None:
        """Drops what is left of a call, if anything is."""

    def close(self) -> None:
        """Stops the backend; unfinished jobs fail."""
