"""Measures how much doubt a model has even where it is sure.

Training with smoothed labels teaches a model never to give a token all of the probability. That
doubt says nothing of a sentence, so the checks allow for it.
"""

import random
from statistics import median

from wordferry.engine.backend import Job
from wordferry.engine.intake import decode_all
from wordferry.models.model import Model
from wordferry.models.routing import Hop, Route
from wordferry.models.tokenizer import Tokenizer

_SENTENCES, _WORDS, _VOCABULARY, _LONGEST = 7, 3, 200, 10
_MOST = 0.25  # nats; a model with more is simply unsure


async def least_doubt(model: Model) -> float:
    """In nats: that of the surest token in the translation of a few common words."""
    tokenizer, group = model.source_tokenizer, model.manifest.languages[0]
    assert isinstance(tokenizer, Tokenizer)
    route = Route.of(model, Hop(model.name, next(iter(group.sources)), next(iter(group.targets))))
    generator, common = random.Random(0), tokenizer.common_words(_VOCABULARY)
    stop, longest = tokenizer.encode("a.")[-1:], min(_LONGEST, model.longest_target)
    sources = ([*generator.choices(common, k=_WORDS), *stop] for _ in range(_SENTENCES))
    jobs = [
        Job(source=route.framed(source), forced=route.control_tokens, max_length=longest)
        for source in sources
    ]
    answers = await decode_all(model.backend, jobs)
    doubts = (-max(best.log_probabilities) for [best] in answers)
    return min(max(median(doubts), 0.0), _MOST)
