"""Streams a file or standard input through a server, and writes its translation in order."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from wordferry.base.errors import GlossaryTooLargeError
from wordferry.projects.answers import Failures, error_message, json_line, too_long, unless_refused
from wordferry.projects.batches import batches
from wordferry.projects.markup_input import lines_then_document
from wordferry.projects.parts import Part, in_parts
from wordferry.projects.plan import Reading
from wordferry.projects.targets import Tell
from wordferry.text.encoding import declaring_utf8
from wordferry.text.reading import (
    STANDARD_INPUT,
    is_pipe,
    is_stream,
    line_fragments,
    read_text,
)
from wordferry.v1.translation_pb2 import BatchResult
from wordferry_client import ServerError, TranslatedFile, TranslateOptions, Translation
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_BATCH_BYTES = 1 << 16
_REQUEST_BYTES = 4_100_000  # gRPC's 4 MiB, less the rest of a batch
_LEAST_ROOM = 1 << 18  # bytes, for the longest part
_MOST_KEPT = 10_000  # warnings, so that a text of any size takes the same memory
_ENTRY_BYTES = 9  # around a term and its translation


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Listener:
    """Is told how a run goes."""

    progress: Tell = _ignore
    result: Callable[[Translation | TranslatedFile], object] = _ignore
    show: Callable[[str], object] = _ignore  # a translation that has no place to go


class Input:
    """A file or standard input, as the texts to translate."""

    def __init__(self, path: str, kind: str, reading: Reading) -> None:
        """Reads a regular file through once, which finds a bad byte before any work is done."""
        self.path = path
        self.typed = path == STANDARD_INPUT and sys.stdin.isatty()
        self._reading, self._kind = reading, kind
        self.characters, self.sample = None, ""
        if not is_stream(path):
            self.characters = sum(len(part.text) + part.last for part in self.parts())
            self.sample = " ".join(islice(read_text(path, reading.encoding), 50))[:4096]

    def parts(self) -> Iterator[Part]:
        reading = self._reading
        texts = read_text(self.path, reading.encoding)
        markup = self._kind != "text" and not (reading.lines or self.typed)
        divisible = self._kind == "text" and not (reading.json or reading.raw)
        if reading.document or (markup and not is_pipe(self.path)):
            fragments = chain(((text, False) for text in texts), [("", True)])
            yield from (replace(part, document=True) for part in in_parts(fragments, divisible))
        elif markup:
            found = lines_then_document(texts, self._kind == "html")
            for line, (text, document) in enumerate(found, 1):
                yield Part(text, line, first=True, last=True, document=document)
        else:
            yield from in_parts(line_fragments(texts), divisible)


class InputTranslator:
    """A line that fails is written as it came."""

    def __init__(
        self,
        client: Methods,
        reading: Reading,
        options: TranslateOptions,
        target: str,
        listener: Listener,
    ) -> None:
        self.warnings, self._listener = list[str](), listener
        self._client, self._reading, self._options, self._target = client, reading, options, target
        self._markup = options.get("format") != "text"
        self._failures, self._lines = Failures(), 0
        self._room = room_for_text(options)

    def run(self, source: Input, name: str, write: Callable[[str], object]) -> None:
        """`name` goes before a line's number in messages."""
        self._translate([])  # a bad option fails before any input is read
        for batch in batches(source.parts(), lambda p: len(p.text.encode()), _BATCH_BYTES):
            results = zip(batch, self._translate(batch), strict=True)
            write("".join([self._written(part, result, name) for part, result in results]))
            self._lines = batch[-1].line + batch[-1].text.rstrip().count("\n")
            self._listener.progress(
                sum(len(part.text) + part.last for part in batch), f"{name}line {self._lines:,}"
            )

    def check(self) -> None:
        self._failures.check(self._lines, "were copied untranslated")

    def _translate(self, parts: Sequence[Part]) -> list[Translation | ServerError]:
        def send(sent: list[Part]) -> list[Translation | ServerError]:
            prefixes = [self._reading.prefix if p.first and p.text.strip() else "" for p in sent]
            texts, to = (part.text for part in sent), self._target
            return self._client.translate_batch(texts, to=to, prefixes=prefixes, **self._options)

        advice = "Only plain text without --json, --no-split or --raw can be sent in parts."
        if self._markup and any(part.document for part in parts):
            advice += " If each line stands alone, pass --lines."
        refused = too_long(f"more than {self._room:,} bytes", advice)
        return unless_refused(parts, lambda p: len(p.text.encode()) <= self._room, send, refused)

    def _written(self, part: Part, result: Translation | ServerError, name: str) -> str:
        if isinstance(result, ServerError):
            if part.document and part.line == 1 and part.last and not name:
                raise result
            self._failures.add(part.line, result, name)
        else:
            self._listener.result(result)
            line, done = part.line, 0
            for warning in sorted(result.warnings, key=lambda w: w.source_span.start):
                line += part.text.count("\n", done, warning.source_span.start)
                done = warning.source_span.start
                message = f"{name}line {line}: warning: {warning.message}"
                self.warnings += [message] * (len(self.warnings) < _MOST_KEPT)
                if not self._reading.json:
                    logger.warning("%s", message)
        if self._reading.json:
            return _json(part, result) + "\n"
        text = result.text if isinstance(result, Translation) else part.text
        if part.document and self._markup:
            text = declaring_utf8(text)
        # Of several documents, each starts on a line of its own.
        ended = not part.document or (name and text and not text.endswith("\n"))
        return text + "\n" * bool(part.last and ended)


def room_for_text(options: TranslateOptions) -> int:
    """The bytes that the glossary leaves of a request."""
    terms = options.get("glossary") or {}
    pairs = terms.items() if isinstance(terms, Mapping) else terms
    size = sum(len((source + target).encode()) + _ENTRY_BYTES for source, target in pairs)
    if size > (most := _REQUEST_BYTES - _LEAST_ROOM):
        raise GlossaryTooLargeError(
            f"The glossary takes {size:,} bytes, and a request has room for {most:,}. Keep only "
            "the terms that the text may have."
        )
    return _REQUEST_BYTES - size


def _json(part: Part, result: Translation | ServerError) -> str:
    if isinstance(result, Translation):
        return json_line(result)
    return json_line(BatchResult(error=error_message(result)), text=part.text)
