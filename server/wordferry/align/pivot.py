"""Aligns a translation that went through another language, by the attention of both its models."""

from collections.abc import Sequence

from wordferry.align.attention import AttentionAligner
from wordferry.base.errors import WordferryError
from wordferry.base.threads import compute
from wordferry.models.links.posteriors import Pair, Posteriors, composed
from wordferry.models.routing import Route
from wordferry.text.words import segment


class PivotAligner:
    """A WordAligner for one call's own translations, whose middle texts it must be told first."""

    def __init__(self, first: Route, second: Route) -> None:
        self.of: dict[tuple[str, str], str] = {}  # by source and translation
        self._hops = AttentionAligner(first), AttentionAligner(second)

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        size = sum(len(side.text) for pair in pairs for side in pair)
        texts = [self.of[source.text, target.text] or source.text for source, target in pairs]
        middles = await compute(lambda: [segment("target", text) for text in texts], size)
        sides = list(zip(pairs, middles, strict=True))
        firsts = await self._hops[0].align([(source, middle) for (source, _), middle in sides])
        seconds = await self._hops[1].align([(middle, target) for (_, target), middle in sides])
        return await compute(lambda: list(map(_joined, firsts, seconds)), size)


def _joined(
    first: Posteriors | WordferryError, second: Posteriors | WordferryError
) -> Posteriors | WordferryError:
    if isinstance(first, WordferryError):
        return first
    return second if isinstance(second, WordferryError) else composed(first, second)
