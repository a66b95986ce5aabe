"""Finds the matches that have misled a search which leaned on them, and takes them away."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from wordferry.base.results import Match
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.kernels.records import Entry
from wordferry.models.routing import Route
from wordferry.models.tokenizer import WORD_START
from wordferry.text.memory.index import gist, words_in_gist, words_of
from wordferry.text.stems import stem
from wordferry.translate.check.differences import Difference
from wordferry.translate.check.leaks import LeakCheck
from wordferry.translate.decode.adaptation import leaning_on
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.steps import Steps

_GUESS = -2.5  # the log-probability of a word
_TRIES = 3  # with a memory, before the model is left to itself


@dataclass(slots=True)
class AdaptationCheck:
    """For one sentence, over all its searches."""

    route: Route
    _leaks: list[Difference] = field(default_factory=list)
    _tries: int = 0

    def with_fewer_matches(
        self, segment: SourceSegment, source: str, job: Job, best: Decoded
    ) -> Steps[SourceSegment | None]:
        """None if the search's result stands. `source` is the sentence as the model read it."""
        if not (segment.datastore and best.overruled):
            return None
        examples = dict(zip(segment.examples, segment.datastore.sentences, strict=True))
        if not (wrong := _garbling(self.route, examples, best)):
            leaks = yield from LeakCheck(self.route, segment, source, job, best).leaks(self._leaks)
            if not leaks:
                return None
            wrong = {match for each in leaks for match in each.matches} & examples.keys()
            self._leaks = [*dict.fromkeys([*self._leaks, *leaks])]
        self._tries += 1
        rest = [each for each in examples.items() if each[0] not in wrong]
        return leaning_on(segment, rest if wrong and self._tries < _TRIES else ())


def _garbling(route: Route, examples: dict[Match, bytes], best: Decoded) -> set[Match]:
    """A match may give a piece of a word, or cut one short, and so make one that does not exist."""
    found: set[Match] = set()
    known, language = " ".join([gist(match.target) for match in examples]), route.target_tag
    for word, token, is_cut in _touched_words(route, best):
        if f" {word} " in f" {known} " or (is_cut and f" {word}" not in f" {known}"):
            continue
        alike = (each for each in words_in_gist(known) if each[0] == word[0])
        if stem(word, language) not in {stem(each, language) for each in alike}:
            tokens = (
                (m, array("i", own)[Entry.TOKEN :: Entry.CELLS]) for m, own in examples.items()
            )
            found.update(match for match, own in tokens if token in own)
    return found


def _touched_words(route: Route, best: Decoded) -> Iterator[tuple[str, int, bool]]:
    """Each in lower case, with a token that the model would not have chosen, and whether that only
    follows it. One before it counts if the model has then guessed at the word.
    """
    tokenizer, count = route.model.target_tokenizer, len(best.tokens)
    pieces = [" ", *(tokenizer.piece(token) or " " for token in best.tokens)]
    joins = (
        (first[-1].isalpha() or first == WORD_START) and second[0].isalpha()
        for first, second in pairwise(pieces)
    )
    starts = [at for at, is_inner in enumerate(joins) if not is_inner]
    for start, end in pairwise([*starts, count]):
        guessed = end - start > 1 and sum(best.log_probabilities[start:end]) < _GUESS
        places = range(max(start - guessed, 0), min(end + 1, count))
        for at in (at for at in places if best.overruled >> at % 64 & 1):
            word = tokenizer.decode(best.tokens[start:end]).lower()
            if word.isalpha() and words_of(word) == [(0, len(word))]:
                yield word, best.tokens[at], at == end
