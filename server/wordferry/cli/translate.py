"""`wordferry translate`: translates a text, a file or standard input."""

import argparse
import logging
import sys

from tqdm import tqdm

from wordferry.cli import flags
from wordferry.cli.batches import MAX_LINE_BYTES, batches
from wordferry.cli.remote import Failures, connect, error_message, json_line, too_long
from wordferry.errors import InputError
from wordferry.text.files import STANDARD_INPUT, is_stream, read_lines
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
    add("--align", action="store_true", help="add word links to each result; needs --json")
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
    if args.align and not args.json:
        raise InputError("--align needs --json, since plain output has only the translation.")
    names = ("text", "prefix", "to", "source", "model")
    flags.check_text(**{name: getattr(args, name) for name in names})
    options = TranslateOptions(
        source_language=args.source,
        model=args.model if args.server else None,
        beam=args.beam,
        n_best=args.n_best,
        length_penalty=args.length_penalty,
        min_length=args.min_length,
        max_length=args.max_length,
        align=args.align,
    )
    path = args.input or STANDARD_INPUT
    total = _count_lines(path, args.encoding) if args.text is None else None
    with connect(args.server, [args.model or flags.DEFAULT_MODEL], args) as client:
        if args.text is None:
            _translate_lines(client, path, total, options, args)
        else:
            result = client.translate(args.text, to=args.to, prefix=args.prefix, **options)
            _show(result, "", args.json)
    return 0


def _count_lines(path: str, encoding: str | None) -> int | None:
    """Reads a regular file through once, which also finds a bad byte before any work is done."""
    return None if is_stream(path) else sum(1 for _ in read_lines(path, encoding))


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
    number, failures = 0, Failures()
    with tqdm(total=total, unit=" lines", disable=typed or None, leave=False) as progress:
        for batch in batches(read_lines(path, args.encoding), lambda line: len(line.encode())):
            results = _translate_batch(client, batch, options, args)
            with tqdm.external_write_mode():
                for line, result in zip(batch, results, strict=True):
                    number += 1
                    if isinstance(result, Translation):
                        _show(result, f"line {number}: ", args.json)
                        continue
                    failures.add(number, result)
                    print(_failure_json(line, result) if args.json else line, flush=True)
            progress.update(len(batch))
    failures.check(number, "were copied untranslated")


def _translate_batch(
    client: Client, lines: list[str], options: TranslateOptions, args: argparse.Namespace
) -> list[Translation | ServerError]:
    fits = [len(line.encode()) <= MAX_LINE_BYTES for line in lines]
    sent = [line for line, fit in zip(lines, fits, strict=True) if fit]
    prefixes = [args.prefix if line.strip() else "" for line in sent]
    results = iter(client.translate_batch(sent, to=args.to, prefixes=prefixes, **options))
    refused = too_long(f"more than {MAX_LINE_BYTES:,} bytes")
    return [next(results) if fit else refused for fit in fits]


def _show(result: Translation, where: str, as_json: bool) -> None:
    print(json_line(result) if as_json else result.text, flush=True)
    for warning in () if as_json else result.warnings:
        logger.warning("%swarning: %s", where, warning.message)


def _failure_json(line: str, error: ServerError) -> str:
    return json_line(BatchResult(error=error_message(error)), text=line)
