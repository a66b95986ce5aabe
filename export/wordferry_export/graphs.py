"""The Transformer's encoder and decoding step as ONNX graphs over packed rows and a cache.

The modules here reuse the model's layers and replace only attention, with ONNX Runtime's
GroupQueryAttention: it reads each sentence's own length of a preallocated cache and appends to it
in place. They can be exported but not run. docs/bundles.md describes their inputs.
"""

import logging
import math
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn.functional import embedding, pad
from torch.onnx.ops import symbolic, symbolic_multi_out

from wordferry.backend import MAX_BEAM_SIZE
from wordferry.engine.cache import buffer_names
from wordferry.engine.graph import updated
from wordferry_export.models.transformer import Stack, Transformer

_OPSET = 23
_BLOCK = 128  # tokens
_Inputs = dict[str, Tensor]


def _hidden(dtype: torch.dtype) -> float:
    """The bias that hides a key. It is finite, so that a row of padding holds no NaN."""
    return torch.finfo(dtype).min / 2


def _scatter(buffer: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    inputs = (buffer, indices, updates)
    return symbolic("::ScatterND", inputs, dtype=buffer.dtype, shape=buffer.shape)


class _Attending(nn.Module):
    """What the two graphs share: a table of biases by distance, and attention on the grid."""

    table: Tensor

    def __init__(
        self, model: Transformer, stack: Stack, offsets: Tensor, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.dtype = dtype  # of attention and the cache
        with torch.no_grad():
            biases = stack.position_bias(offsets)
        table = torch.cat([torch.full_like(biases[:1], _hidden(dtype)), biases])
        self.register_buffer("table", table.to(dtype))

    def bias(self, distances: Tensor) -> Tensor:
        return embedding(distances, self.table).permute(0, 3, 1, 2)  # [lane, head, query, slot]

    def attend(
        self,
        rows: Tensor,
        given: _Inputs,
        *,
        bias: Tensor,
        last: Tensor,
        total: Tensor,
        cache: Sequence[Tensor] | None = None,
        appended: Tensor | None = None,
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Returns the mixed rows and the updated cache.

        `rows` holds queries, keys and values side by side, or only queries if `appended` stands
        in for the other two.
        """
        grid = embedding(given["layout"], rows.to(self.dtype))
        keys, values = cache or (None, None)
        inputs = [grid, appended, appended, keys, values, last, total, None, None, None, bias]
        if cache:
            inputs += [None, None, None, None, None, given["widths"]]
        heads, width = self.config.heads, self.config.attention_width
        shape = cache[0].shape if cache else (grid.shape[0], heads, grid.shape[1], width // heads)
        mixed, *cache = symbolic_multi_out(
            "com.microsoft::GroupQueryAttention",
            inputs,
            {
                "num_heads": heads,
                "kv_num_heads": heads,
                "scale": self.config.attention_scale,
                "causal": int(cache is not None),
            },
            dtypes=[self.dtype] * 3,
            shapes=[(*grid.shape[:2], width), shape, shape],
            version=1,
        )
        return embedding(given["places"], mixed.view(-1, width)).float(), cache


class _Encoder(_Attending):
    """Encodes sentences and writes every decoder layer's keys and values into the cache."""

    def __init__(self, model: Transformer, dtype: torch.dtype) -> None:
        longest = model.config.max_positions
        super().__init__(model, model.encoder, torch.arange(1 - longest, longest), dtype)

    def forward(self, given: _Inputs) -> list[Tensor]:
        bias = self.bias(given["distances"])

        def attend(rows: Tensor) -> Tensor:
            return self.attend(rows, given, bias=bias, last=given["last"], total=given["total"])[0]

        states = self.model.encoder.embed(given["tokens"], given["positions"])
        for layer in self.model.encoder_layers:
            states = layer.encode(states, attend)
        memory = self.model.encoder.final_norm(states)
        projections = [
            projection
            for layer in self.model.decoder_layers
            for projection in (layer.memory_keys, layer.memory_values)
        ]
        names = buffer_names("source", self.config.decoder_layers)
        return [
            _scatter(
                given[name],
                given["vectors"],
                projection(memory).view(-1, self.config.head_size).to(self.dtype),
            )
            for name, projection in zip(names, projections, strict=True)
        ]


class _Step(_Attending):
    """Feeds one token to each row and scores the next."""

    def __init__(self, model: Transformer, dtype: torch.dtype) -> None:
        super().__init__(model, model.decoder, -torch.arange(model.config.max_positions), dtype)

    def forward(self, given: _Inputs) -> list[Tensor]:
        lanes, width = given["layout"].shape
        source_bias = torch.where(given["source_visible"], 0.0, _hidden(self.dtype))
        biases = {
            "target": self.bias(given["distances"]),
            "source": source_bias.to(self.dtype)[:, None, None, :].expand(-1, -1, width, -1),
        }
        # The operator takes several queries per sentence only if it also appends as many keys.
        # Cross-attention appends zeros past the source's end, where the bias hides them.
        zeros = torch.zeros(lanes, width, self.config.attention_width, dtype=self.dtype)
        caches: dict[str, list[Tensor]] = {"source": [], "target": []}
        queries: list[Tensor] = []

        def attend(rows: Tensor, side: str, layer: int) -> Tensor:
            mixed, cache = self.attend(
                rows,
                given,
                bias=biases[side],
                last=given[f"{side}_last"],
                total=given[f"{side}_total"],
                cache=(given[f"{side}_keys.{layer}"], given[f"{side}_values.{layer}"]),
                appended=zeros if side == "source" else None,
            )
            caches[side] += cache
            if side == "source":
                queries.append(rows)
            return mixed

        states = self.model.decoder.embed(given["tokens"], given["positions"])
        for index, layer in enumerate(self.model.decoder_layers):
            states = layer.decode(
                states,
                partial(attend, side="target", layer=index),
                partial(attend, side="source", layer=index),
            )
        scores = _answer(self.model.logits(states).log_softmax(-1), given)
        attention = self.observe(queries, caches["source"][::2], given)
        return [*scores, attention, *caches["source"], *caches["target"]]

    def observe(self, queries: list[Tensor], keys: list[Tensor], given: _Inputs) -> Tensor:
        """Cross-attention logits [row, layer, head, slot] of the observed rows, normally none.

        The host masks them: on CUDA, adding a bias to an empty tensor divides by zero.
        """
        rows, lanes = given["observed_rows"], given["observed_lanes"]
        layers, heads, size = len(keys), self.config.heads, self.config.head_size
        query = torch.cat([embedding(rows, layer) for layer in queries], dim=1)
        key = torch.cat([layer.index_select(0, lanes) for layer in keys], dim=1).float()
        key = key.narrow(2, 0, given["source_visible"].shape[1])
        logits = key @ query.view(-1, layers * heads, size, 1)
        return logits.view(-1, layers, heads, key.shape[2]) * self.config.attention_scale


def _answer(scores: Tensor, given: _Inputs) -> list[Tensor]:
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


class _Move(nn.Module):
    """Copies vectors within one buffer. All are read before any is written."""

    def forward(self, given: _Inputs) -> list[Tensor]:
        return [_scatter(given["buffer"], given["new"], embedding(given["old"], given["buffer"]))]


# An input's type, and its dimensions: a number if fixed, a name if free.
_Signature = dict[str, tuple[torch.dtype, tuple[int | str, ...]]]


def trace_encoder(model: Transformer, dtype: torch.dtype) -> ir.Model:
    buffers = buffer_names("source", model.config.decoder_layers)
    signature: _Signature = {
        "tokens": (torch.int64, ("rows",)),
        "positions": (torch.int64, ("rows",)),
        "layout": (torch.int64, ("sentences", "width")),
        "places": (torch.int64, ("rows",)),
        "distances": (torch.int32, ("sentences", "width", "width")),
        "last": (torch.int32, ("sentences",)),
        "total": (torch.int32, ()),
        "vectors": (torch.int64, ("written", 1)),
    }
    signature |= dict.fromkeys(buffers, (dtype, ("stored", model.config.head_size)))
    return _trace(_Encoder(model, dtype), signature, [updated(name) for name in buffers])


def trace_step(model: Transformer, dtype: torch.dtype) -> ir.Model:
    config = model.config
    signature: _Signature = {
        "tokens": (torch.int64, ("rows",)),
        "positions": (torch.int64, ("rows",)),
        "layout": (torch.int64, ("lanes", "width")),
        "places": (torch.int64, ("rows",)),
        "widths": (torch.int32, ("lanes",)),
        "distances": (torch.int32, ("lanes", "width", "target_slots")),
        "target_last": (torch.int32, ("lanes",)),
        "target_total": (torch.int32, ()),
        "source_visible": (torch.bool, ("lanes", "source_slots")),
        "source_last": (torch.int32, ("lanes",)),
        "source_total": (torch.int32, ()),
        "candidates": (torch.int64, ("best",)),
        "penalized": (torch.int64, ("rows", "penalties")),
        "penalties": (torch.float32, ("rows", "penalties")),
        "probes": (torch.int64, ("probed", 2)),
        "observed_rows": (torch.int64, ("observed",)),
        "observed_lanes": (torch.int64, ("observed",)),
    }
    outputs = ["best_tokens", "best_scores", "probe_scores", "attention"]
    for side in ("source", "target"):
        shape = ("lanes", config.heads, f"{side}_capacity", config.head_size)
        for name in buffer_names(side, config.decoder_layers):
            signature[name] = (dtype, shape)
            outputs.append(updated(name))
    return _trace(_Step(model, dtype), signature, outputs)


def trace_move(head_size: int, dtype: torch.dtype) -> ir.Model:
    signature: _Signature = {
        "buffer": (dtype, ("stored", head_size)),
        "old": (torch.int64, ("moved",)),
        "new": (torch.int64, ("moved", 1)),
    }
    return _trace(_Move(), signature, [updated("buffer")])


def _trace(module: nn.Module, signature: _Signature, outputs: list[str]) -> ir.Model:
    sizes: dict[int | str, int] = {}  # all different, and larger for the later names
    example, free = {}, {}
    for name, (dtype, dimensions) in signature.items():
        shape = [
            d if isinstance(d, int) else sizes.setdefault(d, 3 + len(sizes)) for d in dimensions
        ]
        example[name] = torch.zeros(shape, dtype=dtype)
        axes: dict[int, Any] = {i: Dim.DYNAMIC for i, d in enumerate(dimensions) if d in sizes}
        free[name] = axes or None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (example, {}),
            input_names=list(signature),
            output_names=outputs,
            dynamic_shapes=(free,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    for value in program.model.graph.inputs:
        value.shape = ir.Shape(signature[value.name or ""][1])
    return program.model
