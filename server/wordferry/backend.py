"""What the translator asks of a model family: sentences in, hypotheses out, as plain data."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wordferry.errors import WordferryError

MAX_BEAM_SIZE = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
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
    heads: tuple[tuple[int, int], ...] = ()  # (layer, head): attention to return for the prefix


@dataclass(frozen=True, slots=True)
class Decoded:
    """One finished hypothesis."""

    tokens: tuple[int, ...]  # with the end token, if it has one
    log_probabilities: tuple[float, ...]  # one for each token
    score: float
    complete: bool  # False if the length limit ended it
    # For each token of the prefix, at the step that scores it: an array [head, source token].
    attention: Sequence[Any] = ()


@dataclass(frozen=True, slots=True)
class Progress:
    """The tokens that the best hypothesis of a streamed job is now sure to start with."""

    index: int
    tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Finished:
    """The last word on a job."""

    index: int
    outcome: tuple[Decoded, ...] | WordferryError  # best first


class Backend(Protocol):
    def decode(self, jobs: Sequence[Job]) -> AsyncGenerator[Progress | Finished, None]:
        """Runs one call's jobs, in any order. Closing the generator cancels what is left."""

    def close(self) -> None:
        """Stops the backend; unfinished jobs fail."""
