"""The n-gram model: its estimate, and its ARPA files."""

import gzip
import math
import random
from collections import Counter
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.phrases import Backoff, language_model, our_scores, random_lines
from wordferry.base.errors import InputError
from wordferry_export.phrase.arpa import arpa_lines, read_arpa

SMALL = r"""made by hand
\data\
ngram 1=4
ngram 2=2
ngram 3=1

\1-grams:
-1 <unk>
-99 <s> -0.5
-0.5 </s>
-0.25 é -0.125

\2-grams:
-0.1 <s> é -0.2
-0.3 é </s>

\3-grams:
-0.05 <s> é é

\end\
"""


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([1, 3, 40, 300]), st.integers(1, 30), st.integers(2, 6))
def test_probabilities_sum_to_one_after_any_history(seed, count, words, order):
    lines = random_lines(seed, count, words)
    model = language_model(lines, order)
    for line in ["", *lines[:2], *random_lines(seed + 1, 2, words + 2)]:
        history = line.split()
        following = [word for word in model.words if word != "<s>"]
        scores = (our_scores(model, [*history, word])[len(history)] for word in following)
        assert sum(map(math.exp, scores)) == pytest.approx(1, abs=1e-5)


def test_the_estimate_is_chen_and_goodmans():
    lines, order = random_lines(1, 300, 400), 3
    padded = [("<s>", *line.split(), "</s>") for line in lines]
    raw = Counter(s[i : i + n] for s in padded for n in (1, 2, 3) for i in range(len(s) - n + 1))
    counts = Counter(gram[1:] for gram in raw if len(gram) > 1)
    counts.update({g: n for g, n in raw.items() if len(g) == order or (g[0] == "<s>" and g[1:])})

    @cache
    def discount(n, count):
        seen = Counter(c for gram, c in counts.items() if len(gram) == n)
        return (
            count - (count + 1) * seen[1] / (seen[1] + 2 * seen[2]) * seen[count + 1] / seen[count]
        )

    def probability(gram):
        if not gram:
            return 1 / (len({word for sentence in padded for word in sentence}))  # <unk> for <s>
        rivals = {g: c for g, c in counts.items() if g[:-1] == gram[:-1]}
        taken = {g: discount(len(g), min(c, 3)) for g, c in rivals.items()}
        if not rivals:
            return probability(gram[1:])
        own = counts[gram] - taken.get(gram, 0)
        return (own + sum(taken.values()) * probability(gram[1:])) / sum(rivals.values())

    model = language_model(lines, order)
    for line in lines[:5] + random_lines(2, 10, 500):
        words = ("<s>", *line.split(), "</s>")
        expected = [math.log(probability(words[: i + 1][-order:])) for i in range(1, len(words))]
        assert our_scores(model, line.split()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("share", [1, 0.6])
def test_a_file_scores_by_the_back_off_rule_even_if_it_is_pruned(tmp_path, share):
    generator, kept, lines = random.Random(0), {()}, []
    for line in arpa_lines(language_model(random_lines(3, 200, 6), 5)):
        gram = tuple(line.split("\t")[1].split()) if "\t" in line else ()
        if len(gram) < 2 or (gram[:-1] in kept and generator.random() < share):
            kept.add(gram)
            lines.append(line)
    lines[1:6] = [f"ngram {n}={sum(len(gram) == n for gram in kept)}" for n in range(1, 6)]
    (tmp_path / "lm").write_text("\n".join(lines))
    model, reference = read_arpa(str(tmp_path / "lm"), None), Backoff(lines)
    for words in map(str.split, random_lines(4, 100, 7)):
        assert our_scores(model, words) == pytest.approx(reference.sentence(words), abs=1e-4)


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: gzip.compress(text.replace(" ", "\t").encode("utf-16")),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, encode):
    (tmp_path / "lm").write_bytes(encode(SMALL))
    found = our_scores(read_arpa(str(tmp_path / "lm"), None), ["é", "é", "x"])
    assert [score / math.log(10) for score in found] == pytest.approx([-0.1, -0.05, -1.125, -0.5])


def test_a_file_without_unk_gives_it_almost_nothing(tmp_path, caplog):
    (tmp_path / "lm").write_text(SMALL.replace("-1 <unk>\n", "").replace("1=4", "1=3"))
    found = our_scores(read_arpa(str(tmp_path / "lm"), None), ["x"])
    assert found[0] / math.log(10) == pytest.approx(-100.5)
    assert "no <unk>" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "is not an ARPA file"),
        ("-0.05 <s> é é\n\n\\end\\\n", "", r"declares \[4, 2, 1\] n-grams and has \[4, 2, 0\]"),
        ("-0.3 é </s>", "-0.3 é", "line 15: .* is not a 2-gram"),
        ("-0.3 é </s>", "0.3 é </s>", "line 15: .* log-probability of at most 0"),
        ("-0.3 é </s>", "-0,3 é </s>", "line 15: .* log-probability of at most 0"),
        ("-0.125", "nan", "line 11: .* finite back-off"),
        ("-0.3 é </s>", "-0.3 é x", "line 15: .* not among the 1-grams"),
        ("-0.3 é </s>", "-0.3 <s> é", "is repeated"),
        ("<s> é é", "é é é", "without its first"),
        ("</s>", "stop", "has no </s>"),
        ("ngram 2=2", "bigrams", "line 4: .* is not an n-gram count"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "lm").write_text(SMALL.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_arpa(str(tmp_path / "lm"), None)
