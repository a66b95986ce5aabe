"""Finding a memory's sentences, and keeping what was used last."""

import random

from wordferry.base.recent import Recent
from wordferry.text.memory.index import Index, gist
from wordferry.text.pairs import Pair

WORDS = [
    "order",
    "basket",
    "voucher",
    "stock",
    "review",
    "offer",
    "price",
    "the",
    "a",
    "of",
    "your",
]


def sentence(generator):
    return " ".join(generator.choices(WORDS, k=generator.randint(1, 8))).capitalize() + "."


def test_a_changed_index_finds_what_a_new_one_does():
    generator = random.Random(0)
    index, every = Index(""), []
    for turn in range(12):
        live = [at for at, pair in enumerate(every) if pair]
        removed = generator.sample(live, len(live) // 4)
        added = [Pair(sentence(generator), f"{turn} {n}") for n in range(generator.randint(0, 40))]
        before, had = index, [*index.pairs()]
        index = index.changed(added, removed)
        every = [None if at in removed else pair for at, pair in enumerate(every)] + added
        new = Index("", [*filter(None, every)])
        assert ([*before.pairs()], index.count) == (had, new.count)
        for text in (sentence(generator) for _ in range(20)):
            assert index.near(gist(text), 5) == new.near(gist(text), 5)
            assert index.written_as(text) == [p for p in every if p and p.source == text]


def test_the_matches_cover_each_rare_word():
    common = [Pair(f"Your order number {n} has been shipped.", "x") for n in range(50)]
    rare = Pair(
        "A voucher is a code. It lowers a price.", "Um cupom é um código. Ele baixa o preço."
    )
    found = Index("", [rare, *common]).near(gist("Your order has been shipped with a voucher."), 8)
    assert ("A voucher is a code.", "Um cupom é um código.") in [each[1:] for each in found]


def test_a_script_without_spaces_has_matches():
    index = Index("", [Pair("注文を確認してください", "a"), Pair("天気がいい", "b")])
    assert [each.target for each in index.near(gist("注文を取り消す"), 4)] == ["a"]


def test_what_was_used_last_stays():
    recent = Recent(6, len)
    for key in ("aa", "bb", "cc"):
        recent.put(key, key)
    recent.get("aa")
    recent.put("d", "d")
    assert [recent.get(key) for key in ("aa", "bb", "cc", "d")] == ["aa", None, "cc", "d"]
