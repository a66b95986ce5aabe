"""Which translations are suspect, and when a search is in a loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.repetition import loops, most_copies
from wordferry.engine.backend import Decoded
from wordferry.engine.shortlist import Shortlist
from wordferry.translate.check.grounding import Fault, is_guess
from wordferry.translate.check.lexical import rendered, token_ranges
from wordferry.translate.check.symptoms import Checker

SOURCE = "The council has approved a plan to build a bridge over the river."


def problems(source, target, to="de"):
    return [code.name for code, _ in Checker("en", to).problems(source, target)]


@pytest.mark.parametrize(
    ("source", "target", "to"),
    [
        (SOURCE, "Der Rat hat einen Plan zum Bau einer Brücke über den Fluss gebilligt.", "de"),
        (SOURCE, "议会批准了在河上建桥的计划。", "zh"),
        ("It costs 1,250.50 euros.", "Es kostet 1.250,50 Euro.", "de"),
        ("It costs 1,250.50 euros.", "Cela coûte 1 250,50 euros.", "fr"),
        ("Come at 5:30 p.m. on 03/04/2020.", "Komm am 4.3.2020 um 17.30 Uhr.", "de"),
        ("I have 25 books.", "मेरे पास २५ किताबें हैं।", "hi"),
        ("In the 19th or 20th century.", "No século XIX ou XX.", "pt"),
        ("A 17th-century convent", "Un couvent du XVIIe siècle", "fr"),
        ("Thank you.", "Danke.", "de"),
        ("New York Times", "New York Times", "de"),
        ("No, no, no, no!", "Nein, nein, nein, nein!", "de"),
    ],
)
def test_a_good_translation_is_not_suspect(source, target, to):
    assert problems(source, target, to) == []


@pytest.mark.parametrize(
    ("source", "target", "code"),
    [
        (SOURCE, "Der Rat hat einen Plan gebilligt.", "TOO_SHORT"),
        ("Thank you.", "Der Rat hat heute einen Plan zum Bau einer Brücke gebilligt.", "TOO_LONG"),
        (SOURCE, SOURCE, "UNTRANSLATED"),
        (SOURCE, "Der Rat hat einen Plan gebilligt to build a bridge am Fluss.", "UNTRANSLATED"),
        (SOURCE, "Der Rat hat einen Plan, einen Plan, einen Plan für eine Brücke.", "REPETITION"),
        ("It has 12 rooms and 12 beds.", "Es hat 12 Zimmer und Betten.", "NUMBER_MISSING"),
        ("In the 15th century.", "Im XVI. Jahrhundert.", "NUMBER_MISSING"),
        ("King Charles V had 5 ships.", "König Karl V hatte Schiffe.", "NUMBER_MISSING"),
        ("It has 120 rooms.", "Es hat 12 Zimmer.", "NUMBER_MISSING"),
        ("It costs $1,250.50.", "Es kostet $1,250,50.", "NUMBER_MISSING"),
    ],
)  # fmt: skip
def test_a_damaged_translation_gets_its_code(source, target, code):
    assert problems(source, target) == [code]


runs = st.lists(st.integers(0, 2), min_size=1, max_size=6)


@given(runs, runs, st.integers(1, 12))
def test_a_copy_of_a_repetitive_source_is_no_loop_but_more_of_it_is(start, run, copies):
    tokens = start + run * copies
    allowed = most_copies(tokens)
    assert allowed >= copies
    assert not any(loops(tokens[:end], allowed) for end in range(1, len(tokens) + 1))
    assert loops(tokens + run * (allowed + 8), allowed)


@pytest.mark.parametrize(
    ("first", "other", "guess"), [(1.1, 0.7, False), (0.2, 0.5, False), (0.3, 0.9, True)]
)
def test_a_repair_is_a_guess_if_it_is_doubtful_and_less_sure_than_the_first(first, other, guess):
    first, other = (Decoded((1, 2), (-doubt,) * 2, -doubt, True) for doubt in (first, other))
    assert is_guess(other, first, Fault((0, 1), sure=False, grave=True)) == guess


def test_a_slight_suspicion_is_not_worth_a_less_likely_translation():
    first, other = (Decoded((1, 2), (-doubt,) * 2, -doubt, True) for doubt in (0.1, 0.5))
    assert is_guess(other, first, Fault((0, 1), sure=False, grave=False))
    assert not is_guess(other, first, Fault((0, 1), sure=False, grave=False, absent=True))


@pytest.mark.parametrize(
    ("to", "source", "target", "codes"),
    [
        ("pt", "Disabled menu item", "Item de menu desativado", []),
        ("pt", "No download log", "Sem download log", ["UNTRANSLATED"]),
        ("pt", "Mr Li of Work and Trade", "Sr. Li of Work and Trade", ["UNTRANSLATED"]),
        ("pt", "E-mail", "E-mail", []),
        ("pt", "Page not found", "Página não encontrada - Loja", ["WORDS_ADDED"]),
        ("pt", "Page - not found", "Página - não encontrada", []),
        ("ru", "Time is money", "Время — деньги", []),
    ],
)
def test_a_label_is_faulted_only_for_a_copy_or_an_aside(to, source, target, codes):
    assert [code.name for code, _ in Checker("en", to).problems(source, target)] == codes


@pytest.mark.parametrize(
    ("target", "seen"),
    [
        ([4, 5], [True, True]),
        ([5], [False, True]),  # by either of its tokens
        ([6], [False, False]),  # which both words may have given
        ([3], [False, False]),  # which any source may give
        ([7], [False, True]),  # though both of its tokens list it
    ],
)
def test_a_word_is_rendered_by_a_rare_token_that_only_it_lists(target, seen):
    lists = [[3, 4, 6], [5, 7], [6, 7]]
    arrays = np.array([0, 3, 5, 7]), np.concatenate(lists), np.arange(8) == 3
    words = token_ranges([(0, 3), (3, 7), (7, 9)], [(0, 3), (4, 9)])
    assert rendered(Shortlist(*arrays), [0, 1, 2], target, words) == seen
