"""The folder beside `--out` that holds an unfinished training."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from torch import Tensor

from wordferry.base.errors import CheckpointError, InputError
from wordferry.base.sources import CHECKPOINT
from wordferry_export import saved
from wordferry_export.saved import Saved
from wordferry_export.train.progress import Progress

CURVE = "learning-curve.png"

_LOCK = "wordferry.lock"  # also marks the folder as ours


class Store:
    def __init__(self, out: Path) -> None:
        out = out if out.name not in ("", "..") else out.resolve()
        self.folder = out.with_name(f"{out.name}.training")
        self.checkpoint = self.folder / CHECKPOINT
        self.text = self.folder / "corpus.txt"
        self.training = self.folder / "training.tokens"
        self.validation = self.folder / "validation.tokens"
        self._references = self.folder / "references.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Holds the folder for the block, and removes it then unless it has a checkpoint."""
        marks = (self.folder / _LOCK, self.checkpoint)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()) and not any(map(Path.exists, marks)):
                raise InputError(
                    f"{self.folder} exists and is not a training's folder. Choose another --out."
                )
            lock = FileLock(marks[0]).acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another training is running in {self.folder}.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.folder}: {error.strerror}.") from None
        with lock:
            try:
                yield
            finally:
                if not self.checkpoint.exists():
                    self._clear()

    def save(self, model: Saved, progress: Progress, optimizer: dict[str, Tensor]) -> None:
        described = msgspec.json.encode(progress).decode()
        saved.save(self.checkpoint, replace(model, training=described, tensors=optimizer))
        # Only now does no checkpoint on disk name the others.
        for path in {*self.folder.glob("step-*.safetensors")} - {*map(self.kept, progress.kept)}:
            path.unlink()

    def load(self) -> tuple[Saved, Progress]:
        model = saved.load(self.checkpoint)
        try:
            return model, msgspec.json.decode(model.training, type=Progress)
        except msgspec.MsgspecError as error:
            raise CheckpointError(f"{self.checkpoint} cannot be resumed: {error}.") from None

    def kept(self, step: int) -> Path:
        return self.folder / f"step-{step}.safetensors"

    def write_references(self, references: list[str]) -> None:
        self._references.write_text(json.dumps(references))

    def references(self) -> list[str]:
        return list(json.loads(self._references.read_text()))

    def _clear(self) -> None:
        """Leaves whatever the user has put there."""
        ours = ["step-*.safetensors", ".*.partial", "*.tokens", "*.lengths.npy", CURVE, _LOCK]
        for pattern in (*ours, self.text.name, self._references.name):
            for path in self.folder.glob(pattern):
                path.unlink()
        with suppress(OSError):
            self.folder.rmdir()
