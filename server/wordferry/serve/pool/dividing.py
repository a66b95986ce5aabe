"""Cuts a batch into requests of their own, and picks a stream up where a dead worker left it.

The responses to a batch's parts need no reading: their bytes in a row are the whole response.
"""

from bisect import bisect_left
from io import StringIO
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from wordferry.base.errors import EngineDownError
from wordferry.base.threads import MAX_BATCH_ITEMS, in_batches
from wordferry.serve.pool.link import Take
from wordferry.serve.protocol.handlers import Write
from wordferry.v1 import translation_pb2 as pb
from wordferry.v1.alignment_pb2 import AlignRequest

BATCHES = {"BatchTranslate": "items", "Score": "pairs", "Align": "pairs", "Detect": "texts"}
ITEM_COST = 30  # characters that an item is worth by itself
_MOST_BYTES = 1 << 20  # of a part of the library's batch, which bounds its memory
_LEAST_PART = 400  # characters; a smaller part is done before a second worker has begun


class Part(NamedTuple):
    data: bytes
    items: int
    cost: int
    helpers: int  # more than one, if an item is several workers' share


def divided(request: Any, field: str, workers: int) -> list[Part]:
    """In order, and of about equal size."""
    options = (
        request.options
        if isinstance(request, AlignRequest)
        else getattr(request, "alignment", None)
    )
    if options and (options.soft_matrix or options.HasField("threshold")):
        return []  # a limit is on the size of the whole answer
    items = [*getattr(request, field)]
    before = [*accumulate((_size(item) + ITEM_COST for item in items), initial=0)]
    if (count := min(workers, before[-1] // _LEAST_PART)) < 2:
        return []
    cuts = {bisect_left(before, before[-1] * part // count) for part in range(count + 1)}
    (rest := type(request)()).CopyFrom(request)
    rest.ClearField(field)
    header, parts = rest.SerializeToString(), []
    for start, end in pairwise(sorted(cuts)):
        data = header + type(request)(**{field: items[start:end]}).SerializeToString()
        cost = before[end] - before[start]
        parts.append(Part(data, end - start, cost, max(1, round(workers * cost / before[-1]))))
    return parts


def within_limits(method: str, request: Any) -> list[Any]:
    """A batch of any length, as requests that a server would take."""
    items = getattr(request, field := BATCHES[method]) if method in BATCHES else []
    if len(items) <= MAX_BATCH_ITEMS and (len(items) < 2 or request.ByteSize() <= _MOST_BYTES):
        return [request]
    rest = {name.name: value for name, value in request.ListFields()}
    parts = in_batches(items, _size, _MOST_BYTES)
    return [type(request)(**rest | {field: part}) for part in parts]


def _size(item: Any) -> int:
    return len(item) if isinstance(item, str) else int(item.ByteSize())


class _Resumed:
    """Another worker writes the same text again, so what the caller has had is left out.

    On a GPU the text may differ with the batch. Then the stream fails rather than mix the two.
    """

    def __init__(self, write: Write) -> None:
        self._write, self._sent, self._progress = write, StringIO(newline=""), 0.0

    async def piece(self, numbered: tuple[int, bytes]) -> None:
        message, number = pb.StreamTranslateResponse.FromString(numbered[1]), numbered[0]
        if not number:
            self._sent.seek(0)
        had = self._sent.read(len(message.piece))
        ends_early = message.HasField("translation") and self._sent.read(1)
        if ends_early or not message.piece.startswith(had):
            raise EngineDownError()
        self._sent.write(fresh := message.piece[len(had) :])
        message.piece = fresh
        if fresh or message.HasField("translation"):
            await self._write(message)

    async def progress(self, numbered: tuple[int, bytes]) -> None:
        message = pb.StreamTranslateFileResponse.FromString(numbered[1])
        if message.progress > self._progress or message.HasField("file"):
            self._progress = message.progress
            await self._write(message)


def resumed(method: str, write: Write) -> Take | None:
    """What takes a stream's messages, each after its number in its worker's stream."""
    if method == "StreamTranslate":
        return _Resumed(write).piece
    return _Resumed(write).progress if method == "StreamTranslateFile" else None
