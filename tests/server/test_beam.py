"""The search alone, on a toy model whose every hypothesis can be listed."""

import itertools
import math
import random
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.errors import WordferryError
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Job
from wordferry.engine.search.beam import Search, worst_demand
from wordferry.engine.search.greedy import GreedySearch
from wordferry.engine.step import Budget, Scores

END, START = 0, 9
RULES = Decoding(start_token=START, end_token=END)
seeds = st.integers(0, 10**6)


def distribution(seed, history, size):
    generator = random.Random(f"{seed} {history}")
    weights = [generator.random() ** 3 + 1e-6 for _ in range(size)]
    return [math.log(weight / sum(weights)) for weight in weights]


def search(job, seed, size, rules=RULES, kind=Search):
    """Returns the hypotheses, what had settled at each step, and the rows fed in all."""
    running, histories, settled, rows = kind(job, rules), [()], [], 0
    while not running.done:
        feed = running.feed()
        assert len(feed.tokens) <= job.beam_size
        rows += len(feed.tokens)
        histories = [(*histories[p], t) for p, t in zip(feed.parents, feed.tokens, strict=True)]
        tables = [distribution(seed, history, size) for history in histories]
        for row, token in feed.banned:
            tables[row][token] = -math.inf
        order = [sorted(range(size), key=table.__getitem__, reverse=True) for table in tables]
        best = [sorted(table, reverse=True) for table in tables]
        running.advance(Scores(order, best, [tables[row][token] for row, token in feed.probes]))
        if not running.done:
            settled.append(running.settled())
    return running.best(), settled, rows


def total(seed, tokens, size, opening=(START,)):
    return sum(distribution(seed, (*opening, *tokens[:i]), size)[t] for i, t in enumerate(tokens))


@given(seeds, st.sampled_from([0.0, 0.6, 1.0]))
def test_a_beam_that_holds_everything_equals_exhaustive_search(seed, penalty):
    every = [
        tokens
        for length in (1, 2, 3)
        for tokens in itertools.product(range(3), repeat=length)
        if END not in tokens[:-1] and (length == 3 or tokens[-1] == END)
    ]
    every.sort(key=lambda tokens: -total(seed, tokens, 3) / len(tokens) ** penalty)
    job = Job(source=(1,), max_length=3, beam_size=16, n_best=5, length_penalty=penalty)
    found, _, _ = search(job, seed, 3)
    assert [hypothesis.tokens for hypothesis in found] == every[:5]
    assert [h.complete for h in found] == [tokens[-1] == END for tokens in every[:5]]


@given(seeds)
def test_a_beam_of_one_takes_the_best_token_each_time(seed):
    expected = ()
    while END not in expected and len(expected) < 12:
        table = distribution(seed, (START, *expected), 6)
        expected += (table.index(max(table)),)
    [found], _, _ = search(Job(source=(1,), max_length=12), seed, 6)
    assert found.tokens == expected


@given(
    seeds,
    st.integers(1, 5),
    st.lists(st.integers(1, 5), max_size=3),
    st.integers(0, 6),
    st.booleans(),
)
def test_every_hypothesis_keeps_to_the_job(seed, beam_size, prefix, min_length, forced):
    job = Job(
        source=(1,),
        forced=(7,) * forced,
        prefix=tuple(prefix),
        min_length=min_length,
        max_length=8,
        beam_size=beam_size,
        n_best=beam_size,
    )
    found, settled, rows = search(job, seed, 6)
    assert len(found) == beam_size
    assert rows <= worst_demand(job, Budget()).target_slots
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)
    for hypothesis in found:
        tokens = hypothesis.tokens
        assert tokens[: len(prefix)] == job.prefix
        assert min_length < len(tokens) <= 8
        expected = total(seed, tokens, 6, (START, *job.forced))
        assert hypothesis.score == pytest.approx(expected / len(tokens))
    assert all(found[0].tokens[: len(start)] == start for start in settled)


@given(seeds)
def test_suppressed_sequences_never_appear(seed):
    rules = Decoding(START, END, suppressed=((2,), (1, 3)), suppressed_first=(4,))
    found, _, _ = search(Job(source=(1,), max_length=9, beam_size=4, n_best=4), seed, 5, rules)
    for tokens in (hypothesis.tokens for hypothesis in found):
        assert 2 not in tokens
        assert tokens[0] != 4
        assert (1, 3) not in itertools.pairwise(tokens)


def test_a_forced_end_token_still_counts_as_cut_short():
    running = Search(Job(source=(1,), max_length=1), Decoding(START, END, end_at_limit=True))
    running.advance(Scores([[3]], [[-0.1]], []))
    [found] = running.best()
    assert (found.tokens, found.complete) == ((END,), False)


def test_a_score_that_is_not_a_number_is_an_error():
    with pytest.raises(WordferryError, match="not a finite number"):
        Search(Job(source=(1,), max_length=5), RULES).advance(Scores([[3]], [[math.nan]], []))


@given(
    seeds,
    st.integers(1, 25),
    st.integers(0, 12),
    st.sampled_from([(), (1,), (2, 1)]),
    st.sampled_from([(), ((1,),), ((1, 2),)]),
    st.booleans(),
    st.integers(0, 2),
)
def test_the_short_way_through_a_greedy_search_changes_nothing(
    seed, longest, least, given, suppressed, forced_end, copies
):
    rules = Decoding(
        START,
        END,
        suppressed=suppressed,
        suppressed_first=(2,) * (seed % 2),
        end_at_limit=forced_end,
    )
    job = Job(
        source=(1,),
        forced=given[: seed % 3],
        prefix=given,
        max_length=len(given) + longest,
        min_length=min(least, longest - 1),
        most_copies=copies,
    )
    short = partial(GreedySearch, watchable=False)
    assert search(job, seed, 4, rules, short) == search(job, seed, 4, rules)
