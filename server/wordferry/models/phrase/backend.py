"""Runs the phrase decoder behind the same queue and messages as a neural engine."""

from collections.abc import Mapping
from functools import partial
from itertools import count, islice

import numpy as np
from msgspec import structs

from wordferry.base.meter import Turn
from wordferry.base.results import PhrasePair, Span
from wordferry.engine.backend import Decoded, Job, Numbered, Recipient
from wordferry.engine.worker import Work, Worker
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.decoder import (
    FEATURES,
    LANGUAGE_MODEL,
    Decoder,
    Derivation,
    Pruning,
    cased,
)
from wordferry.models.phrase.omissions import Omissions
from wordferry.models.phrase.trie import NONE

STACK_PER_BEAM = 25  # hypotheses in a stack, for each unit of `beam_size`

_RETRIES = 3
_CHANNEL = [FEATURES.index("reverse"), LANGUAGE_MODEL]


class PhraseBackend(Worker[Job, tuple[Decoded, ...]]):
    """Each thread takes one sentence at a time, and searches without the interpreter's lock."""

    def __init__(
        self, decoder: Decoder, weights: Mapping[str, float], threads: int, queue_limit: int
    ) -> None:
        self._decoder, self._weights = decoder, weights
        self._omissions = Omissions(decoder.table, decoder.source_id)
        self._vector = np.array([weights[name] for name in FEATURES])
        self._translate(Job(source=(spelling.END,), max_length=1))  # compiles before any call
        passes = [lambda jobs: [*map(self._translate, jobs)]] * threads
        super().__init__(passes, 0, queue_limit)

    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        works = [(index, Work(job, len(job.source), -job.rank)) for index, job in jobs]
        self.enqueue(call, works, accepted)

    def _count(self, turn: Turn, job: Job, hypotheses: tuple[Decoded, ...]) -> None:
        turn.sizes.append(job.size)
        turn.source_tokens += len(job.source)
        turn.target_tokens += len(hypotheses[0].tokens)

    def _translate(self, job: Job) -> tuple[Decoded, ...]:
        source = [spelling.to_word(token) for token in job.source]
        pruning = Pruning(stack_size=STACK_PER_BEAM * job.beam_size)
        in_order = sum(phrase.ordered for phrase in job.phrases) > 1
        kept = _kept(job, source)
        search = partial(
            self._decoder.translate, source, self._weights, pruning, job.n_best, kept, in_order
        )
        first = found = search()
        banned: set[int] = set()
        for tries in count():  # without the pairs that leave a word out
            omitted = dict(self._omissions.find(source, found[0]))
            if not omitted:
                return tuple(self._decoded(source, derivation) for derivation in found)
            if tries == _RETRIES:
                break
            banned.update(omitted)
            found = search(banned)
        words = tuple(dict.fromkeys(word for _, word in self._omissions.find(source, first[0])))
        best, *others = (self._decoded(source, derivation) for derivation in first)
        return structs.replace(best, omitted=words), *others

    def _decoded(self, source: list[str], derivation: Derivation) -> Decoded:
        words = cased(derivation.words, source)
        table, remaining, phrases = self._decoder.table, iter(words), []
        scores = (derivation.features * self._vector).sum(axis=1).tolist()
        for index, (start, end) in enumerate(derivation.spans):
            target = list(islice(remaining, len(derivation.targets[index])))
            pair = derivation.pairs[index]
            links = [(j, j) for j in range(len(target))] if pair == NONE else table.links_of(pair)
            features = dict(zip(FEATURES, derivation.features[index].tolist(), strict=True))
            texts = spelling.join(source[start:end]), spelling.join(target)
            sides = tuple(source[start:end]), tuple(target)
            phrases.append(PhrasePair(*texts, start, scores[index], features, *sides, tuple(links)))
        tokens = (*map(spelling.to_token, words), spelling.END)
        channel = derivation.features[:, _CHANNEL].sum(axis=1).tolist()
        return Decoded(tokens, tuple(channel), sum(scores), True, phrases=tuple(phrases))


def _kept(job: Job, source: list[str]) -> list[Span]:
    """Where the source has a phrase that the translation must have. The longer one counts."""
    words: list[str | None] = [*map(spelling.bare, source)]
    kept = []
    for phrase in sorted(job.phrases, key=lambda phrase: -len(phrase.tokens)):
        wanted = [spelling.bare(spelling.to_word(token)) for token in phrase.tokens]
        for start in range(len(words)):
            if words[start : start + len(wanted)] == wanted:
                kept.append((start, start + len(wanted)))
                words[slice(*kept[-1])] = [None] * len(wanted)
    return kept
