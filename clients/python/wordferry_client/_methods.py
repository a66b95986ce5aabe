"""The methods of the clients and of the library, each written once for blocking and asyncio use."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack
from uuid import uuid4

from google.protobuf.message import Message

from wordferry.v1 import tm_pb2
from wordferry.v1 import translation_pb2 as pb
from wordferry.v1.alignment_pb2 import Alignment
from wordferry.v1.model_pb2 import ListModelsRequest, Model
from wordferry_client import _alignment, _files, _messages, _tms
from wordferry_client._alignment import AlignOptions, Side
from wordferry_client._errors import ServerError, from_item
from wordferry_client._files import File, FileOptions
from wordferry_client._messages import TextFormat, TranslateOptions
from wordferry_client._tms import Memory, Pair

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# The protocol's method, its request, the timeout, and what to make of the response.
_Call = tuple[str, Message, float | None, Callable[[Any], _Result]]
_Method = Callable[Concatenate[Any, _Arguments], _Result]
Stream = Generator[Any, None, None]
AsyncStream = AsyncGenerator[Any, None]
_Pieces = Generator[pb.StreamTranslateResponse, None, None]
_AsyncPieces = AsyncGenerator[pb.StreamTranslateResponse, None]
_Shares = Generator[pb.StreamTranslateFileResponse, None, None]
_AsyncShares = AsyncGenerator[pb.StreamTranslateFileResponse, None]


class _Calls:
    """Says what each method sends."""

    def translate(
        self,
        text: str,
        *,
        to: str,
        prefix: str = "",
        context: str = "",
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> _Call[pb.Translation]:
        """Translates one text. The translation starts with `prefix`, and `context` is its key."""
        request = pb.TranslateRequest(
            text=text, target_prefix=prefix, context=context, **_messages.fields(to, options)
        )
        return "Translate", request, timeout, lambda response: response.translation

    def translate_batch(
        self,
        texts: Iterable[str],
        *,
        to: str,
        prefixes: Iterable[str] | None = None,
        contexts: Iterable[str] | None = None,
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> _Call[list[pb.Translation | ServerError]]:
        """Translates many texts, in order. One that fails has its error in its place."""
        request = _messages.batch_request(texts, to, prefixes, contexts, options)
        return "BatchTranslate", request, timeout, _items("translation")

    def translate_stream(
        self: Any,
        text: str,
        *,
        to: str,
        prefix: str = "",
        context: str = "",
        timeout: float | None = None,
        **options: Unpack[TranslateOptions],
    ) -> Any:
        """Yields messages whose `piece`s join to the text; the last also has the `translation`.

        Closing the generator cancels the call.
        """
        fields = _messages.fields(to, options)
        return self._stream(
            "StreamTranslate",
            pb.StreamTranslateRequest(text=text, target_prefix=prefix, context=context, **fields),
            timeout,
        )

    def translate_file(
        self, file: File, *, to: str, timeout: float | None = None, **options: Unpack[FileOptions]
    ) -> _Call[pb.TranslatedFile]:
        """Translates a path's file, or bytes. The result's `content` is the new file."""
        request = pb.TranslateFileRequest(**_files.fields(file, to, options))
        return "TranslateFile", request, timeout, lambda response: response.file

    def translate_file_stream(
        self: Any,
        file: File,
        *,
        to: str,
        timeout: float | None = None,
        **options: Unpack[FileOptions],
    ) -> Any:
        """Yields messages with the `progress`; the last also has the `file`."""
        request = pb.StreamTranslateFileRequest(**_files.fields(file, to, options))
        return self._stream("StreamTranslateFile", request, timeout)

    def score(
        self,
        text: str,
        translation: str,
        *,
        to: str,
        source_language: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> _Call[pb.PairScore]:
        """The log-probability of a given translation of `text`, token by token."""
        request = _messages.score_request([(text, translation)], to, source_language, model)
        return "Score", request, timeout, _only("score")

    def score_batch(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        to: str,
        source_language: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> _Call[list[pb.PairScore | ServerError]]:
        """Scores (text, translation) pairs, in order. One that fails has its error in its place."""
        request = _messages.score_request(pairs, to, source_language, model)
        return "Score", request, timeout, _items("score")

    def judge_batch(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        model: str | None = None,
        timeout: float | None = None,
    ) -> _Call[list[pb.PairScore | ServerError]]:
        """Each (text, translation) pair's `quality`, as a multilingual encoder judges it."""
        return "Score", _messages.judge_request(pairs, model), timeout, _items("score")

    def detect(
        self, text: str, *, format: TextFormat | None = None, timeout: float | None = None
    ) -> _Call[pb.Detection]:
        """The language of a text, which is empty if it has no words."""
        return "Detect", _messages.detect_request([text], format), timeout, _only("detection")

    def detect_batch(
        self,
        texts: Iterable[str],
        *,
        format: TextFormat | None = None,
        timeout: float | None = None,
    ) -> _Call[list[pb.Detection | ServerError]]:
        """The language of each text, in order. One that fails has its error in its place."""
        return "Detect", _messages.detect_request(texts, format), timeout, _items("detection")

    def align(
        self,
        source: Side,
        target: Side,
        *,
        to: str | None = None,
        source_language: str | None = None,
        timeout: float | None = None,
        **options: Unpack[AlignOptions],
    ) -> _Call[Alignment]:
        """Links the words of a sentence and its translation, each a text or a list of words."""
        request = _alignment.request([(source, target)], to, source_language, options)
        return "Align", request, timeout, _only("alignment")

    def align_batch(
        self,
        pairs: Iterable[tuple[Side, Side]],
        *,
        to: str | None = None,
        source_language: str | None = None,
        timeout: float | None = None,
        **options: Unpack[AlignOptions],
    ) -> _Call[list[Alignment | ServerError]]:
        """Aligns (source, target) pairs, in order. One that fails has its error in its place."""
        request = _alignment.request(pairs, to, source_language, options)
        return "Align", request, timeout, _items("alignment")

    def list_models(self, *, timeout: float | None = None) -> _Call[list[Model]]:
        """The models on offer, in the order in which routing tries them."""
        return "ListModels", ListModelsRequest(), timeout, lambda response: [*response.models]

    def update_tm(
        self,
        name: str,
        add: Memory | None = None,
        *,
        remove: Iterable[str | Pair] = (),
        source_language: str | None = None,
        to: str | None = None,
        timeout: float | None = None,
    ) -> _Call[tm_pb2.Tm]:
        """Changes a stored memory, or makes it. `add` is as `tm`, and replaces older translations.

        A source in `remove` loses all its translations, and a pair only that one.
        """
        if isinstance(remove, str):
            raise TypeError("remove takes a list of sources or pairs.")
        files, pairs = _tms.files_and_pairs(add)
        request = tm_pb2.UpdateTmRequest(
            id=name,
            source_language=source_language or "",
            target_language=to or "",
            add=pairs,
            files=files,
            remove=map(_tms.pair, remove),
            write_id=uuid4().hex,
        )
        return "UpdateTm", request, timeout, lambda response: response.tm

    def list_tms(self, *, timeout: float | None = None) -> _Call[list[tm_pb2.Tm]]:
        """The caller's stored memories, by name."""
        return "ListTms", tm_pb2.ListTmsRequest(), timeout, lambda response: [*response.tms]

    def export_tm(self, name: str, *, timeout: float | None = None) -> _Call[bytes]:
        """All of a stored memory, as TMX."""
        request = tm_pb2.ExportTmRequest(id=name)
        return "ExportTm", request, timeout, lambda response: response.content

    def delete_tm(self, name: str, *, timeout: float | None = None) -> _Call[None]:
        """It is no error if there is none."""
        request = tm_pb2.DeleteTmRequest(id=name, write_id=uuid4().hex)
        return "DeleteTm", request, timeout, lambda response: None


def _items(field: str) -> Callable[[Any], list[Any]]:
    return lambda response: [
        from_item(item.error) if item.HasField("error") else getattr(item, field)
        for item in response.results
    ]


def _only(field: str) -> Callable[[Any], Any]:
    def read(response: Any) -> Any:
        [result] = _items(field)(response)
        if isinstance(result, ServerError):
            raise result
        return result

    return read


def _blocking(plan: _Method[_Arguments, _Call[_Result]]) -> _Method[_Arguments, _Result]:
    @wraps(plan)
    def method(self: Any, /, *args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        name, request, timeout, read = plan(self, *args, **keywords)
        return read(self._call(name, request, timeout))

    return method


def _awaited(
    plan: _Method[_Arguments, _Call[_Result]],
) -> _Method[_Arguments, Coroutine[Any, Any, _Result]]:
    @wraps(plan)
    async def method(
        self: Any, /, *args: _Arguments.args, **keywords: _Arguments.kwargs
    ) -> _Result:
        name, request, timeout, read = plan(self, *args, **keywords)
        return read(await self._call(name, request, timeout))

    return method


def _giving(_: type[_Result], method: _Method[_Arguments, Any]) -> _Method[_Arguments, _Result]:
    """Only tells a type checker what the method returns."""
    return method


class Methods(ABC):
    translate = _blocking(_Calls.translate)
    translate_batch = _blocking(_Calls.translate_batch)
    translate_stream = _giving(_Pieces, _Calls.translate_stream)  # type: ignore[type-abstract]
    translate_file = _blocking(_Calls.translate_file)
    translate_file_stream = _giving(_Shares, _Calls.translate_file_stream)  # type: ignore[type-abstract]
    score = _blocking(_Calls.score)
    score_batch = _blocking(_Calls.score_batch)
    judge_batch = _blocking(_Calls.judge_batch)
    detect = _blocking(_Calls.detect)
    detect_batch = _blocking(_Calls.detect_batch)
    align = _blocking(_Calls.align)
    align_batch = _blocking(_Calls.align_batch)
    list_models = _blocking(_Calls.list_models)
    update_tm = _blocking(_Calls.update_tm)
    list_tms = _blocking(_Calls.list_tms)
    export_tm = _blocking(_Calls.export_tm)
    delete_tm = _blocking(_Calls.delete_tm)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...
    @abstractmethod
    def _call(self, method: str, request: Message, timeout: float | None) -> Any: ...
    @abstractmethod
    def _stream(self, method: str, request: Message, timeout: float | None) -> Stream: ...


class AsyncMethods(ABC):
    translate = _awaited(_Calls.translate)
    translate_batch = _awaited(_Calls.translate_batch)
    translate_stream = _giving(_AsyncPieces, _Calls.translate_stream)  # type: ignore[type-abstract]
    translate_file = _awaited(_Calls.translate_file)
    translate_file_stream = _giving(_AsyncShares, _Calls.translate_file_stream)  # type: ignore[type-abstract]
    score = _awaited(_Calls.score)
    score_batch = _awaited(_Calls.score_batch)
    judge_batch = _awaited(_Calls.judge_batch)
    detect = _awaited(_Calls.detect)
    detect_batch = _awaited(_Calls.detect_batch)
    align = _awaited(_Calls.align)
    align_batch = _awaited(_Calls.align_batch)
    list_models = _awaited(_Calls.list_models)
    update_tm = _awaited(_Calls.update_tm)
    list_tms = _awaited(_Calls.list_tms)
    export_tm = _awaited(_Calls.export_tm)
    delete_tm = _awaited(_Calls.delete_tm)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @abstractmethod
    async def close(self) -> None: ...
    @abstractmethod
    async def _call(self, method: str, request: Message, timeout: float | None) -> Any: ...
    @abstractmethod
    def _stream(self, method: str, request: Message, timeout: float | None) -> AsyncStream: ...
