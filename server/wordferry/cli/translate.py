"""`wordferry translate`: translates a text, a file or standard input."""

import argparse
import logging
import os
import shlex
from contextlib import closing
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import extras, flags, streams
from wordferry.cli.progress import Progress, show
from wordferry.cli.remote import (
    NUMBER,
    add_decoding_flags,
    add_model_flags,
    connect,
    translate_options,
)
from wordferry.cli.tm import MemoryReport, add_memory_flags, memory_files
from wordferry.cli.translate_tables import add_table_flags, is_for_tables, translate_tables
from wordferry.datasets.shards import READERS
from wordferry.projects.answers import json_line
from wordferry.projects.files import Tasks
from wordferry.projects.lines import Listener
from wordferry.projects.plan import Reading, plan
from wordferry.projects.terms import Terms
from wordferry.service.config import DEFAULT_MODEL
from wordferry.text.documents.registry import FORMATS, SUFFIXES
from wordferry.text.reading import STANDARD_INPUT
from wordferry.text.tables.glossary import GlossaryFile
from wordferry_client import TranslateOptions
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

WARNED = 3


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "translate",
        help="translate text",
        description="Translates TEXT, files or standard input. A file's ending picks its format, "
        "and plain text goes line by line.",
    )
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("text", nargs="?", metavar="TEXT")
    about = "a file, which may be gzipped, or a folder; repeat it for several"
    what("-i", "--input", action=streams.ReadEach, metavar="FILE|DIR", help=about)
    about = "where each translation goes, with {lang}, {name}, {stem} and {ext} (default: printed)"
    add("-o", "--output", metavar="PATTERN", help=about)
    add("--force", action="store_true", help="replace translations that are there, edited or not")
    add("--strict", action="store_true", help=f"exit with {WARNED} if there is any warning")
    add("--to", required=True, metavar="LANG,..", help="the target languages, as in de or de,fr")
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
    about = "(default: by the file's ending, or text)"
    reading("--format", choices=[*FORMATS, *READERS], help=about)
    about = "terms and their translations as TSV, CSV or TBX, or one column of terms to leave"
    reading("--glossary", action=streams.Read, metavar="FILE", help=about)
    about = "a stored glossary's name; repeat it for several"
    reading("--glossary-id", dest="glossary_ids", action="append", metavar="NAME", help=about)
    reading("--document", action="store_true", help="take the whole input as one text")
    reading("--lines", action="store_true", help="take each line as a text, in a markup file too")
    add_table_flags(parser)
    add_memory_flags(parser)
    decoding = add_decoding_flags(parser)
    decoding("--n-best", type=NUMBER, metavar="N", help="hypotheses in each result; needs --json")
    decoding("--min-length", type=NUMBER, metavar="N", help="in tokens")
    decoding("--max-length", type=NUMBER, metavar="N", help="in tokens")
    decoding("--prefix", default="", metavar="TEXT", help="what each translation starts with")
    add_model_flags(parser, DEFAULT_MODEL, "offer")
    parser.set_defaults(run=run, extras=_extras, files_read=())


def _extras(args: argparse.Namespace) -> list[str]:
    for_models = [] if args.server else extras.for_models(args.model or [DEFAULT_MODEL])
    return for_models + ["data"] * is_for_tables(args)


def run(args: argparse.Namespace) -> int:
    _check(args)
    options = translate_options(args, args.model and args.model[0])
    options["tm"] = memory_files(args.tm or (), args.encoding)
    targets = [*dict.fromkeys(filter(None, map(str.strip, args.to.split(","))))] or [args.to]
    glossary = GlossaryFile(args.glossary, args.encoding) if args.glossary is not None else None
    translate = translate_tables if is_for_tables(args) else _translate
    if not (warnings := translate(args, targets, options, glossary)) or not args.strict:
        return 0
    logger.error("wordferry: There were %d warning(s), and --strict was given.", warnings)
    return WARNED


def _translate(
    args: argparse.Namespace,
    targets: list[str],
    options: TranslateOptions,
    glossary: GlossaryFile | None,
) -> int:
    """Returns the number of warnings."""
    tasks = _tasks(args, targets) if args.text is None else None
    with connect(args.server, args.model or [DEFAULT_MODEL], args) as client:
        terms = Terms(glossary, client, args.source_language, options["model"])
        report = MemoryReport(args)
        if tasks:
            with closing(Progress(tasks.size, tasks.typed)) as progress:
                done = tasks.run(client, options, terms, Listener(progress.add, report.add, show))
            warnings = sum(len(each.warnings) for each in done)
        else:
            warnings = sum(
                _text(client, args, to, options | terms.options(to, args.text), report)
                for to in targets
            )
    report.log()
    return warnings


def _tasks(args: argparse.Namespace, targets: list[str]) -> Tasks:
    ways = (args.document, args.lines, args.json, args.prefix, args.raw or args.no_split)
    reading, inputs = Reading(args.format, args.encoding, *ways), args.input or [STANDARD_INPUT]
    return Tasks(plan(inputs, targets, args.output, reading, args.files_read), reading, args.force)


def _text(
    client: Methods,
    args: argparse.Namespace,
    target: str,
    options: TranslateOptions,
    report: MemoryReport,
) -> int:
    """Returns the number of warnings."""
    options["format"] = args.format
    result = client.translate(args.text, to=target, prefix=args.prefix, **options)
    report.add(result)
    print(json_line(result) if args.json else result.text, flush=True)
    for warning in () if args.json else result.warnings:
        logger.warning("warning: %s", warning.message)
    return len(result.warnings)


def _check(args: argparse.Namespace) -> None:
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
    if args.text is None:
        if args.glossary == STANDARD_INPUT and STANDARD_INPUT in (args.input or [STANDARD_INPUT]):
            raise InputError("The glossary and the text cannot both come from standard input.")
        return
    hint = f" To translate that file, write -i {shlex.quote(args.text)}." * _names_file(args.text)
    if args.output or args.format not in (None, "text", "html", "xml"):
        raise InputError(f"-o and that --format are for files, and not for TEXT.{hint}")
    if hint:
        logger.warning("hint: TEXT is taken as it is written.%s", hint)


def _names_file(text: str) -> bool:
    return os.path.isfile(text) or (" " not in text and Path(text).suffix.lower() in SUFFIXES)  # noqa: PTH113
