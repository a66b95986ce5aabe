"""Runs both directions of a model over a block of sentence pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Posteriors
from wordferry.models.statistical.inference import infer
from wordferry.models.statistical.lexicon import Lexicon
from wordferry.models.statistical.parameters import FORWARD, REVERSE, Distortion
from wordferry.models.statistical.table import Words


@dataclass(frozen=True, slots=True)
class Block:
    """Sentence pairs, with each side's words end to end."""

    source: Words
    target: Words
    source_starts: Array  # int64 [pair + 1]
    target_starts: Array


@dataclass(frozen=True, slots=True)
class Inferred:
    """The cells of each pair's [source word, target word] grid, end to end."""

    block: Block
    cells: Array  # [direction, cell]: the probability of the link
    rows: Array  # [cell]: the two words' row in the counts
    statistics: Array  # [direction, statistic]

    def posteriors(self) -> Iterator[Posteriors]:
        rows, columns = np.diff(self.block.source_starts), np.diff(self.block.target_starts)
        bounds = pairwise([0, *np.cumsum(rows * columns).tolist()])
        forward, reverse = self.cells
        for (start, end), *shape in zip(bounds, rows.tolist(), columns.tolist(), strict=True):
            yield Posteriors(forward[start:end].reshape(shape), reverse[start:end].reshape(shape))


def infer_block(lexicon: Lexicon, distortion: Distortion, block: Block) -> Inferred:
    starts = (block.source_starts, block.target_starts)
    cells, rows = lexicon.probabilities(block.source, block.target, *starts)
    statistics = [
        infer(
            cells[direction],
            direction == FORWARD,
            starts[direction],
            starts[1 - direction],
            generated.null,
            distortion.null[direction],
            distortion.tension[direction],
            distortion.jumps[direction],
            distortion.scatter[direction],
        )
        for direction, generated in ((FORWARD, block.target), (REVERSE, block.source))
    ]
    return Inferred(block, cells, rows, np.array(statistics))
