"""KenLM reads our ARPA files, and scores them as we do."""

import math
import os

import pytest

from support.phrases import language_model, our_scores, random_lines, verb_final
from wordferry.models.phrase.words import split
from wordferry_export.phrase.arpa import arpa_lines

ODD = ["a|b [c] <s> </s> <unk> ￭ \0 猫 हिंदी\x1c\u00a0x"]


@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("lines", [random_lines(0, 500, 200), [t for _, t in verb_final()], ODD])
def test_kenlm_gives_each_word_our_score(tmp_path, monkeypatch, lines, order):
    monkeypatch.syspath_prepend(os.environ["KENLM"])  # which the Makefile builds
    import kenlm

    model = language_model(lines, order)
    (tmp_path / "lm.arpa").write_text("".join(f"{line}\n" for line in arpa_lines(model)), "utf-8")
    theirs = kenlm.Model(str(tmp_path / "lm.arpa"))
    for words in map(split, [*lines[:50], *random_lines(1, 50, 300), *ODD, ""]):
        expected = [score * math.log(10) for score, *_ in theirs.full_scores(" ".join(words))]
        assert our_scores(model, words) == pytest.approx(expected, abs=1e-4)
