"""`wordferry align --method statistical` with no model, which trains on its own input."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wordferry.align.symmetrize import Symmetrization, symmetrize
from wordferry.cli.report import Report
from wordferry.cli.train_aligner import load_corpus
from wordferry.projects.answers import too_long
from wordferry.text.tables.corpus import MAX_WORDS, TextPair
from wordferry_export.statistical.bundle import write_statistical_bundle
from wordferry_export.statistical.em import Schedule, align_corpus, train

Read = Callable[[], Iterator[TextPair]]


def print_links(read: Read, report: Report, args: argparse.Namespace) -> None:
    """Aligns the arrays that it trained on, with no server and no messages to build."""
    corpus = load_corpus(read(), fold=True, raw=False)
    how = Symmetrization[(args.symmetrize or "average").upper().replace("-", "_")]
    aligned = align_corpus(corpus, train(corpus, Schedule(), args.threads), args.threads)
    for pair, posteriors in zip(read(), aligned, strict=True):
        if pair.source and pair.target and not posteriors.forward.size:
            report.add_failure(pair, too_long(f"more than {MAX_WORDS:,} words on a side"))
            continue
        sources, targets = symmetrize(posteriors, how, args.threshold).nonzero()
        report.add_links(pair, list(zip(sources.tolist(), targets.tolist(), strict=True)))


@contextmanager
def temporary_bundle(read: Read, args: argparse.Namespace) -> Iterator[str]:
    """For output that needs whole results."""
    parameters = train(load_corpus(read(), fold=True, raw=args.raw), Schedule(), args.threads)
    with tempfile.TemporaryDirectory() as folder:
        write_statistical_bundle(parameters, Schedule(), Path(folder), "input", None, folded=True)
        yield folder
