import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.errors import BatchTooLargeError, OverloadedError
from wordferry.engine.scheduler import Scheduler
from wordferry.engine.step import Arrival, Budget, Demand

KEYS = itertools.count()


def scheduler(rows=32, encoded_tokens=1000, queue_limit=1000, slots=10**6):
    def fits(total):
        return total.slots <= slots

    return Scheduler(Budget(rows=rows, encoded_tokens=encoded_tokens), fits, queue_limit)


def sentence(rows=1, length=5):
    return Arrival(next(KEYS), (1,) * length, Demand(rows, length, rows * length))


def test_a_small_call_joins_at_once_beside_a_big_batch():
    queue = scheduler()
    queue.add("big", [sentence(4) for _ in range(500)])
    assert 4 <= len(queue.admit()) < 8
    small = sentence(4)
    queue.add("small", [small])
    assert queue.admit() == [small]


@pytest.mark.parametrize(("follow_ups", "ahead"), [(3, 3), (100, 8)])
def test_a_few_checks_of_a_sentence_do_not_wait_in_line_again(follow_ups, ahead):
    queue, order = scheduler(rows=1), []
    owners = {}
    for name in ["first", *range(20)]:
        queue.add(name, [own := sentence()])
        owners[own.key] = name
    [first] = queue.admit()
    queue.finish("first", first.key)
    queue.extend("first", [sentence() for _ in range(follow_ups)])
    for _ in range(ahead + 20):
        [own] = queue.admit()
        order.append(owners.get(own.key, "first"))
        queue.finish(order[-1], own.key)
    assert order == ["first"] * ahead + [*range(20)]


def test_two_batches_come_to_share_the_rows_evenly():
    queue = scheduler()
    first, second = ([sentence() for _ in range(200)] for _ in range(2))
    queue.add("first", first)
    running = queue.admit()
    queue.add("second", second)
    for _ in range(60):
        done = running.pop(0)
        queue.finish("first" if done in first else "second", done.key)
        running += queue.admit()
    assert abs(sum(s in first for s in running) - sum(s in second for s in running)) <= 1


def test_small_sentences_do_not_overtake_a_large_one():
    queue = scheduler(rows=8)
    early, large, late = sentence(), sentence(8), sentence()
    queue.add("early", [early])
    queue.admit()
    queue.add("large", [large])
    queue.add("late", [late])
    assert queue.admit() == []
    queue.finish("early", early.key)
    assert queue.admit() == [large]


def test_the_tokens_encoded_between_steps_are_bounded_but_one_sentence_always_joins():
    queue = scheduler(encoded_tokens=10)
    queue.add("call", [sentence(length=length) for length in (4, 50, 4, 4)])
    assert [[len(s.source) for s in queue.admit()] for _ in range(3)] == [[50], [4, 4], [4]]


def test_a_full_queue_refuses_a_whole_call_until_there_is_room():
    queue = scheduler(queue_limit=3)
    with pytest.raises(BatchTooLargeError, match="--max-queue"):
        queue.add("never", [sentence() for _ in range(4)])
    queue.add("first", [sentence(), sentence()])
    with pytest.raises(OverloadedError):
        queue.add("second", [sentence(), sentence()])
    assert queue.waiting == 2
    assert len(queue.cancel("first")) == 2
    queue.add("second", [sentence(), sentence()])
    assert len(queue.admit()) == 2


sizes = st.tuples(st.integers(1, 8), st.integers(1, 20))


@given(st.lists(st.lists(sizes, min_size=1, max_size=12), max_size=8), st.randoms())
def test_every_sentence_runs_once_or_is_cancelled_and_the_budget_holds(calls, generator):
    queue = scheduler(rows=12, encoded_tokens=30, slots=200)
    pending = {name: [sentence(*size) for size in call] for name, call in enumerate(calls)}
    owner = {s.key: name for name, sentences in pending.items() for s in sentences}
    running, ended = {}, []
    while pending or running or queue.waiting:
        if pending:
            queue.add(*pending.popitem())
        running |= {s.key: s.demand for s in queue.admit()}
        assert running
        assert sum(demand.rows for demand in running.values()) <= 12
        assert sum(demand.slots for demand in running.values()) <= 200
        key = generator.choice(sorted(running))
        if generator.random() < 0.1:
            gone = queue.cancel(owner[key])
        else:
            queue.finish(owner[key], key)
            gone = [key]
        ended += gone
        running = {key: demand for key, demand in running.items() if key not in gone}
    assert sorted(ended) == sorted(owner)
