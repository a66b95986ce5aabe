"""Links for a language model's translation, which comes with no attention."""

from wordferry.models.links.posteriors import Pair
from wordferry.translate.links import Links, OnlyWords, diagonal
from wordferry.translate.llm.asking import Asker
from wordferry.translate.steps import Steps


class Aligned(OnlyWords):
    """From the server's aligners, or by position if it has none that can do it."""

    def __init__(self, asker: Asker) -> None:
        self._asker, self.guessing = asker, asker.name

    def words(self, pair: Pair) -> Steps[Links]:
        has_words = pair[0].spans and pair[1].spans
        if not (found := has_words and (yield from self._asker.posteriors(pair))):
            return diagonal(*pair)
        self.guessing = ""
        return found.confidence()
