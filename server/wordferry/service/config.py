"""How models are loaded and how much they take on. It imports nothing that a client lacks."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args
from urllib.parse import urlsplit

from wordferry.base.meter import QueueLimits
from wordferry.base.sources import is_llm
from wordferry.engine.step import Budget

DEFAULT_MODEL = "google-t5/t5-small"
DEFAULT_MEMORY = 2_000_000_000  # for models on demand

PrecisionName = Literal["int8", "fp32", "fp16"]
PRECISIONS = get_args(PrecisionName)
RANGES = {
    "workers": (1, 1024),
    "threads": (1, 1024),
    "max_rows": (1, 65536),
    "cache_tokens": (192, 1 << 24),
    "max_queue": (1, 1 << 24),
    "llm_concurrency": (1, 1024),
}
REAL_RANGES = {"llm_timeout": (0.1, 86400), "escalate_share": (0, 1), "escalate_below": (0, 1)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """Each field is a flag of `wordferry serve`. By default no call is refused for overload."""

    device: str = "auto"
    precision: PrecisionName | None = None
    workers: int | None = 1  # None leaves it to the machine
    threads: int | None = None  # of each worker
    max_rows: int | None = None  # of each batch; None leaves it and the cache to the device
    cache_tokens: int | None = None
    max_queue: int = RANGES["max_queue"][1]
    max_wait: float = math.inf
    stall_timeout: float = math.inf
    memory: int | str | None = None  # bytes, or as in "500MB"
    mirror: str | None = None
    glossaries: str | os.PathLike[str] | None = None
    tms: str | os.PathLike[str] | None = None
    llm_url: str | None = field(default=None, repr=False)
    llm_prompt: str | os.PathLike[str] | None = None
    llm_concurrency: int = 4
    llm_timeout: float = 120.0
    escalate: str | None = None
    escalate_share: float = 0.15
    escalate_below: float = 0.7

    def __post_init__(self) -> None:
        parse_device(self.device)
        if self.precision not in (allowed := (*PRECISIONS, None)):
            raise ValueError(f"precision is {self.precision!r}; it must be one of {allowed}.")
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            unset = name not in ("max_queue", "llm_concurrency") and value is None
            if not (unset or (isinstance(value, int) and low <= value <= high)):
                raise ValueError(f"{name} is {value!r}, not a whole number from {low} to {high}.")
        if self.memory is not None:
            parse_bytes(self.memory)
        for name, (least, most) in REAL_RANGES.items():
            if not (
                isinstance(value := getattr(self, name), int | float) and least <= value <= most
            ):
                raise ValueError(f"{name} is {value!r}, not a number from {least:g} to {most:g}.")
        if self.llm_url:
            parse_url(self.llm_url)
        if self.escalate:
            parse_llm(self.escalate)

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_bytes(self.memory)

    @property
    def budget(self) -> Budget:
        """On the CPU."""
        usual = Budget()
        rows, tokens = self.max_rows or usual.rows, self.cache_tokens or usual.tokens
        return Budget.of(rows, tokens, usual.encoded_tokens)

    @property
    def limits(self) -> QueueLimits:
        return QueueLimits(self.max_queue, self.max_wait, self.stall_timeout)


def parse_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:([0-9]{1,3}|all))?", str(name)):
        raise ValueError(f"device is {name!r}, not auto, cpu, cuda, cuda:N or cuda:all")
    return name


def parse_llm(name: str) -> str:
    if not is_llm(str(name)):
        raise ValueError(f"{name!r} is not a language model, as in llm:NAME")
    return name


def parse_url(url: str) -> str:
    """No message repeats it, since it may hold a secret."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = parts.username is None and parts.port != 0 and not re.search(r"[\s\\]", url)
        if parts.scheme in ("http", "https") and parts.hostname and is_plain:
            return url
    raise ValueError(
        "a language model's address is a URL such as http://localhost:11434/v1, with no password. "
        "Its key goes in $WORDFERRY_LLM_KEY"
    )


def parse_bytes(size: int | str) -> int:
    """MB and GB are powers of 1000, and MiB and GiB of 1024, as are Kubernetes' Mi and Gi."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?", str(size).strip().lower())
    power = " kmgt".index(found[2] or " ") if found else 0
    if not found or (count := int(float(found[1]) * (1024 if found[3] else 1000) ** power)) < 1e6:
        raise ValueError(f"{size!r} is not a size of at least 1MB, such as 500MB or 2GB")
    return count
