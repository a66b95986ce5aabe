"""Notices where a translation says what a near match does, and not what its own source does.

Where the two sources differ in a word or two, the match's words are put into the sentence. A true
translation becomes less likely by that, as the model's own does. One that has leaked does not.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from wordferry.base.errors import CacheTooSmallError
from wordferry.engine.backend import Decoded, Job
from wordferry.text.memory.index import gist, words_in_gist
from wordferry.text.negation import negation
from wordferry.text.stems import stem
from wordferry.translate.check.contrast import encoded, losses, scorings
from wordferry.translate.check.differences import Difference, differences, word_places, words_in
from wordferry.translate.check.evidence import STEM, Evidence, stems
from wordferry.translate.steps import Steps

_MOST = 2  # differences that are tried
# In nats, that a translation loses by a difference:
_MATTERS = 1.5  # the model's own, or else the two sources say the same
_TAUGHT, _UNTAUGHT = 0.5, 2.0  # the least, by whether another match gave its words there


class LeakCheck:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._route, self._source = evidence, evidence.route, evidence.source
        self._sentence, self._best = evidence.segment.sentence, evidence.best
        self._untaught: set[Difference] = set()

    def leaks(self, earlier: Sequence[Difference]) -> Steps[list[Difference]]:
        """Those of an `earlier` search are tried again, since another match may have them too."""
        written = self._sentence.flow.text[self._sentence.start : self._sentence.end]
        found = differences(self._source, written, self._evidence.near)
        near = filter(self._is_doubtful, found[:_MOST])
        doubtful = [*dict.fromkeys([*earlier, *near, *self._lost_negations()])]
        try:
            return (yield from self._leaked(doubtful)) if doubtful else []
        except CacheTooSmallError:
            return doubtful

    def _lost_negations(self) -> Iterator[Difference]:
        """A match that is not near can take one away too."""
        source, own = self._source, negation(self._route.source_tag)
        if self._affirms and own.is_in(source):
            for start, end in word_places(source):
                if (word := source[start:end].lower()) in own.words:
                    yield Difference((start, end), (word,), ("can",) * (word == "cannot"))
                    return

    @cached_property
    def _affirms(self) -> bool:
        signs = negation(self._route.target_tag)
        return bool(signs.words) and not any(map(signs.is_word, self._written))

    def _loses_negation(self, difference: Difference) -> bool:
        return self._affirms and any(map(negation(self._route.source_tag).is_word, difference.own))

    @cached_property
    def _written(self) -> Counter[str]:
        return Counter(self._spelled(self._best))

    def _is_doubtful(self, difference: Difference) -> bool:
        """This is free, and decides which sentences are scored again."""
        language, signs = self._route.source_tag, negation(self._route.source_tag)
        own, other = (
            [stem(w, language) for w in side] for side in (difference.own, difference.other)
        )
        return own != other and (
            difference.is_very_near
            or any(map(signs.is_word, difference.own + difference.other))
            or not self._is_taught(difference)
            or self._is_unchanged(difference)
        )

    def _is_taught(self, difference: Difference) -> bool:
        """Whether the translation has a word of another match that has the sentence's words.

        That may be one which the model finds unlikely with any source.
        """
        theirs = (word for match in difference.matches for word in words_in_gist(match.target))
        new = stems(self._written) - stems(theirs)
        return not (self._loses_negation(difference) or difference in self._untaught) and all(
            any(stem in target for target in self._targets_for(word) for stem in new)
            for word in difference.own
        )

    def _targets_for(self, word: str) -> list[str]:
        return [
            target for source, target in self._gists if word in source and word in words_in(source)
        ]

    def _lacks_usual(self, difference: Difference, usual: set[str]) -> bool:
        """Whether matches have the model's own word for the sentence's, and the translation not."""
        targets = " ".join(
            [target for word in difference.own for target in self._targets_for(word)]
        )
        return not usual & stems(self._written) and bool(usual & stems(words_in(targets)))

    @cached_property
    def _gists(self) -> list[tuple[str, str]]:
        return [(gist(match.source), gist(match.target)) for match in self._evidence.examples]

    def _is_unchanged(self, difference: Difference) -> bool:
        """Whether the translation adds nothing to a match's, or drops nothing, though it should."""
        written = self._written
        for theirs in (Counter(words_in_gist(match.target)) for match in difference.matches):
            if (difference.own and written <= theirs) or (difference.other and theirs <= written):
                return True
        return False

    def _leaked(self, doubtful: Sequence[Difference]) -> Steps[list[Difference]]:
        jobs = scorings(self._route, self._source, self._best, doubtful)
        replaced = [each for each in doubtful if each.other]
        taught = [each for each in doubtful if each.own and self._is_taught(each)]
        sides = [*(each.other for each in replaced), *(each.own for each in taught)]
        answers = yield [*jobs, *map(self._alone, sides)]
        alone_stems = (stems(self._spelled(answer[0])) for answer in answers[len(jobs) :])
        # The match's own words in the translation, as they are or as the model translates them.
        stale = {
            each: (stems(each.other) | next(alone_stems)) & stems(self._written)
            for each in replaced
        }
        self._untaught = {each for each in taught if self._lacks_usual(each, next(alone_stems))}
        summed = zip(doubtful, map(sum, losses(answers[: len(jobs)])), strict=True)
        weak = {
            each: lost
            for each, lost in summed
            if lost < _TAUGHT
            or stale.get(each)
            or self._is_unchanged(each)
            or not self._is_taught(each)
        }
        if not weak:
            return []
        alone = yield from self._evidence.alone()
        if alone.tokens == self._best.tokens:
            return []
        usual = losses((yield scorings(self._route, self._source, alone, [*weak])))
        own = stems(self._spelled(alone))
        return [
            each
            for (each, lost), due in zip(weak.items(), usual, strict=True)
            if sum(due) > _MATTERS
            and (stale.get(each, set()) - own or self._falls_short(each, lost, alone, due))
        ]

    def _falls_short(
        self, difference: Difference, lost: float, alone: Decoded, due: list[float]
    ) -> bool:
        """`due` is what each token of the model's own translation loses."""
        if self._is_unchanged(difference) or lost < _TAUGHT:
            return True
        if self._is_taught(difference):
            return False
        if self._loses_negation(difference):  # a prefix may say "not"
            return lost < sum(due) / 2
        decode = self._route.model.target_tokenizer.decode
        telling = decode(alone.tokens[due.index(max(due)) :][:1]).lower()[:STEM]
        same_word = any(decode([token]).lower()[:STEM] == telling for token in self._best.tokens)
        return not same_word or lost < min(_UNTAUGHT, sum(due) / 2)

    def _alone(self, words: Sequence[str]) -> Job:
        route, source = self._route, encoded(self._route, " ".join(words))
        most = min(2 * len(source) + 1, route.model.longest_target)
        opening = route.control_tokens
        return Job(source=route.framed(source), forced=opening, max_length=most, shortlist=True)

    def _spelled(self, decoded: Decoded) -> list[str]:
        return words_in(self._route.model.target_tokenizer.decode(decoded.tokens))
