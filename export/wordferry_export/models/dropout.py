"""Dropout whose rate the trainer sets, so that it is no part of a model's config."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    rate = 0.0

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return states
        if not states.is_cpu:
            return functional.dropout(states, self.rate)
        # PyTorch draws a number for each element, which is slow on the CPU. One draw serves four.
        draws = torch.empty(-(-states.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        numbers = draws.view(torch.int16)[: states.numel()].view(states.shape).float()
        kept = numbers.ge_(round(2**16 * self.rate) - 2**15).mul_(1 / (1 - self.rate))
        return states * kept.to(states.dtype)


def set_dropout(model: nn.Module, rate: float) -> None:
    for module in model.modules():
        if isinstance(module, Dropout):
            module.rate = rate
