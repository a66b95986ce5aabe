"""Streams a file or standard input through a server, and prints its translation in order."""

import argparse
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain

from tqdm import tqdm

from wordferry.cli.batches import batches
from wordferry.cli.parts import Part, in_parts
from wordferry.cli.progress import Progress
from wordferry.cli.remote import Failures, error_message, json_line, too_long
from wordferry.errors import GlossaryTooLargeError
from wordferry.text.files import STANDARD_INPUT, is_stream, line_fragments, read_text
from wordferry.v1.translation_pb2 import BatchResult
from wordferry_client import Client, ServerError, TranslateOptions, Translation

logger = logging.getLogger(__name__)

_BATCH_BYTES = 1 << 16
_REQUEST_BYTES = 4_100_000  # gRPC's 4 MiB, less the rest of a batch
_LEAST_ROOM = 1 << 18  # bytes, for the longest part
_ENTRY_BYTES = 9  # around a term and its translation

_PAGE = re.compile(r"\s*<(?:\?xml\s|!doctype\s|html[\s>])", re.IGNORECASE)
_CHARSET = re.compile(
    r"""(<\?xml\s[^>]*?encoding|<meta\s[^>]*?charset)(\s*=\s*["']?)(?!utf-?8\b)[\w-]+""",
    re.IGNORECASE,
)
_HEAD_CHARACTERS = 1024  # where browsers look for a charset


class InputTranslator:
    """A line or document that fails is printed as it came."""

    def __init__(self, args: argparse.Namespace, options: TranslateOptions) -> None:
        """Reads a regular file through once, which finds a bad byte before any work is done."""
        self._args, self._options = args, options
        self._path = args.input or STANDARD_INPUT
        self._failures = Failures()
        self._room = _REQUEST_BYTES - _glossary_bytes(options)
        self._document: bool = args.document
        self._total = None
        if not is_stream(self._path):
            self._total = sum(len(text) + last for text, last in self._fragments())

    def run(self, client: Client) -> None:
        args = self._args
        self._translate(client, [])  # a bad option fails before any input is read
        divisible = args.format == "text" and not (args.json or args.no_split or args.raw)
        parts = in_parts(self._fragments(), divisible)
        typed = self._path == STANDARD_INPUT and sys.stdin.isatty()
        line = 0
        with closing(Progress(self._total, quiet=typed)) as progress:
            for batch in batches(parts, lambda part: len(part.text.encode()), _BATCH_BYTES):
                results = self._translate(client, batch)
                with tqdm.external_write_mode():
                    for part, result in zip(batch, results, strict=True):
                        self._print(part, result)
                    sys.stdout.flush()
                line = batch[-1].line + batch[-1].text.rstrip().count("\n")
                progress.add(sum(len(part.text) + part.last for part in batch), line)
        self._failures.check(line, "were copied untranslated")

    def _fragments(self) -> Iterator[tuple[str, bool]]:
        """Markup that opens like a whole page is one, since its elements may span lines."""
        args = self._args
        texts = read_text(self._path, args.encoding)
        head = next(filter(None, texts), "")
        self._document = args.document or (args.format != "text" and bool(_PAGE.match(head)))
        if self._document:
            yield from ((text, False) for text in chain([head], texts))
            yield "", True
        else:
            yield from line_fragments(chain([head], texts))

    def _translate(self, client: Client, parts: Sequence[Part]) -> list[Translation | ServerError]:
        fits = [len(part.text.encode()) <= self._room for part in parts]
        sent = [part for part, fit in zip(parts, fits, strict=True) if fit]
        prefixes = [self._args.prefix if p.first and p.text.strip() else "" for p in sent]
        texts = [part.text for part in sent]
        answers = client.translate_batch(
            texts, to=self._args.to, prefixes=prefixes, **self._options
        )
        results = iter(answers)
        advice = "Only plain text without --json, --no-split or --raw can be sent in parts."
        refused = too_long(f"more than {self._room:,} bytes", advice)
        return [next(results) if fit else refused for fit in fits]

    def _print(self, part: Part, result: Translation | ServerError) -> None:
        args = self._args
        if isinstance(result, ServerError):
            if self._document and part.first and part.last:
                raise result
            self._failures.add(part.line, result)
        if args.json:
            print(_json(part, result))
            return
        text = part.text
        if isinstance(result, Translation):
            text = result.text
            line, done = part.line, 0
            for warning in sorted(result.warnings, key=lambda w: w.source_span.start):
                line += part.text.count("\n", done, warning.source_span.start)
                done = warning.source_span.start
                logger.warning("line %d: warning: %s", line, warning.message)
        if self._document and args.format != "text":
            text = _declaring_utf8(text)
        print(text, end="\n" if part.last and not self._document else "")


def _glossary_bytes(options: TranslateOptions) -> int:
    terms = options.get("glossary") or {}
    pairs = terms.items() if isinstance(terms, Mapping) else terms
    size = sum(len((source + target).encode()) + _ENTRY_BYTES for source, target in pairs)
    if size > (most := _REQUEST_BYTES - _LEAST_ROOM):
        raise GlossaryTooLargeError(
            f"The glossary takes {size:,} bytes, and a request has room for {most:,}. Keep only "
            "the terms that the text may have."
        )
    return size


def _json(part: Part, result: Translation | ServerError) -> str:
    if isinstance(result, Translation):
        return json_line(result)
    return json_line(BatchResult(error=error_message(result)), text=part.text)


def _declaring_utf8(document: str) -> str:
    """The output is UTF-8, whatever the input was."""
    head = _CHARSET.sub(r"\1\2UTF-8", document[:_HEAD_CHARACTERS])
    return head + document[_HEAD_CHARACTERS:]
