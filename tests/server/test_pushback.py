"""When a refusal asks Envoy for no retry."""

from wordferry.serve.grpc.pushback import Pushback

FIRST, RETRY = ({"x-envoy-attempt-count": count} for count in "12")
HINT = (("x-envoy-ratelimited", "true"),)


def test_first_tries_and_an_odd_retry_may_go_elsewhere():
    pushback = Pushback()
    for tick in range(1000):
        assert pushback.trailers(RETRY if tick % 50 == 0 else FIRST, tick / 100) == ()


def test_many_refused_retries_stop_further_ones_for_a_second():
    pushback = Pushback()
    assert [pushback.trailers(RETRY, 5.0) for _ in range(4)] == [(), (), (), HINT]
    assert pushback.trailers(FIRST, 5.9) == HINT
    assert pushback.trailers({}, 5.9) == ()  # it did not come through Envoy
    assert pushback.trailers(FIRST, 6.1) == ()
