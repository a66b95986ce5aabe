"""`wordferry detect`: names the language of a text, or of each line of a file."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from wordferry.cli import flags, streams
from wordferry.cli.remote import add_connection_flags, open_client
from wordferry.projects.answers import json_line
from wordferry.projects.batches import batches
from wordferry.text.reading import STANDARD_INPUT, read_lines, read_text
from wordferry_client import Client, Detection, ServerError

_READ_CHARACTERS = 1 << 18  # of one text; the detector samples far fewer
_UNDETERMINED = "und"

_Detect = Callable[[Sequence[str]], Sequence[Detection | ServerError]]


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "detect",
        help="name a text's language",
        description="Prints a language tag and a confidence for TEXT, or for each line of a file "
        f"or standard input. A text with no words gets {_UNDETERMINED}.",
    )
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("text", nargs="?", metavar="TEXT")
    what("-i", "--input", action=streams.Read, metavar="FILE", help="a file, which may be gzipped")
    add("--encoding", help="of a file with no byte-order mark (default: utf-8)")
    add("--format", choices=("text", "html", "xml"), default="text", help="markup is one text")
    add("--document", action="store_true", help="take the whole input as one text")
    add("--json", action="store_true", help="print JSON, with the next likeliest languages")
    add_connection_flags(parser)
    parser.set_defaults(run=run, extras=lambda args: [] if args.server else ["cpu"])


def run(args: argparse.Namespace) -> int:
    flags.check_text(text=args.text)
    with ExitStack() as stack:
        detect = _detector(args, stack)
        for batch in batches(_texts(args), lambda text: len(text.encode())):
            for result in detect(batch):
                if isinstance(result, ServerError):
                    raise result
                plain = f"{result.language or _UNDETERMINED}\t{result.confidence:.2f}"
                print(json_line(result) if args.json else plain, flush=True)
    return 0


def _texts(args: argparse.Namespace) -> Iterator[str]:
    path = args.input or STANDARD_INPUT
    if args.text is not None:
        yield args.text
    elif args.format != "text":
        yield "".join(read_text(path, args.encoding))
    elif args.document:
        yield "".join(read_text(path, args.encoding))[:_READ_CHARACTERS]
    else:
        yield from (line[:_READ_CHARACTERS] for line in read_lines(path, args.encoding))


def _detector(args: argparse.Namespace, stack: ExitStack) -> _Detect:
    if args.server:
        client = stack.enter_context(open_client(Client, args.server, args))
        return lambda texts: client.detect_batch(texts, format=args.format)
    from wordferry.serve.protocol.convert import detection
    from wordferry.text.detection import detect
    from wordferry.text.markup.registry import Format
    from wordferry.text.units import Document

    kind = Format[args.format.upper()]
    return lambda texts: [detection(detect(Document(text, kind).flows, {})) for text in texts]
