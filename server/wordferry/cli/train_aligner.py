"""`wordferry train aligner`."""

import argparse
import logging
import math
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from wordferry.base.errors import InputError
from wordferry.cli import flags
from wordferry.cli.pairs import (
    add_training_flags,
    check_training_flags,
    language_pair,
    read_training,
)
from wordferry.text.tables.corpus import MAX_WORDS, TextPair, read_parallel, split_words

if TYPE_CHECKING:
    from wordferry.models.statistical.parameters import Parameters
    from wordferry_export.statistical.corpus import Corpus

logger = logging.getLogger(__name__)

Words = tuple[list[str], list[str]]


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "aligner",
        help="a statistical word aligner",
        description="Trains IBM Model 1, a diagonal Model 2 and an HMM by EM, in both directions.",
    )
    add_training_flags(parser, "held-out text, whose likelihood is logged at the end")
    add = parser.add_argument
    add("--minutes", type=flags.real(0, 1e6), metavar="M", help="start no iteration after this")
    em = parser.add_argument_group("EM").add_argument
    for flag, least, name in (
        ("--model1", 1, "Model 1"),
        ("--model2", 0, "Model 2"),
        ("--hmm", 0, "the HMM"),
    ):
        em(flag, type=flags.integer(least, 1000), metavar="N", help=f"iterations of {name}")
    em("--no-null", action="store_true", help="link every word, with no NULL word")
    em("--no-agreement", action="store_true", help="train the two directions apart")
    em("--raw", action="store_true", help="split words as Align splits raw text, not at spaces")
    em("--exact-words", action="store_true", help="tell House, house and house. apart")
    about = "in Model 1, each source word spreads one count over its sentence's target words"
    em("--teaching", action="store_true", help=about)
    parser.set_defaults(run=run, extras=lambda _: ["cpu"])


def run(args: argparse.Namespace) -> int:
    deadline = math.inf if args.minutes is None else time.monotonic() + 60 * args.minutes
    check_training_flags(args)
    if bool(args.source_language) != bool(args.target_language):
        raise InputError("--from and --to go together.")
    from wordferry_export.staging import staged
    from wordferry_export.statistical.bundle import write_statistical_bundle
    from wordferry_export.statistical.em import Schedule, train

    languages = language_pair(args) if args.source_language else None
    given = {name: getattr(args, name) for name in ("model1", "model2", "hmm")}
    schedule = Schedule(
        **{name: iterations for name, iterations in given.items() if iterations is not None},
        null=not args.no_null,
        agree=not args.no_agreement,
        given_spreads=args.teaching,
    )
    fold = not args.exact_words
    with staged(args.out, replace=args.force) as staging:
        held_out = _held_out(args)
        corpus = load_corpus(read_training(args), fold, args.raw)
        if not len(corpus.source.tokens):
            raise InputError("The corpus has no pair with words on both sides to train on.")
        parameters = train(corpus, schedule, args.threads, deadline)
        if held_out:
            _log_likelihood(parameters, fold, held_out)
        write_statistical_bundle(parameters, schedule, staging, args.name, languages, fold)
    logger.info("Wrote the bundle %s.", args.out)
    return 0


def load_corpus(pairs: Iterable[TextPair], fold: bool, raw: bool) -> "Corpus":
    """A pair that cannot be trained on keeps its place, as an empty one."""
    from wordferry_export.statistical.corpus import encode_corpus

    corpus = encode_corpus(_words(pairs, raw), fold)
    sizes = [len(vocabulary.words) for vocabulary in corpus.vocabularies]
    counts = (f"{count:,}" for count in (len(corpus), *sizes))
    logger.info("Read %s pairs, with %s source and %s target words.", *counts)
    return corpus


def _words(pairs: Iterable[TextPair], raw: bool) -> Iterator[Words]:
    from wordferry.text.words import word_spans

    def split(text: str) -> list[str]:
        return [text[start:end] for start, end in word_spans(text)] if raw else split_words(text)

    empty = long = 0
    for pair in pairs:
        source, target = split(pair.source), split(pair.target)
        too_long = max(len(source), len(target)) > MAX_WORDS
        long += too_long
        empty += not (too_long or (source and target))
        yield ([], []) if too_long else (source, target)
    if empty or long:
        message = "Skipped %d pairs with an empty side and %d with more than %d words on a side."
        logger.warning(message, empty, long, MAX_WORDS)


def _held_out(args: argparse.Namespace) -> list[Words]:
    if not args.dev_source:
        return []
    pairs = _words(read_parallel(args.dev_source, args.dev_target, args.encoding), args.raw)
    if not (filled := [words for words in pairs if all(words)]):
        raise InputError("The development files have no pair with words on both sides.")
    return filled


def _log_likelihood(parameters: "Parameters", fold: bool, pairs: list[Words]) -> None:
    from wordferry.models.statistical.inference import LOG_LIKELIHOOD
    from wordferry.models.statistical.model import StatisticalModel

    model = StatisticalModel(parameters, fold)
    found = [model.infer([pair]).statistics[:, LOG_LIKELIHOOD] for pair in pairs]
    forward, reverse = (
        sum(both[direction] for both in found) / sum(len(pair[1 - direction]) for pair in pairs)
        for direction in (0, 1)
    )
    logger.info("Held out: log-likelihood per word %.5f forward, %.5f reverse", forward, reverse)
