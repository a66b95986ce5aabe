"""`wordferry translate`: translates a text, a file or standard input."""

import argparse
import logging

from wordferry.cli import extras, flags, streams
from wordferry.cli.remote import add_connection_flags, connect, json_line
from wordferry.cli.translate_input import Input, InputTranslator
from wordferry.errors import InputError
from wordferry.text.files import STANDARD_INPUT
from wordferry.text.glossary_file import GlossaryFile
from wordferry_client import TranslateOptions

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "translate",
        help="translate text",
        description="Translates TEXT, a file or standard input: plain text line by line, and "
        "markup as one document.",
    )
    add = parser.add_argument
    number = flags.integer(-(2**31), 2**31 - 1)  # the server knows the real ranges
    what = parser.add_mutually_exclusive_group().add_argument
    what("text", nargs="?", metavar="TEXT")
    about = "a file, which may be gzipped; repeat it to translate several in turn"
    what("-i", "--input", action=streams.ReadEach, metavar="FILE", help=about)
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add("--from", dest="source", metavar="LANG", help="the source language, if several are served")
    add("--server", metavar="H:P", help="a running server; without it, the model runs here")
    add(
        "--model",
        metavar="MODEL",
        help=f"a bundle folder or Hugging Face name (default: {flags.DEFAULT_MODEL}); with "
        "--server, the name of a loaded model",
    )
    add("--encoding", help="of files with no byte-order mark (default: utf-8)")
    add("--json", action="store_true", help="print each whole result as one line of JSON")
    add("--align", action="store_true", help="add word links to each result; needs --json")
    reading = parser.add_argument_group("text").add_argument
    reading("--format", choices=("text", "html", "xml"), default="text", help="(default: text)")
    about = "terms and their translations, as TSV or CSV"
    reading("--glossary", action=streams.Read, metavar="FILE", help=about)
    reading("--document", action="store_true", help="take the whole input as one text")
    reading("--lines", action="store_true", help="take each line as a text, in a markup file too")
    reading("--no-split", action="store_true", help="take each text as one sentence")
    reading("--raw", action="store_true", help="leave the text to the model alone, to compare")
    decoding = parser.add_argument_group("decoding").add_argument
    decoding("--beam", type=number, metavar="N", help="the beam size; 1 is greedy (default: 4)")
    decoding("--n-best", type=number, metavar="N", help="hypotheses in each result; needs --json")
    decoding("--length-penalty", type=float, metavar="X", help="higher favours longer output")
    decoding("--min-length", type=number, metavar="N", help="in tokens")
    decoding("--max-length", type=number, metavar="N", help="in tokens")
    decoding("--prefix", default="", metavar="TEXT", help="what each translation starts with")
    add_connection_flags(parser)
    flags.add_engine_settings(parser, "engine, without --server")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    return [] if args.server else extras.for_models([args.model or flags.DEFAULT_MODEL])


def run(args: argparse.Namespace) -> int:
    if args.document and args.lines:
        raise InputError("Give --document or --lines, not both.")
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
        format=args.format,
        split=not args.no_split,
        raw=args.raw,
    )
    paths = (args.input or [STANDARD_INPUT]) if args.text is None else []
    if args.glossary == STANDARD_INPUT and STANDARD_INPUT in paths:
        raise InputError("The glossary and the text cannot both come from standard input.")
    glossary = GlossaryFile(args.glossary, args.encoding) if args.glossary is not None else None
    inputs = [Input(path, args) for path in paths]
    with connect(args.server, [args.model or flags.DEFAULT_MODEL], args) as client:
        if glossary:  # only the server knows which source language it will read
            source = args.source or client.translate("", to=args.to, **options).source_language
            options["glossary"] = glossary.terms(source, args.to)
        if inputs:
            InputTranslator(client, args, options).run(inputs)
            return 0
        result = client.translate(args.text, to=args.to, prefix=args.prefix, **options)
    print(json_line(result) if args.json else result.text, flush=True)
    for warning in () if args.json else result.warnings:
        logger.warning("warning: %s", warning.message)
    return 0
