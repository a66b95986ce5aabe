"""Finds the cross-attention heads that align, with no gold links and no sample text.

The model translates strings of its own common words. Replacing one source word then shows which
target token depended on it, and a good head is one that looked from that token to that word.
"""

import random
from itertools import product
from typing import Literal

import numpy as np

from wordferry.align.attention import sentence_attention
from wordferry.base.manifest import AlignmentHead
from wordferry.engine.backend import Job
from wordferry.engine.intake import decode_all
from wordferry.models.model import Model
from wordferry.models.routing import Route
from wordferry.models.tokenizer import Tokenizer

_SENTENCES, _WORDS, _VOCABULARY = 24, 6, 1000
_LEAST_DROP = 2.0  # in nats
_KEPT = 10
_STEPS: tuple[Literal["output", "input"], ...] = ("output", "input")


async def choose_heads(model: Model) -> tuple[AlignmentHead, ...]:
    generator = random.Random(0)
    everywhere = model.manifest.heads
    assert isinstance(model.source_tokenizer, Tokenizer)
    vocabulary = model.source_tokenizer.common_words(_VOCABULARY)
    routes = generator.choices(_routes(model), k=_SENTENCES)
    sources = [generator.choices(vocabulary, k=_WORDS) for _ in routes]
    longest = min(3 * _WORDS, model.longest_target - 1)
    translations = await decode_all(
        model.backend,
        [
            Job(source=route.framed(source), forced=route.control_tokens, max_length=longest)
            for route, source in zip(routes, sources, strict=True)
        ],
    )
    end = model.manifest.decoding.end_token
    jobs = []
    for route, source, [translation] in zip(routes, sources, translations, strict=True):
        target = [token for token in translation.tokens if token != end]
        jobs.append(route.forced_job(source, target).but(heads=everywhere))
        for word in range(_WORDS):
            changed = [*source[:word], generator.choice(vocabulary), *source[word + 1 :]]
            jobs.append(route.forced_job(changed, target))
    answers = (best for [best] in await decode_all(model.backend, jobs))

    found = np.full((len(_STEPS), len(everywhere)), 1e-6)  # the attention that each head gave
    for route in routes:
        original = next(answers)
        attention = sentence_attention(route, original)
        for word in range(_WORDS):
            drops = np.subtract(original.log_probabilities, next(answers).log_probabilities)[:-1]
            if len(drops) and drops.max() > _LEAST_DROP:
                token = int(drops.argmax())
                found += attention[token : token + 2, :, word]
    candidates = list(product(_STEPS, everywhere))
    best = np.argsort(-found, axis=None, kind="stable")[:_KEPT]
    weights = found.ravel()[best] ** 2
    weights = np.maximum(weights / weights.sum(), 1e-4).round(4)
    return tuple(
        AlignmentHead(layer, head, step, weight)
        for (step, (layer, head)), weight in zip(
            (candidates[index] for index in best), weights.tolist(), strict=True
        )
    )


def _routes(model: Model) -> list[Route]:
    """From each group's English, if it has that: the common words of a mixed vocabulary are."""
    return [
        Route(model, source, target, group.sources[source], group.targets[target])
        for group in model.manifest.languages
        for source in (["en"] if "en" in group.sources else group.sources)
        for target in group.targets
    ]
