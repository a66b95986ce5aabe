"""A sparse table of word pairs, and the translation probabilities that it gives two sentences."""

from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.statistical.compiled import compiled


class Table(NamedTuple):
    """An open-addressed hash table for each source id, laid end to end."""

    starts: Array  # int64 [source id + 1]
    targets: Array  # int32 [slot]; -1 in an empty one
    pairs: Array  # int32 [slot]: the row of `values`
    values: Array  # float32 [pair + 1, direction]; the last row, for a missing pair, is zero


class Words(NamedTuple):
    """What the probabilities need to know of some words. Each array has an entry for each word.

    In the direction where word a generates word b,

        P(b's stem | a's) = stem value + a.stem_spare × (b.stem_prior + likeness, if they are equal)
        P(b | a) = word value + a.spare × P(b's stem | a's) × b.share
    """

    word: Array  # int32; all unseen words have the id after the last
    stem: Array  # int32; both sides number their stems alike, and an unseen one has a new number
    spare: Array
    stem_spare: Array
    stem_prior: Array
    share: Array  # of its stem's occurrences
    null: Array  # P(word | NULL)


class Sentences(NamedTuple):
    """One side of some sentence pairs."""

    tokens: Array  # int32 indices into a Words, all sentences end to end
    starts: Array  # int64 [sentence + 1]


def build_table(pairs: Array, values: Array, sources: int) -> Table:
    sizes = 3 * np.bincount(pairs[:, 0], minlength=sources) + 1  # most searches end in one probe
    starts = np.concatenate([[0], np.cumsum(sizes)])
    padded = np.concatenate([values, np.zeros((1, 2))], dtype=np.float32)
    empty = np.full(starts[-1], -1, np.int32)
    table = Table(starts, empty, np.full(starts[-1], len(pairs), np.int32), padded)
    _fill(table.starts, table.targets, table.pairs, pairs)
    return table


@compiled
def _find(targets: Array, start: int, size: int, target: int) -> int:
    """The slot that holds a target, or the empty one where it would go."""
    offset = (((target * 2654435761) & 0xFFFFFFFF) * size) >> 32
    while targets[start + offset] != target and targets[start + offset] >= 0:
        offset = offset + 1 if offset + 1 < size else 0
    return start + offset


@compiled
def _fill(starts: Array, targets: Array, rows: Array, pairs: Array) -> None:
    for row in range(len(pairs)):
        source, target = pairs[row, 0], pairs[row, 1]
        slot = _find(targets, starts[source], starts[source + 1] - starts[source], target)
        targets[slot], rows[slot] = target, row


@compiled
def look_up(table: Table, source: Sentences, target: Sentences, cells: int) -> Array:
    """The row of the table for each cell of each [source token, target token] grid in turn.

    The tokens are the table's ids. Every source id past the table's end is missing.
    """
    rows = np.empty(cells, np.int32)
    starts, targets, pairs = table.starts, table.targets, table.pairs
    cell = 0
    for sentence in range(len(source.starts) - 1):
        columns = target.tokens[target.starts[sentence] : target.starts[sentence + 1]]
        for word in source.tokens[source.starts[sentence] : source.starts[sentence + 1]]:
            known = min(word, len(starts) - 2)
            start, size = starts[known], starts[known + 1] - starts[known]
            for column in range(len(columns)):
                rows[cell + column] = pairs[_find(targets, start, size, columns[column])]
            cell += len(columns)
    return rows


@compiled
def probabilities(
    word_values: Array,
    word_rows: Array,
    stem_values: Array,
    stem_rows: Array,
    source: Words,
    target: Words,
    source_starts: Array,
    target_starts: Array,
    likeness: np.float32,
) -> Array:
    """[direction, cell]: P(target word | source word), and the reverse. Words are by token."""
    found = np.empty((2, len(word_rows)), np.float32)
    cell = 0
    for sentence in range(len(source_starts) - 1):
        for i in range(source_starts[sentence], source_starts[sentence + 1]):
            stem, spare, stem_spare = source.stem[i], source.spare[i], source.stem_spare[i]
            prior, share = source.stem_prior[i], source.share[i]
            for j in range(
                np.uint64(target_starts[sentence]), np.uint64(target_starts[sentence + 1])
            ):
                alike = likeness if stem == target.stem[j] else np.float32(0)
                word_row, stem_row = word_rows[cell], stem_rows[cell]
                forward = stem_values[stem_row, 0] + stem_spare * (target.stem_prior[j] + alike)
                reverse = stem_values[stem_row, 1] + target.stem_spare[j] * (prior + alike)
                found[0, cell] = word_values[word_row, 0] + spare * forward * target.share[j]
                found[1, cell] = word_values[word_row, 1] + target.spare[j] * reverse * share
                cell += 1
    return found
