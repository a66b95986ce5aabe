"""`wordferry translate`: translates a text, a file or standard input."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from tqdm import tqdm

from wordferry.cli import flags
from wordferry.cli.batches import MAX_LINE_BYTES, batches
from wordferry.cli.remote import is_callers_fault, json_line
from wordferry.errors import InputError, InputTooLongError, WordferryError
from wordferry.text.files import STANDARD_INPUT, read_lines
from wordferry.v1.common_pb2 import ItemError
from wordferry.v1.translation_pb2 import BatchResult
from wordferry_client import Client, ServerError, TranslateOptions, Translation

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "translate",
        help="translate text",
        description="Translates TEXT, or each line of a file or of standard input.",
    )
    add = parser.add_argument
    number = flags.integer(-(2**31), 2**31 - 1)  # the server knows the real ranges
    what = parser.add_mutually_exclusive_group().add_argument
    what("text", nargs="?", metavar="TEXT")
    what("-i", "--input", metavar="FILE", help="a text file, which may be gzipped")
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add("--from", dest="source", metavar="LANG", help="the source language, if several are served")
    add("--server", metavar="H:P", help="a running server; without it, the model runs here")
    add(
        "--model",
        metavar="MODEL",
        help=f"a bundle folder or Hugging Face name (default: {flags.DEFAULT_MODEL}); with "
        "--server, the name of a loaded model",
    )
    add("--encoding", help="of the input, if it has no byte-order mark (default: utf-8)")
    add("--json", action="store_true", help="print each whole result as one line of JSON")
    decoding = parser.add_argument_group("decoding").add_argument
    decoding("--beam", type=number, metavar="N", help="the beam size; 1 is greedy (default: 4)")
    decoding("--n-best", type=number, metavar="N", help="hypotheses in each result; needs --json")
    decoding("--length-penalty", type=float, metavar="X", help="higher favours longer output")
    decoding("--min-length", type=number, metavar="N", help="in tokens")
    decoding("--max-length", type=number, metavar="N", help="in tokens")
    decoding("--prefix", default="", metavar="TEXT", help="what each translation starts with")
    flags.add_engine_settings(parser, "engine, without --server")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if (args.n_best or 1) > 1 and not args.json:
        raise InputError("--n-best needs --json, since plain output has one line for each input.")
    for name in ("text", "prefix", "to", "source", "model"):
        if any("\udc80" <= character <= "\udcff" for character in getattr(args, name) or ""):
            raise InputError(f"The {name} argument has bytes that are not valid in this locale.")
    options = TranslateOptions(
        source_language=args.source,
        model=args.model if args.server else None,
        beam=args.beam,
        n_best=args.n_best,
        length_penalty=args.length_penalty,
        min_length=args.min_length,
        max_length=args.max_length,
    )
    path = args.input or STANDARD_INPUT
    total = _count_lines(path, args.encoding) if args.text is None else None
    with _connect(args) as client:
        if args.text is None:
            _translate_lines(client, path, total, options, args)
        else:
            result = client.translate(args.text, to=args.to, prefix=args.prefix, **options)
            _show(result, "", args.json)
    return 0


def _count_lines(path: str, encoding: str | None) -> int | None:
    """Reads a regular file through once, which also finds a bad byte before any work is done."""
    if path == STANDARD_INPUT or (Path(path).exists() and not Path(path).is_file()):
        return None
    return sum(1 for _ in read_lines(path, encoding))


@contextmanager
def _connect(args: argparse.Namespace) -> Iterator[Client]:
    if args.server:
        with Client(args.server) as client:
            yield client
        return
    from wordferry.cli.local import local_server

    with (
        local_server(args.model or flags.DEFAULT_MODEL, args) as address,
        Client(address, channel_options={"grpc.enable_http_proxy": 0}) as client,
    ):
        yield client


def _translate_lines(
    client: Client,
    path: str,
    total: int | None,
    options: TranslateOptions,
    args: argparse.Namespace,
) -> None:
    """Prints one line for each input line. One that fails is printed as it came."""
    client.translate_batch([], to=args.to, **options)  # a bad option fails before any input is read
    typed = path == STANDARD_INPUT and sys.stdin.isatty()
    number, failures, callers_fault = 0, 0, True
    with tqdm(total=total, unit=" lines", disable=typed or None, leave=False) as progress:
        for batch in batches(read_lines(path, args.encoding)):
            results = _translate_batch(client, batch, options, args)
            with tqdm.external_write_mode():
                for line, result in zip(batch, results, strict=True):
                    number += 1
                    if isinstance(result, Translation):
                        _show(result, f"line {number}: ", args.json)
                        continue
                    failures += 1
                    callers_fault &= is_callers_fault(result)
                    logger.error("line %d: error: %s", number, result)
                    print(_failure_json(line, result) if args.json else line, flush=True)
            progress.update(len(batch))
    if failures:
        kind = InputError if callers_fault else WordferryError
        raise kind(f"{failures:,} of {number:,} lines failed and were copied untranslated.")


def _translate_batch(
    client: Client, lines: list[str], options: TranslateOptions, args: argparse.Namespace
) -> list[Translation | ServerError]:
    fits = [len(line.encode()) <= MAX_LINE_BYTES for line in lines]
    sent = [line for line, fit in zip(lines, fits, strict=True) if fit]
    prefixes = [args.prefix if line.strip() else "" for line in sent]
    results = iter(client.translate_batch(sent, to=args.to, prefixes=prefixes, **options))
    too_long = ServerError(
        grpc.StatusCode.INVALID_ARGUMENT,
        InputTooLongError.reason,
        f"The line has more than {MAX_LINE_BYTES:,} bytes. Put one sentence on each line.",
    )
    return [next(results) if fit else too_long for fit in fits]


def _show(result: Translation, where: str, as_json: bool) -> None:
    print(json_line(result) if as_json else result.text, flush=True)
    for warning in () if as_json else result.warnings:
        logger.warning("%swarning: %s", where, warning.message)


def _failure_json(line: str, error: ServerError) -> str:
    item = ItemError(code=error.code.value[0], reason=error.reason, message=error.message)
    return json_line(BatchResult(error=item), text=line)
