"""`wordferry train phrase`."""

import argparse
import logging
import math
import time
from dataclasses import fields

from wordferry.base.errors import InputError
from wordferry.cli import flags, streams
from wordferry.cli.pairs import (
    add_training_flags,
    check_training_flags,
    language_pair,
    read_dev,
    read_training,
)
from wordferry.text.reading import describe, read_lines
from wordferry.text.tables.corpus import MAX_WORDS

logger = logging.getLogger(__name__)

_ORDER = 5


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "phrase",
        help="a phrase-based model (Koehn et al.)",
        description="Aligns the corpus, extracts and scores its phrase pairs, estimates a language "
        "model, and tunes their weights.",
    )
    add_training_flags(parser, "text to tune on (default: a part of the corpus)")
    add = parser.add_argument
    add("--minutes", type=flags.real(0, 1e6), metavar="M", help="start no tuning round after this")
    for flag, least, most, default, about in (
        ("--rounds", 0, 1000, 6, "of tuning"),
        ("--phrase-length", 1, 16, 7, "the most tokens on a side of a phrase pair"),  # 16 link bits
        ("--distortion-limit", 0, 60, 6, "the longest jump between phrases; 0 keeps their order"),
        ("--max-length", 1, MAX_WORDS, 256, "skip pairs with more tokens on a side"),
    ):
        about += " (default: %(default)s)"
        add(flag, type=flags.integer(least, most), default=default, metavar="N", help=about)
    add = parser.add_argument_group("language model").add_argument
    add(
        "--order", type=flags.integer(2, 9), metavar="N", help=f"of its n-grams (default: {_ORDER})"
    )
    add("--lm-text", action=streams.ReadEach, metavar="FILE", help="more target text; repeatable")
    add("--lm", action=streams.Read, metavar="FILE", help="an ARPA file to use instead")
    parser.set_defaults(run=run, extras=lambda _: ["cpu", "evaluate"])


def run(args: argparse.Namespace) -> int:
    deadline = math.inf if args.minutes is None else time.monotonic() + 60 * args.minutes
    check_training_flags(args)
    if args.lm and (args.lm_text or args.order):
        raise InputError("--lm brings a whole language model; leave out --lm-text and --order.")
    from wordferry_export.phrase.arpa import read_arpa
    from wordferry_export.phrase.run import Settings, Trainer
    from wordferry_export.staging import staged

    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    given["source_language"], given["target_language"] = language_pair(args)
    given["order"] = args.order or _ORDER
    settings = Settings(**given)
    with staged(args.out, replace=args.force) as staging:
        extra = [line for path in args.lm_text or () for line in _text(path, args.encoding)]
        model = read_arpa(args.lm, args.encoding) if args.lm else None
        trainer = Trainer(settings, extra, model, args.threads, deadline)
        trainer.run(read_training(args), read_dev(args), staging, args.name)
    logger.info("Wrote the bundle %s. Try: wordferry serve %s", args.out, args.out)
    return 0


def _text(path: str, encoding: str | None) -> list[str]:
    lines = [line for line in read_lines(path, encoding) if line.strip()]
    if not lines:
        raise InputError(f"--lm-text {describe(path)} has no text.")
    if lines[0].strip() == "\\data\\":
        raise InputError(f"{describe(path)} is an ARPA file, not text. Give it with --lm.")
    return lines
