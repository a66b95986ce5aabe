"""Translates a label in several ways, and takes the hypothesis that is most like all the others.

A model has learned from sentences, and has little to go by in a word or two. Its stutters and stray
words differ from one way to the next, and the right words do not.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wordferry.base.boundaries import UNKNOWN
from wordferry.engine.backend import Decoded, Job
from wordferry.models.routing import Route
from wordferry.translate.decode.retries import Retry, rewritten
from wordferry.translate.steps import Steps

_BEAM, _BEAM_VOTES = 6, 1.5  # each frame has one vote
_FRAMES = ("{}:", '"{}"')
_FRAME_SIGNS = ' .:：。"“”„«»「」'
_EXTRA_WORD = 0.05  # of similarity, that a hypothesis loses for each word more than its source


@dataclass(frozen=True, slots=True)
class Consensus(Retry):
    sound: Callable[[str], bool] = bool  # only such hypotheses count, if there are any

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        model, beam = route.model, max(job.beam_size, _BEAM)
        encode, tokenizer = model.source_tokenizer.encode, model.target_tokenizer
        frames = [f for f in _FRAMES if all(map(model.source_tokenizer.has, f.format("")))]
        framed = (route.framed(encode(frame.format(source))) for frame in frames)
        job = job.but(heads=(), stream=False)
        jobs = [job.but(source=own, n_best=1) for own in framed]
        *answers, searched = yield [*jobs, job.but(beam_size=beam, n_best=beam)]
        likeliest = max(sum(each.log_probabilities) for each in searched)
        odds = [math.exp(sum(each.log_probabilities) - likeliest) for each in searched]
        votes = [1.0] * len(answers) + [_BEAM_VOTES * each / sum(odds) for each in odds]
        found = [*(_unframed(route, answer[0]) for answer in answers), *searched]
        texts = [tokenizer.decode(each.tokens, UNKNOWN).strip(_FRAME_SIGNS) for each in found]
        valid = [
            i for i, text in enumerate(texts) if text and found[i].complete and self.sound(text)
        ]
        if not valid:
            return searched
        grams, total = {i: _trigrams(texts[i]) for i in valid}, sum(votes[i] for i in valid)

        def worth(own: int) -> float:
            likeness = sum(votes[i] * _similarity(grams[own], grams[i]) for i in valid) / total
            return likeness - _EXTRA_WORD * max(0, len(texts[own].split()) - len(source.split()))

        winner = texts[max(valid, key=worth)]
        best = found[max(i for i in valid if texts[i] == winner)]  # the search's own, if it has it
        return [best, *(each for each in searched if each is not best)]


def _unframed(route: Route, decoded: Decoded) -> Decoded:
    text = route.model.target_tokenizer.decode(decoded.tokens, UNKNOWN)
    return rewritten(route, decoded, text.strip(_FRAME_SIGNS))


def _trigrams(text: str) -> Counter[str]:
    text = f" {text.lower()} "
    return Counter(text[at : at + 3] for at in range(len(text) - 2))


def _similarity(first: Counter[str], second: Counter[str]) -> float:
    return 2 * (first & second).total() / (first.total() + second.total())
