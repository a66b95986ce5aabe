"""The processes that `torchrun` started, or this one alone, and the device that each has."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import distributed

from wordferry.base.errors import SetupError, WordferryError
from wordferry.base.machine import available_cores

_T = TypeVar("_T")

_PATIENCE = timedelta(hours=12)  # the others wait while the leader reads a large corpus
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True, slots=True)
class Cluster:
    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, work: Callable[[], _T]) -> _T:
        """The leader does the work, and every process gets its result or its error."""
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome[0] = work()
            except WordferryError as error:
                outcome[0] = error
        if self.size > 1:
            distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], WordferryError):
            raise outcome[0]
        return cast(_T, outcome[0])

    def total(self, *numbers: float) -> list[float]:
        """Each number's sum over the processes."""
        if self.size == 1:
            return list(numbers)
        sums = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def half_precision(self, asked: str) -> torch.dtype | None:
        """For "auto", the type that this device multiplies in hardware, if any."""
        if asked != "auto":
            return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(asked)
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return torch.bfloat16 if native else torch.float16
        has = torch.cpu.get_capabilities()
        return torch.bfloat16 if has.get("amx_bf16") or has.get("avx512_bf16") else None


@contextmanager
def join(device_name: str, threads: int | None) -> Iterator[Cluster]:
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = _device(device_name, int(os.environ.get("LOCAL_RANK", 0)))
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    torch.set_num_threads(threads or max(1, available_cores() // neighbours))
    torch.set_flush_denormal(True)  # an RNN's vanishing gradients would be slow to multiply
    _keep_freed_memory()
    if rank:
        logging.getLogger("wordferry_export").setLevel(logging.ERROR)
    if size > 1:
        distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE
        )
    try:
        yield Cluster(rank, size, device)
    finally:
        torch.set_flush_denormal(False)
        if size > 1:
            distributed.destroy_process_group()


def _device(name: str, index: int) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise SetupError(
            f"CUDA is not usable: PyTorch {torch.__version__} sees {torch.cuda.device_count()} "
            f"GPU(s), and this process needs number {index + 1}. Use --device cpu, fewer "
            "processes, or a PyTorch that is built for CUDA."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _keep_freed_memory() -> None:
    """glibc would give each large tensor back to the system, and fault it in at the next step."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)  # the most that it takes
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
