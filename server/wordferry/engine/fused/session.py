"""Runs one graph that uses our operators, on arrays that stay bound to it."""

import os
import weakref
from collections.abc import Iterable, Sequence
from ctypes import c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from wordferry.engine.device import Device
from wordferry.engine.fused.api import Runtime
from wordferry.engine.graph import Array
from wordferry.kernels.c_api import ELEMENT_TYPES, Entry

_TYPES = {np.dtype(name): number for name, number in ELEMENT_TYPES.items()}


class Session:
    def __init__(
        self,
        runtime: Runtime,
        device: Device,
        graph: Path,
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        self.arrays: dict[str, Array] = {}
        self._runtime = runtime
        session = _open(runtime, device, graph)
        given, taken = (c_void_p * len(inputs))(), (c_void_p * len(outputs))()
        self._places = {name: (given, index) for index, name in enumerate(inputs)}
        self._places |= {name: (taken, index) for index, name in enumerate(outputs)}
        self._run: tuple[Any, ...] = (session, None, _strings(inputs), given, c_size_t(len(inputs)))
        self._run += (_strings(outputs), c_size_t(len(outputs)), taken)
        # At exit, the engine's thread may still be inside the session.
        weakref.finalize(self, _close, runtime, session, given, taken).atexit = False

    def bind(self, name: str, array: Array) -> None:
        """Makes a contiguous array an input or an output of every later run."""
        value = self._runtime.make(
            Entry.CreateTensorWithDataAsOrtValue,
            self._runtime.host_memory,
            c_void_p(array.ctypes.data),
            c_size_t(array.nbytes),
            (c_int64 * array.ndim)(*array.shape),
            c_size_t(array.ndim),
            _TYPES[array.dtype],
        )
        values, index = self._places[name]
        self._runtime.release(Entry.ReleaseValue, c_void_p(values[index]))
        values[index], self.arrays[name] = value, array

    def sized(self, name: str, dtype: Any, *shape: int) -> Array:
        """The array that is bound to a name, made anew if it has another shape."""
        array = self.arrays.get(name)
        if array is None or array.shape != shape:
            self.bind(name, array := np.zeros(shape, dtype))
        return array

    def run(self) -> None:
        self._runtime.call(Entry.Run, *self._run)


def _strings(names: Sequence[str]) -> Any:
    return (c_char_p * len(names))(*map(os.fsencode, names))


def _open(runtime: Runtime, device: Device, graph: Path) -> c_void_p:
    """With the options of `Device.open`, and for the same reasons."""
    options = runtime.make(Entry.CreateSessionOptions)
    try:
        runtime.call(Entry.AddCustomOpDomain, options, runtime.domain)
        runtime.call(Entry.SetIntraOpNumThreads, options, device.threads)
        runtime.call(Entry.DisableMemPattern, options)
        runtime.call(Entry.AddSessionConfigEntry, options, b"session.force_spinning_stop", b"1")
        paths = list(graph.parent.glob("*.bin")) if device.copies_weights else []
        contents = [path.read_bytes() for path in paths]
        if paths:
            runtime.call(
                Entry.AddExternalInitializersFromFilesInMemory,
                options,
                _strings([path.name for path in paths]),
                (c_char_p * len(paths))(*contents),
                (c_size_t * len(paths))(*map(len, contents)),
                c_size_t(len(paths)),
            )
        return runtime.make(Entry.CreateSession, runtime.environment, os.fsencode(graph), options)
    finally:
        runtime.release(Entry.ReleaseSessionOptions, options)


def _close(runtime: Runtime, session: c_void_p, *bound: Iterable[int | None]) -> None:
    for values in bound:
        for value in values:
            runtime.release(Entry.ReleaseValue, c_void_p(value))
    runtime.release(Entry.ReleaseSession, session)
