"""Moves a checkpoint's tensors into a model, and insists that every one has a place."""

import re
from typing import TypeVar

import torch

from wordferry_export.importers.folder import Folder
from wordferry_export.models.definition import Activation, TransformerConfig
from wordferry_export.models.transformer import Transformer

_Model = TypeVar("_Model", bound=torch.nn.Module)

_IMPOSSIBLE = -1e4  # a logit
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


def activation(folder: Folder, name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise folder.unreadable(f"its activation {name!r} is not one of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]


class Weights:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._theirs = folder.tensors()
        self.ours: dict[str, torch.Tensor] = {}

    def rename(self, pattern: str, replacement: str) -> None:
        self._theirs = {re.sub(pattern, replacement, k): v for k, v in self._theirs.items()}

    def take(self, name: str) -> torch.Tensor:
        if name not in self._theirs:
            raise self._folder.unreadable(f"the tensor {name} is missing")
        return self._theirs.pop(name)

    def take_optional(self, name: str) -> torch.Tensor | None:
        return self._theirs.pop(name, None)

    def module(self, ours: str, *theirs: str, bias: bool = False) -> None:
        """Takes one module's parameters; several linear layers are fused into one."""
        for parameter in ("weight", "bias") if bias else ("weight",):
            parts = [self.take(f"{name}.{parameter}") for name in theirs]
            self.ours[f"{ours}.{parameter}"] = torch.cat(parts)

    def embeddings(self, prefix: str, tied: bool, shared: bool = True) -> tuple[bool, bool]:
        """Takes the token tables. Returns (share_embeddings, tie_output).

        The arguments are what the config says, and they decide: a checkpoint stores a tied table
        under any of its names, and older conversions left a random one in `lm_head`.
        """
        names = ("shared", "encoder.embed_tokens", "decoder.embed_tokens")
        both, source, target = (self.take_optional(f"{prefix}{name}.weight") for name in names)
        output = self.take_optional("lm_head.weight")
        if shared and tied:
            source = target = self._first(both, source, target, output)
        source = self._first(source, both, target, output)
        target = self._first(target, both, output, source)
        output = target if tied else self._first(output, target)
        self.ours["encoder.embedding.weight"] = source
        self.ours["decoder.embedding.weight"] = target
        self.ours["output.weight"] = output
        return torch.equal(source, target), torch.equal(target, output)

    def output_bias(self, excluded: tuple[int, ...]) -> bool:
        """Takes the output layer's bias, with no probability left for the excluded tokens.

        Returns whether there is one. Call `embeddings` first.
        """
        stored = self.take_optional("final_logits_bias")
        size = len(self.ours["output.weight"])
        bias = torch.zeros(size) if stored is None else stored.float().flatten().clone()
        bias[list(excluded)] = _IMPOSSIBLE
        if bias.any():
            self.ours["output.bias"] = bias
        return bool(bias.any())

    def build(self, config: TransformerConfig) -> Transformer:
        if self._theirs:
            extra = ", ".join(sorted(self._theirs)[:3])
            raise self._folder.unreadable(f"it has tensors that this architecture lacks ({extra})")
        return self.fill(Transformer(config))

    def fill(self, model: _Model) -> _Model:
        for name, expected in model.state_dict().items():
            if self.ours[name].shape != expected.shape:
                raise self._folder.unreadable(
                    f"config.json implies the shape {tuple(expected.shape)} for {name}, and the "
                    f"weights have {tuple(self.ours[name].shape)}"
                )
            if not self.ours[name].is_floating_point() or not self.ours[name].isfinite().all():
                raise self._folder.unreadable(f"{name} does not hold finite floating-point numbers")
        model.load_state_dict(self.ours)
        return model

    def _first(self, *tables: torch.Tensor | None) -> torch.Tensor:
        for table in tables:
            if table is not None:
                return table
        raise self._folder.unreadable("it has no token embeddings")
