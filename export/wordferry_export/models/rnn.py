"""The recurrent encoder-decoder, with a fixed context or with additive attention.

Without attention, one GRU reads the source backwards (Sutskever et al.) and its last state is the
context of every step (Cho et al.). With it, a GRU reads each way, and each step weighs their states
(Bahdanau et al.). Both have the same decoder, so a comparison shows what attention alone does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wordferry_export.models.dropout import Dropout

_Rows = TypeVar("_Rows")


class RnnOps(Protocol[_Rows]):
    """How a step is computed: in PyTorch, or as ONNX."""

    def linear(self, rows: _Rows, layer: nn.Linear) -> _Rows: ...
    def norm(self, rows: _Rows, norm: nn.Module) -> _Rows: ...
    def tanh(self, rows: _Rows) -> _Rows: ...
    def join(self, *parts: _Rows) -> _Rows: ...
    def drop(self, rows: _Rows) -> _Rows: ...

    def recur(self, projected: _Rows, remembered: _Rows, state: _Rows) -> _Rows:
        """A GRU's next state, from the projections of its input and of its state."""

    def look(self, state: _Rows) -> _Rows:
        """The context that the decoder reads in this state."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RnnConfig:
    vocabulary: int  # one table serves the source, the target and the output
    embedding: int
    hidden: int  # the decoder's state
    context: int  # the encoder's state, both directions together
    attention: int  # the layer that scores a source token; 0 for a fixed context
    max_positions: int = 512


class Cell(nn.Module):
    """A GRU made of linear layers, so that it can run in int8 or fp16."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, 3 * hidden)
        self.recurrent = nn.Linear(hidden, 3 * hidden)

    def run(self, ops: RnnOps[_Rows], projected: _Rows, state: _Rows) -> _Rows:
        """`projected` is the output of `input`, which need not wait for the previous step."""
        return ops.recur(projected, ops.linear(state, self.recurrent), state)


class Attention(nn.Module):
    def __init__(self, config: RnnConfig) -> None:
        super().__init__()
        self.keys = nn.Linear(config.context, config.attention)
        self.query = nn.Linear(config.hidden, config.attention, bias=False)
        self.score = nn.Parameter(torch.randn(config.attention) * config.attention**-0.5)


class Rnn(nn.Module):
    def __init__(self, config: RnnConfig) -> None:
        super().__init__()
        self.config, self.scale = config, math.sqrt(config.embedding)
        self.embedding = nn.Embedding(config.vocabulary, config.embedding)
        directions = 2 if config.attention else 1
        self.encoder = nn.GRU(
            config.embedding, config.context // directions, bidirectional=directions == 2
        )
        self.attention = Attention(config) if config.attention else None
        self.first_state = nn.Linear(config.context, config.hidden)
        # Two cells in a row, so that attention knows the token that was just written.
        self.token_cell = Cell(config.embedding, config.hidden)
        self.context_cell = Cell(config.context, config.hidden)
        self.readout = nn.Linear(
            config.embedding + config.hidden + config.context, config.embedding
        )
        self.readout_norm = nn.LayerNorm(config.embedding)
        self.output = nn.Linear(config.embedding, config.vocabulary)
        self.output.weight = self.embedding.weight
        self.dropout = Dropout()

    @property
    def family(self) -> str:
        return "attention-rnn" if self.attention else "rnn"

    def forward(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """Logits [sentence, position, token], as `Transformer.forward` gives them."""
        return self.output(self.features(source, source_present, target))

    def features(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """What the output layer reads."""
        ops, embedded = _PaddedOps(self, source, source_present), self.embed(target)
        state, states, contexts = self.begin(ops, ops.summary), [], []
        for projected in self.token_cell.input(embedded).unbind(1):
            state, context = self.advance(ops, projected, state)
            states.append(state)
            contexts.append(context)
        return self.read_out(ops, embedded, torch.stack(states, 1), torch.stack(contexts, 1))

    def stepper(self, source: Tensor, source_present: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from each sentence's next token to the logits of the one after."""
        ops = _PaddedOps(self, source, source_present)
        state = self.begin(ops, ops.summary)

        def step(tokens: Tensor) -> Tensor:
            nonlocal state
            embedded = self.embed(tokens)
            state, context = self.advance(ops, self.token_cell.input(embedded), state)
            return self.output(self.read_out(ops, embedded, state, context))

        return step

    def embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.scale)

    def begin(self, ops: RnnOps[_Rows], summary: _Rows) -> _Rows:
        return ops.tanh(ops.linear(summary, self.first_state))

    def advance(self, ops: RnnOps[_Rows], projected: _Rows, state: _Rows) -> tuple[_Rows, _Rows]:
        """The next state, and the context that it has read."""
        state = self.token_cell.run(ops, projected, state)
        context, cell = ops.look(state), self.context_cell
        return cell.run(ops, ops.linear(context, cell.input), state), context

    def read_out(self, ops: RnnOps[_Rows], embedded: _Rows, state: _Rows, context: _Rows) -> _Rows:
        hidden = ops.linear(ops.join(embedded, ops.drop(state), context), self.readout)
        return ops.drop(ops.norm(ops.tanh(hidden), self.readout_norm))


class _PaddedOps:
    """In PyTorch, for a batch of sources that it encodes."""

    def __init__(self, model: Rnn, source: Tensor, present: Tensor) -> None:
        self._model, self._present, lengths = model, present, present.sum(1)
        if model.attention is None:
            columns = torch.arange(source.shape[1], device=source.device)
            source = source.gather(1, (lengths[:, None] - 1 - columns).clamp(min=0))
        packed = pack_padded_sequence(
            model.embed(source), lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        states, last = model.encoder(packed)
        self.summary = self.drop(self.join(*last.unbind()))  # [sentence, context]
        if model.attention:
            padded, _ = pad_packed_sequence(states, batch_first=True, total_length=source.shape[1])
            self._annotations = self.drop(padded)  # [sentence, position, context]
            self._keys = model.attention.keys(self._annotations)

    def linear(self, rows: Tensor, layer: nn.Linear) -> Tensor:
        return layer(rows)

    def norm(self, rows: Tensor, norm: nn.Module) -> Tensor:
        return norm(rows)

    def tanh(self, rows: Tensor) -> Tensor:
        return rows.tanh()

    def join(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, dim=-1)

    def drop(self, rows: Tensor) -> Tensor:
        return self._model.dropout(rows)

    def recur(self, projected: Tensor, remembered: Tensor, state: Tensor) -> Tensor:
        sizes = [2 * state.shape[-1], state.shape[-1]]
        gates, new = torch.split(projected, sizes, dim=-1)
        state_gates, old = torch.split(remembered, sizes, dim=-1)
        reset, keep = (gates + state_gates).sigmoid().chunk(2, dim=-1)
        candidate = (new + reset * old).tanh()
        return candidate + keep * (state - candidate)

    def look(self, state: Tensor) -> Tensor:
        if (attention := self._model.attention) is None:
            return self.summary
        energies = (self._keys + attention.query(state)[:, None]).tanh() @ attention.score
        weights = torch.where(self._present, energies, -math.inf).softmax(-1)
        return (weights[:, None] @ self._annotations)[:, 0]
