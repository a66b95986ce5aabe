"""Translates the cells of a column. Each gets a result of its own, and a repeat costs nothing."""

import hashlib
import logging
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from wordferry.base.errors import MemoryTooSmallError, ModelUnavailableError, RateLimitedError
from wordferry.base.recent import Recent
from wordferry.base.threads import in_batches
from wordferry.projects.answers import too_long, unless_refused
from wordferry.projects.lines import room_for_text
from wordferry.v1.common_pb2 import WarningCode
from wordferry_client import ServerError, TranslateOptions, Translation
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_CACHE_BYTES = 32_000_000
_ENTRY_BYTES = 330  # a key, a Cell, its score and their place in the cache
_REQUEST_BYTES = 1 << 18  # of several texts; one may be longer
_PAUSES = (1, 2, 4, 8, 15, 30, 30, 30)  # seconds before each new try, while a server is away
_OF_ONE_MODEL = (ModelUnavailableError.reason, MemoryTooSmallError.reason)
_OF_THE_TEXT = ("INVALID_ARGUMENT", "NOT_FOUND")


class Cell(NamedTuple):
    """All of it is None for a null. One that failed has only its error."""

    text: str | None = None
    quality: float | None = None  # of its least sure sentence
    warnings: str | None = None
    language: str | None = None
    error: str | None = None
    settled: bool = True  # False if the error may pass, so that another run should try again


class Cells:
    """Any thread may use it. A bad option raises at once, and later only a server that is gone."""

    def __init__(
        self, client: Methods, target: str, options: TranslateOptions, detect: bool
    ) -> None:
        """`detect` finds each text's language even where the model does not depend on it."""
        self._client, self._target, self._options = client, target, options
        self._room = room_for_text(options)
        self._known = Recent[bytes, Cell](_CACHE_BYTES, _bytes_of)
        self._running: dict[bytes, Future[dict[bytes, Cell]]] = {}
        self._lock = threading.Lock()
        self.route = client.translate("", to=target, **options)
        self.detects = detect and bool(self.route.source_language)
        self.models: dict[str, str] = {}  # the digest of each that has written a cell
        self.characters = 0  # that were sent and answered
        self.abandoned = threading.Event()

    def translate(self, values: Sequence[object]) -> list[Cell]:
        keys = [*map(_key, values)]
        found: dict[bytes, Cell] = {}
        fresh: dict[bytes, str] = {}
        awaited: set[Future[dict[bytes, Cell]]] = set()
        own: Future[dict[bytes, Cell]] = Future()
        with self._lock:
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, Cell):
                    continue
                if cell := self._known.get(key):
                    found[key] = cell
                elif (call := self._running.setdefault(key, own)) is own:
                    fresh[key] = str(value)
                else:
                    awaited.add(call)
        self._finish(fresh, own)
        for call in (own, *awaited):
            found |= call.result()
        return [key if isinstance(key, Cell) else found[key] for key in keys]

    def _finish(self, texts: dict[bytes, str], call: Future[dict[bytes, Cell]]) -> None:
        cells: dict[bytes, Cell] = {}
        try:
            parts = in_batches(texts.values(), lambda text: len(text.encode()) + 8, _REQUEST_BYTES)
            results = (each for part in parts for each in self._sent(part))
            cells = dict(zip(texts, map(self._cell, results), strict=True))
            call.set_result(cells)
        except BaseException as error:
            call.set_exception(error)
        with self._lock:
            self.characters += sum(len(texts[key]) for key in cells)
            for key in texts:
                del self._running[key]
                if key in cells and cells[key].settled:
                    self._known.put(key, cells[key])

    def _sent(self, texts: list[str]) -> list[Translation | ServerError]:
        refusal = too_long(f"more than {self._room:,} bytes", "Divide it among several rows.")
        return unless_refused(texts, lambda t: len(t.encode()) <= self._room, self._tried, refusal)

    def _tried(self, texts: list[str]) -> list[Translation | ServerError]:
        for pause in _PAUSES:
            try:
                return self._answered(texts)
            except ServerError as error:
                if not _is_outage(error):
                    raise
                logger.warning("%s Trying again in %d s.", f"{error}".rstrip(".") + ".", pause)
                if self.abandoned.wait(pause):
                    raise
        return self._answered(texts)

    def _answered(self, texts: list[str]) -> list[Translation | ServerError]:
        try:
            results = self._client.translate_batch(texts, to=self._target, **self._options)
        except ServerError as error:
            if error.reason == "BATCH_TOO_LARGE":  # for this server's queue
                half = len(texts) // 2
                return self._tried(texts[:half]) + self._tried(texts[half:]) if half else [error]
            if error.reason in _OF_ONE_MODEL and not self.route.source_language:
                return [error] * len(texts)  # as among rows that are in other languages
            raise
        for result in results:
            if isinstance(result, ServerError) and _is_outage(result):
                raise result
        if self.detects:
            found = self._client.detect_batch(texts, format=self._options.get("format"))
            for result, own in zip(results, found, strict=True):
                if isinstance(result, Translation):
                    result.source_language = "" if isinstance(own, ServerError) else own.language
        return results

    def _cell(self, result: Translation | ServerError) -> Cell:
        if isinstance(result, ServerError):
            error = f"{result.reason or result.code.name}: {result}"
            return Cell(error=error, settled=result.code.name in _OF_THE_TEXT)
        for model in (result.model, result.pivot.model):
            if model.name:
                self.models[model.name] = model.digest
        quality = min((round(each.quality, 4) for each in result.sentences), default=None)
        warnings = " ".join(
            f"{WarningCode.Name(each.code).removeprefix('WARNING_CODE_')}: {each.message}"
            for each in result.warnings
        )
        language = sys.intern(result.source_language)
        return Cell(result.text, quality, warnings or None, language or None)


def _key(value: object) -> bytes | Cell:
    """Or at once the result, for a value that needs no model."""
    if value is None:
        return Cell()
    if isinstance(value, bytes):
        return Cell(error="NOT_TEXT: The cell holds bytes that are not UTF-8 text.")
    if not isinstance(value, str):
        return Cell(error=f"NOT_TEXT: The cell holds {type(value).__name__}, and not text.")
    if not value.strip():
        return Cell(str(value))
    try:
        return hashlib.blake2b(value.encode(), digest_size=16).digest()
    except UnicodeEncodeError:
        return Cell(error="NOT_TEXT: The cell has half of a character, a lone surrogate.")


def _is_outage(error: ServerError) -> bool:
    away = error.code.name in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
    return (away or error.reason == RateLimitedError.reason) and error.reason not in _OF_ONE_MODEL


def _bytes_of(cell: Cell) -> int:
    return _ENTRY_BYTES + sum(map(sys.getsizeof, (cell.text, cell.warnings, cell.error)))
