"""Which sentences get a second opinion."""

import random
from itertools import accumulate

import pytest

from wordferry.service.escalation import Ledger

SURE, WARNED = 0.9, -1.5


@pytest.mark.parametrize("share", [0, 0.01, 0.15, 0.5, 1])
def test_no_thousand_sentences_have_more_than_the_share(share):
    ledger, dice, sent = Ledger(share, 0.7), random.Random(1), []
    while len(sent) < 20_000:
        size, kind = dice.choice([1, 1, 1, 7, 300, 1000]), dice.choice([WARNED, 0, 0.6])
        batch = [kind + dice.random() * 0.4 for _ in range(size)]
        chosen = ledger.choose("key", batch)
        assert [batch[at] for at in chosen] == sorted(batch)[: len(chosen)]
        assert all(batch[at] < 0.7 for at in chosen)
        sent += [0] * (size - len(chosen)) + [1] * len(chosen)
        assert sum(sent[-1000:]) <= share * min(max(len(sent), 100), 1000) or not chosen
    sums = [0, *accumulate(sent)]
    most = max(later - earlier for earlier, later in zip(sums, sums[1000:], strict=False))
    assert most == round(share * 1000)


def test_unsure_sentences_leave_room_for_one_with_a_warning():
    ledger = Ledger(0.15, 0.7)
    assert sum(len(ledger.choose("", [0.5])) for _ in range(1000)) == 135
    assert ledger.choose("", [WARNED]) == [0]


def test_single_sentences_that_go_on_are_the_least_sure_and_not_the_first():
    ledger, dice = Ledger(0.15, 0.7), random.Random(2)
    sent = [own for _ in range(5000) if ledger.choose("", [own := dice.random()])]
    assert max(sent[100:]) < 0.2
    assert len(sent) > 0.11 * 5000


def test_the_share_comes_back_as_sure_sentences_pass_and_keys_are_apart():
    ledger = Ledger(0.1, 0.7)
    assert len(ledger.choose("one", [WARNED] * 1000)) == 100
    assert not ledger.choose("one", [WARNED])
    assert ledger.choose("two", [SURE, WARNED]) == [1]
    assert not ledger.choose("one", [SURE] * 1000)
    assert ledger.choose("one", [WARNED]) == [0]
