"""Runs one ONNX graph on a device, on inputs and outputs that lie together and never move."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordferry.base.bundle import GraphFile
from wordferry.engine.device import Buffer, Device, Staging, Transfer

Array = NDArray[Any]
Sizes = dict[str, int]  # of a graph's named dimensions, and the values of its scalar inputs

RECORDABLE = "recordable"  # in a graph's metadata: on CUDA, no node copies from the host
_ALIGNMENT = 256
_LEAST_STAGING = 1 << 18
_KEPT_FRAMES, _KEPT_BUCKETS = 32, 512
# Bundles before format 4 have another name for one dimension, and none for those of outputs.
_RENAMED = {"lanes": "sentences"}
_OUTPUTS = {  # by name and rank
    ("best_tokens", 2): ("rows", "best"),
    ("best_scores", 2): ("rows", "best"),
    ("probe_scores", 1): ("probed",),
    ("attention", 4): ("observed", "", "", "source_slots"),
    ("attention", 2): ("observed", "width"),
    ("vectors", 2): ("rows", ""),
}


def updated(name: str) -> str:
    """The output through which a graph writes the buffer that it reads as input `name`."""
    return f"{name}.updated"


class _Tensor(NamedTuple):
    dtype: np.dtype[Any]
    dimensions: tuple[int | str, ...]

    @classmethod
    def of(cls, declared: Any, names: Sequence[str] = ()) -> "_Tensor":
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        dimensions = (
            own if isinstance(own, int) else name or _RENAMED.get(own, own)
            for own, name in zip_longest(declared.shape, names)
        )
        return cls(np.dtype("float32" if kind == "float" else kind), (*dimensions,))

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return (*[sizes[each] if isinstance(each, str) else each for each in self.dimensions],)


class Graph:
    """Several threads may run it, each through its own Binding."""

    def __init__(self, device: Device, file: GraphFile, replayed: bool = False) -> None:
        self.device, self.session = device, device.open(file, replayed)
        self.kept = _KEPT_BUCKETS if replayed and device.pads else _KEPT_FRAMES
        self.inputs = {each.name: _Tensor.of(each) for each in self.session.inputs}
        self.outputs = {
            each.name: _Tensor.of(each, _OUTPUTS.get((each.name, len(each.shape)), ()))
            for each in self.session.outputs
        }
        self.states = file.states
        if own := self.outputs.get(file.states):
            self.outputs[file.states] = _Tensor(own.dtype, ("rows", "features"))


class Frame(NamedTuple):
    """A graph's inputs and outputs at certain sizes. All of a binding's frames share memory."""

    arrays: dict[str, Array]
    run: Callable[[], None]


class Binding:
    def __init__(self, graph: Graph, buffers: Mapping[str, Buffer] | None = None) -> None:
        self._graph, self._buffers = graph, buffers or {}
        self._stagings: list[Staging] = []  # none is freed, as a GPU may be recording
        self._frames: dict[tuple[int, ...], Frame] = {}  # the one used longest ago is first

    def hold(self, buffers: Mapping[str, Buffer]) -> None:
        """These inputs stay on the device. An input and its update share their memory."""
        self._buffers = buffers
        self._frames.clear()

    def frame(self, sizes: Sizes) -> Frame:
        """`sizes` always has the same names, in the same order."""
        frames, key = self._frames, (*sizes.values(),)
        frame = frames[key] = frames.pop(key) if key in frames else self._new_frame(sizes)
        if len(frames) > self._graph.kept:
            del frames[next(iter(frames))]
        return frame

    def run(self, inputs: Mapping[str, Array], **sizes: int) -> dict[str, Array]:
        """Takes the other sizes from the inputs. Its answer holds until the next run."""
        for name, array in inputs.items():
            named = zip(self._graph.inputs[name].dimensions, array.shape, strict=True)
            sizes |= {dimension: size for dimension, size in named if isinstance(dimension, str)}
        arrays, run = self.frame(sizes)
        for name, array in inputs.items():
            arrays[name][...] = array
        run()
        return arrays

    def _new_frame(self, sizes: Sizes) -> Frame:
        graph, binding = self._graph, self._graph.session.opened.io_binding()
        place, given = graph.device.place, dict[str, _Tensor]()
        for name, tensor in graph.inputs.items():
            if buffer := self._buffers.get(name):
                where = (*place, tensor.dtype.type, tensor.shape(sizes), buffer.address)
                binding.bind_input(name, *where)
                if updated(name) in graph.outputs:
                    binding.bind_output(updated(name), *where)
            elif tensor.dimensions:
                given[name] = tensor
            else:  # the runtime reads it on the host, so a replay could not change it
                binding.bind_cpu_input(name, np.array(sizes[name], tensor.dtype))
        taken = {n: each for n, each in graph.outputs.items() if not n.endswith(updated(""))}
        starts, end = {}, 0
        for name, tensor in (given | taken).items():
            starts[name], size = end, math.prod(tensor.shape(sizes)) * tensor.dtype.itemsize
            end += size + -size % _ALIGNMENT
        if not self._stagings or len(self._stagings[-1].host) <= end:
            self._stagings.append(graph.device.stage(max(2 * end, _LEAST_STAGING)))
        staging, arrays = self._stagings[-1], dict[str, Array]()
        for name, tensor in (given | taken).items():
            shape, start = tensor.shape(sizes), starts[name]
            arrays[name] = np.ndarray(shape, tensor.dtype, staging.host, start)
            bind = binding.bind_input if name in given else binding.bind_output
            bind(name, *place, tensor.dtype.type, shape, staging.device.address + start)
        middle = min([starts[name] for name in taken], default=end)
        transfer = Transfer(staging, middle, end, {name: arrays[name] for name in taken})
        return Frame(arrays, graph.session.prepare(binding, transfer))
