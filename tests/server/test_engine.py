"""The engine on real ONNX sessions."""

import asyncio
import math
import random
import threading
import time
from array import array
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from support.engines import decode, engine_for, outcomes, runner_for, target_tokenizer
from support.stepping import Stepper
from wordferry.base.boundaries import occurrences
from wordferry.base.caller import CALLER, Caller
from wordferry.base.errors import (
    CacheTooSmallError,
    DeadlineError,
    ShuttingDownError,
    WordferryError,
)
from wordferry.base.meter import Tally, Turn
from wordferry.engine import intake, loop
from wordferry.engine.backend import Job, Phrase
from wordferry.engine.device import Device
from wordferry.engine.kernels.records import Leash
from wordferry.engine.loop import Engine
from wordferry.engine.runners.fused.api import GraphError
from wordferry.engine.search import beam
from wordferry.engine.search.batch import Searches
from wordferry.engine.step import Arrival, Budget
from wordferry.models.families import open_bundle

TIGHT = Budget(rows=20, encoded_tokens=60, source_slots=512, target_slots=1400)
ENDLESS = Job(source=(5, 6, 1), min_length=99, max_length=100)
BRIEF = Job(source=(7, 1), min_length=1, max_length=2)


def random_jobs(count, seed):
    generator = random.Random(seed)

    def tokens(most):
        return tuple(generator.choices(range(3, 60), k=generator.randint(0, most)))

    return [
        Job(
            source=(*tokens(generator.choice([2, 10, 70])), 1),
            prefix=tokens(2),
            min_length=generator.choice([0, 14]),
            max_length=generator.randint(15, 30),
            beam_size=(beam_size := generator.choice([1, 1, 2, 4, 5, 16])),
            n_best=beam_size,
        )
        for _ in range(count)
    ]


def test_a_constrained_search_has_its_phrases_and_ignores_its_neighbours(bundle_of):
    bundle = bundle_of("t5")
    tokenizer = target_tokenizer(bundle)
    phrases = tuple(Phrase(text, tokenizer.encode(text)) for text in ("rote Katze", "Fluss"))
    free = random_jobs(6, seed=3)
    bound = [replace(job, phrases=phrases, beam_size=6, n_best=1, max_length=40) for job in free]
    with engine_for(bundle, "int8") as engine:
        alone = [decode(engine, [job])[0] for job in free + bound]
        assert decode(engine, free + bound) == alone
    texts = [tokenizer.decode(outcome[0].tokens) for outcome in alone]
    counts = [[len(list(occurrences(text, p.text))) for p in phrases] for text in texts]
    assert [1, 1] not in counts[:6]
    assert counts[6:] == [[1, 1]] * 6


def assert_independent(bundle, precision, jobs, threads):
    with engine_for(bundle, precision) as engine:
        alone = [decode(engine, [job])[0] for job in jobs]
    assert not any(isinstance(outcome, Exception) for outcome in alone)

    async def together(engine):
        calls = [jobs[start : start + 3] for start in range(0, len(jobs), 3)]
        answers = await asyncio.gather(*(outcomes(engine, call) for call in calls))
        return [outcome for answer in answers for outcome in answer]

    for budget in (TIGHT, Budget()):
        with engine_for(bundle, precision, budget, Device(threads)) as engine:
            assert asyncio.run(together(engine)) == alone  # scores included, to the last bit


@pytest.mark.parametrize("kind", ["t5", "marian"])
@pytest.mark.parametrize(("precision", "threads"), [("int8", 1), ("int8", 4), ("fp32", 1)])
def test_a_sentence_does_not_depend_on_its_neighbours(bundle_of, kind, precision, threads):
    assert_independent(bundle_of(kind), precision, random_jobs(45, threads), threads)


def test_a_sentence_does_not_depend_on_its_neighbours_in_portable_graphs(portable):
    assert_independent(portable, "int8", random_jobs(30, 2), 2)


@pytest.mark.parametrize("family", ["rnn", "attention-rnn"])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_sentence_does_not_depend_on_its_neighbours_in_an_rnn(trained, family, threads):
    assert_independent(open_bundle(trained(family)), "int8", random_jobs(30, threads), threads)


def test_a_sentence_does_not_depend_on_its_neighbours_in_t5_small(t5_small):
    assert_independent(open_bundle(t5_small), "int8", random_jobs(9, 0), 2)


@pytest.mark.parametrize("rows", [8, 128])
def test_a_prefix_takes_fewer_steps_and_gives_the_same_result(bundle_of, rows):
    bundle, budget = bundle_of("marian"), Budget(rows=rows)
    prefix = tuple(range(5, 35))
    jobs = [
        Job(source=(5, 6, 0), prefix=prefix, max_length=30, heads=((1, 0), (0, 1))),
        Job(source=(7, 0), forced=(9,), prefix=prefix, max_length=33, beam_size=3, n_best=3),
    ]
    results, steps = [], (Tally(), Tally())
    for looks_ahead in (False, True):
        runner = runner_for(bundle, "int8", budget)
        runner.rows.look_ahead(rows if looks_ahead else 1)
        with closing(Engine(runner, bundle.manifest.decoding, budget, 10)) as engine:
            engine.meter.tally = steps[looks_ahead]
            [scored], searched = decode(engine, jobs)
        attention = [weights.tolist() for weights in scored.attention]
        results.append((replace(scored, attention=attention), searched))
    assert results[0] == results[1]
    assert len(results[0][0].attention) == 30
    assert sum(steps[1].rows.counts) < sum(steps[0].rows.counts) / 3
    assert not any(steps[1].rows.counts[rows.bit_length() :])  # whose bounds are powers of two


@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_a_watched_search_sees_what_a_second_pass_would(bundle_of, kind):
    heads = ((1, 0), (0, 1))
    plain = [replace(job, prefix=(), n_best=1) for job in random_jobs(9, seed=1)]
    with engine_for(bundle_of(kind), "int8") as engine:
        watched = decode(engine, [replace(job, heads=heads) for job in plain])
        again = [
            Job(source=job.source, prefix=best.tokens, max_length=len(best.tokens), heads=heads)
            for job, [best] in zip(plain, watched, strict=True)
        ]
        for [own], [second], [unwatched] in zip(
            watched, decode(engine, again), decode(engine, plain), strict=True
        ):
            assert len(own.attention) == len(own.tokens)
            assert [a.tolist() for a in own.attention] == [a.tolist() for a in second.attention]
            assert replace(own, attention=()) == unwatched


@pytest.fixture
def stepped(bundle_of):
    stepper = Stepper(runner_for(bundle_of("t5"), "int8", TIGHT))
    with closing(Engine(stepper, bundle_of("t5").manifest.decoding, TIGHT, 1000)) as engine:
        yield engine, stepper
        stepper.run_freely()


async def start(engine, *jobs):
    task = asyncio.create_task(outcomes(engine, jobs))
    await asyncio.sleep(0)
    return task


def test_sentences_join_and_leave_at_every_step(stepped):
    engine, stepper = stepped

    async def scenario():
        long = await start(engine, ENDLESS)
        assert await stepper.next() == [1]
        short = await start(engine, Job(source=(7, 1), min_length=2, max_length=3, beam_size=3))
        assert [await stepper.next() for _ in range(4)] == [[1, 1], [1, 3], [1, 3], [1]]
        assert len((await short)[0][0].tokens) == 3
        assert not long.done()

    asyncio.run(scenario())


def test_a_cancelled_call_frees_its_rows_at_the_next_step(stepped):
    engine, stepper = stepped

    async def scenario():
        kept = await start(engine, ENDLESS)
        await stepper.next()
        dropped = await start(engine, *[ENDLESS] * 100)
        assert len(await stepper.next()) > 3
        dropped.cancel()
        await asyncio.wait([dropped])
        assert await stepper.next() == [1]
        assert len(stepper.held) == 1
        stepper.run_freely()
        assert len((await kept)[0][0].tokens) == 100
        assert not stepper.held

    asyncio.run(scenario())


def test_a_big_batch_does_not_delay_a_small_call_by_one_step(stepped):
    engine, stepper = stepped

    async def scenario():
        big = await start(engine, *[ENDLESS] * 500)
        full = len(await stepper.next())
        assert len(await stepper.next()) == full
        small = await start(engine, BRIEF)
        assert [len(await stepper.next()) for _ in range(3)] == [full + 1, full + 1, full]
        assert small.done()
        assert not big.done()

    asyncio.run(scenario())


def test_a_long_sentence_with_a_wide_beam_leaves_room_for_others(stepped):
    engine, stepper = stepped

    async def scenario():
        wide = await start(engine, replace(ENDLESS, beam_size=12))  # at worst, 1,200 slots of 1,400
        await stepper.next()
        small = await start(engine, BRIEF)
        assert [await stepper.next() for _ in range(3)] == [[12, 1], [12, 1], [12]]
        assert (small.done(), wide.done()) == (True, False)

    asyncio.run(scenario())


def test_a_sentence_that_outgrows_its_room_starts_again_unnoticed(stepped, monkeypatch):
    engine, stepper = stepped
    stepper.run_freely()
    jobs = [replace(job, stream=True) for job in random_jobs(12, 0)]

    async def updates():
        return sorted([u async for u in intake.updates(engine, jobs)], key=lambda u: u.index)

    roomy = asyncio.run(updates())
    assert stepper.admissions == len(jobs)
    monkeypatch.setattr(beam, "_UNSHARED_TOKENS", 0)
    assert asyncio.run(updates()) == roomy
    assert stepper.admissions > 2 * len(jobs)
    assert not stepper.held


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_python_of_a_step_does_not_grow_with_its_rows(bundle_of, beam_size):
    def lines_a_step(sentences):
        def lines(length):
            counts = Counter()

            def count(frame, event, _):
                counts[frame.f_code.co_name] += 1
                return count

            job = Job(source=(5, 1), min_length=length - 1, max_length=length, beam_size=beam_size)
            threading.settrace(count)
            try:
                with engine_for(bundle_of("t5"), "int8") as engine:
                    decode(engine, [job] * sentences)
            finally:
                threading.settrace(None)
            assert counts["_take_steps"]
            return counts.total()

        return (lines(110) - lines(10)) / 100

    assert lines_a_step(24) < lines_a_step(1) + 100  # the end of a turn is about so many


def test_a_sentence_too_large_for_the_cache_fails_alone(bundle_of):
    with engine_for(bundle_of("t5"), "int8", TIGHT) as engine:
        large, small = decode(engine, [Job(source=(1,), max_length=500, beam_size=4), BRIEF])
    assert isinstance(large, CacheTooSmallError)
    assert len(small[0].tokens) == 2


@pytest.mark.parametrize(
    "broken", [Job(source=(10**6,), max_length=5), Job(source=(1,), forced=(10**6,), max_length=5)]
)
def test_the_engine_outlives_a_graph_that_fails(bundle_of, broken):
    with engine_for(bundle_of("t5"), "int8") as engine:
        before = decode(engine, [ENDLESS])
        [outcome] = decode(engine, [broken])
        assert type(outcome) is WordferryError
        assert decode(engine, [ENDLESS]) == before


def test_closing_fails_the_calls_that_are_left(bundle_of):
    async def scenario(engine):
        call = await start(engine, *[ENDLESS] * 500)
        engine.close()
        assert isinstance((await call)[-1], ShuttingDownError)
        with pytest.raises(ShuttingDownError):
            await outcomes(engine, [BRIEF])

    with engine_for(bundle_of("t5"), "int8", TIGHT) as engine:
        asyncio.run(scenario(engine))


def test_an_idle_engine_swaps_its_cache_for_untouched_memory(bundle_of, monkeypatch):
    monkeypatch.setattr(loop, "_REST_AFTER_SECONDS", 0.01)
    allocated = threading.Event()

    class Watched(Device):
        def allocate(self, size):
            allocated.set()
            return super().allocate(size)

    with engine_for(bundle_of("t5"), "int8", device=Watched(1)) as engine:
        assert allocated.is_set()
        before = decode(engine, [ENDLESS])
        allocated.clear()
        assert decode(engine, [ENDLESS]) == before
        assert allocated.wait(60)
        assert decode(engine, [ENDLESS]) == before


@pytest.mark.parametrize(("others", "started"), [(0, True), (3, False)])
def test_a_sentence_that_would_end_too_late_gives_way_to_waiting_calls(bundle_of, others, started):
    async def scenario(engine):
        calls = [asyncio.create_task(outcomes(engine, [BRIEF]))]
        await stepper.next()
        engine.meter.record(Turn(seconds=10_000, rows=[1]))
        for deadline in [time.monotonic() + 100] + [math.inf] * others:
            CALLER.set(Caller(deadline=deadline))
            calls.append(asyncio.create_task(outcomes(engine, [BRIEF])))
        await asyncio.sleep(0)
        stepper.run_freely()
        return [isinstance(outcome, tuple) for [outcome] in await asyncio.gather(*calls)]

    bundle = bundle_of("t5")
    stepper = Stepper(runner_for(bundle, "int8"))
    with closing(Engine(stepper, bundle.manifest.decoding, Budget(rows=1), 10)) as engine:
        assert asyncio.run(scenario(engine)) == [True, started] + [True] * others


def test_a_sentence_whose_deadline_passes_in_the_queue_is_never_encoded(bundle_of):
    async def scenario(engine):
        first = asyncio.create_task(outcomes(engine, [BRIEF]))
        await stepper.next()
        CALLER.set(Caller(deadline=time.monotonic()))
        late = asyncio.create_task(outcomes(engine, [BRIEF]))
        await asyncio.sleep(0)
        assert engine.load().waiting == 1
        stepper.run_freely()
        await first
        return await late

    bundle = bundle_of("t5")
    stepper = Stepper(runner_for(bundle, "int8"))
    with closing(Engine(stepper, bundle.manifest.decoding, Budget(), 10)) as engine:
        [outcome] = asyncio.run(scenario(engine))
    assert isinstance(outcome, DeadlineError)
    assert stepper.admissions == 1


def lone_search(bundle, job):
    """A runner and its search, after the two steps that make the later ones alike."""
    runner = runner_for(bundle, "int8")
    searches = Searches(runner, bundle.manifest.decoding, Budget().rows, str)
    searches.add(0, job)
    runner.admit({0: Arrival(0, job.source, beam.worst_demand(job, Budget()))})
    for _ in range(2):
        searches.feed()
        assert runner.step() is None
        assert not searches.advance()
    return runner, searches


@pytest.mark.parametrize("beam_size", [1, 4])
def test_steps_with_no_python_between_them_give_the_same_result(bundle_of, beam_size):
    bundle, job = bundle_of("t5"), replace(ENDLESS, beam_size=beam_size)
    runner, searches = lone_search(bundle, job)
    leash, news, by_python = array("q", [1000, 0]), [], 0
    while not (news := news or searches.run_on(leash)):
        searches.feed()
        runner.step()
        news, by_python = searches.advance(), by_python + 1
    assert 1000 - leash[Leash.STEPS] + by_python == job.max_length - 2
    assert by_python <= 1  # where the end token is no longer banned
    stepper = Stepper(runner_for(bundle, "int8"))
    stepper.run_freely()
    with closing(Engine(stepper, bundle.manifest.decoding, Budget(), 10)) as engine:
        assert [*enumerate(decode(engine, [job]))] == news


@pytest.mark.parametrize(("given", "left"), [((5, 0), 0), ((5, 1), 5)])
def test_a_leash_ends_such_steps(bundle_of, given, left):
    _, searches = lone_search(bundle_of("t5"), ENDLESS)
    assert searches.run_on(leash := array("q", given)) == []
    assert leash[Leash.STEPS] == left


def test_the_failure_of_such_a_step_is_raised(bundle_of):
    runner, searches = lone_search(bundle_of("t5"), ENDLESS)
    runner._step.bind("cache.0", np.zeros((1, 1, 1), np.float16))
    assert searches.run_on(array("q", [5, 0])) == []
    with pytest.raises(GraphError, match="cache"):
        runner.step()
