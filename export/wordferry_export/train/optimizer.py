"""Updates a model's weights, and names its state so that a checkpoint can hold it."""

import torch
from torch import Tensor, nn

from wordferry_export.train.muon import Muon
from wordferry_export.train.settings import Settings

_BETAS, _EPSILON = (0.9, 0.98), 1e-9
_LONGEST_GRADIENT = 1.0
_PREFIX, _SCALE = "optimizer.", "loss_scale"


class Optimizer:
    """AdamW. With Muon for the layers' matrices, AdamW keeps the tables and the vectors."""

    def __init__(
        self,
        model: nn.Module,
        settings: Settings,
        half: torch.dtype | None,
        state: dict[str, Tensor],
    ) -> None:
        self._weights = dict(model.named_parameters())
        tables = {id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding)}
        tables.add(id(model.get_submodule("output").weight))
        layered = {id(w) for w in model.parameters() if w.ndim == 2} - tables
        by_muon = layered if settings.optimizer == "muon" else set()
        rest = [w for w in model.parameters() if id(w) not in by_muon]
        groups = [
            {"params": [w for w in rest if w.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in rest if w.ndim == 1], "weight_decay": 0.0},
        ]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=_BETAS, eps=_EPSILON, fused=True)
        ]
        if by_muon:
            matrices = [w for w in model.parameters() if id(w) in by_muon]
            dtype = torch.bfloat16 if half is torch.bfloat16 else torch.float32
            self._parts.append(Muon(matrices, settings.weight_decay, dtype))
        scaled = half is torch.float16  # to keep small gradients within its range
        scale = float(state.get(_SCALE, 2.0**16))
        self._scaler = torch.amp.GradScaler(rest[0].device.type, scale, enabled=scaled)
        self._finite = True  # the last gradient
        self._restore(state, by_muon)

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]

    def clip(self) -> bool:
        """Returns whether `update` can go ahead. In fp16, it skips a step that overflows."""
        for part in self._parts:
            self._scaler.unscale_(part)
        norm = nn.utils.clip_grad_norm_(self._weights.values(), _LONGEST_GRADIENT)
        self._finite = bool(norm.isfinite())
        return self._finite or self._scaler.get_scale() > 1

    def update(self, learning_rate: float) -> None:
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = learning_rate
            if self._finite:
                part.step()
            part.zero_grad()
        self._scaler.update()

    def state(self) -> dict[str, Tensor]:
        state = {
            f"{_PREFIX}{name}.{key}": value
            for part in self._parts
            for name, weight in self._weights.items()
            for key, value in part.state.get(weight, {}).items()
        }
        if self._scaler.is_enabled():
            state[_SCALE] = torch.tensor(self._scaler.get_scale())
        return state

    def _restore(self, state: dict[str, Tensor], by_muon: set[int]) -> None:
        for stored, value in state.items():
            if stored.startswith(_PREFIX):
                name, _, key = stored.removeprefix(_PREFIX).rpartition(".")
                weight = self._weights[name]
                self._parts[id(weight) in by_muon].state[weight][key] = value.to(weight.device)
