"""What a training is told, and the presets that fill in the rest."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from wordferry.base.sources import is_firefox

Family = Literal["transformer", "rnn", "attention-rnn"]


class Settings(Struct, frozen=True, kw_only=True):
    """Each field is the flag of the same name."""

    family: Family
    source_language: str
    target_language: str
    preset: str = ""  # empty with `init`
    init: str = ""
    prompt: str | None = None
    vocabulary: int = 0  # 0 with `init`
    max_length: int = 256
    seed: int = 1
    optimizer: Literal["adam", "muon"]
    # The rest may change when a training resumes.
    batch_tokens: int
    accumulate: int = 1
    learning_rate: float
    warmup: int
    dropout: float
    weight_decay: float = 0.0
    label_smoothing: float = 0.1
    minutes: float | None = None
    steps: int | None = None
    epochs: int | None = None
    validate_every: int | None = None
    patience: int = 10
    average: int = 5
    save_every: float = 60.0
    mixed_precision: Literal["auto", "bf16", "fp16", "off"] = "auto"
    mirror: str | None = None


# These decide the model, the data or the optimiser's state.
FIXED = Settings.__struct_fields__[: Settings.__struct_fields__.index("batch_tokens")]


def flag(field: str) -> str:
    names = {"family": "the family", "source_language": "--from", "target_language": "--to"}
    return names.get(field, "--" + field.replace("_", "-"))


class TransformerSize(Struct, frozen=True):
    width: int
    heads: int
    layers: int  # of the encoder, and of the decoder
    feed_forward: int
    pre_norm: bool


class RnnSize(Struct, frozen=True):
    embedding: int
    hidden: int
    context: int


TRANSFORMER_SIZES = {
    "tiny": TransformerSize(128, 4, 3, 384, pre_norm=True),
    "small": TransformerSize(256, 4, 6, 1024, pre_norm=True),
    "base": TransformerSize(512, 8, 6, 2048, pre_norm=False),
    "big": TransformerSize(1024, 16, 6, 4096, pre_norm=False),
}
RNN_SIZES = {
    "tiny": RnnSize(128, 256, 256),
    "small": RnnSize(256, 512, 512),
    "base": RnnSize(512, 1024, 2048),
    "big": RnnSize(1024, 2048, 2048),
}

_MUON: dict[str, Any] = {"optimizer": "muon", "weight_decay": 0.1}
# Base and big follow Vaswani et al.: 25,000 tokens in a step, and their peak rates.
_PAPER: dict[str, Any] = {"optimizer": "adam", "vocabulary": 32000, "warmup": 4000}
_PAPER |= {"batch_tokens": 4096, "accumulate": 6}
_RECIPES: dict[str, dict[str, Any]] = {
    "tiny": dict(
        _MUON, vocabulary=5000, batch_tokens=2048, learning_rate=0.008, warmup=100, dropout=0.2
    ),
    "small": dict(
        _MUON, vocabulary=16000, batch_tokens=4096, learning_rate=0.003, warmup=1000, dropout=0.1
    ),
    "base": dict(_PAPER, learning_rate=0.0007, dropout=0.1),
    "big": dict(_PAPER, learning_rate=0.0005, dropout=0.3),
}
_FINE_TUNING: dict[str, Any] = {"optimizer": "adam", "batch_tokens": 1024}
_FINE_TUNING |= {"learning_rate": 0.0003, "warmup": 20, "dropout": 0.1}
# A distilled student has never had noise, and with it loses what it knew.
_STUDENT: dict[str, Any] = {"learning_rate": 0.0001, "dropout": 0.0, "label_smoothing": 0.0}
_STUDENT_EPOCHS = 10


def with_defaults(given: dict[str, Any]) -> Settings:
    """`given` has None for what the user left out."""
    chosen = {field: value for field, value in given.items() if value is not None}
    if (init := chosen.get("init")) and _is_student(init):
        if chosen.keys().isdisjoint(("minutes", "steps", "epochs")):
            chosen["epochs"] = _STUDENT_EPOCHS
        chosen = _STUDENT | chosen
    if init:
        return Settings(**_FINE_TUNING | chosen)
    return Settings(**_RECIPES[chosen.setdefault("preset", "tiny")] | chosen)


def _is_student(source: str) -> bool:
    """Only they have a shortlist, in Marian's files or in a bundle."""
    shortlists = (Path(source).glob(name) for name in ("lex.*", "shortlist.*"))
    return is_firefox(source) or any(map(any, shortlists))
