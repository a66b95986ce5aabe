"""A corpus as token ids on disk, and the batches that are cut from it."""

import logging
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wordferry.base.errors import InputError
from wordferry.text.tables.corpus import TextPair
from wordferry_export.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

_MOST_STRANGE = 0.02  # of the tokens; more, and the vocabulary does not suit the language


@dataclass(frozen=True, slots=True)
class Batch:
    """Each is [sentence, position], padded on the right."""

    source: Tensor
    source_present: Tensor
    target: Tensor  # opens with the start token
    target_present: Tensor


def encode(
    path: Path, pairs: Iterable[TextPair], checkpoint: Checkpoint, longest: int
) -> tuple[int, list[int]]:
    """Writes the pairs as the server would frame them.

    Returns their number, and the indices of those that were too long.
    """
    [group] = checkpoint.languages
    [frame], [asked] = group.sources.values(), group.targets.values()
    start, end = checkpoint.decoding.start_token, checkpoint.decoding.end_token
    reader, writer = (
        checkpoint.source_vocabulary.tokenizer(),
        checkpoint.target_vocabulary.tokenizer(),
    )
    lengths, skipped, strange = array("i"), [], 0
    with path.open("wb") as file:
        for index, pair in enumerate(pairs):
            source = (*asked.prompt, *frame.before, *reader.encode(pair.source), *frame.after)
            target = (start, *asked.forced, *writer.encode(pair.target), end)
            if max(len(source), len(target) - 1) > longest:
                skipped.append(index)
                continue
            array("i", source + target).tofile(file)
            lengths.extend((len(source), len(target)))
            strange += sum(map(reader.strangers.__contains__, source))
            strange += sum(map(writer.strangers.__contains__, target))
    np.save(_lengths_file(path), np.array(lengths, np.int32).reshape(-1, 2))
    if not lengths:
        raise InputError(
            f"Every {path.stem} pair has more than {longest:,} tokens on a side. Put one sentence "
            "on each line, or raise --max-length."
        )
    if (share := strange / sum(lengths)) > _MOST_STRANGE:
        message = "%.0f%% of the %s tokens are characters that the vocabulary lacks."
        logger.warning(message, 100 * share, path.stem)
    return len(lengths) // 2, skipped


def _lengths_file(path: Path) -> Path:
    return path.with_suffix(".lengths.npy")


class Dataset:
    """The tokens stay on disk. Memory holds a few numbers for each pair."""

    def __init__(self, path: Path, batch_tokens: int) -> None:
        self._tokens = np.memmap(path, np.int32, "r")
        self._lengths = np.load(_lengths_file(path))  # [pair, side]
        self._starts = np.cumsum(self._lengths.sum(axis=1, dtype=np.int64))
        self._starts -= self._lengths.sum(axis=1)
        # In order of length, every epoch has the same cuts.
        sizes, self._cuts = np.sort(self._lengths.max(axis=1))[::-1], [0]
        while self._cuts[-1] < len(sizes):
            self._cuts.append(self._cuts[-1] + max(1, batch_tokens // int(sizes[self._cuts[-1]])))

    def __len__(self) -> int:
        """The batches in an epoch."""
        return len(self._cuts) - 1

    def epoch(self, seed: Sequence[int]) -> list[np.ndarray]:
        """Each batch's pairs, which are about equally long. It depends on the seed alone."""
        generator = np.random.default_rng(seed)
        order = generator.permutation(len(self._lengths))
        source, target = self._lengths[order].T
        order = order[np.lexsort((source - target, -np.maximum(source, target)))]
        return [order[self._cuts[i] : self._cuts[i + 1]] for i in generator.permutation(len(self))]

    def predicted(self, pairs: np.ndarray) -> int:
        """The target tokens, which the start token is not among."""
        return int(self._lengths[pairs, 1].sum()) - len(pairs)

    def batch(self, pairs: np.ndarray, device: torch.device) -> Batch:
        starts, (source, target) = self._starts[pairs], self._lengths[pairs].T
        arrays = (*self._padded(starts, source), *self._padded(starts + source, target))
        return Batch(*(torch.from_numpy(part).to(device) for part in arrays))

    def _padded(self, starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.arange(lengths.max())
        present = columns < lengths[:, None]
        return np.array(self._tokens[starts[:, None] + columns * present], np.int64), present
