"""Runs jobs on a real engine, without a server."""

import asyncio
from contextlib import closing

from wordferry.backend import Finished
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.recipe import Recipe
from wordferry.engine.step import Budget
from wordferry.tokenizer import Tokenizer

DEFAULT_BUDGET = Budget()


def runner_for(bundle, precision, budget=DEFAULT_BUDGET, device=None):
    [variant] = [v for v in bundle.manifest.variants if v.precision == precision]
    return Recipe(bundle, variant, device or Device(1), budget).runner()


def target_tokenizer(bundle):
    return Tokenizer.load(bundle, bundle.manifest.target_vocabulary)


def engine_for(bundle, precision, budget=DEFAULT_BUDGET, device=None):
    runner = runner_for(bundle, precision, budget, device)
    spellings = target_tokenizer(bundle).spellings()
    return closing(Engine(runner, bundle.manifest.decoding, budget, 1000, spellings))


async def outcomes(engine, jobs):
    updates = [update async for update in engine.decode(jobs) if isinstance(update, Finished)]
    return [update.outcome for update in sorted(updates, key=lambda update: update.index)]


def decode(engine, jobs):
    return asyncio.run(outcomes(engine, jobs))
