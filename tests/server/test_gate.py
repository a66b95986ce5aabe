"""When a call is refused, on a clock that the test sets."""

import asyncio
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.caller import CALLER, Caller
from wordferry.base.errors import EngineDownError, OverloadedError
from wordferry.base.meter import Load, Meter, QueueLimits, Turn
from wordferry.models.gate import Gate
from wordferry.service.calls import Calls


class Scene:
    """A model that finishes ten sentences a second."""

    def __init__(self, wait_seconds=10):
        self.now, self.present = 0.0, Load()
        self.meter = Meter()
        self.meter.record(Turn(seconds=0.05, rows=[10], costs=[20]))
        self.gate = Gate(self, QueueLimits(wait_seconds=wait_seconds), lambda: self.now)
        assert self.admits()

    def load(self):
        return self.present

    def singles(self, waiting, running=10, **more):
        self.present = Load(waiting + running, waiting, running, **more)

    def admits(self, sentences=1, timeout=math.inf):
        async def ask():
            CALLER.set(Caller(deadline=self.now + timeout))
            with Calls(None, ()).admitting("", {self.gate: sentences}):
                return True

        try:
            return asyncio.run(ask())
        except OverloadedError:
            return False

    def miss_a_deadline(self):
        async def cancelled():
            CALLER.set(Caller(deadline=-1))
            with (
                pytest.raises(asyncio.CancelledError),
                Calls(None, ()).admitting("", {self.gate: 1}),
            ):
                raise asyncio.CancelledError

        asyncio.run(cancelled())


def test_a_burst_is_taken_whole_and_a_standing_queue_is_bounded():
    scene = Scene()
    scene.singles(5000)
    assert scene.admits(timeout=1)
    scene.now = 3
    assert not scene.admits()
    scene.singles(101)
    assert not scene.admits()
    scene.singles(99)
    assert scene.admits()


def test_a_short_deadline_makes_for_a_short_burst():
    scene = Scene()
    scene.singles(100)
    scene.now = 1
    assert scene.admits(timeout=9)
    assert not scene.admits(timeout=7)


def test_more_workers_allow_a_longer_queue():
    scene = Scene()
    scene.now = 3
    scene.singles(150, workers=2)
    assert scene.admits()


def test_the_real_wait_counts_when_sentences_are_slower_than_those_before():
    scene = Scene()
    scene.now = 3
    scene.singles(5, waited=11)
    assert not scene.admits()


def test_a_large_batch_does_not_keep_small_calls_out():
    scene = Scene()
    scene.miss_a_deadline()
    scene.present = Load(calls=2, waiting=8000, running=100)
    assert scene.admits(timeout=1)
    assert scene.admits(sentences=4000)
    assert not scene.admits(sentences=4000, timeout=60)


def test_deadlines_count_for_a_while_after_one_is_missed():
    scene = Scene()
    scene.singles(0, running=100)
    assert scene.admits(timeout=2)
    scene.present = Load()
    scene.miss_a_deadline()
    scene.singles(0, running=100)
    assert not scene.admits(timeout=2)
    assert scene.admits(timeout=21)
    scene.now = 6
    assert scene.admits(timeout=2)


def test_a_queue_that_has_taken_all_of_a_deadline_is_kept_short_for_such_calls():
    scene = Scene(wait_seconds=30)
    scene.now = 3
    scene.singles(50)
    assert scene.admits(timeout=10)
    scene.singles(90)
    assert not scene.admits(timeout=10)
    scene.singles(50)
    assert not scene.admits(timeout=10.1)
    assert scene.admits(timeout=12)
    scene.singles(12)
    assert scene.admits(timeout=10)
    scene.now = 9
    scene.singles(50)
    assert scene.admits(timeout=10)


@given(st.integers(1, 10**6), st.floats(0, 100), st.floats(0, 100), st.booleans())
def test_an_idle_model_takes_any_call(sentences, timeout, later, missed):
    scene = Scene(wait_seconds=0.001)
    if missed:
        scene.miss_a_deadline()
    scene.now = later
    assert scene.admits(sentences, timeout)


def test_a_hung_model_refuses_calls_until_it_moves_again():
    scene = Scene()
    scene.present = Load(stalled=61)
    assert not scene.gate.alive
    with pytest.raises(EngineDownError):
        scene.admits()
    scene.present = Load(stalled=59)
    assert scene.gate.alive
    assert scene.admits()
