"""The flags that name a parallel corpus, for every command that reads one."""

import argparse
from collections.abc import Iterator

from wordferry.errors import InputError
from wordferry.text.corpus import TextPair, read_pairs, read_parallel
from wordferry.text.files import STANDARD_INPUT


def add_corpus_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-i", "--input", metavar="FILE", help="lines of 'source ||| target', or of two tab columns")
    add("--source", metavar="FILE", help="the source side, with --target instead of -i")
    add("--target", metavar="FILE", help="its translation, line by line")
    add("--encoding", help="of the input, if it has no byte-order mark (default: utf-8)")
    add("--from", dest="source_language", metavar="LANG", help="the source language, such as en")
    add("--to", dest="target_language", metavar="LANG", help="the target language")


def corpus_paths(args: argparse.Namespace) -> list[str]:
    if bool(args.source) != bool(args.target):
        raise InputError("--source and --target go together. For one file of pairs, use -i.")
    if args.source and args.input:
        raise InputError("Give -i, or --source and --target, but not both.")
    return [args.source, args.target] if args.source else [args.input or STANDARD_INPUT]


def read_corpus(args: argparse.Namespace) -> Iterator[TextPair]:
    paths = corpus_paths(args)
    if len(paths) == 1:
        return read_pairs(paths[0], args.encoding)
    return read_parallel(paths[0], paths[1], args.encoding)
