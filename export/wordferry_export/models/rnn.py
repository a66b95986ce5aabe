"""The recurrent encoder-decoder, with a fixed context or with additive attention.

Without attention, one GRU reads the source backwards (Sutskever et al.) and its last state is the
context of every step (Cho et al.). With it, a GRU reads each way, and each step weighs their states
(Bahdanau et al.). Both have the same decoder, so a comparison shows what attention alone does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wordferry_export.models.dropout import Dropout

Context = Callable[[Tensor], Tensor]  # the decoder's state [row, hidden] -> [row, context]


@dataclass(frozen=True, slots=True, kw_only=True)
class RnnConfig:
    vocabulary: int  # one table serves the source, the target and the output
    embedding: int
    hidden: int  # the decoder's state
    context: int  # the encoder's state, both directions together
    attention: int  # the layer that scores a source token; 0 for a fixed context
    max_positions: int = 512


class Cell(nn.Module):
    """A GRU of linear layers, which the int8 and fp16 rewrites can find."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, 3 * hidden)
        self.recurrent = nn.Linear(hidden, 3 * hidden)

    def forward(self, projected: Tensor, state: Tensor) -> Tensor:
        """`projected` is the output of `input`, which need not wait for the previous step."""
        sizes = [2 * state.shape[-1], state.shape[-1]]
        gates, new = torch.split(projected, sizes, dim=-1)
        state_gates, remembered = self.recurrent(state).split(sizes, dim=-1)
        reset, keep = (gates + state_gates).sigmoid().split(sizes[1], dim=-1)
        candidate = (new + reset * remembered).tanh()
        return candidate + keep * (state - candidate)


class Attention(nn.Module):
    def __init__(self, config: RnnConfig) -> None:
        super().__init__()
        self.keys = nn.Linear(config.context, config.attention)
        self.query = nn.Linear(config.hidden, config.attention, bias=False)
        self.score = nn.Parameter(torch.randn(config.attention) * config.attention**-0.5)

    def forward(self, state: Tensor, keys: Tensor, present: Tensor) -> Tensor:
        """The weights [row, source token]."""
        energies = (keys + self.query(state)[:, None]).tanh() @ self.score
        return torch.where(present, energies, -math.inf).softmax(-1)


class Rnn(nn.Module):
    def __init__(self, config: RnnConfig) -> None:
        super().__init__()
        self.config = config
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

    def forward(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """Logits [sentence, position, token], as `Transformer.forward` gives them."""
        return self.output(self.features(source, source_present, target))

    def features(self, source: Tensor, source_present: Tensor, target: Tensor) -> Tensor:
        """What the output layer reads."""
        state, look = self._encode(source, source_present)
        embedded = self.embed(target)
        states, contexts = [], []
        for projected in self.token_cell.input(embedded).unbind(1):
            state, context = self.advance(projected, state, look)
            states.append(state)
            contexts.append(context)
        return self.read_out(embedded, torch.stack(states, 1), torch.stack(contexts, 1))

    def stepper(self, source: Tensor, source_present: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from each sentence's next token to the logits of the one after."""
        state, look = self._encode(source, source_present)

        def step(tokens: Tensor) -> Tensor:
            nonlocal state
            embedded = self.embed(tokens)
            state, context = self.advance(self.token_cell.input(embedded), state, look)
            return self.output(self.read_out(embedded, state, context))

        return step

    def embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * math.sqrt(self.config.embedding))

    def advance(self, projected: Tensor, state: Tensor, look: Context) -> tuple[Tensor, Tensor]:
        """The next state, and the context that it has read."""
        state = self.token_cell(projected, state)
        context = look(state)
        return self.context_cell(self.context_cell.input(context), state), context

    def read_out(self, embedded: Tensor, state: Tensor, context: Tensor) -> Tensor:
        joined = torch.cat([embedded, self.dropout(state), context], dim=-1)
        return self.dropout(self.readout_norm(self.readout(joined).tanh()))

    def _encode(self, source: Tensor, present: Tensor) -> tuple[Tensor, Context]:
        lengths = present.sum(1)
        if self.attention is None:
            columns = torch.arange(source.shape[1], device=source.device)
            source = source.gather(1, (lengths[:, None] - 1 - columns).clamp(min=0))
        packed = pack_padded_sequence(
            self.embed(source), lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        states, last = self.encoder(packed)
        summary = self.dropout(torch.cat(last.unbind(), dim=-1))  # [sentence, context]
        first = self.first_state(summary).tanh()
        if (attention := self.attention) is None:
            return first, lambda _: summary
        padded, _ = pad_packed_sequence(states, batch_first=True, total_length=source.shape[1])
        annotations = self.dropout(padded)  # [sentence, position, context]
        keys = attention.keys(annotations)
        return first, lambda state: (attention(state, keys, present)[:, None] @ annotations)[:, 0]
