"""What `wordferry align` makes of its results: output lines, scores against gold, and a plot."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NoReturn

from tqdm import tqdm

from wordferry.base.errors import InputError
from wordferry.projects.answers import Failures, error_message, json_line
from wordferry.report.gold import Gold, Predicted
from wordferry.text.tables.corpus import TextPair, split_words
from wordferry.v1.alignment_pb2 import AlignResult
from wordferry_client import Alignment, ServerError

logger = logging.getLogger(__name__)

_PLOTTED, _MOST_PLOTTED = 10, 100
_SKIPPED_SHOWN = 20


class Report:
    """Prints one line for each pair. One that fails gets an empty line."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        if len(args.plot_lines or ()) > _MOST_PLOTTED:
            raise InputError(f"--plot-lines can name at most {_MOST_PLOTTED} lines.")
        self._gold_start = args.gold_start or 1
        self._gold = Gold(args.gold, args.encoding, self._gold_start) if args.gold else None
        self._predicted: list[Predicted] = []
        self._plotted: dict[int, TextPair] = {}
        self._failures = Failures()
        self._total: int | None = None
        self._line = self._last_filled = 0

    def expect(self, pairs: Iterable[TextPair]) -> None:
        """Reads the input through once."""
        self._total = filled = 0
        for pair in pairs:
            self._total += 1
            filled = self._total if pair.source or pair.target else filled
        self._check_length(self._total, filled)

    def add_results(
        self, pairs: Sequence[TextPair], results: Sequence[Alignment | ServerError]
    ) -> None:
        with tqdm.external_write_mode():
            for pair, result in zip(pairs, results, strict=True):
                if isinstance(result, ServerError):
                    self.add_failure(pair, result)
                    continue
                links = [(link.source_index, link.target_index) for link in result.links]
                self.add_links(pair, links, self._json(pair, result) if self._args.json else None)
                for warning in () if self._args.json else result.warnings:
                    logger.warning("line %d: warning: %s", self._line, warning.message)
                if self._wants_plot() and result.source_words and result.target_words:
                    self._plotted[self._line] = pair
            sys.stdout.flush()

    def add_failure(self, pair: TextPair, error: ServerError) -> None:
        message = AlignResult(error=error_message(error))
        self.add_links(pair, [], self._json(pair, message) if self._args.json else None)
        self._failures.add(self._line, error)

    def add_links(
        self, pair: TextPair, links: Sequence[tuple[int, int]], shown: str | None = None
    ) -> None:
        self._line += 1
        if pair.source or pair.target:
            self._last_filled = self._line
        sys.stdout.write((shown or " ".join([f"{i}-{j}" for i, j in links])) + "\n")
        if self._gold and self._line >= self._gold_start:
            words = (len(split_words(side)) for side in (pair.source, pair.target))
            self._predicted.append(Predicted(pair.number, next(words), next(words), links))
        self._progress.update()

    def plot(self, align_softly: Callable[[TextPair], Alignment | ServerError]) -> None:
        if not self._args.plot:
            return
        from wordferry.report.plots.alignment import plot_alignments

        if not self._plotted:
            raise InputError("There is nothing to plot: no chosen pair has words on both sides.")
        for line in sorted({*(self._args.plot_lines or ())} - {*self._plotted}):
            logger.warning("line %d is not drawn, since it failed or has an empty side.", line)
        panels = []
        for line, pair in self._plotted.items():
            if isinstance(result := align_softly(pair), ServerError):
                raise result
            panels.append((f"line {line}", result))
        plot_alignments(self._args.plot, panels)
        more = f", {len(panels):,} of {self._line:,} lines; --plot-lines chooses them"
        logger.info("Wrote %s%s.", self._args.plot, more if len(panels) < self._line else "")

    def score(self) -> None:
        """Call it after the last pair."""
        self._progress.close()
        sys.stdout.flush()
        self._check_length(self._line, self._last_filled)
        if self._gold:
            scores = self._gold.score(self._predicted, self._args.gold_base)
            for problem in scores.skipped[:_SKIPPED_SHOWN]:
                logger.warning("%s; skipped.", problem)
            if len(scores.skipped) > _SKIPPED_SHOWN:
                logger.warning("In all, %d gold links were skipped.", len(scores.skipped))
            print(
                f"precision {scores.precision:.2%}  recall {scores.recall:.2%}  "
                f"AER {scores.error_rate:.2%}  "
                f"({scores.pairs:,} pairs, gold counted from {scores.base})",
                file=sys.stderr,
            )

    def finish(self) -> int:
        self._failures.check(self._line, "have no links")
        return 0

    @cached_property
    def _progress(self) -> "tqdm[NoReturn]":
        interleaved = sys.stdout.isatty() or (self._total is None and sys.stdin.isatty())
        return tqdm(total=self._total, unit=" pairs", disable=interleaved or None, leave=False)

    def _wants_plot(self) -> bool:
        if self._args.plot_lines:
            return self._line in self._args.plot_lines
        return bool(self._args.plot) and len(self._plotted) < _PLOTTED

    def _check_length(self, lines: int, last_filled: int) -> None:
        if self._gold:
            self._gold.check_length(lines, lines - last_filled)
        if (last := max(self._args.plot_lines or [0])) > lines:
            raise InputError(f"--plot-lines has {last}, and the input has {lines:,} lines.")

    @staticmethod
    def _json(pair: TextPair, message: Alignment | AlignResult) -> str:
        return json_line(message, source=pair.source, target=pair.target)
