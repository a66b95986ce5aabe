"""The steps that a GPU takes, on the CPU provider, against plain ones."""

import asyncio
import itertools
import random
from contextlib import closing

import numpy as np
import pytest

from support import marian_files
from support.engines import decode, engine_for, runner_for, target_tokenizer
from wordferry.base.meter import Tally
from wordferry.engine.backend import Job, Phrase
from wordferry.engine.device import Device, Session
from wordferry.engine.gpu.sizing import budgets
from wordferry.engine.intake import updates
from wordferry.engine.loop import Engine
from wordferry.engine.step import Budget
from wordferry.models.families import open_bundle

PADDING = Device(1).padding()
TIGHT = Budget(rows=20, encoded_tokens=60, source_slots=600, target_slots=1400)
ROOMY = Budget(rows=256, encoded_tokens=2048, source_slots=128 * 256, target_slots=256 * 256)


@pytest.fixture(scope="module")
def model_of(bundle_of, trained, once):
    def student(folder):
        marian_files.student(folder)
        marian_files.exported(folder, ["fp32", "fp16"])

    def make(kind):
        if kind == "student":
            return open_bundle(once("student", student) / "bundle")
        return open_bundle(trained(kind)) if "rnn" in kind else bundle_of(kind)

    return make


def random_jobs(bundle, count):
    generator = random.Random(0)

    def tokens(most):
        return tuple(generator.choices(range(3, 28), k=generator.randint(1, most)))

    def job():
        prefix = tokens(generator.choice([3, 40])) * generator.randint(0, 1)
        return Job(
            source=tokens(generator.choice([2, 10, 60])),
            forced=tokens(1) * generator.randint(0, 1),
            prefix=prefix,
            heads=bundle.manifest.heads[-2:] * generator.randint(0, bool(prefix)),
            min_length=generator.choice([0, 14]),
            max_length=len(prefix) + generator.randint(0 if prefix else 1, 20),
            beam_size=(beam_size := generator.choice([1, 1, 1, 2, 4, 5, 12])),
            n_best=beam_size,
        )

    return [job() for _ in range(count)]


def assert_same(actual, expected, tolerance):
    for [ours, *_], [theirs, *_] in zip(actual, expected, strict=True):
        assert ours.score == pytest.approx(theirs.score, abs=tolerance)
        assert np.allclose(ours.attention, theirs.attention, atol=tolerance)
    same = [a[0].tokens == b[0].tokens for a, b in zip(actual, expected, strict=True)]
    assert sum(same) >= (len(same) if tolerance < 1e-3 else 0.9 * len(same))


@pytest.mark.parametrize("budget", [TIGHT, ROOMY], ids=["tight", "roomy"])
@pytest.mark.parametrize(
    ("kind", "precision"),
    [
        *((kind, each) for kind in ("t5", "marian", "student") for each in ("fp32", "fp16")),
        *(("rnn", "fp16"), ("attention-rnn", "fp16")),
    ],
)
def test_padded_steps_give_the_results_of_plain_ones(model_of, kind, precision, budget):
    jobs = random_jobs(bundle := model_of(kind), 40)
    with engine_for(bundle, precision) as engine:
        expected = decode(engine, jobs)
    with engine_for(bundle, precision, budget, PADDING) as engine:
        assert_same(decode(engine, jobs), expected, 1e-4 if precision == "fp32" else 0.03)


def test_a_search_for_phrases_and_beams_that_outgrow_their_slots(bundle_of):
    bundle = bundle_of("t5")
    phrase = Phrase("rote Katze", target_tokenizer(bundle).encode("rote Katze"))
    jobs = [
        Job(source=(5, 9, 1), phrases=(phrase,), beam_size=6, max_length=30),
        *(Job(source=(n, 1), beam_size=4, min_length=90, max_length=91) for n in range(5, 9)),
    ]
    with engine_for(bundle, "fp32") as engine:
        engine.meter.tally = plain = Tally()
        expected = decode(engine, jobs)
    with engine_for(bundle, "fp32", ROOMY, PADDING) as engine:
        engine.meter.tally = tally = Tally()
        assert_same(decode(engine, jobs), expected, 1e-4)
    assert tally.rows.total <= 1.1 * plain.rows.total  # slots were reclaimed, or more would restart


@pytest.mark.parametrize("kind", ["t5", "marian", "student"])
def test_a_known_translation_is_scored_in_one_step(model_of, kind):
    bundle, prefix = model_of(kind), (*range(3, 28), *range(3, 28))
    job = Job(source=(5, 6, 7), prefix=prefix, max_length=50, heads=bundle.manifest.heads)
    with engine_for(bundle, "fp16") as engine:
        [[expected]] = decode(engine, [job])
    with engine_for(bundle, "fp16", ROOMY, PADDING) as engine:
        engine.meter.tally = tally = Tally()
        [[scored]] = decode(engine, [job])
    assert sum(tally.rows.counts) == 1
    assert np.allclose(scored.log_probabilities, expected.log_probabilities, atol=0.03)
    assert np.allclose(scored.attention, expected.attention, atol=0.01)


@pytest.mark.parametrize("kind", ["t5", "student", "attention-rnn"])
def test_few_shapes_serve_many_steps_and_a_step_may_run_twice(model_of, kind):
    shapes = []

    class Twice(Session):
        def prepare(self, binding, transfer):
            shapes.append(run := super().prepare(binding, transfer))
            return lambda: (run(), run())

    class Repeating(Device):
        def open(self, graph, replayed=False):
            session = super().open(graph, replayed)
            return Twice(session.opened) if replayed else session

    bundle = model_of(kind)
    jobs = [
        Job(source=tuple(range(3, 5 + n % 20)), min_length=n, max_length=n + 1, beam_size=4)
        for n in range(50)
    ]
    results = []
    for device in (PADDING, Repeating(1).padding()):
        runner = runner_for(bundle, "fp16", ROOMY, device)
        with closing(Engine(runner, bundle.manifest.decoding, ROOMY, 100)) as engine:
            results.append(decode(engine, jobs))
    assert results[0] == results[1]
    assert 1 < len(shapes) <= 12


def test_batches_grow_with_free_memory_and_keep_to_the_flags(t5_small):
    manifest = open_bundle(t5_small).manifest

    def sized(gigabytes, on_demand=False, **flags):
        found = budgets(manifest, 32128, int(gigabytes * 1e9), on_demand, **flags)
        return len(found), found[0].rows, found[0].tokens

    assert sized(80) == (2, 1024, 393_216)
    assert sized(15) == (2, 256, 98_304)
    assert sized(15, on_demand=True) == (1, 128, 49_152)
    assert sized(0.3) == (1, 16, Budget().tokens)  # which holds the longest sentence
    assert sized(80, rows=100, cache_tokens=9000) == (1, 100, 9000)


def test_a_stream_that_starts_again_keeps_what_it_has_sent(bundle_of):
    """Here the second try sees another source, as if its batch had changed the rounding."""
    runner = runner_for(bundle := bundle_of("t5"), "fp32", ROOMY, PADDING)
    admit, step, steps = runner.admit, runner.step, itertools.count()
    other = (20, 21, 22, 1)

    def disturbed_step():
        if next(steps) != 5:
            return step()
        runner.admit = lambda new: admit(
            {n: each._replace(source=other) for n, each in new.items()}
        )
        return 0

    async def stream(engine, job):
        return [update async for update in updates(engine, [job])]

    job, runner.step = Job(source=(5, 6, 7, 1), min_length=11, max_length=12), disturbed_step
    with closing(Engine(runner, bundle.manifest.decoding, ROOMY, 1)) as engine:
        *sent, end = asyncio.run(stream(engine, job.but(stream=True)))
        [[afresh]] = decode(engine, [job])
    assert len(sent[4].tokens) == 5
    assert afresh.tokens[:5] != sent[4].tokens
    assert all(end.outcome[0].tokens[: len(each.tokens)] == each.tokens for each in sent)
