"""EM training and inference, against known values and direct readings of the definitions."""

import ctypes
import itertools
import logging
import math
import random
import re
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.parallel import toy_corpus
from wordferry.models.statistical import inference, spelling
from wordferry.models.statistical.model import StatisticalModel
from wordferry.models.statistical.parameters import Parameters
from wordferry_export.statistical import corpus as corpus_module
from wordferry_export.statistical.corpus import encode_corpus
from wordferry_export.statistical.dictionary import entries
from wordferry_export.statistical.em import Schedule, align_corpus, train
from wordferry_export.statistical.model1 import Model1

RABBITS = [("three rabbits", "trois lapins"), ("rabbits of Grenoble", "lapins de Grenoble")]
RABBITS = [(source.split(), target.split()) for source, target in RABBITS]
sentences = st.lists(st.sampled_from("abcde"), min_size=1, max_size=5)
corpora = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=6)


def lexicon(pairs, direction="forward", **schedule):
    parameters = train(encode_corpus(pairs, True), Schedule(model2=0, hmm=0, **schedule), 2)
    return {(word, other): value for word, other, value in entries(parameters, direction, 0)}


def links(posteriors):
    return {(i, j) for i, j in np.argwhere(posteriors.confidence() > 0.55).tolist()}


@pytest.mark.parametrize(
    ("iterations", "teaching", "expected"),
    [
        (1, False, [1 / 4, 5 / 12, 1 / 6, 1 / 6]),
        (2, False, [715 / 3373, 1800 / 3373, 429 / 3373, 429 / 3373]),
        (1, True, [1 / 4, 5 / 12, 1 / 6, 1 / 6]),
        (2, True, [3 / 16, 85 / 144, 1 / 9, 1 / 9]),
    ],
)
def test_the_rabbits_have_their_known_values(iterations, teaching, expected):
    table = lexicon(RABBITS, model1=iterations, null=False, given_spreads=teaching)
    found = [table["rabbits", word] for word in ("trois", "lapins", "de", "Grenoble")]
    assert found == pytest.approx(expected, rel=1e-6)


def textbook_model1(pairs, iterations, null):
    table = defaultdict(lambda: 1 / len({word for _, target in pairs for word in target}))
    likelihoods = []
    for _ in range(iterations):
        counts, totals, likelihood = defaultdict(float), defaultdict(float), 0
        for source, target in pairs:
            for word in target:
                given_words = source + [None] * null
                total = sum(table[other, word] for other in given_words)
                likelihood += math.log(total / len(given_words))
                for other in given_words:
                    counts[other, word] += table[other, word] / total
                    totals[other] += table[other, word] / total
        table = {key: count / totals[key[0]] for key, count in counts.items()}
        likelihoods.append(likelihood / sum(len(target) for _, target in pairs))
    return table, likelihoods


@settings(max_examples=30)
@given(corpora, st.booleans())
def test_model1_is_the_textbooks_and_its_likelihood_never_falls(pairs, null):
    corpus = encode_corpus(pairs, True)
    model = Model1(corpus.source, corpus.target, null, False, 1)
    likelihoods = [model.iterate() for _ in range(12)]
    assert likelihoods == pytest.approx(textbook_model1(pairs, 12, null)[1], abs=1e-5)
    assert all(after >= before - 1e-6 for before, after in itertools.pairwise(likelihoods))
    for direction, ordered in (("forward", pairs), ("reverse", [pair[::-1] for pair in pairs])):
        expected = {k: v for k, v in textbook_model1(ordered, 3, null)[0].items() if k[0]}
        found = lexicon(pairs, direction, model1=3, null=null)
        assert {key: found.get(key, 0) for key in expected} == pytest.approx(expected, abs=1e-3)


def test_the_average_lexicon_is_the_mean_of_the_two():
    forward, reverse, average = (lexicon(RABBITS, way) for way in ("forward", "reverse", "average"))
    expected = {(a, b): (value + reverse[b, a]) / 2 for (a, b), value in forward.items()}
    assert average == pytest.approx(expected)


def run_inference(grid, nulls, null, tension=0.0, jumps=(), scatter=0.0):
    """Both ways of storing the grid must agree."""
    generated, size = grid.shape
    found = []
    for transposed in (False, True):
        cells = (grid.T if transposed else grid).flatten()
        starts = (np.array([0, size]), np.array([0, generated]))
        model = (null, tension, np.array(jumps, np.float32), scatter)
        statistics = inference.infer(cells, transposed, *starts, nulls, *model)
        found.append(cells.reshape(size, generated).T if transposed else cells.reshape(grid.shape))
    np.testing.assert_array_equal(*found)
    return found[0], statistics


@pytest.mark.parametrize(("size", "generated"), [(1, 1), (1, 4), (4, 3), (3, 5), (40, 2)])
def test_forward_backward_equals_a_sum_over_every_alignment(size, generated):
    generator = np.random.default_rng(size)
    grid, nulls = (
        generator.random((generated, size), np.float32),
        generator.random(generated, np.float32),
    )
    jumps, null, scatter = generator.random(inference.JUMPS), 0.2, 0.1

    def weight(jump):
        index = jump + inference.BACKWARD_JUMPS
        return jumps[index] if 0 <= index < len(jumps) else 0

    def step(start, end):
        total = sum(weight(place - start) for place in range(1, size + 2))
        return (1 - scatter) * weight(end - start) / total, scatter / (size + 1)

    posterior, counts, total = np.zeros(grid.shape), np.zeros(inference.JUMPS + 1), 0
    for path in itertools.product(range(size + 1), repeat=generated):  # 0 is NULL
        places = [0, *filter(None, path), size + 1]
        steps = {index: step(*both) for index, both in enumerate(itertools.pairwise(places))}
        probability = math.prod((1 - null) * sum(ways) for ways in steps.values())
        probability *= math.prod(
            grid[j, p - 1] if p else null * nulls[j] for j, p in enumerate(path)
        )
        total += probability
        for j, place in enumerate(path):
            posterior[j, place - 1] += probability * bool(place)
        for index, (jumped, scattered) in steps.items():
            if jumped:
                jump = places[index + 1] - places[index] + inference.BACKWARD_JUMPS
                counts[jump] += probability * jumped / (jumped + scattered)
            counts[inference.SCATTERED] += probability * scattered / (jumped + scattered)
    found, statistics = run_inference(grid, nulls, null, jumps=jumps, scatter=scatter)
    np.testing.assert_allclose(found, posterior / total, atol=1e-5)
    np.testing.assert_allclose(statistics[: len(counts)], counts / total, atol=1e-3)
    assert statistics[inference.LOG_LIKELIHOOD] == pytest.approx(math.log(total), abs=1e-4)


def test_model2_weighs_links_by_their_distance_from_the_diagonal():
    generator = np.random.default_rng(0)
    grid, nulls = generator.random((5, 7), np.float32), generator.random(5, np.float32)
    prior = np.exp(-3 * abs((np.arange(5)[:, None] + 0.5) / 5 - (np.arange(7) + 0.5) / 7))
    joint = 0.9 * grid * prior / prior.sum(1, keepdims=True)
    totals = joint.sum(1) + 0.1 * nulls
    found, statistics = run_inference(grid, nulls, 0.1, tension=3.0)
    np.testing.assert_allclose(found, joint / totals[:, None], atol=1e-6)
    assert statistics[inference.LOG_LIKELIHOOD] == pytest.approx(np.log(totals).sum(), abs=1e-5)


@pytest.fixture(scope="module")
def trained():
    return train(encode_corpus([pair[:2] for pair in toy_corpus(400)], True), Schedule(), 2)


@pytest.mark.parametrize(
    "schedule", [{}, {"agree": False}, {"null": False}, {"model2": 0}, {"hmm": 0}]
)
def test_a_toy_language_is_learned_with_its_word_order(schedule):
    pairs = toy_corpus(400)
    corpus = encode_corpus([pair[:2] for pair in pairs], True)
    found = align_corpus(corpus, train(corpus, Schedule(**schedule), 2), 2)
    right = sum(links(both) == pair[2] for both, pair in zip(found, pairs, strict=True))
    assert right >= 380


def test_the_diagonal_pulls_only_where_the_languages_follow_it():
    generator, tensions = random.Random(0), []
    for shuffled in (False, True):
        pairs = [pair[:2] for pair in toy_corpus(300)]
        pairs = [(a, generator.sample(b, len(b)) if shuffled else b) for a, b in pairs]
        parameters = train(encode_corpus(pairs, True), Schedule(model2=4, hmm=0), 1)
        tensions.append(parameters.distortion.tension)
    assert tensions[1].max() < 1 < 4 < tensions[0].min()


def test_unseen_words_are_linked_by_stem_spelling_and_place(trained):
    [(source, target, _)] = toy_corpus(1, seed=5, lengths=(4, 4))
    model = StatisticalModel(trained, folded=True)
    cases = [
        ([source[0].upper() + "s,", *source[1:]], target, {(0, 1), (1, 0)}),  # a known stem
        (["Zürich", *source], [*target[:2], "Zurich", *target[2:]], {(0, 2)}),
        ([*source[:2], "1,500", *source[2:]], ["१५००", *target], {(2, 0)}),
        ([*source, "qqq"], [*target, "zzz"], {(4, 4)}),
    ]
    found = model.infer([case[:2] for case in cases]).posteriors()
    for both, (_, _, expected) in zip(found, cases, strict=True):
        assert expected <= links(both)


def test_saved_parameters_align_as_training_did(trained, tmp_path):
    pairs = [pair[:2] for pair in toy_corpus(400)]
    files = (tmp_path / "words.json", tmp_path / "parameters.npz")
    trained.save(*files)
    loaded = StatisticalModel(Parameters.load(*files), folded=True).infer(pairs).posteriors()
    expected = align_corpus(encode_corpus(pairs, True), trained, 1)
    for one, other in zip(loaded, expected, strict=True):
        np.testing.assert_array_equal(one.confidence(), other.confidence())


@pytest.mark.parametrize("jumps", [0, inference.JUMPS])
def test_the_result_does_not_depend_on_where_arrays_lie_in_memory(jumps):
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    allocate = allocate(("PyMem_RawMalloc", ctypes.pythonapi))  # as Numba does
    free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))
    generator, numbers = random.Random(0), np.random.default_rng(0)
    shapes = itertools.product((1, 2, 3, 10), (8, 9, 12, 17, 33))
    grids = [numbers.random(shape, np.float32) for shape in shapes]
    weights, results, held = numbers.random(jumps), defaultdict(set), []
    for _ in range(10_000):
        held += [allocate(generator.randint(8, 600)) for _ in range(4)]
        while len(held) > 100:
            free(held.pop(generator.randrange(len(held))))
        grid = generator.choice(grids)
        found, _ = run_inference(grid, grid[:, 0].copy(), 0.1, 4.0, weights, 0.1)
        results[grid.shape].add(found.tobytes())
    for address in held:
        free(address)
    assert [len(each) for each in results.values()] == [1] * len(grids)


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(corpus_module, "_BLOCK_CELLS", 500)
    corpus = encode_corpus([pair[:2] for pair in toy_corpus(400)], True)
    one, five = (train(corpus, Schedule(), threads) for threads in (1, 5))
    np.testing.assert_array_equal(one.counts.linked, five.counts.linked)
    np.testing.assert_array_equal(one.distortion.jumps, five.distortion.jumps)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.lists(st.sampled_from(["a", "b", "."]), max_size=4)] * 2)),
    st.booleans(),
)
def test_any_corpus_gives_distributions_for_each_of_its_pairs(pairs, null):
    corpus = encode_corpus(pairs, True)
    found = align_corpus(corpus, train(corpus, Schedule(null=null), 1), 1)
    for (source, target), both in zip(pairs, found, strict=True):
        assert both.forward.size == len(source) * len(target)
        for sums in (both.forward.sum(0), both.reverse.sum(1)):
            assert ((sums > 0) & (sums < 1.0001)).all()


def test_training_stops_at_its_deadline_with_a_usable_model(caplog):
    caplog.set_level(logging.INFO)
    parameters = train(encode_corpus(RABBITS, True), Schedule(), 1, deadline=0)
    assert len(re.findall("log-likelihood", caplog.text)) == 1
    assert "Time ran out after 1 of 8" in caplog.text
    assert len(parameters.counts.pairs) == 12


def test_spellings_of_one_word_share_a_key():
    assert {spelling.key(word) for word in ("Café", "“cafe\u0301,”", "CAFÉ.")} == {"café"}
    assert [spelling.key(word) for word in ("...", "सोया।", "e-mail")] == ["...", "सोया", "e-mail"]
