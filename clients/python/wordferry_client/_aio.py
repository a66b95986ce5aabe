"""The asyncio client."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Self, Unpack

import grpc

from wordferry.v1 import (
    alignment_pb2,
    alignment_pb2_grpc,
    model_pb2,
    model_pb2_grpc,
    translation_pb2_grpc,
)
from wordferry.v1 import translation_pb2 as pb
from wordferry_client import _alignment, _messages
from wordferry_client._alignment import AlignOptions, Side
from wordferry_client._errors import ServerError, translating_errors
from wordferry_client._messages import TranslateOptions


class AsyncClient:
    """The methods of Client, as coroutines. Cancelling a task cancels its call.

    Create it inside the event loop that will use it.
    """

    def __init__(
        self,
        address: str = _messages.DEFAULT_ADDRESS,
        *,
        channel_options: Mapping[str, int | str] | None = None,
    ) -> None:
        self._address = address
        options = {**_messages.CHANNEL_OPTIONS, **(channel_options or {})}
        self._channel = grpc.aio.insecure_channel(address, list(options.items()))
        self._translation = translation_pb2_grpc.TranslationServiceStub(self._channel)
        self._alignment = alignment_pb2_grpc.AlignmentServiceStub(self._channel)
        self._models = model_pb2_grpc.ModelServiceStub(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels the calls in flight and closes the connection."""
        await self._channel.close()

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
        with translating_errors(self._address):
            return (await self._translation.Translate(request, timeout=timeout)).translation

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
        with translating_errors(self._address):
            response = await self._translation.BatchTranslate(request, timeout=timeout)
        return _messages.translations(response)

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
        call = self._translation.StreamTranslate(request, timeout=timeout)
        try:
            with translating_errors(self._address):
                async for message in call:
                    yield message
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
        with translating_errors(self._address):
            return _messages.scores(await self._translation.Score(request, timeout=timeout))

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
        with translating_errors(self._address):
            return _alignment.alignments(await self._alignment.Align(request, timeout=timeout))

    async def list_models(self, *, timeout: float | None = None) -> list[model_pb2.Model]:
        """The loaded models, in the order in which routing tries them."""
        with translating_errors(self._address):
            response = await self._models.ListModels(model_pb2.ListModelsRequest(), timeout=timeout)
        return list(response.models)
