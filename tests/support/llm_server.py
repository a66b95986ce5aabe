"""A stand-in for a language model's server, which can be told what to say and how to fail."""

import asyncio
import re
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager

from aiohttp import web

HANG, DROP = object(), object()


def completion(text, finish="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 20, "completion_tokens": 5}
    return web.json_response({"choices": [choice], "usage": usage})


def status(code, text="", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.Response(status=code, text=text, headers=named)


def text_of(body):
    """What the general prompt asks to have translated, and the name of the target language."""
    content = body["messages"][-1]["content"]
    found = re.search(
        r"(?s)Translate (all .*? )?into ([\w ()]+?)(?:, and do[^:]*)?:\n(.*)", content
    )
    return found[3][1:-1] if found[1] else found[3], found[2]


class StandIn:
    """It answers with the `script`, then with what it `knows`, and else with `translate`."""

    def __init__(self, translate):
        self._translate = translate
        self.reset()

    def reset(self):
        self.script, self.known, self.always = deque(), {}, None
        self.requests, self.headers, self.times = [], [], []
        self.delay = self.in_flight = self.most_in_flight = self.abandoned = 0

    def knows(self, source, target, back=None):
        self.known |= {source: target, re.sub(r"</?g\d+/?>", "", target): back or source}

    @property
    def texts(self):
        return [text_of(body)[0] for body in self.requests]

    @property
    def prompts(self):
        return ["\n".join(turn["content"] for turn in body["messages"]) for body in self.requests]

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    async def handle(self, request):
        self.requests.append(body := await request.json() | {"path": request.path_qs})
        self.headers.append(request.headers)
        self.times.append(time.monotonic())
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await self._answer(request, body)
        except asyncio.CancelledError:
            self.abandoned += 1
            raise
        finally:
            self.in_flight = max(self.in_flight - 1, 0)

    async def _answer(self, request, body):
        answer = self.script.popleft() if self.script else self.always
        answer = answer(body) if callable(answer) else answer
        await asyncio.sleep(3600 if answer is HANG else self.delay)
        if answer is DROP:
            request.transport.abort()
            return web.Response()
        if answer is None:
            text, language = text_of(body)
            answer = self.known.get(text) or await asyncio.to_thread(
                self._translate, text, language
            )
        return completion(answer) if isinstance(answer, str) else answer


@contextmanager
def standing_in(translate=lambda text, language: text):
    own, loop = StandIn(translate), asyncio.new_event_loop()
    application = web.Application()
    application.router.add_post("/{path:.*}", own.handle)
    runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
    listening = socket.create_server(("127.0.0.1", 0))
    own.url = f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listening).start(), loop).result()
        yield own
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def nobody():
    """The address of a port that is ours, and that nothing listens on."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
