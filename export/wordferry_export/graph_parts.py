"""What the graphs of every family share: writing to a buffer, and answering the search."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.onnx.ops import symbolic, symbolic_multi_out

from wordferry.backend import MAX_BEAM_SIZE

_BLOCK = 128  # tokens
Inputs = dict[str, Tensor]


def scatter(buffer: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    inputs = (buffer, indices, updates)
    return symbolic("::ScatterND", inputs, dtype=buffer.dtype, shape=buffer.shape)


def answer(scores: Tensor, given: Inputs) -> list[Tensor]:
    """Applies the penalties, and returns the best tokens, their scores and the probed scores."""
    # Nothing else reads `scores`, which lets the runtime change it in place.
    inputs = (scores, given["penalized"], given["penalties"])
    how: dict[str, Any] = {"axis": 1, "reduction": "add"}
    scores = symbolic("::ScatterElements", inputs, how, dtype=scores.dtype, shape=scores.shape)
    probes, count = given["probes"], given["candidates"]
    probed = symbolic("::GatherND", (scores, probes), dtype=scores.dtype, shape=probes.shape[:1])
    if scores.shape[1] < _BLOCK * 2 * MAX_BEAM_SIZE:  # fewer blocks than a beam may ask for
        best, tokens = _top(scores, count)
        return [tokens, best, probed]
    # TopK is far slower than ReduceMax, and the best k tokens lie in the k blocks with the
    # highest maxima.
    if padding := -scores.shape[1] % _BLOCK:
        scores = pad(scores, (0, padding), value=-math.inf)
    blocks = scores.view(-1, scores.shape[1] // _BLOCK, _BLOCK)
    _, chosen = _top(blocks.amax(2), count)  # [row, k]
    picks = (blocks, chosen.unsqueeze(2))
    shape = (*chosen.shape, _BLOCK)
    shortlist = symbolic("::GatherND", picks, {"batch_dims": 1}, dtype=scores.dtype, shape=shape)
    best, places = _top(shortlist.flatten(1), count)
    tokens = (chosen.unsqueeze(2) * _BLOCK + torch.arange(_BLOCK)).flatten(1).gather(1, places)
    return [tokens, best, probed]


def _top(scores: Tensor, count: Tensor) -> Sequence[Tensor]:
    """Each row's len(count) highest scores and their columns. Ties go to the first."""
    shape = (scores.shape[0], count.shape[0])
    k = symbolic("::Shape", (count,), dtype=torch.int64, shape=(1,))
    dtypes = (scores.dtype, torch.int64)
    return symbolic_multi_out("::TopK", (scores, k), dtypes=dtypes, shapes=(shape, shape))
