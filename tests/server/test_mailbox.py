import asyncio
import random
import threading

from wordferry.engine.mailbox import Mailbox


def test_a_reader_that_waits_again_before_the_sender_goes_on_is_woken_once(monkeypatch):
    """Otherwise the two hand one core back and forth, and the model's thread does no work."""
    loop, received, wakes = asyncio.new_event_loop(), [], []

    async def make():
        return Mailbox()

    async def read():
        while True:
            received.append(await mailbox.receive())

    def run_the_reader_first(callback, *arguments):
        wakes.append(callback)
        assert len(wakes) == 1
        loop.call_soon(callback, *arguments)
        loop.run_until_complete(asyncio.sleep(0.01))

    mailbox, reader = loop.run_until_complete(make()), loop.create_task(read())
    loop.run_until_complete(asyncio.sleep(0))
    monkeypatch.setattr(loop, "call_soon_threadsafe", run_the_reader_first)
    mailbox.send("update")
    reader.cancel()
    loop.run_until_complete(asyncio.wait([reader]))
    loop.close()
    assert (received, len(wakes)) == (["update"], 1)


def test_no_update_from_several_threads_is_lost():
    def send(mailbox, first):
        pauses = random.Random(first)
        for number in range(first, first + 1000):
            mailbox.send(number)
            threading.Event().wait(pauses.choice((0, 0, 0, 0.0001)))

    async def read():
        mailbox = Mailbox()
        for first in (0, 1000, 2000):
            threading.Thread(target=send, args=(mailbox, first)).start()
        async with asyncio.timeout(60):
            return [await mailbox.receive() for _ in range(3000)]

    assert sorted(asyncio.run(read())) == list(range(3000))
