"""Runs one graph that uses our operators, on arrays that stay bound to it."""

import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.engine.graph import Array
from wordferry.engine.kernels.c_api import ELEMENT_TYPES, ApiFunction
from wordferry.engine.runners.fused.api import Runtime

_SMALL = 8  # arrays with no longer axis are kept, since binding one costs 1% of a lone step
_TYPES = {np.dtype(name): number for name, number in ELEMENT_TYPES.items()}


class _Bound:
    """An array, and the runtime's view of it."""

    __slots__ = ("_runtime", "array", "value")

    def __init__(self, runtime: Runtime, array: Array) -> None:
        self._runtime, self.array, self.value = runtime, array, c_void_p()
        self.value = runtime.make(
            ApiFunction.CreateTensorWithDataAsOrtValue,
            runtime.host_memory,
            c_void_p(array.ctypes.data),
            c_size_t(array.nbytes),
            (c_int64 * array.ndim)(*array.shape),
            c_size_t(array.ndim),
            _TYPES[array.dtype],
        )

    def __del__(self) -> None:
        self._runtime.release(ApiFunction.ReleaseValue, self.value)


class Session:
    def __init__(
        self,
        runtime: Runtime,
        graph: GraphFile,
        threads: int | None,
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        """With no number of `threads`, it shares the runtime's pool."""
        self.arrays: dict[str, Array] = {}
        self._runtime = runtime
        self._bound: dict[str, _Bound] = {}
        self._small: dict[tuple[str, tuple[int, ...]], _Bound] = {}
        weights = {name: np.frombuffer(data, np.uint8) for name, data in graph.weights.items()}
        session = _open(runtime, graph.model, weights, threads)
        given, taken = (c_void_p * len(inputs))(), (c_void_p * len(outputs))()
        self._places = {name: (given, index) for index, name in enumerate(inputs)}
        self._places |= {name: (taken, index) for index, name in enumerate(outputs)}
        self._run: tuple[Any, ...] = (session, None, _strings(inputs), given, c_size_t(len(inputs)))
        self._run += (_strings(outputs), c_size_t(len(outputs)), taken)
        # At exit, the engine's thread may still be inside the session.
        weakref.finalize(self, _close, runtime, session, weights).atexit = False

    def bind(self, name: str, array: Array) -> None:
        """Makes a contiguous array an input or an output of every later run."""
        self._use(name, _Bound(self._runtime, array))

    def sized(self, name: str, dtype: Any, *shape: int) -> Array:
        """Binds an array of this shape, whose contents are left from earlier."""
        array = self.arrays.get(name)
        if array is not None and array.shape == shape:
            return array
        bound = self._small.get((name, shape)) or _Bound(self._runtime, np.zeros(shape, dtype))
        if max(shape) <= _SMALL:
            self._small[name, shape] = bound
        self._use(name, bound)
        return bound.array

    def run(self) -> None:
        self._runtime.call(ApiFunction.Run, *self._run)

    def _use(self, name: str, bound: _Bound) -> None:
        values, index = self._places[name]
        values[index], self._bound[name], self.arrays[name] = bound.value, bound, bound.array


def _strings(names: Sequence[str]) -> Any:
    return (c_char_p * len(names))(*map(os.fsencode, names))


def _open(
    runtime: Runtime, model: bytes, weights: Mapping[str, Array], threads: int | None
) -> c_void_p:
    """With the options of `Device.open`, and for the same reasons."""
    options = runtime.make(ApiFunction.CreateSessionOptions)
    try:
        runtime.call(ApiFunction.AddCustomOpDomain, options, runtime.domain)
        if threads:
            runtime.call(ApiFunction.SetIntraOpNumThreads, options, threads)
        else:
            runtime.call(ApiFunction.DisablePerSessionThreads, options)
        runtime.call(ApiFunction.DisableMemPattern, options)
        runtime.call(
            ApiFunction.AddSessionConfigEntry, options, b"session.force_spinning_stop", b"1"
        )
        if weights:
            in_place = b"session.use_external_initializer_file_buffers_directly"
            runtime.call(ApiFunction.AddSessionConfigEntry, options, in_place, b"1")
            runtime.call(
                ApiFunction.AddExternalInitializersFromFilesInMemory,
                options,
                _strings(list(weights)),
                (c_void_p * len(weights))(*(data.ctypes.data for data in weights.values())),
                (c_size_t * len(weights))(*map(len, weights.values())),
                c_size_t(len(weights)),
            )
        create, size = ApiFunction.CreateSessionFromArray, c_size_t(len(model))
        return runtime.make(create, runtime.environment, model, size, options)
    finally:
        runtime.release(ApiFunction.ReleaseSessionOptions, options)


def _close(runtime: Runtime, session: c_void_p, _weights: object) -> None:
    """It is given the weights so that they outlive the session."""
    runtime.release(ApiFunction.ReleaseSession, session)
