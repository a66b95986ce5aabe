"""`wordferry translate`: translates a text, a file or standard input."""

import argparse
import logging

from wordferry.base.errors import InputError
from wordferry.cli import extras, flags, streams
from wordferry.cli.remote import (
    NUMBER,
    add_decoding_flags,
    add_model_flags,
    connect,
    json_line,
    translate_options,
)
from wordferry.cli.translate_input import Input, InputTranslator
from wordferry.service.config import DEFAULT_MODEL
from wordferry.text.files.glossary import GlossaryFile
from wordferry.text.files.reading import STANDARD_INPUT

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "translate",
        help="translate text",
        description="Translates TEXT, a file or standard input: plain text line by line, and "
        "markup as one document.",
    )
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("text", nargs="?", metavar="TEXT")
    about = "a file, which may be gzipped; repeat it to translate several in turn"
    what("-i", "--input", action=streams.ReadEach, metavar="FILE", help=about)
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add(
        "--from",
        dest="source_language",
        metavar="LANG",
        help="the source language; auto detects it, as does none if several could serve",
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
    decoding = add_decoding_flags(parser)
    decoding("--n-best", type=NUMBER, metavar="N", help="hypotheses in each result; needs --json")
    decoding("--min-length", type=NUMBER, metavar="N", help="in tokens")
    decoding("--max-length", type=NUMBER, metavar="N", help="in tokens")
    decoding("--prefix", default="", metavar="TEXT", help="what each translation starts with")
    add_model_flags(parser, DEFAULT_MODEL, "offer")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    return [] if args.server else extras.for_models(args.model or [DEFAULT_MODEL])


def run(args: argparse.Namespace) -> int:
    if args.document and args.lines:
        raise InputError("Give --document or --lines, not both.")
    if (args.n_best or 1) > 1 and not args.json:
        raise InputError("--n-best needs --json, since plain output has one line for each input.")
    if args.align and not args.json:
        raise InputError("--align needs --json, since plain output has only the translation.")
    flags.check_text(text=args.text, prefix=args.prefix, to=args.to)
    flags.check_text(source=args.source_language, model="".join(args.model or ()))
    if args.server and len(args.model or ()) > 1:
        raise InputError("With --server, --model names one model. Leave it out to use any.")
    options = translate_options(args, args.model and args.model[0])
    paths = (args.input or [STANDARD_INPUT]) if args.text is None else []
    if args.glossary == STANDARD_INPUT and STANDARD_INPUT in paths:
        raise InputError("The glossary and the text cannot both come from standard input.")
    glossary = GlossaryFile(args.glossary, args.encoding) if args.glossary is not None else None
    inputs = [Input(path, args) for path in paths]
    with connect(args.server, args.model or [DEFAULT_MODEL], args) as client:
        if glossary:  # only the server knows which source language it will read
            source = (
                args.source_language or client.translate("", to=args.to, **options).source_language
            )
            options["glossary"] = glossary.terms(source, args.to)
        if inputs:
            InputTranslator(client, args, options).run(inputs)
            return 0
        result = client.translate(args.text, to=args.to, prefix=args.prefix, **options)
    print(json_line(result) if args.json else result.text, flush=True)
    for warning in () if args.json else result.warnings:
        logger.warning("warning: %s", warning.message)
    return 0
