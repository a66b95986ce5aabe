"""A stop signal reaches the server however busy its event loop is."""

import asyncio
import signal

import pytest

from wordferry.serve.lifecycle import _on_signal


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_after_a_burst_of_updates_is_handled_once(number):
    handled = []

    async def burst_then_signal():
        stop = _on_signal(lambda: handled.append(number))
        for _ in range(20_000):  # fills the socket that wakes the loop
            asyncio.get_running_loop().call_soon_threadsafe(int)
        signal.raise_signal(number)
        await asyncio.wait_for(stop.wait(), 3)

    asyncio.run(burst_then_signal())
    assert handled == [number]
