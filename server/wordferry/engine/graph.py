"""Runs one ONNX graph on a device, with host arrays and device buffers bound to it."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordferry.base.bundle import GraphFile
from wordferry.engine.device import Buffer, Device

Array = NDArray[Any]


def updated(name: str) -> str:
    """The output through which a graph writes the buffer that it reads as input `name`."""
    return f"{name}.updated"


class Graph:
    def __init__(self, device: Device, file: GraphFile) -> None:
        self._device = device
        self._session = device.open(file)
        self._binding = self._session.io_binding()
        self._outputs = {output.name for output in self._session.get_outputs()}

    def twin(self) -> "Graph":
        """The same session with bindings of its own, for another thread."""
        other = copy.copy(self)
        other._binding = self._session.io_binding()
        return other

    def bind(
        self, buffers: Iterable[tuple[str, Buffer]], dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> None:
        """Binds buffers for every later run. An input and its update share their memory."""
        for name, buffer in buffers:
            where = (self._device.name, 0, dtype.type, shape, buffer.address)
            self._binding.bind_input(name, *where)
            if updated(name) in self._outputs:
                self._binding.bind_output(updated(name), *where)

    def run(self, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> None:
        """Fills `outputs`, which must have the shapes that the graph will produce."""
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name, array in outputs.items():
            self._binding.bind_output(
                name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
            )
        self._device.run(self._session, self._binding)
