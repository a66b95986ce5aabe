"""Bergamot behind a bare gRPC `Translate`, with a dynamic batcher."""

import asyncio
import json
import sys
from dataclasses import asdict, dataclass

import grpc

from benchmarks.bergamot import start_bergamot
from support.processes import serve
from wordferry.v1 import translation_pb2 as pb
from wordferry.v1 import translation_pb2_grpc as stubs

CHOICES = {"size": (1, 4, 16, 64), "delay": (0, 0.01), "words": (256, 512, 1024)}


@dataclass(frozen=True)
class Settings:
    size: int = 16  # the most calls taken from the queue at once
    delay: float = 0.0  # how long the first of them waits for company
    words: int = 256  # Bergamot sorts them by length into batches of so many

    def __str__(self):
        return f"up to {self.size}, {1000 * self.delay:g} ms, batches of {self.words} words"


class Batcher:
    def __init__(self, peer, settings):
        self._peer, self._settings, self._queue = peer, settings, asyncio.Queue()

    async def translate(self, request, context):
        self._queue.put_nowait((request.text, answer := asyncio.Future()))
        return pb.TranslateResponse(translation=pb.Translation(text=await answer))

    async def run(self):
        queue, size, delay = self._queue, self._settings.size, self._settings.delay
        while batch := [await queue.get()]:
            if delay and queue.qsize() < size - 1:
                await asyncio.sleep(delay)
            batch += [queue.get_nowait() for _ in range(min(size - 1, queue.qsize()))]
            if batch := [(text, answer) for text, answer in batch if not answer.done()]:
                texts, _ = await asyncio.to_thread(self._peer.translate, [t for t, _ in batch])
                for (_, answer), text in zip(batch, texts, strict=True):
                    if not answer.done():
                        answer.set_result(text)


def serve_bergamot(prefix, python, folder, settings):
    own = [sys.executable, "-m", __spec__.name, python, folder, json.dumps(asdict(settings))]
    return serve(command=[*prefix, *own])


async def main():
    python, folder, settings = *sys.argv[1:3], Settings(**json.loads(sys.argv[3]))
    with start_bergamot(python, folder, settings.words) as peer:
        peer.translate(["It is ready."])
        batcher, server = Batcher(peer, settings), grpc.aio.server()
        servicer = stubs.TranslationServiceServicer()
        servicer.Translate = batcher.translate
        stubs.add_TranslationServiceServicer_to_server(servicer, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        print(f"Serving Bergamot on 127.0.0.1:{port}. Try it.", file=sys.stderr, flush=True)
        await batcher.run()


if __name__ == "__main__":
    asyncio.run(main())
