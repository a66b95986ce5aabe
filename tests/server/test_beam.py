"""The search alone, on a toy model whose every hypothesis can be listed."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.toy import Toy, distribution, fingerprint, search_all
from wordferry.base.errors import WordferryError
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Job
from wordferry.engine.kernels.records import Step
from wordferry.engine.search.beam import worst_demand
from wordferry.engine.step import Budget

END, START = 0, 9
RULES = Decoding(start_token=START, end_token=END)
seeds = st.integers(0, 10**6)


def search(job, seed, size, rules=RULES):
    """Returns the hypotheses, what had settled at each step, and the rows fed in all."""
    toy = Toy([seed], size, rules, looks_ahead=True)
    [(found, settled)] = search_all(toy, [job.but(stream=True)], rules)
    return found, settled, toy.fed[0]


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


@given(seeds)
def test_a_forced_end_token_still_counts_as_cut_short(seed):
    [found], _, _ = search(
        Job(source=(1,), max_length=1), seed, 3, Decoding(START, END, end_at_limit=True)
    )
    table = distribution(seed, (START,), 3)
    assert (found.tokens, found.complete) == ((END,), table[END] == max(table))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("prefix", [(), (1, 2)])
def test_a_score_that_is_not_a_number_fails_its_sentence_alone(compiled, prefix):
    class Spoiled(Toy):
        def step(self):
            super().step()
            arrays = self.rows.arrays()
            arrays[Step.BEST_SCORES][arrays[Step.LINES][:, 0] == 0] = math.nan

    jobs = [Job(source=(1,), prefix=prefix, max_length=5)] * 2
    (spoiled, _), (sound, _) = search_all(
        Spoiled([0, 0], 3, RULES, compiled), jobs, RULES, compiled
    )
    assert isinstance(spoiled, WordferryError)
    assert "not a finite number" in str(spoiled)
    assert sound == search(jobs[1], 0, 3)[0]


@st.composite
def any_job(draw):
    prefix = draw(st.sampled_from([(), (), (1,), (2, 1, 1), (1, 2, END)]))
    longest, beam_size = draw(st.integers(1, 25)), draw(st.sampled_from([1, 1, 2, 3, 5, 16]))
    return Job(
        source=(1,),
        forced=draw(st.sampled_from([(), (2,), (1, 2)])),
        prefix=prefix,
        max_length=len(prefix) + longest,
        min_length=min(draw(st.sampled_from([0, 3, 12])), longest - 1),
        beam_size=beam_size,
        n_best=draw(st.integers(1, beam_size)),
        length_penalty=draw(st.sampled_from([0.0, 1.0, 2.5])),
        most_copies=draw(st.integers(0, 2)),
        stream=draw(st.booleans()),
        floor=draw(st.sampled_from([-math.inf, -3.0])),
    )


any_rules = st.builds(
    Decoding,
    st.just(START),
    st.just(END),
    suppressed=st.sampled_from([(), ((1,),), ((1, 2), (2, 2, 0)), ((START, 2), (0,))]),
    suppressed_first=st.sampled_from([(), (1,)]),
    end_at_limit=st.booleans(),
    stop_early=st.booleans(),
)


@settings(max_examples=150)
@given(seeds, st.lists(any_job(), min_size=1, max_size=4), any_rules, st.integers(3, 5))
def test_the_compiled_search_of_a_batch_equals_that_in_python(seed, jobs, rules, size):
    def found(compiled, looks_ahead):
        return search_all(
            Toy(range(seed, seed + 4), size, rules, looks_ahead), jobs, rules, compiled
        )

    expected = found(False, False)
    assert found(True, False) == expected
    assert [outcome for outcome, _ in found(True, True)] == [outcome for outcome, _ in expected]


@given(seeds, any_job())
def test_the_best_hypothesis_has_the_attention_of_its_own_steps(seed, job):
    [best, *_], _, _ = search(job.but(heads=((0, 0),)), seed, 4)
    watched = best.tokens[: len(job.prefix) or None]
    histories = [(START, *job.forced, *watched[:at]) for at in range(len(watched))]
    assert best.attention.ravel().tolist() == [*map(fingerprint, histories)]


@given(seeds)
def test_a_greedy_search_notes_the_tokens_that_nearly_won(seed):
    job = Job(source=(1,), max_length=9)
    [plain], _, _ = search(job, seed, 6)
    [noting], _, _ = search(job.but(rivalry=0.5), seed, 6)
    expected = []
    for at in range(len(plain.tokens)):
        table = distribution(seed, (START, *plain.tokens[:at]), 6)
        close = [
            t for t in sorted(range(6), key=lambda t: -table[t]) if table[t] > max(table) - 0.5
        ]
        expected += close[:4] * (len(close) > 1)
    assert (noting.tokens, [*noting.rivals], plain.rivals) == (plain.tokens, expected, None)
