"""`wordferry train phrase` and `wordferry tables`."""

import gzip
import json
import logging
import math

import numpy as np
import pytest
from sacrebleu import BLEU, corpus_bleu

from support.phrases import UNSEEN, phrase_arguments, verb_final
from support.training import side_flags, write_sides
from wordferry.cli.main import main
from wordferry.models.families import open_bundle
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.decoder import Decoder, Pruning, cased
from wordferry.models.phrase.stored import load_tables
from wordferry.text.tables.corpus import TextPair
from wordferry_export.phrase import tuning

PAIRS = [("the house", "das Haus"), ("the book", "das Buch"), ("a book", "ein Buch")]


def run(*arguments):
    return main([*map(str, arguments)])


def decoder_of(folder):
    return Decoder(*load_tables(folder / "words.json", folder / "tables.npz"), 6)


def translate(decoder, text, weights=tuning.UNTUNED):
    source = spelling.split(text)
    return spelling.join(cased(decoder.translate(source, weights, Pruning())[0].words, source))


@pytest.fixture
def small(tmp_path):
    """small(name, *flags) trains on three pairs."""
    source, target = write_sides(tmp_path, PAIRS, "small")

    def train(name, *flags):
        sides = () if "-i" in flags else side_flags(source, target, flags)
        out = tmp_path / name
        assert run("train", "phrase", *sides, "--from=en", "--to=de", "--out", out, *flags) == 0
        return out

    return train


@pytest.fixture
def printed(capsys):
    def read(*arguments):
        assert run(*arguments) == 0
        return capsys.readouterr().out

    return read


def test_tuning_mends_bad_weights_and_reports_sacrebleu(phrase_bundle, monkeypatch):
    bad = tuning.UNTUNED | {"language_model": 0.02, "distortion": -1.0, "phrases": 1.0}
    monkeypatch.setattr(tuning, "UNTUNED", bad)
    decoder, dev = decoder_of(phrase_bundle), verb_final()[:UNSEEN]

    def bleu(weights):
        texts = [translate(decoder, source, weights) for source, _ in dev]
        return corpus_bleu(texts, [[target for _, target in dev]]).score

    pairs = [TextPair(*pair) for pair in dev]
    weights, reported = tuning.tune(decoder, pairs, BLEU(), 3, 1, math.inf)
    assert bleu(bad) + 20 < bleu(weights) == pytest.approx(reported)
    assert tuning.tune(decoder, pairs, BLEU(), 3, 1, -math.inf) == (bad, pytest.approx(bleu(bad)))


def test_a_tiny_corpus_is_used_whole(small):
    decoder = decoder_of(small("model"))
    assert [translate(decoder, source) for source in ("a house", "the book")] == [
        "ein Haus",
        "das Buch",
    ]


def test_pairs_that_were_held_out_are_trained_on_in_the_end(phrase_bundle):
    with np.load(phrase_bundle / "aligner.npz") as stored:
        words = stored["source_frequencies"].sum()
    assert words == sum(len(spelling.split(source)) for source, _ in verb_final()[UNSEEN:])
    assert open_bundle(phrase_bundle).manifest.training["bleu"] > 90


def test_every_form_of_a_corpus_gives_the_same_tables(small, printed, tmp_path, caplog):
    lines = [f"{source}\t{target}\r\n" for source, target in [*PAIRS, ("a", ""), ("a " * 9, "b")]]
    (tmp_path / "pairs").write_bytes(gzip.compress("".join(lines).encode("utf-16")))
    with caplog.at_level(logging.WARNING):
        other = small("other", "-i", tmp_path / "pairs", "--max-length", 8)
    assert "Skipped 1 pairs with an empty side" in caplog.text
    assert "Skipped 1 pairs with more than 8 tokens" in caplog.text
    assert printed("tables", other) == printed("tables", small("clean"))
    assert "the house ||| das Haus ||| 1 1 1 1 ||| 0-0 1-1\n" in printed("tables", other)
    assert "book\tBuch\t" in printed("lexicon", other)


def test_extra_text_reaches_the_language_model_and_arpa_carries_it(small, printed, tmp_path):
    (tmp_path / "more").write_text("Haus ein\n\n" * 50)
    extended = small("extended", "--lm-text", tmp_path / "more", "--order", 3)
    (tmp_path / "lm").write_text(arpa := printed("tables", extended, "--format", "arpa"))
    assert "ngram 3=" in arpa
    assert "ngram 4=" not in arpa
    for folder in (extended, small("given", "--lm", tmp_path / "lm")):
        assert translate(decoder_of(folder), "a house") == "Haus ein"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "short"], "short has 2 lines and "),
        (["--dev-source", "blank", "--dev-target", "short"], "development files have no pair"),
        (["--source", "blank", "--target", "short"], "no pair with text on both sides"),
        (["--max-length", 2], "Every training pair has more than 2 tokens"),
        (["--to", ""], "--from and --to are required"),
        (["--lm", "short"], "is not an ARPA file"),
        (["--lm", "short", "--order", 3], "leave out --lm-text and --order"),
        (["--lm-text", "missing"], "missing"),
        (["--lm-text", "blank"], "has no text"),
        (["--lm-text", "arpa"], "Give it with --lm"),
        (["--out", "."], "is not a bundle"),
    ],
)
def test_bad_input_is_named_and_leaves_no_bundle(tmp_path, monkeypatch, caplog, flags, message):
    monkeypatch.chdir(tmp_path)
    for name, text in {"short": "cat\ncat\n", "blank": "\n \n", "arpa": "\n\\data\\\n"}.items():
        (tmp_path / name).write_text(text)
    assert run(*phrase_arguments(tmp_path, *flags)) == 2
    assert message in caplog.text
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_only_a_phrase_based_bundle_has_tables(toy_aligner, caplog):
    assert run("tables", toy_aligner) == 2
    assert "family statistical, which has no such tables" in caplog.text


def test_the_tables_of_format_3_open(tmp_path):
    """As docs/bundle-format.md describes them."""
    words = {"source": ["a", "b"], "target": ["x", "￭."], "ngrams": ["<unk>", "<s>", "</s>", "x"]}
    (tmp_path / "words.json").write_text(json.dumps(words))
    np.savez(
        tmp_path / "tables.npz",
        sources=np.array([-1, 0, 1 << 32 | 1]),
        first_pairs=np.array([0, 0, 0, 1], np.int32),
        targets=np.array([[0, 1]], np.int32),
        links=np.array([[2, 1]], np.uint16),
        scores=np.array([[-1, -2, -3, -4]], np.float32),
        ngrams=np.array([-1, 0, 1, 2, 3, 2 << 32 | 3]),
        ngram_scores=np.array([0, -8, -99, -2, -3, -0.5], np.float32),
        backoffs=np.array([0, 0, -1, 0, -0.25, 0], np.float32),
    )
    decoder = decoder_of(tmp_path)
    [found] = decoder.translate(["A", "b"], tuning.UNTUNED, Pruning())
    assert (spelling.join(found.words), decoder.table.links_of(0)) == ("x.", [(1, 0), (0, 1)])
    assert found.features.tolist() == [[-1, -2, -3, -4, 2, 1, 0, -0.5 - 0.25 - 8 - 2, 0]]
