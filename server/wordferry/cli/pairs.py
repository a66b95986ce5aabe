"""The flags that name a parallel corpus, for every command that reads one or trains on it."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import flags, streams
from wordferry.text.reading import STANDARD_INPUT
from wordferry.text.tables.corpus import TextPair, read_pairs, read_parallel
from wordferry.text.tables.table import read_columns


def add_corpus_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_file = partial(add, action=streams.Read, metavar="FILE")
    add_file(
        "-i",
        "--input",
        help="lines of 'source ||| target', two tab columns or TMX; to train, also what --tm takes",
    )
    about = "the two columns of -i's table to read, by number from 1 or by the names in its header"
    add("--columns", type=_columns, metavar="A,B", help=about)
    add_file("--source", help="the source side, with --target instead of -i")
    add_file("--target", help="its translation, line by line")
    add("--encoding", help="of the input, if it has no byte-order mark (default: utf-8)")
    add("--from", dest="source_language", metavar="LANG", help="the source language, such as en")
    add("--to", dest="target_language", metavar="LANG", help="the target language")


def _columns(text: str) -> list[str]:
    columns = [part.strip() for part in text.split(",")]
    if len({*columns}) != 2 or len(columns) != 2 or not all(part.strip("0") for part in columns):
        raise argparse.ArgumentTypeError(f"{text!r} is not two columns, as in 2,4 or en,hi")
    return columns


def add_training_flags(parser: argparse.ArgumentParser, dev_help: str) -> None:
    add_corpus_flags(parser)
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="the bundle to write")
    add("--name", help="the name that requests select it by (default: the folder's)")
    add("--force", action="store_true", help="replace a bundle that is already at DIR")
    add("--dev-source", action=streams.Read, metavar="FILE", help=dev_help)
    add("--dev-target", action=streams.Read, metavar="FILE", help="its translation")
    add("--threads", type=flags.integer(1, 1024), metavar="N", help="(default: all cores)")


def check_training_flags(args: argparse.Namespace) -> None:
    corpus_paths(args)
    flags.check_text(name=args.name)
    args.name = args.name or args.out.resolve().name
    if bool(args.dev_source) != bool(args.dev_target):
        raise InputError("--dev-source and --dev-target go together.")


def language_pair(args: argparse.Namespace) -> tuple[str, str]:
    if not (args.source_language and args.target_language):
        raise InputError("--from and --to are required, as in --from en --to hi.")
    source = flags.language_tag(args.source_language, "--from")
    return source, flags.language_tag(args.target_language, "--to")


def read_dev(args: argparse.Namespace) -> Iterator[TextPair] | None:
    if not args.dev_source:
        return None
    return read_parallel(args.dev_source, args.dev_target, args.encoding)


def corpus_paths(args: argparse.Namespace) -> list[str]:
    if bool(args.source) != bool(args.target):
        raise InputError("--source and --target go together. For one file of pairs, use -i.")
    if args.source and args.input:
        raise InputError("Give -i, or --source and --target, but not both.")
    if args.source and args.columns:
        raise InputError("--columns is for the table that -i names.")
    return [args.source, args.target] if args.source else [args.input or STANDARD_INPUT]


def read_training(args: argparse.Namespace) -> Iterator[TextPair]:
    """A corpus, or the sentences of a translation memory's file."""
    if args.input and not args.columns and args.source_language and args.target_language:
        from wordferry.text.memory.training import memory_pairs

        if pairs := memory_pairs(args.input, args.encoding, language_pair(args)):
            return pairs
    return read_corpus(args)


def read_corpus(args: argparse.Namespace) -> Iterator[TextPair]:
    paths = corpus_paths(args)
    if args.columns:
        return read_columns(paths[0], args.encoding, args.columns)
    if len(paths) == 1:
        return read_pairs(paths[0], args.encoding, (args.source_language, args.target_language))
    return read_parallel(paths[0], paths[1], args.encoding)
