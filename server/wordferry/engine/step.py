"""What a sentence demands of the batch, and what a search in Python says at each step."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_PROBES = 8  # of one row


@dataclass(frozen=True, slots=True)
class Budget:
    """The bounds on one model's running batch."""

    rows: int = 128  # hypotheses in one step
    encoded_tokens: int = 384  # between two steps; bounds the pause that running sentences see
    source_slots: int = 6144  # cache entries for source tokens
    target_slots: int = 12288  # cache entries for target tokens, one for each beam and step

    @classmethod
    def of(cls, rows: int, tokens: int, encoded_tokens: int) -> "Budget":
        return cls(rows, encoded_tokens, tokens // 3, tokens - tokens // 3)

    @property
    def tokens(self) -> int:
        return self.source_slots + self.target_slots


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
    call: Hashable = None


@dataclass(slots=True)
class Feed:
    """One sentence's live hypotheses, a row each."""

    tokens: Sequence[int]  # the last token of each row
    parents: Sequence[int]  # the row of the previous step that each one extends
    position: int  # of those tokens
    candidates: int = 1  # how many of its best next tokens each row wants
    banned: Sequence[tuple[int, int]] = ()  # (row, token): scores minus infinity
    probes: Sequence[tuple[int, int]] = ()  # (row, token): wanted whatever its rank
    heads: Sequence[tuple[int, int]] = ()  # (layer, head), for a lone hypothesis's cross-attention
    source_length: int = 0  # of that attention


@dataclass(slots=True)
class Scores:
    """The model's answer to a Feed, in natural logarithms."""

    tokens: Sequence[Sequence[int]]  # [row, candidate], best first; may hold more than asked
    log_probabilities: Sequence[Sequence[float]]  # [row, candidate]
    probes: Sequence[float] = ()
    attention: Any = None  # an array [head, source token], if the feed names heads
