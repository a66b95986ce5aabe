"""From pairs of text to batches of tokens."""

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support.trainers import PAIRS, miniature, settings_for
from support.training import reversing
from wordferry.base.errors import InputError
from wordferry.text.tables.corpus import TextPair
from wordferry_export.train.data import Dataset, encode
from wordferry_export.train.spool import Spool
from wordferry_export.train.start import new_model
from wordferry_export.train.vocabulary import END, START, learn_vocabulary


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def checkpoint(folder):
    with miniature():
        return new_model(settings_for(), Spool(folder / "text", PAIRS, None)).checkpoint


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=1, max_size=60),
    st.integers(1, 200),
)
def test_an_epoch_has_each_pair_once_in_batches_that_fit(checkpoint, folder, lengths, most):
    pairs = [TextPair("cat " * source, "kato " * target) for source, target in lengths]
    encode(folder / "tokens", pairs, checkpoint, 100)
    data, tokenizer = Dataset(folder / "tokens", most), checkpoint.source_vocabulary.tokenizer()
    epoch = data.epoch([1, 0])
    assert sorted(np.concatenate(epoch)) == list(range(len(pairs)))
    for chosen in epoch:
        batch = data.batch(chosen, torch.device("cpu"))
        assert len(chosen) == 1 or max(batch.source.numel(), batch.target.numel()) <= most
        assert data.predicted(chosen) == batch.target_present[:, 1:].sum()
        for row, index in enumerate(chosen):
            source, target = map(tokenizer.encode, (pairs[index].source, pairs[index].target))
            assert batch.source[row, batch.source_present[row]].tolist() == [*source, END]
            assert batch.target[row, batch.target_present[row]].tolist() == [START, *target, END]


def test_the_order_depends_on_the_seed_and_the_epoch(checkpoint, tmp_path):
    encode(tmp_path / "tokens", PAIRS, checkpoint, 100)
    data = Dataset(tmp_path / "tokens", 50)
    orders = [tuple(np.concatenate(data.epoch(seed))) for seed in ([1, 0], [1, 0], [1, 1], [2, 0])]
    assert orders[0] == orders[1]
    assert len({*orders}) == 3


def test_no_translation_of_a_held_out_sentence_is_trained_on(tmp_path):
    sources = [source for source, _ in reversing(200)]
    pairs = [TextPair(spell(s), spell(s)) for spell in (str.lower, str.upper) for s in sources]
    corpus = Spool(tmp_path / "text", pairs, None)
    held_out = {pair.source.lower() for pair in corpus.dev}
    assert len(held_out) == 10
    assert list(corpus) == [pair for pair in pairs if pair.source.lower() not in held_out]


def test_odd_line_breaks_inside_a_sentence_do_not_shift_the_pairs(tmp_path):
    pairs = [TextPair(f"a{mark}b", f"c{mark}d") for mark in "\r\x0b\x0c\x1c\x85\u2028\t"]
    assert list(Spool(tmp_path / "text", pairs, PAIRS)) == pairs


def test_a_corpus_is_not_held_in_memory(checkpoint, tmp_path):
    def peak(count, words="horse house water " * 7):  # Python would keep shorter tuples for reuse
        tracemalloc.start()
        pairs = (TextPair(f"{number} {words}", words) for number in range(count))
        corpus = Spool(tmp_path / "text", pairs, [])
        assert encode(tmp_path / "training.tokens", corpus, checkpoint, 100) == (count, [])
        Dataset(tmp_path / "training.tokens", 2048).epoch([1])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)  # whatever loads on first use
    assert (peak(5000) - peak(1000)) / 4000 < 75  # a pair's text is 260 bytes


@given(st.text(st.characters(categories=["Lo", "So"]), min_size=1, max_size=8))
def test_characters_that_training_never_saw_go_as_bytes(checkpoint, text):
    tokenizer = checkpoint.source_vocabulary.tokenizer()
    assert tokenizer.unknown not in tokenizer.encode(text)


def test_bytes_spell_their_text_again(checkpoint):
    tokenizer = checkpoint.source_vocabulary.tokenizer()
    assert tokenizer.decode(tokenizer.encode("cat बिल्ली 🐈")) == "cat बिल्ली 🐈"


def test_a_vocabulary_too_small_for_the_alphabet_is_named(tmp_path):
    pairs = [TextPair("a", chr(0x4E00 + n) * 9) for n in range(500)]
    with pytest.raises(InputError, match="--vocabulary 300 has room for"):
        learn_vocabulary(Spool(tmp_path / "text", pairs, PAIRS), 300)
