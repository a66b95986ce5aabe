"""Runs one graph that uses our operators, on arrays that stay bound to it."""

import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_int64, c_size_t, c_void_p, cast
from typing import Any

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.engine.graph import Array
from wordferry.engine.kernels.c_api import ELEMENT_TYPES, ApiFunction
from wordferry.engine.runners.fused.api import Runtime

_KEPT_SHAPES = 256  # of each input or output, since making a view costs 1% of a lone step
_TYPES = {np.dtype(name): number for name, number in ELEMENT_TYPES.items()}


class _Bound:
    """An array, and the runtime's view of its beginning."""

    __slots__ = ("_runtime", "array", "value")

    def __init__(self, runtime: Runtime, array: Array, shape: tuple[int, ...]) -> None:
        self._runtime, self.array, self.value = runtime, array, c_void_p()
        self.value = runtime.make(
            ApiFunction.CreateTensorWithDataAsOrtValue,
            runtime.host_memory,
            c_void_p(array.ctypes.data),
            c_size_t(array.nbytes),
            (c_int64 * len(shape))(*shape),
            c_size_t(len(shape)),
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
        self._runtime = runtime
        self._views: dict[str, tuple[Array, dict[tuple[int, ...], _Bound]]] = {}
        weights = {name: np.frombuffer(data, np.uint8) for name, data in graph.weights.items()}
        session = _open(runtime, graph.model, weights, threads)
        given, taken = (c_void_p * len(inputs))(), (c_void_p * len(outputs))()
        self._places = {name: (given, index) for index, name in enumerate(inputs)}
        self._places |= {name: (taken, index) for index, name in enumerate(outputs)}
        self._run: tuple[Any, ...] = (session, c_void_p(), _strings(inputs), given)
        self._run += (c_void_p(len(inputs)), _strings(outputs), c_void_p(len(outputs)), taken)
        # The same, for compiled code.
        self.arguments = (c_void_p * len(self._run))(*(cast(each, c_void_p) for each in self._run))
        # At exit, the engine's thread may still be inside the session.
        weakref.finalize(self, _close, runtime, session, weights).atexit = False

    def bind(self, name: str, array: Array) -> None:
        """Makes a contiguous array an input or an output of every later run."""
        self.bind_start(name, array, array.shape)

    def bind_start(self, name: str, array: Array, shape: tuple[int, ...]) -> None:
        """The same for as much of its beginning as fills a shape."""
        known, views = self._views.get(name) or (None, {})
        if known is not array or len(views) > _KEPT_SHAPES:
            self._views[name] = (array, views := {})
        if not (view := views.get(shape)):
            view = views[shape] = _Bound(self._runtime, array, shape)
        values, index = self._places[name]
        values[index] = view.value

    def run(self) -> None:
        self._runtime.call(ApiFunction.Run, *self._run)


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
