"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

import grpc
from google.protobuf.message import Message

from wordferry.v1 import alignment_pb2, model_pb2
from wordferry.v1 import translation_pb2 as pb
from wordferry_client import _alignment, _messages
from wordferry_client._alignment import AlignOptions, Side
from wordferry_client._connection import DEFAULT_ADDRESS, connect, headers
from wordferry_client._errors import ServerError, translating_errors
from wordferry_client._messages import TranslateOptions
from wordferry_client._replicas import Replicas, RetryPolicy
from wordferry_client._tls import Tls


class AsyncClient:
    """The methods of Client, as coroutines. Cancelling a task cancels its call.

    Create it inside the event loop that will use it.
    """

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        tls: Tls | None = None,
        retries: int | RetryPolicy = 3,
        metadata: Mapping[str, str] | None = None,
        channel_options: Mapping[str, int | str] | None = None,
    ) -> None:
        self._replicas = Replicas(connect(grpc.aio, address, tls, channel_options), retries)
        self._headers = headers(metadata)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the calls in flight and closes the connections."""
        self._replicas.closed = True
        for connection in self._replicas.connections:
            await connection.channel.close()

    async def translate(
        self,
        text: str,
        *,
        to: str,
        prefix: str = "",
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> pb.Translation:
        """Translates one text. The translation starts with `prefix`."""
        request = _messages.single_request(pb.TranslateRequest, text, to, prefix, options)
        response: pb.TranslateResponse = await self._call("Translate", request, timeout)
        return response.translation

    async def translate_batch(
        self,
        texts: Iterable[str],
        *,
        to: str,
        prefixes: Iterable[str] | None = None,
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> list[pb.Translation | ServerError]:
        """Translates many texts, in order. One that fails has its error in its place."""
        request = _messages.batch_request(texts, to, prefixes, options)
        return _messages.translations(await self._call("BatchTranslate", request, timeout))

    async def translate_stream(
        self,
        text: str,
        *,
        to: str,
        prefix: str = "",
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> AsyncGenerator[pb.StreamTranslateResponse, None]:
        """Yields messages whose `piece`s join to the text; the last also has the `translation`.

        Closing the generator cancels the call.
        """
        request = _messages.single_request(pb.StreamTranslateRequest, text, to, prefix, options)
        tries, begun = self._replicas.begin(timeout), False
        while True:
            start = tries.connection.methods["StreamTranslate"]
            call = start(request, timeout=tries.timeout, metadata=self._headers)
            try:
                with translating_errors(tries.connection.address):
                    async for message in call:
                        begun = True
                        tries.answered()
                        yield message
                return
            except ServerError as error:
                if begun:
                    raise
                await asyncio.sleep(tries.pause_after(error))
            finally:
                call.cancel()

    async def score(
        self,
        text: str,
        translation: str,
        *,
        to: str,
        source_language: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> pb.PairScore:
        """The log-probability of a given translation of `text`, token by token."""
        pairs = [(text, translation)]
        results = await self.score_batch(
            pairs, to=to, source_language=source_language, model=model, timeout=timeout
        )
        return _messages.only(results)

    async def score_batch(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        to: str,
        source_language: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> list[pb.PairScore | ServerError]:
        """Scores (text, translation) pairs, in order. One that fails has its error in its place."""
        request = _messages.score_request(pairs, to, source_language, model)
        return _messages.scores(await self._call("Score", request, timeout))

    async def align(
        self,
        source: Side,
        target: Side,
        *,
        to: str | None = None,
        source_language: str | None = None,
        timeout: float | None = None,
        **options: Unpack[AlignOptions],
    ) -> alignment_pb2.Alignment:
        """Links the words of a sentence and its translation, each a text or a list of words."""
        results = await self.align_batch(
            [(source, target)], to=to, source_language=source_language, timeout=timeout, **options
        )
        return _messages.only(results)

    async def align_batch(
        self,
        pairs: Iterable[tuple[Side, Side]],
        *,
        to: str | None = None,
        source_language: str | None = None,
        timeout: float | None = None,
        **options: Unpack[AlignOptions],
    ) -> list[alignment_pb2.Alignment | ServerError]:
        """Aligns (source, target) pairs, in order. One that fails has its error in its place."""
        request = _alignment.request(pairs, to, source_language, options)
        return _alignment.alignments(await self._call("Align", request, timeout))

    async def list_models(self, *, timeout: float | None = None) -> list[model_pb2.Model]:
        """The loaded models, in the order in which routing tries them."""
        response = await self._call("ListModels", model_pb2.ListModelsRequest(), timeout)
        return list(response.models)

    async def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        tries = self._replicas.begin(timeout)
        while True:
            try:
                with translating_errors(tries.connection.address):
                    send = tries.connection.methods[method]
                    response = await send(request, timeout=tries.timeout, metadata=self._headers)
                tries.answered()
                return response
            except ServerError as error:
                await asyncio.sleep(tries.pause_after(error))
