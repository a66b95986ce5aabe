"""Reads Marian's `.npz` and `.bin` files into fp32 arrays and the model's own config."""

import io
import math
from typing import Any

import numpy as np

from wordferry.engine.graph import Array
from wordferry_export.native.files import Files, parse_yaml

_CONFIG = "special:model.yml"
_TYPES = {0x101: "i1", 0x402: "<f2", 0x404: "<f4"}
_INTGEMM = {0x4101: "i1", 0x4102: "<i2"}  # integers, and then the one fp32 that divides them all
_ACTIVATION_SCALE = "_QuantMultA"  # ours are worked out for each row instead


class Cursor:
    """Reads little-endian numbers one run after another, and raises ValueError past the end."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._rest = memoryview(data)

    def bytes(self, count: int) -> memoryview:
        if not 0 <= count <= len(self._rest):
            raise ValueError("it ends before its header says")
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def array(self, kind: str, count: int) -> Array:
        return np.frombuffer(self.bytes(count * np.dtype(kind).itemsize), kind)

    def sizes(self, count: int) -> list[int]:
        return list(self.array("<u8", count).tolist())


def read_tensors(files: Files) -> tuple[dict[str, Array], dict[str, Any]]:
    """Matrices are [input, output], and embeddings [token, width]."""
    with files.reading(name := files.model()) as data:
        arrays = dict(np.load(io.BytesIO(data))) if name.endswith(".npz") else _binary(files, data)
        stored = arrays.pop(_CONFIG, None)
        config = None if stored is None else parse_yaml(stored.tobytes().rstrip(b"\0"))
        arrays = {
            key: array.astype(np.float32, copy=False)
            for key, array in arrays.items()
            if not key.endswith(_ACTIVATION_SCALE) and not key.startswith("special:")
        }
    for beside in () if config else files.named(rf"{name}\.yml"):
        with files.reading(beside) as data:
            config = parse_yaml(data)
    if config is None:
        raise files.unreadable(f"{name} has no {_CONFIG}, so it is not a model that Marian saved")
    return arrays, config


def _binary(files: Files, data: bytes) -> dict[str, Array]:
    file = Cursor(data)
    version, count = file.sizes(2)
    if version != 1:
        raise ValueError("it does not start as Marian's binary format 1 does")
    headers = file.array("<u8", 4 * count).reshape(-1, 4).tolist()
    names = [bytes(file.bytes(length)).rstrip(b"\0").decode() for length, *_ in headers]
    shapes = [file.array("<i4", rank).tolist() for _, _, rank, _ in headers]
    file.bytes(*file.sizes(1))  # padding
    arrays = {}
    for name, shape, (_, kind, _, length) in zip(names, shapes, headers, strict=True):
        item = Cursor(file.bytes(length))
        if name.endswith(_ACTIVATION_SCALE):
            continue
        if kind in _TYPES:
            arrays[name] = item.array(_TYPES[kind], math.prod(shape)).reshape(shape)
        elif kind in _INTGEMM:
            values = item.array(_INTGEMM[kind], math.prod(shape)) / item.array("<f4", 1)
            arrays[name] = (
                values.reshape(shape) if "Wemb" in name else values.reshape(shape[::-1]).T
            )
        else:
            raise files.unreadable(
                f"{name} is packed for one kind of CPU (type {kind:#x}). Use the .npz that it was "
                "made from, or an intgemm8 file"
            )
    return arrays
