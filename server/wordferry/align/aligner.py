"""Sentence pairs in, links out: runs a call on each of its methods, and merges their answers."""

import asyncio
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from wordferry.align.choice import Chooser, Chosen
from wordferry.align.pivot import PivotAligner
from wordferry.align.symmetrize import Symmetrization, symmetrize
from wordferry.base.errors import BatchTooLargeError, InputError, NoAlignerError, WordferryError
from wordferry.base.results import AlignerVersion, Alignment, Method, WarningCode
from wordferry.base.threads import check_batch, checkpoint, compute, compute_cells
from wordferry.models.links.posteriors import Pair, Posteriors, mean
from wordferry.models.model import AlignerModel, Model
from wordferry.models.phrase.links import UsedPhrases
from wordferry.models.routing import Direction, Route
from wordferry.text.words import segment

MAX_SOFT_CELLS = 1 << 25  # in one answer: 128 MiB
MAX_LINKS = 1 << 22  # that a low threshold could let through, in one answer
_MOST_UNREAD = 0.25  # of the characters of a side
_CELLS_AT_ONCE = 1 << 23  # bounds the memory of a call with many long pairs

Side = tuple[str, Sequence[str]]  # a text and the caller's own words; either may be empty


@dataclass(frozen=True, slots=True)
class AlignOptions:
    method: Method = Method.COMBINED
    symmetrization: Symmetrization = Symmetrization.AVERAGE
    threshold: float | None = None
    soft_matrix: bool = False
    models: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    """A call's aligners and options, which have been checked."""

    chosen: Sequence[Chosen]
    options: AlignOptions

    async def align(self, items: Sequence[tuple[Side, Side]]) -> list[Alignment | WordferryError]:
        """A pair that fails gets an error in its place."""
        check_batch(len(items))
        size = sum(len(text) + 8 * len(words) + 1 for item in items for text, words in item)
        prepared = await compute(lambda: [prepare(*item) for item in items], size)
        pairs = [pair for pair in prepared if not isinstance(pair, WordferryError)]
        self._check_size(pairs)
        results = iter([result for run in _runs(pairs) for result in await self._align(run)])
        return [pair if isinstance(pair, WordferryError) else next(results) for pair in prepared]

    def _check_size(self, pairs: Sequence[Pair]) -> None:
        if self.options.soft_matrix and (cells := sum(map(_cells, pairs))) > MAX_SOFT_CELLS:
            raise BatchTooLargeError(
                f"The soft matrices would have {cells:,} cells and the limit is "
                f"{MAX_SOFT_CELLS:,}. Split the batch."
            )
        threshold = self.options.threshold
        if threshold is not None and self.options.symmetrization is Symmetrization.AVERAGE:
            # A pair's confidences sum to at most half its number of words.
            per_word = 0.5 / max(threshold, 1e-9)
            links = sum(min(_cells(p), per_word * sum(len(s.spans) for s in p)) for p in pairs)
            if links > MAX_LINKS:
                raise BatchTooLargeError(
                    f"A threshold of {threshold:g} could give {links:,.0f} links and the limit is "
                    f"{MAX_LINKS:,}. Split the batch, or ask for the soft matrix instead."
                )

    async def _align(self, pairs: Sequence[Pair]) -> list[Alignment | WordferryError]:
        filled = [pair for pair in pairs if _cells(pair)]
        tasks = [asyncio.create_task(chosen.align(filled)) for chosen in self.chosen if filled]
        try:
            opinions = zip(*await asyncio.gather(*tasks), strict=True)
        finally:
            for task in tasks:  # if one was refused, the others need not run
                task.cancel()

        def finish() -> list[Alignment | WordferryError]:
            return [self._result(pair, next(opinions) if _cells(pair) else ()) for pair in pairs]

        return await compute_cells(finish, sum(_cells(pair) + 200 for pair in pairs))

    def _result(
        self, pair: Pair, opinions: Sequence[Posteriors | WordferryError]
    ) -> Alignment | WordferryError:
        aligners = tuple(chosen.version for chosen in self.chosen)
        found = []
        for opinion in opinions:
            if isinstance(opinion, WordferryError):
                return opinion
            found.append(opinion)
        if not found:
            return Alignment(*pair, (), (), (), aligners)
        votes = [_can_read(pair, opinion) for opinion in found]
        if any(votes):
            found, aligners = [*compress(found, votes)], (*compress(aligners, votes),)
        merged = mean(found)
        confidence = np.minimum(merged.confidence(), 1, dtype=np.float32)
        linked = symmetrize(merged, self.options.symmetrization, self.options.threshold)
        sources, targets = (indices.tolist() for indices in linked.nonzero())
        links = list(zip(sources, targets, confidence[linked].tolist(), strict=True))
        soft = array("f", confidence.tobytes()) if self.options.soft_matrix else ()
        return Alignment(*pair, links, soft, merged.warnings, aligners)


class Aligner:
    def __init__(self, translating: Sequence[Model], aligning: Sequence[AlignerModel]) -> None:
        self.models = tuple(aligning)
        self._chooser = Chooser(translating, aligning)

    def plan(self, direction: Direction, options: AlignOptions) -> Plan:
        if options.method is Method.PHRASE:
            raise NoAlignerError(
                "The phrase method aligns only what a phrase-based model writes in the same call. "
                "For other pairs, such a model has the statistical method."
            )
        return Plan(self._chooser.choose(direction, options.method, options.models), options)

    def plan_after(self, routes: Sequence[Route], options: AlignOptions) -> Plan:
        """For the translations that a call is about to make."""
        if len(routes) > 1:
            return self._plan_across(*routes, options=options)
        [route], model = routes, routes[0].model
        own = options.method in (Method.PHRASE, Method.COMBINED) and {*options.models} <= {
            model.name
        }
        if own and model.family.aligns is Method.PHRASE:
            version = AlignerVersion(Method.PHRASE, model.name, model.digest)
            return Plan([Chosen(version, UsedPhrases(), model.gate)], options)
        return self.plan(Direction(route.source_tag, route.target_tag, model.name), options)

    def _plan_across(self, first: Route, second: Route, *, options: AlignOptions) -> Plan:
        """With the attention of both hops, and any model that aligns the two ends by itself."""
        models = (first.model, second.model)
        named = not options.models or any(model.name in options.models for model in models)
        wanted = named and options.method in (Method.ATTENTION, Method.COMBINED)
        chosen = []
        if wanted and all(model.heads for model in models):
            version = AlignerVersion(Method.ATTENTION, second.model.name, second.model.digest)
            chosen.append(Chosen(version, PivotAligner(first, second), second.model.gate))
        try:
            chosen += self.plan(Direction(first.source_tag, second.target_tag), options).chosen
        except NoAlignerError:
            if not chosen:
                raise
        return Plan(chosen, options)

    async def warm_up(self) -> None:
        """Aligns with each model once, so that one which cannot run fails before any call."""
        pair = (segment("source", "a"), segment("target", "a"))
        for model in self.models:
            [result] = await model.aligner.align([pair])
            if isinstance(result, WordferryError):
                raise WordferryError(f"{model.name} cannot run: {result}")


def prepare(source: Side, target: Side) -> Pair | WordferryError:
    checkpoint()
    try:
        return segment("source", *source), segment("target", *target)
    except InputError as error:
        return error.with_traceback(None)


def _can_read(pair: Pair, opinion: Posteriors) -> bool:
    """One that lacks a side's script has only noise to add to the others' links."""
    unread = [w for w in opinion.warnings if w.code is WarningCode.UNKNOWN_INPUT]
    sides = [w.source_span for w in unread], [w.target_span for w in unread]
    return all(
        sum(b - a for a, b in filter(None, spans))
        <= _MOST_UNREAD * sum(b - a for a, b in side.spans)
        for side, spans in zip(pair, sides, strict=True)
    )


def _cells(pair: Pair) -> int:
    return len(pair[0].spans) * len(pair[1].spans)


def _runs(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    run: list[Pair] = []
    cells = 0
    for pair in pairs:
        if run and cells + _cells(pair) > _CELLS_AT_ONCE:
            yield run
            run, cells = [], 0
        run.append(pair)
        cells += _cells(pair)
    yield run
