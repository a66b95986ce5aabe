"""Label-smoothed cross-entropy, fused with the output layer.

The logits of a batch are its largest tensor by far. Taking a few rows at a time, and their
gradients at once, keeps them in the processor's cache and out of autograd's memory.
"""

from typing import Any

import torch
from torch import Tensor, nn

from wordferry_export.models.rnn import Rnn
from wordferry_export.models.transformer import Transformer
from wordferry_export.train.data import Batch

_LOGITS_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 27}
_LEAST_ROWS = 256  # with fewer, adding to the weights' gradient takes longer than computing it
_EXCLUDED = -1000.0  # importers give a token that must never be written a bias far below this


class Objective(nn.Module):
    """A batch's `smoothed_loss`, as the module that DistributedDataParallel needs."""

    def __init__(self, model: Transformer | Rnn, smoothing: float) -> None:
        super().__init__()
        self.model = model
        self.smoothing = smoothing

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        features = self.model.features(batch.source, batch.source_present, batch.target[:, :-1])
        wanted = batch.target_present[:, 1:]
        tokens = batch.target[:, 1:][wanted]
        return smoothed_loss(features[wanted], self.model.output, tokens, self.smoothing)


def smoothed_loss(
    features: Tensor, output: nn.Linear, tokens: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The summed loss of `output(features)`, and the same without smoothing or a gradient."""
    bias = output.weight.new_zeros(len(output.weight)) if output.bias is None else output.bias
    loss, plain = _Fused.apply(features.float(), output.weight, bias, tokens, smoothing)  # type: ignore[no-untyped-call]
    return loss, plain


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, tokens: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        allowed = (bias > _EXCLUDED).float()
        uniform = allowed / allowed.sum()
        wanted = smoothing * uniform
        gradients = [torch.empty_like(features), torch.zeros_like(weight), torch.zeros_like(bias)]
        plain, spread = features.new_zeros(2).unbind()
        size = max(_LEAST_ROWS, _LOGITS_AT_ONCE[features.device.type] // len(weight))
        for start in range(0, len(tokens), size):
            rows, right = features[start : start + size], tokens[start : start + size, None]
            scores = torch.addmm(bias, rows, weight.T).log_softmax(-1, dtype=torch.float32)
            plain = plain - scores.gather(1, right).sum()
            with torch.autocast(features.device.type, enabled=False):
                spread = spread - (scores @ uniform).sum()
            errors = scores.exp_().sub_(wanted)  # the gradient of the logits
            errors.scatter_add_(1, right, errors.new_full(right.shape, smoothing - 1))
            gradients[0][start : start + size] = errors @ weight
            gradients[1] += errors.T @ rows
            gradients[2] += errors.sum(0)
        ctx.save_for_backward(*gradients)
        ctx.mark_non_differentiable(plain)
        return (1 - smoothing) * plain + smoothing * spread, plain

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        return (*(gradient * incoming[0] for gradient in ctx.saved_tensors), None, None)
