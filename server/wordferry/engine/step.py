"""What the search and a model say to each other at one decoding step."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


@dataclass(frozen=True, slots=True)
class Budget:
    """The bounds on one model's running batch."""

    rows: int = 128  # hypotheses in one step
    encoded_tokens: int = 384  # between two steps; bounds the pause that running sentences see
    source_slots: int = 6144  # cache entries for source tokens
    target_slots: int = 12288  # cache entries for target tokens, one for each beam and step


class Demand(NamedTuple):
    """What is reserved for one sentence."""

    rows: int
    source_slots: int
    target_slots: int

    @property
    def slots(self) -> int:
        return self.source_slots + self.target_slots


class Total(NamedTuple):
    """What several sentences demand together."""

    sentences: int = 0
    rows: int = 0
    slots: int = 0
    most_source_slots: int = 0  # of any one
    most_target_slots: int = 0

    @classmethod
    def of(cls, demands: Collection[Demand]) -> "Total":
        if not demands:
            return cls()
        rows, source, target = zip(*demands, strict=True)
        return cls(len(rows), sum(rows), sum(source) + sum(target), max(source), max(target))

    def plus(self, demand: Demand, copies: int = 1) -> "Total":
        sentences, all_rows, slots, most_source, most_target = self
        rows, source, target = demand
        return Total(
            sentences + copies,
            all_rows + copies * rows,
            slots + copies * (source + target),
            max(most_source, source),
            max(most_target, target),
        )


class Arrival(NamedTuple):
    key: int  # names the sentence until it is released
    source: Sequence[int]
    demand: Demand
    rank: int = 0  # a call's sentences start from the lowest
    shortlist: bool = False


# Feed and Scores are made for every sentence at every step, and frozen ones are slower to make.
@dataclass(slots=True)
class Feed:
    """One sentence's live hypotheses, a row each."""

    tokens: Sequence[int]  # the last token of each row
    parents: Sequence[int]  # the row of the previous step that each one extends
    candidates: int = 1  # how many of its best next tokens each row wants
    banned: Sequence[tuple[int, int]] = ()  # (row, token): scores minus infinity
    probes: Sequence[tuple[int, int]] = ()  # (row, token): wanted whatever its rank
    heads: Sequence[tuple[int, int]] = ()  # (layer, head), for a lone hypothesis's cross-attention
    following: Sequence[int] = ()  # its next tokens, if they are known; each has a further row


@dataclass(slots=True)
class Scores:
    """The model's answer to a Feed, in natural logarithms."""

    tokens: Sequence[Sequence[int]]  # [row, candidate], best first; may hold more than asked
    log_probabilities: Sequence[Sequence[float]]  # [row, candidate]
    probes: Sequence[float] = ()
    attention: Any = None  # an array [row, head, source token], if the feed names heads


class StepModel(Protocol):
    """A model that holds the state of the running sentences and advances them together."""

    looks_ahead: bool  # whether it takes a feed's `following` tokens too, with the same results
    watches_cheaply: bool  # whether a row's attention costs next to nothing

    def fits(self, total: Total) -> bool:
        """Whether the cache can hold so much at once."""

    def used(self) -> float:
        """The share of the cache that the running sentences have reserved."""

    def admit(self, arrivals: Sequence[Arrival]) -> None:
        """Encodes new sentences, which must fit beside the running ones."""

    def has_room(self, key: int, rows: int) -> bool:
        """Whether a step with this many rows keeps a running sentence within its demand."""

    def step(self, feeds: dict[int, Feed]) -> list[Scores]:
        """Advances every running sentence, given by key, and answers in the same order."""

    def release(self, key: int) -> None:
        """Forgets a sentence, if it is known."""

    def rest(self) -> None:
        """Gives back memory while no sentence runs."""
