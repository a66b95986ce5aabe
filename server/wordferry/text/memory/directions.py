"""Chooses the pairs of a memory that suit a call's two languages."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wordferry.base.errors import InputError, NoPairsError, summarize
from wordferry.base.languages import distance, normalize
from wordferry.text.pairs import Pair

Direction = tuple[str, str]

_OTHER_REGION = 6  # the `distance` of pt-PT from pt-BR, or from pt
_MOST_NOTED = 256


class Directed(NamedTuple):
    source: str  # a language, as its file writes it
    target: str
    pair: Pair
    line: int


@dataclass(slots=True)
class Wanted:
    """The languages to read from a file. An empty one takes any."""

    source: str = ""
    target: str = ""
    seen: dict[Direction, bool] = field(default_factory=dict)  # and whether each was taken

    def takes(self, source: str, target: str) -> bool:
        if (known := self.seen.get((source, target))) is None:
            known = _suits(self.source, source) and _suits(self.target, target)
            if len(self.seen) < _MOST_NOTED:
                self.seen[source, target] = known
        return known

    def source_among(self, tags: Sequence[str], stated: str) -> str:
        """Of a unit in several languages. Any of them can be the source."""
        if stated in tags and _suits(self.source, stated):
            return stated
        named = stated if stated in tags else next(iter(tags), "")
        return next((tag for tag in tags if _suits(self.source or stated, tag)), named)


def _suits(wanted: str, stated: str) -> bool:
    tag, own = normalize(stated), normalize(wanted)
    return not wanted or bool(tag and own and distance(own, tag, True) is not None)


def fitting(stated: Collection[Direction], wanted: Direction, name: str) -> list[Direction]:
    """Another region's pairs count only if nothing is closer, or if no region was asked for."""
    own = (each for each in stated if _suits(wanted[0], each[0]))
    ranks = {each: far for each in own if (far := distance(wanted[1], each[1])) is not None}
    close = [each for each, far in ranks.items() if far < _OTHER_REGION]
    others = sorted({each[1] for each in ranks} - {each[1] for each in close})
    if len(others) > 1 and not close:
        raise InputError(f"{name} has {summarize(others)}. Name one, as in --to {others[0]}.")
    return close if len(others) > 1 or (close and "-" in wanted[1]) else [*ranks]


def lacking(name: str, source: str, target: str, stated: Collection[Direction]) -> InputError:
    asked = f" for {source or 'any language'}→{target or 'any language'}" * bool(source or target)
    there = summarize([f"{first[:40]}→{second[:40]}" for first, second in stated]) or "none"
    return NoPairsError(f"{name} has no pairs{asked}. It has {there}.")
