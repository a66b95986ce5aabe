"""Reads a request's fields, from JSON, a form or the query, within limits of size and time."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import parse_qs

import msgspec
from aiohttp import BodyPartReader, web
from aiohttp.http_exceptions import HttpProcessingError

from wordferry.base.errors import (
    BodyTooLargeError,
    InputError,
    InvalidFieldError,
    SlowSenderError,
    quoted,
)
from wordferry.base.limits import MAX_FILE_BYTES, MAX_REQUEST_BYTES
from wordferry.base.threads import MAX_BATCH_ITEMS, compute
from wordferry.serve.http.uploads import Upload, Uploads

MAX_BODY_BYTES = MAX_REQUEST_BYTES
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + (1 << 16)
# A body gets the first, and earns it back as it arrives. It cannot save up for a longer silence.
_GRACE_SECONDS, _BYTES_A_SECOND = 20.0, 1 << 17
_MOST_FIELDS, _MOST_PARTS = 2 * MAX_BATCH_ITEMS, 64
_MALFORMED = (
    ValueError,
    RecursionError,
    AssertionError,
    HttpProcessingError,
    web.RequestPayloadError,
)
_TRUTH = {"1": True, "true": True, "0": False, "false": False}


@dataclass(slots=True)
class Body:
    """A form's field is a list only if it is repeated."""

    fields: dict[str, Any] = field(default_factory=dict)
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # each with its name
    size: int = 0

    def text(self, name: str, choices: Sequence[str] = (), required: bool = False) -> str:
        """Empty if it is missing."""
        value = self.fields.get(name)
        if isinstance(value, list | dict):
            raise InvalidFieldError(name, "must be one value.")
        text = (
            "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        )
        if required and not text:
            raise InvalidFieldError(name, "is required.")
        if text and choices and text not in choices:
            raise InvalidFieldError(name, f"is {quoted(text)}; it must be {', '.join(choices)}.")
        return text

    def texts(self, name: str) -> list[str]:
        value = self.fields.get(name)
        values = value if isinstance(value, list) else [] if value is None else [value]
        if not all(isinstance(each, str) for each in values):
            raise InvalidFieldError(name, "must be a string or a list of strings.")
        return values

    def names(self, name: str) -> list[str]:
        """A list, whose items may also be separated by commas."""
        parts = (part.strip() for each in self.texts(name) for part in each.split(","))
        return [part for part in parts if part]

    def number(self, name: str, default: int, least: int, most: int) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and least <= int(text[:12]) <= most):
            raise InvalidFieldError(name, f"is {quoted(text)}; it must be from {least} to {most}.")
        return int(text)

    def flag(self, name: str, default: bool) -> bool:
        return _TRUTH.get(self.text(name, [*_TRUTH]), default)

    def file(self, name: str) -> tuple[str, bytes]:
        if name not in self.files:
            raise InvalidFieldError(name, "is required, as a file in a multipart form.")
        return self.files[name]


class BodyReader:
    def __init__(self, body: Body, most_bytes: int, uploads: Uploads, upload: Upload) -> None:
        self._body, self._most, self._uploads, self._upload = body, most_bytes, uploads, upload

    async def read(self, request: web.Request, on_field: Callable[[], None]) -> None:
        """`on_field` is called after the query, and after each field of a multipart form."""
        body, upload = self._body, self._upload
        try:
            body.fields = _form(request.rel_url.raw_query_string)
            on_field()
            if (request.content_length or 0) > self._most:
                raise BodyTooLargeError(self._most)
            async with asyncio.timeout(_GRACE_SECONDS) as upload.patience:
                if request.content_type == "multipart/form-data":
                    return await self._parts(request, on_field)
                data = b"".join([self._count(chunk) async for chunk in request.content.iter_any()])
            upload.patience = None
            body.fields |= await compute(
                partial(_parsed, data, request.content_type), len(data) // 16
            )
        except TimeoutError:
            raise SlowSenderError() from None
        except UnicodeError:
            raise InputError("The request has text that is not UTF-8.") from None
        except _MALFORMED as error:
            problem = quoted(str(error), 100)
            raise InputError(f"The request's body cannot be read: {problem}.") from None
        finally:
            upload.patience = None

    def _count(self, chunk: bytes) -> bytes:
        self._body.size += len(chunk)
        if self._body.size > self._most:
            raise BodyTooLargeError(self._most)
        self._uploads.add(upload := self._upload, len(chunk))
        if (patience := upload.patience) and not patience.expired():
            earned = (patience.when() or 0) + len(chunk) / _BYTES_A_SECOND
            patience.reschedule(min(earned, upload.heard + _GRACE_SECONDS))
        return chunk

    async def _parts(self, request: web.Request, on_field: Callable[[], None]) -> None:
        values: dict[str, list[str]] = {}
        parts = await request.multipart()
        for _ in range(_MOST_PARTS):
            if not isinstance(part := await parts.next(), BodyPartReader):
                return
            chunks = []
            while not part.at_eof():
                chunks.append(self._count(await part.read_chunk(1 << 16)))
            if part.filename is None:
                values.setdefault(part.name or "", []).append(b"".join(chunks).decode())
                self._body.fields |= _single(values)
                on_field()
            else:
                name = part.filename.encode(errors="replace").decode()
                self._body.files[part.name or ""] = (name, b"".join(chunks))
        raise ValueError(f"it has more than {_MOST_PARTS} parts")


def _parsed(data: bytes, content_type: str) -> dict[str, Any]:
    """`curl -d` calls its JSON a form."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not data or not ("json" in content_type or data.startswith(b"{")):
        return _form(data.decode())
    return msgspec.json.decode(data, type=dict[str, Any])


def _form(text: str) -> dict[str, Any]:
    return _single(parse_qs(text, True, errors="strict", max_num_fields=_MOST_FIELDS))


def _single(values: dict[str, list[str]]) -> dict[str, Any]:
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}
