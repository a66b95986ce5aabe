"""An RNN's encoder and decoding step as ONNX graphs. docs/bundles.md describes their inputs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch.onnx.ops import symbolic_multi_out

from wordferry_export.graph_parts import Inputs, answer, scatter
from wordferry_export.models.rnn import Rnn


class RnnEncoderGraph(nn.Module):
    """Reads one sentence, and writes the decoder's first state and what it may look at."""

    inputs: Tensor
    recurrent: Tensor
    biases: Tensor

    def __init__(self, model: Rnn) -> None:
        super().__init__()
        self.model = model

        def stacked(name: str) -> Tensor:
            """[direction, gates, ...], with the first two gates in ONNX's order."""
            suffixes = ["_l0", "_l0_reverse"][: 1 + model.encoder.bidirectional]
            weights = torch.stack([getattr(model.encoder, name + suffix) for suffix in suffixes])
            reset, keep, new = weights.detach().chunk(3, dim=1)
            return torch.cat([keep, reset, new], dim=1)

        self.register_buffer("inputs", stacked("weight_ih"))
        self.register_buffer("recurrent", stacked("weight_hh"))
        self.register_buffer("biases", torch.cat([stacked("bias_ih"), stacked("bias_hh")], dim=1))

    def forward(self, given: Inputs) -> list[Tensor]:
        model = self.model
        embedded = model.embed(given["tokens"])[:, None]  # [position, sentence, width]
        shape = (len(self.inputs), 1, model.encoder.hidden_size)
        states, last = symbolic_multi_out(
            "::GRU",
            (embedded, self.inputs, self.recurrent, self.biases),
            {
                "direction": "bidirectional" if model.attention else "reverse",
                "hidden_size": model.encoder.hidden_size,
                "linear_before_reset": 1,
            },
            dtypes=[embedded.dtype] * 2,
            shapes=[(embedded.shape[0], *shape), shape],
        )
        summary = last.view(1, -1)
        annotations = states.view(-1, model.config.context) if model.attention else summary
        written = [
            scatter(given["states"], given["children"], model.first_state(summary).tanh()),
            scatter(given["annotations"], given["slots"], annotations),
        ]
        if model.attention:
            keys = model.attention.keys(annotations)
            written.append(scatter(given["keys"], given["slots"], keys))
        return written


class RnnStepGraph(nn.Module):
    """Feeds one token to each row and scores the next."""

    def __init__(self, model: Rnn) -> None:
        super().__init__()
        self.model = model

    def forward(self, given: Inputs) -> list[Tensor]:
        model, slots = self.model, given["slots"]  # [row, source token]; -1 past the end
        annotations = embedding(slots, given["annotations"])
        weights = slots >= 0

        def look(state: Tensor) -> Tensor:
            nonlocal weights
            if model.attention is None:
                return annotations.flatten(1)
            weights = model.attention(state, embedding(slots, given["keys"]), weights)
            return torch.flatten(weights[:, None] @ annotations, 1)

        embedded = model.embed(given["tokens"])
        parents = embedding(given["parents"], given["states"])
        state, context = model.advance(model.token_cell.input(embedded), parents, look)
        logits = model.output(model.read_out(embedded, state, context))
        return [
            *answer(logits.log_softmax(-1), given),
            embedding(given["observed_rows"], weights.float()),
            scatter(given["states"], given["children"], state),
        ]
