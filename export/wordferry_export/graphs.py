"""The encoders and the decoding step as ONNX graphs over packed rows and a cache.

The modules here reuse the model's layers and replace only attention, with ONNX Runtime's
GroupQueryAttention: it reads each sentence's own length of a preallocated cache and appends to it
in place. They can be exported but not run. docs/bundles.md describes their inputs.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch.onnx.ops import symbolic_multi_out

from wordferry.engine.cache import buffer_names
from wordferry_export.graph_parts import Inputs, answer, scatter
from wordferry_export.models.encoder import TextEncoder
from wordferry_export.models.transformer import Stack, Transformer, TransformerConfig


def _hidden(dtype: torch.dtype) -> float:
    """The bias that hides a key. It is finite, so that a row of padding holds no NaN."""
    return torch.finfo(dtype).min / 2


class _OnGrid(nn.Module):
    """Attention for packed rows."""

    def __init__(self, config: TransformerConfig, dtype: torch.dtype) -> None:
        super().__init__()
        self.config = config
        self.dtype = dtype  # of attention and the cache

    def mask(self, visible: Tensor, width: int) -> Tensor:
        """[sentence, key] -> the bias [sentence, 1, query, key] that hides the other keys."""
        bias = torch.where(visible, 0.0, _hidden(self.dtype))
        return bias.to(self.dtype)[:, None, None, :].expand(-1, -1, width, -1)

    def attend(
        self,
        rows: Tensor,
        given: Inputs,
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


class EmbeddingGraph(_OnGrid):
    """Gives each token of an aligner's sentences its vector."""

    def __init__(self, model: TextEncoder, dtype: torch.dtype) -> None:
        super().__init__(model.config, dtype)
        self.model = model

    def forward(self, given: Inputs) -> list[Tensor]:
        bias = self.mask(given["present"], given["layout"].shape[1])

        def attend(rows: Tensor) -> Tensor:
            return self.attend(rows, given, bias=bias, last=given["last"], total=given["total"])[0]

        return [self.model.vectors(self.model.states(given["tokens"], given["positions"], attend))]


class _Attending(_OnGrid):
    """What a Transformer's two graphs share: a table of biases by distance."""

    table: Tensor

    def __init__(
        self, model: Transformer, stack: Stack, offsets: Tensor, dtype: torch.dtype
    ) -> None:
        super().__init__(model.config, dtype)
        self.model = model
        with torch.no_grad():
            biases = stack.position_bias(offsets)
        table = torch.cat([torch.full_like(biases[:1], _hidden(dtype)), biases])
        self.register_buffer("table", table.to(dtype))

    def bias(self, distances: Tensor) -> Tensor:
        return embedding(distances, self.table).permute(0, 3, 1, 2)  # [lane, head, query, slot]


class EncoderGraph(_Attending):
    """Encodes sentences and writes every decoder layer's keys and values into the cache."""

    def __init__(self, model: Transformer, dtype: torch.dtype) -> None:
        longest = model.config.max_positions
        super().__init__(model, model.encoder, torch.arange(1 - longest, longest), dtype)

    def forward(self, given: Inputs) -> list[Tensor]:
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
            scatter(
                given[name],
                given["vectors"],
                projection(memory).view(-1, self.config.head_size).to(self.dtype),
            )
            for name, projection in zip(names, projections, strict=True)
        ]


class StepGraph(_Attending):
    """Feeds one token to each row and scores the next."""

    def __init__(self, model: Transformer, dtype: torch.dtype) -> None:
        super().__init__(model, model.decoder, -torch.arange(model.config.max_positions), dtype)

    def forward(self, given: Inputs) -> list[Tensor]:
        lanes, width = given["layout"].shape
        biases = {
            "target": self.bias(given["distances"]),
            "source": self.mask(given["source_visible"], width),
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
        scores = answer(self.model.logits(states).log_softmax(-1), given)
        attention = self.observe(queries, caches["source"][::2], given)
        return [*scores, attention, *caches["source"], *caches["target"]]

    def observe(self, queries: list[Tensor], keys: list[Tensor], given: Inputs) -> Tensor:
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


class MoveGraph(nn.Module):
    """Copies vectors within one buffer. All are read before any is written."""

    def forward(self, given: Inputs) -> list[Tensor]:
        return [scatter(given["buffer"], given["new"], embedding(given["old"], given["buffer"]))]
