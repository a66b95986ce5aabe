"""Label-smoothed cross-entropy, fused with the output layer.

The logits of a batch are its largest tensor by far. Taking a few rows at a time, and their
gradients at once, keeps them in the processor's cache and out of autograd's memory.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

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
    device = features.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    features, weight, bias = features.float(), output.weight, output.bias
    with torch.autocast(device, enabled=False):
        total = _LogSumExp.apply(features, weight, bias, dtype)  # type: ignore[no-untyped-call]
        # The other terms are linear in the logits, so they need no product with every token.
        right = (features * functional.embedding(tokens, weight)).sum()
        allowed = weight.new_ones(len(weight)) if bias is None else (bias > _EXCLUDED).float()
        uniform = allowed / allowed.sum()
        mean = features.sum(0) @ (uniform @ weight)
        if bias is not None:
            right, mean = (
                right + bias.gather(0, tokens).sum(),
                mean + len(tokens) * (uniform @ bias),
            )
    return total - (1 - smoothing) * right - smoothing * mean, (total - right).detach()


class _LogSumExp(torch.autograd.Function):
    """The sum, over the rows, of the logarithm of the softmax's denominator."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        by_features, by_weight = torch.empty_like(features), torch.zeros_like(weight)
        by_bias = None if bias is None else torch.zeros_like(bias)
        total = features.new_zeros(())
        size = max(_LEAST_ROWS, _LOGITS_AT_ONCE[features.device.type] // len(weight))
        weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
        for start in range(0, len(features), size):
            rows = features[start : start + size].to(dtype)
            logits = functional.linear(rows, weight, bias)
            shares = logits.softmax(-1)  # the gradient of the logits
            total += (logits.amax(-1).float() - shares.amax(-1).float().log()).sum()
            by_features[start : start + size] = shares @ weight
            by_weight += shares.T @ rows
            if by_bias is not None:
                by_bias += shares.sum(0)
        ctx.save_for_backward(by_features, by_weight, by_bias)
        return total

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        return (*(None if g is None else g * incoming[0] for g in ctx.saved_tensors), None)
