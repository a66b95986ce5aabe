"""Checks a bundle's graphs against a plain forward pass, through the engine that serves them."""

import asyncio
import random
from contextlib import closing

import msgspec
import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.errors import WordferryError
from wordferry.base.manifest import EncoderVariant, Manifest, Precision, Variant
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.device import Device
from wordferry.engine.graph import Array
from wordferry.engine.intake import decode_all
from wordferry.engine.loop import Engine
from wordferry.engine.spec import EngineSpec
from wordferry.engine.step import Budget
from wordferry_export.checkpoint import AnyCheckpoint, Vocabulary
from wordferry_export.models.network import Network
from wordferry_export.models.plain import PlainOps, log_softmax

# The mean relative error of a token's log-probability that rounding can explain.
_TOLERANCE: dict[Precision, float] = {"fp32": 0.001, "fp16": 0.02, "int8": 0.12}
# That measure forgives much on the unlikely tokens of a random prefix. So the tokens that the
# search chose must also be this close, in nats, at the median. flan-t5-base in int8 has 0.17.
_CHOSEN_TOLERANCE = 0.25
# (source tokens, prefix tokens, beam size)
_CASES = [(1, 0, 1), (41, 19, 1), (23, 2, 3), (17, 0, 2), (2, 13, 1), (29, 0, 5), (67, 23, 1)]
_SEARCHED = 6
# So few rows and slots that sentences join late and the cache is rearranged under them.
_BUDGET = Budget(rows=8, encoded_tokens=64, source_slots=288, target_slots=288)


class VerificationError(WordferryError):
    reason = "EXPORT_MISMATCH"


def verify(bundle: Bundle[Manifest], variant: Variant, checkpoint: AnyCheckpoint) -> float:
    """Returns the mean of |difference| / (1 + |log-probability|), if it is small enough."""
    jobs = _jobs(checkpoint)
    errors, chosen = [], []
    for job, hypotheses in zip(jobs, asyncio.run(_decode(bundle, variant, jobs)), strict=True):
        for hypothesis in hypotheses:
            expected = _reference(checkpoint, job, hypothesis.tokens)
            difference = np.abs(hypothesis.log_probabilities - expected)
            errors.append(difference / (1 + np.abs(expected)))
            chosen.append(difference[len(job.prefix) :])
    error = float(np.hstack(errors).mean())
    if not error <= _TOLERANCE[variant.precision]:
        raise mismatch(variant, f"log-probabilities differ by {error:.2%} on average")
    if not (nats := float(np.median(np.hstack(chosen)))) <= _CHOSEN_TOLERANCE:
        raise mismatch(variant, f"the log-probabilities of its own words differ by {nats:.2f}")
    return error


def _jobs(checkpoint: AnyCheckpoint) -> list[Job]:
    generator = random.Random(0)
    limit = checkpoint.model.config.max_positions

    def draw(vocabulary: Vocabulary, count: int) -> tuple[int, ...]:
        words = [token for token, piece in enumerate(vocabulary.pieces) if piece is not None]
        return tuple(generator.choices(words, k=count))

    return [
        Job(
            source=draw(checkpoint.source_vocabulary, min(source, limit)),
            prefix=draw(checkpoint.target_vocabulary, min(prefix, limit // 2)),
            max_length=min(prefix + _SEARCHED, limit),
            beam_size=beam_size,
            n_best=beam_size,
        )
        for source, prefix, beam_size in _CASES
    ]


async def _decode(
    bundle: Bundle[Manifest], variant: Variant, jobs: list[Job]
) -> list[tuple[Decoded, ...]]:
    device = Device().padding() if variant.device == "cuda" else Device()
    runner = EngineSpec(bundle, variant, device, _BUDGET).runner()
    rules = msgspec.structs.replace(bundle.manifest.decoding, end_at_limit=False)  # score them all
    with closing(Engine(runner, rules, _BUDGET, len(jobs))) as engine:
        try:
            return await decode_all(engine, jobs)
        except WordferryError as error:
            raise mismatch(variant, str(error).rstrip(".")) from None


def _reference(checkpoint: AnyCheckpoint, job: Job, tokens: tuple[int, ...]) -> Array:
    model, fed = checkpoint.model, (checkpoint.decoding.start_token, *tokens[:-1])
    if isinstance(model, Network):
        logits = PlainOps(model).logits(job.source, fed)
    else:
        import torch

        source = torch.tensor([job.source])
        with torch.no_grad():
            logits = model(source, source >= 0, torch.tensor([fed]))[0].numpy()
    scores: Array = log_softmax(logits)[range(len(tokens)), tokens]
    return scores


def mismatch(variant: EncoderVariant, problem: str) -> VerificationError:
    advice = "" if variant.precision == "fp32" else " Try --precision fp32."
    return VerificationError(
        f"The {variant.precision} graphs do not match the checkpoint: {problem}. No bundle was "
        f"written.{advice}"
    )
