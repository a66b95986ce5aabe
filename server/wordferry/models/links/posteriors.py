"""What every method answers: how probable each link is, seen from either side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from wordferry.base.errors import WordferryError
from wordferry.base.results import ResultWarning, Segment
from wordferry.engine.graph import Array

Pair = tuple[Segment, Segment]  # source and target


@dataclass(frozen=True, slots=True)
class Posteriors:
    """Both are [source word, target word]. What a distribution lacks of 1 goes to no word."""

    forward: Array  # each column is a target word's distribution
    reverse: Array  # each row is a source word's
    warnings: tuple[ResultWarning, ...] = ()

    def confidence(self) -> Array:
        both: Array = self.forward + self.reverse
        both *= 0.5
        return both

    def swapped(self) -> "Posteriors":
        """The same links, with the target as the source."""
        warnings = tuple(
            ResultWarning(w.code, w.message, w.target_span, w.source_span) for w in self.warnings
        )
        return Posteriors(self.reverse.T, self.forward.T, warnings)


def mean(opinions: Sequence[Posteriors]) -> Posteriors:
    first, *others = opinions
    return Posteriors(
        sum((other.forward for other in others), first.forward) / len(opinions),
        sum((other.reverse for other in others), first.reverse) / len(opinions),
        tuple(dict.fromkeys(warning for opinion in opinions for warning in opinion.warnings)),
    )


class WordAligner(Protocol):
    async def align(self, pairs: Sequence[Pair]) -> Sequence[Posteriors | WordferryError]:
        """Answers in order. Every side has a word. Cancelling it drops the work that is left."""


def composed(first: Posteriors, second: Posteriors) -> Posteriors:
    """The links across a text that is the target of the first and the source of the second."""
    warnings = [w for w in first.warnings if not w.target_span]
    warnings += [w for w in second.warnings if not w.source_span]
    forward, reverse = first.forward @ second.forward, first.reverse @ second.reverse
    return Posteriors(forward, reverse, tuple(warnings))
