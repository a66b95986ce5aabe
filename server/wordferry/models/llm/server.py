"""Calls an OpenAI-compatible server, and tries again where the protocol says so.

No error or log has its address's query or its key, and the log has nothing that it answered.
"""

import asyncio
import logging
import os
import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from wordferry.base.errors import (
    LlmHungError,
    LlmRefusedError,
    LlmUnavailableError,
    SetupError,
    quoted,
)
from wordferry.models.llm.messages import Question, Reply

logger = logging.getLogger(__name__)

KEY_VARIABLE = "WORDFERRY_LLM_KEY"
_RETRIES, _FIRST_PAUSE = 3, 0.25  # seconds, which double
_MOST_BYTES = 1 << 20  # of an answer
_REFUSALS = (400, 413, 422)  # of this request alone
_PASSING = (408, 409, 429)  # as is every 5xx
_CUT_OFF = ("length", "content_filter", "abort", "error", "tool_calls")
_ADVICE = {
    **dict.fromkeys((401, 403), f" Check ${KEY_VARIABLE}."),
    404: " Check the model's name, and the path in --llm-url.",
    **dict.fromkeys((301, 302, 303, 307, 308), " No redirect is followed, so check --llm-url."),
}


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class LlmServer:
    """For one model, on one event loop. `timeout` bounds each request, in seconds."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._url, self._model, self._timeout = URL(url), model, timeout
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SetupError(f"${KEY_VARIABLE} has a character that no HTTP header can hold.")
        self._session: aiohttp.ClientSession | None = None
        self._plainness = 0  # the first form of a request that the server is known to take
        self._logged = ""  # the failure that is going on

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def complete(self, question: Question, deadline: float) -> Reply:
        try:
            reply = await self._in_any_form(question, deadline)
        except LlmUnavailableError as error:
            self._log(str(error))
            raise
        except LlmRefusedError:
            self._log(f"The server of llm:{self._model} refuses a request as invalid.")
            raise
        if self._logged:
            logger.info("llm:%s answers again.", self._model)
        self._logged = ""
        return reply

    def _log(self, failure: str) -> None:
        if failure != self._logged:
            logger.warning("%s", failure)
        self._logged = failure

    async def _in_any_form(self, question: Question, deadline: float) -> Reply:
        """Some servers refuse a field that they do not know, and some models a temperature."""
        bare = {"model": self._model} | question.body
        usual = {"temperature": 0, "max_tokens": question.longest} | bare
        bodies = [question.extensions | usual, usual, bare]
        refusals = []
        for plainness in range(self._plainness, len(bodies)):
            try:
                reply = await self._with_retries(bodies[plainness], deadline)
            except LlmRefusedError as error:
                refusals.append(error)
                continue
            if self._names_a_field(refusals, bodies[0].keys() - bodies[plainness].keys()):
                self._plainness = plainness
            return reply
        raise refusals[-1]

    @staticmethod
    def _names_a_field(refusals: list[LlmRefusedError], left_out: set[str]) -> bool:
        """If not, the cause may have been this one text, and the next is asked for as usual."""
        said = " ".join(map(str, refusals))
        return any(name in said for name in left_out) and "context" not in said

    async def _with_retries(self, body: dict[str, Any], deadline: float) -> Reply:
        tries = 0
        while True:
            pause = _FIRST_PAUSE * 2**tries * random.uniform(0.75, 1)
            try:
                response, data = await self._post(body)
            except TimeoutError:
                problem = f"gave no answer in {self._timeout:g} s."
                raise LlmHungError(self._model, problem) from None
            except aiohttp.ClientSSLError:
                raise LlmUnavailableError(self._model, "failed the check of TLS.") from None
            except aiohttp.ClientError:  # a connection that was kept open may have been closed
                problem, most = "cannot be reached, or broke off its answer.", 1
            else:
                if (status := response.status) == HTTPStatus.OK:
                    return self._reply(data)
                if status in _REFUSALS:
                    raise LlmRefusedError(self._model, status, self._explanation(data))
                problem = f"answered with HTTP {status}.{_ADVICE.get(status, '')}"
                most = _RETRIES * (status in _PASSING or status >= 500)
                pause = max(pause, _asked_pause(response.headers.get("Retry-After", "")))
            if tries >= most or pause > min(self._timeout, deadline - time.monotonic()):
                raise LlmUnavailableError(self._model, problem)
            await asyncio.sleep(pause)
            tries += 1

    async def _post(self, body: dict[str, Any]) -> tuple[aiohttp.ClientResponse, bytes]:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=aiohttp.ClientTimeout(total=self._timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        path = (self._url.path.rstrip("/") or "/v1") + "/chat" * ("messages" in body)
        url = self._url.with_path(f"{path}/completions", keep_query=True)
        async with self._session.post(url, json=body, allow_redirects=False) as response:
            try:
                await response.content.readexactly(_MOST_BYTES)
            except asyncio.IncompleteReadError as short:
                return response, short.partial
        raise LlmUnavailableError(self._model, f"sent more than {_MOST_BYTES:,} bytes.")

    def _reply(self, data: bytes) -> Reply:
        try:
            completion = msgspec.json.decode(data, type=_Completion)
        except (msgspec.DecodeError, UnicodeError):
            problem = "does not answer as OpenAI's API does. Check --llm-url."
            raise LlmUnavailableError(self._model, problem) from None
        choice, usage = next(iter(completion.choices), _Choice()), completion.usage or _Usage()
        text = (choice.message.content if choice.message else choice.text) or ""
        counts = (max(0, min(n or 0, _MOST_BYTES)) for n in msgspec.structs.astuple(usage))
        return Reply(text, choice.finish_reason not in _CUT_OFF, *counts)

    def _explanation(self, data: bytes) -> str:
        said = data.decode(errors="replace")
        return quoted(said.replace(self._key, "…") if self._key else said, 300)


def _asked_pause(header: str) -> float:
    """Retry-After has seconds or a date."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0.0
