"""Finds the matches that have misled a search which leaned on them, and takes them away."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wordferry.base.results import Match
from wordferry.engine.backend import Decoded, Job
from wordferry.models.routing import Route
from wordferry.text.memory.index import gist, words_in_gist, words_of
from wordferry.text.stems import stem
from wordferry.translate.check.differences import Difference
from wordferry.translate.check.displaced import displacing
from wordferry.translate.check.evidence import Evidence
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
        evidence = Evidence(self.route, segment, source, job, best)
        if not (wrong := (yield from self._misleading(evidence))):
            return None
        self._tries += 1
        rest = [each for each in evidence.examples.items() if each[0] not in wrong]
        return leaning_on(segment, rest if self._tries < _TRIES else ())

    def _misleading(self, evidence: Evidence) -> Steps[set[Match]]:
        if garbling := _garbling(evidence):
            return garbling
        if leaks := (yield from LeakCheck(evidence).leaks(self._leaks)):
            self._leaks, every = [*dict.fromkeys([*self._leaks, *leaks])], {*evidence.examples}
            return {match for each in leaks for match in each.matches} & every or every
        return (yield from displacing(evidence, not self._tries))


def _garbling(evidence: Evidence) -> set[Match]:
    """A match may give a piece of a word, or cut one short, and so make one that does not exist."""
    found: set[Match] = set()
    known = " ".join([gist(match.target) for match in evidence.examples])
    language = evidence.route.target_tag
    for word, token, is_cut in _touched_words(evidence):
        if f" {word} " in f" {known} " or (is_cut and f" {word}" not in f" {known}"):
            continue
        alike = (each for each in words_in_gist(known) if each[0] == word[0])
        if stem(word, language) not in {stem(each, language) for each in alike}:
            found |= evidence.voters(token)
    return found


def _touched_words(evidence: Evidence) -> Iterator[tuple[str, int, bool]]:
    """Each in lower case, with a token that the model would not have chosen, and whether that only
    follows it. One before it counts if the model has then guessed at the word.
    """
    best = evidence.best
    for word, places in evidence.words:
        start, end = places.start, places.stop
        guessed = len(places) > 1 and sum(best.log_probabilities[start:end]) < _GUESS
        for at in (at for at in evidence.overruled if start - guessed <= at <= end):
            if word.isalpha() and words_of(word) == [(0, len(word))]:
                yield word, best.tokens[at], at == end
