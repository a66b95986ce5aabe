"""Large files take turns, so that their memory does not add up."""

import asyncio
from contextlib import AsyncExitStack

from wordferry.service.file_queue import FileQueue
from wordferry.text.documents.source import Source

LARGE, SMALL = Source("a.html", b"\n" * 300_000), Source("a.html", b"<p>A cat.")


def test_a_large_file_waits_for_another_and_a_small_one_does_not():
    async def read(source):
        async with queue.reading(source, "de") as job:
            return job.format

    async def scenario():
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(queue.reading(LARGE, "de"))
            gone, waiting = (asyncio.create_task(read(LARGE)) for _ in range(2))
            assert await read(SMALL) == "html"
            assert not (await asyncio.wait([gone, waiting], timeout=0.5))[0]
            gone.cancel()
        assert await waiting == "html"

    queue = FileQueue()
    asyncio.run(scenario())
