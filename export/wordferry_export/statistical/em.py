"""Trains a word aligner by EM: Model 1, then a diagonal Model 2, then an HMM, in both directions.

After Model 1 the directions are trained to agree, as Liang, Taskar and Klein proposed in 2006:
each counts a link by the product of its two probabilities.
"""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Posteriors
from wordferry.models.statistical import inference
from wordferry.models.statistical.compiled import compiled
from wordferry.models.statistical.lexicon import Lexicon, Stems
from wordferry.models.statistical.links import Inferred, infer_block
from wordferry.models.statistical.parameters import Counts, Distortion, Parameters
from wordferry_export.statistical.corpus import Corpus
from wordferry_export.statistical.model1 import Model1
from wordferry_export.statistical.threads import in_order

logger = logging.getLogger(__name__)

_NULL = 0.15
_LEAST = 1e-4  # a pair is dropped once it has less than this part of each of its words' counts
_FIRST_TENSION, _MOST_TENSION = 4.0, 20.0
_FIRST_SCATTER = 0.1
_ENOUGH, _MOST_RARE = 5, 0.2  # occurrences of a word; the share of running words that have fewer
_TOO_SMALL = (
    "warning: The corpus is too small to teach a statistical aligner: %.0f%% of a side's words "
    "occur under %d times, and their links are guesses. Add more pairs, or align with the "
    "embedding method, which needs no corpus."
)
_NEW_MODEL = (
    "%s takes over. Its likelihood may start lower, and may fall: it is another model, and its two "
    "directions are trained to agree."
)


@dataclass(frozen=True, slots=True)
class Schedule:
    model1: int = 3  # iterations; at least one
    model2: int = 2
    hmm: int = 3
    null: bool = True
    agree: bool = True
    given_spreads: bool = False  # see Model1


def train(
    corpus: Corpus, schedule: Schedule, threads: int | None, deadline: float = math.inf
) -> Parameters:
    """Only the first iteration starts after `deadline`, a time on the monotonic clock."""
    stems = Stems(*corpus.vocabularies)
    null = np.full(2, _NULL if schedule.null else 0.0)
    distortion = Distortion(null, np.zeros(2), np.zeros((2, 0), np.float32), np.zeros(2))
    if not len(corpus.source.tokens):
        nothing = np.zeros(0, np.float32)
        counts = Counts(np.zeros((0, 2), np.int32), nothing.reshape(0, 2), nothing, nothing)
        return Parameters(*corpus.vocabularies, counts, distortion)
    _warn_if_small(corpus)
    total = schedule.model1 + schedule.model2 + schedule.hmm
    done = 0

    def iterations(count: int) -> Iterator[int]:
        nonlocal done
        for iteration in range(count):
            if done and time.monotonic() > deadline:
                return
            yield iteration
            done += 1
            progress.update()

    with tqdm(total=total, unit=" iterations", disable=None, leave=False) as progress:
        counts = _train_model1(corpus, schedule, threads, iterations(schedule.model1))
        for name, count, start, update in (
            ("Model 2", schedule.model2, _start_diagonal, _update_diagonal),
            ("HMM", schedule.hmm, _start_hmm, _update_hmm),
        ):
            for iteration in iterations(count):
                if not iteration:
                    distortion = start(distortion)
                    logger.info(_NEW_MODEL, name)
                inferred = _infer(corpus, Lexicon(stems, counts), distortion, threads)
                counts, statistics = _expect(inferred, counts, schedule.agree)
                distortion = update(distortion, statistics)
                words = (len(corpus.target.tokens), len(corpus.source.tokens))
                _log(name, iteration, *statistics[:, inference.LOG_LIKELIHOOD] / words)
    if done < total:
        logger.warning("Time ran out after %d of %d iterations.", done, total)
    return Parameters(*corpus.vocabularies, counts, distortion)


def align_corpus(
    corpus: Corpus, parameters: Parameters, threads: int | None
) -> Iterator[Posteriors]:
    """Aligns the corpus that the parameters were trained on."""
    lexicon = Lexicon(Stems(*corpus.vocabularies), parameters.counts)
    for inferred in _infer(corpus, lexicon, parameters.distortion, threads):
        yield from inferred.posteriors()


def _warn_if_small(corpus: Corpus) -> None:
    """EM tells a word's translation by the pairs that both are in, so it needs each word again."""
    counts = [np.bincount(side.tokens) for side in (corpus.source, corpus.target)]
    rare = max(each[each < _ENOUGH].sum() / max(each.sum(), 1) for each in counts)
    if rare > _MOST_RARE:
        logger.warning(_TOO_SMALL, 100 * rare, _ENOUGH)


def _log(model: str, iteration: int, forward: float, reverse: float) -> None:
    message = "%s, iteration %d: log-likelihood per word %.5f forward, %.5f reverse"
    logger.info(message, model, iteration + 1, forward, reverse)


def _train_model1(
    corpus: Corpus, schedule: Schedule, threads: int | None, iterations: Iterator[int]
) -> Counts:
    sides = (corpus.source, corpus.target)
    models = [
        Model1(given, generated, schedule.null, schedule.given_spreads, threads)
        for given, generated in (sides, sides[::-1])
    ]
    for iteration in iterations:
        _log("Model 1", iteration, *(model.iterate() for model in models))
    sizes = [len(vocabulary.words) for vocabulary in corpus.vocabularies]
    keys, linked, unlinked = [], [], []
    for direction in (0, 1):
        given, generated, counts = models.pop(0).counts(_LEAST)
        null = given == sizes[direction]
        unlinked.append(np.bincount(generated[null], counts[null], sizes[1 - direction]))
        source, target = (given, generated) if direction == 0 else (generated, given)
        keys.append(source[~null].astype(np.int64) * sizes[1] + target[~null])
        linked.append(counts[~null])
    union, rows = np.unique(np.concatenate(keys), return_inverse=True)
    merged = np.zeros((len(union), 2), np.float32)
    merged[rows[: len(keys[0])], 0], merged[rows[len(keys[0]) :], 1] = linked
    pairs = np.stack(np.divmod(union, sizes[1]), axis=1).astype(np.int32)
    return Counts(pairs, merged, unlinked[1].astype(np.float32), unlinked[0].astype(np.float32))


def _infer(
    corpus: Corpus, lexicon: Lexicon, distortion: Distortion, threads: int | None
) -> Iterator[Inferred]:
    def work(first: int, end: int) -> Inferred:
        return infer_block(lexicon, distortion, corpus.block(lexicon, first, end))

    return in_order(work, corpus.ranges(), threads)


def _expect(blocks: Iterator[Inferred], old: Counts, agree: bool) -> tuple[Counts, Array]:
    linked = np.zeros((len(old.pairs) + 1, 2))  # the last row takes the pairs that were dropped
    unlinked = np.zeros(len(old.source_unlinked)), np.zeros(len(old.target_unlinked))
    statistics = np.zeros((2, inference.STATISTICS))
    for found in blocks:
        block = found.block
        words = (block.source.word, block.target.word, block.source_starts, block.target_starts)
        _count(found.cells, found.rows, *words, agree, linked, *unlinked)
        statistics += found.statistics
    linked = linked[:-1]
    totals = [
        np.bincount(old.pairs[:, side], linked[:, side])[old.pairs[:, side]] for side in (0, 1)
    ]
    kept = (linked[:, 0] > _LEAST * totals[0]) | (linked[:, 1] > _LEAST * totals[1])
    source, target = (np.maximum(side, 0).astype(np.float32) for side in unlinked)
    return Counts(old.pairs[kept], linked[kept].astype(np.float32), source, target), statistics


@compiled
def _count(
    cells: Array,
    rows: Array,
    source: Array,
    target: Array,
    source_starts: Array,
    target_starts: Array,
    agree: bool,
    linked: Array,
    source_unlinked: Array,
    target_unlinked: Array,
) -> None:
    """Each word has one count, and NULL gets what its links do not take."""
    for word in source:
        source_unlinked[word] += 1
    for word in target:
        target_unlinked[word] += 1
    cell = 0
    for pair in range(len(source_starts) - 1):
        for i in range(source_starts[pair], source_starts[pair + 1]):
            for j in range(target_starts[pair], target_starts[pair + 1]):
                forward, reverse = cells[0, cell], cells[1, cell]
                if agree:
                    forward = reverse = forward * reverse
                if forward + reverse > 1e-6:
                    linked[rows[cell], 0] += forward
                    linked[rows[cell], 1] += reverse
                    target_unlinked[target[j]] -= forward
                    source_unlinked[source[i]] -= reverse
                cell += 1


def _start_diagonal(distortion: Distortion) -> Distortion:
    return replace(distortion, tension=np.full(2, _FIRST_TENSION))


def _update_diagonal(distortion: Distortion, statistics: Array) -> Distortion:
    """One step of Newton's method towards the tension that expects the distances found."""
    excess = statistics[:, inference.EXPECTED_DISTANCE] - statistics[:, inference.DISTANCE]
    step = excess / np.maximum(statistics[:, inference.DISTANCE_VARIANCE], 1e-9)
    return replace(distortion, tension=np.clip(distortion.tension + step, 0, _MOST_TENSION))


def _start_hmm(distortion: Distortion) -> Distortion:
    scatter = np.full(2, _FIRST_SCATTER)
    return replace(distortion, jumps=np.tile(_first_jumps(), (2, 1)), scatter=scatter)


def _update_hmm(distortion: Distortion, statistics: Array) -> Distortion:
    jumps = statistics[:, : inference.JUMPS] + _first_jumps()  # so that none is impossible
    scattered = statistics[:, inference.SCATTERED] + _FIRST_SCATTER
    totals = jumps.sum(axis=1)
    jumps = (jumps / totals[:, None]).astype(np.float32)
    return replace(distortion, jumps=jumps, scatter=scattered / (scattered + totals))


def _first_jumps() -> Array:
    """Most likely is the next word."""
    weights = 1 / (1 + np.abs(np.arange(inference.JUMPS) - inference.BACKWARD_JUMPS - 1)) ** 1.5
    return np.array(weights / weights.sum(), np.float32)
