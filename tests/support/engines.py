"""Runs jobs on a real engine, without a server."""

import asyncio
from contextlib import closing

from wordferry.engine.backend import Finished
from wordferry.engine.device import Device
from wordferry.engine.intake import updates
from wordferry.engine.loop import Engine
from wordferry.engine.search.batch import read_scores, write_feeds
from wordferry.engine.spec import EngineSpec
from wordferry.engine.step import Budget
from wordferry.engine.variants import choose_variant
from wordferry.models.tokenizer import Tokenizer

DEFAULT_BUDGET = Budget()


def runner_for(bundle, precision, budget=DEFAULT_BUDGET, device=None):
    variant = choose_variant(bundle, Device(), precision)
    return EngineSpec(bundle, variant, device or Device(1), budget).runner()


def target_tokenizer(bundle):
    return Tokenizer.load(bundle, bundle.manifest.target_vocabulary)


def engine_for(bundle, precision, budget=DEFAULT_BUDGET, device=None):
    runner = runner_for(bundle, precision, budget, device)
    spellings = target_tokenizer(bundle).spellings()
    return closing(Engine(runner, bundle.manifest.decoding, budget, 1000, spellings))


def step(runner, feeds):
    """One step of a runner, for feeds by place."""
    write_feeds(runner.rows, feeds)
    assert runner.step() is None
    return [*read_scores(runner.rows, feeds)]


async def outcomes(engine, jobs):
    ends = [update async for update in updates(engine, jobs) if isinstance(update, Finished)]
    return [update.outcome for update in sorted(ends, key=lambda update: update.index)]


def decode(engine, jobs):
    return asyncio.run(outcomes(engine, jobs))
