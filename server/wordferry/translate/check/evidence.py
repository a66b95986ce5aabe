"""What the checks know of a search that has leaned on matches: the words that it wrote, where the
matches overruled the model, and what the matches say for a word.
"""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from wordferry.base.results import Match
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.kernels.records import Entry
from wordferry.models.routing import Route
from wordferry.models.tokenizer import WORD_START
from wordferry.text.memory.index import words_in_gist
from wordferry.text.stems import stem
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.steps import Steps

STEM = 4  # letters
_TOGETHER = 0.5  # Dice's coefficient of two words, over the matches


class Word(NamedTuple):
    text: str  # in lower case
    places: range  # of its tokens


def words_of_tokens(route: Route, tokens: Sequence[int]) -> list[Word]:
    tokenizer = route.model.target_tokenizer
    pieces = [" ", *(tokenizer.piece(token) or " " for token in tokens)]
    joins = (
        (first[-1].isalpha() or first == WORD_START) and second[0].isalpha()
        for first, second in pairwise(pieces)
    )
    starts = [at for at, is_inner in enumerate(joins) if not is_inner]
    return [
        Word(tokenizer.decode(tokens[start:end]).lower(), range(start, end))
        for start, end in pairwise([*starts, len(tokens)])
    ]


def stems(words: Iterable[str]) -> set[str]:
    return {word[:STEM] for word in words if len(word) >= STEM or not word.isascii()}


class Evidence:
    """`source` is the sentence as the model read it."""

    def __init__(
        self, route: Route, segment: SourceSegment, source: str, job: Job, best: Decoded
    ) -> None:
        self.route, self.segment, self.source = route, segment, source
        self.job, self.best = job, best
        entries = segment.datastore.sentences if segment.datastore else ()
        self.examples = dict(zip(segment.examples, entries, strict=True))
        # Those that an earlier try took away still show what people write.
        self.near = found.near if (found := segment.sentence.matches) else ()
        self.overruled = [at for at in range(len(best.tokens)) if best.overruled >> at % 64 & 1]
        self._alone: Decoded | None = None

    @cached_property
    def words(self) -> list[Word]:
        return words_of_tokens(self.route, self.best.tokens)

    @cached_property
    def target_stems(self) -> dict[Match, set[str]]:
        return {match: stems(words_in_gist(match.target)) for match in self.near}

    def voters(self, token: int) -> set[Match]:
        own = self.examples.items()
        return {m for m, each in own if token in array("i", each)[Entry.TOKEN :: Entry.CELLS]}

    def having(self, word: str) -> set[Match]:
        """The matches with a form of it in their source."""
        language, start = self.route.source_tag, word[: STEM - 1]
        wanted = stem(word, language)
        return {
            match
            for match in self.near
            if start in match.source.lower()
            and any(
                each.startswith(start) and stem(each, language) == wanted
                for each in words_in_gist(match.source)
            )
        }

    def peculiar_to(self, matches: Collection[Match]) -> set[str]:
        """The stems that these have in their targets, and the other matches seldom."""
        own = Counter(chain.from_iterable(self.target_stems[match] for match in matches))
        every = self.target_stems.values()
        return {
            each
            for each, count in own.items()
            if 2 * count >= len(matches)
            and 2 * count >= _TOGETHER * (len(matches) + sum(each in other for other in every))
        }

    def alone(self) -> Steps[Decoded]:
        """The same search with no memory, which runs once for all checks."""
        if self._alone is None:
            plain = self.job.but(datastore=None, n_best=1, heads=(), rivalry=0.0, stream=False)
            [[self._alone, *_]] = yield [plain]
        return self._alone
