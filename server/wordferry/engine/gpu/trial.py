"""Holds a model's first results on a GPU to those of the same graphs on the CPU."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from wordferry.base.bundle import GraphFile
from wordferry.base.errors import GpuFullError, SetupError, WordferryError
from wordferry.base.manifest import Manifest
from wordferry.engine import runtime
from wordferry.engine.backend import Backend, Decoded, Job
from wordferry.engine.device import Device
from wordferry.engine.graph import Array, Binding, Graph
from wordferry.engine.intake import decode_all
from wordferry.engine.loop import Engine
from wordferry.engine.runners.encoder import Windows, portable_vectors
from wordferry.engine.spec import open_graphs, portable_runner
from wordferry.engine.step import Budget

_STEPS = 6  # enough for a step to be recorded, proven and replayed
_TOLERANCE = 0.03  # of the mean of |difference| / (1 + |value|)
_LEAST_COSINE = 0.98
_BUDGET = Budget(rows=16, source_slots=2048, target_slots=512)


class _Reference(Device):
    def _options(self) -> Any:
        """The runtime would otherwise keep every weight in fp32 too."""
        options = super()._options()
        options.graph_optimization_level = runtime.ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        return options


def try_engine(
    engine: Backend, manifest: Manifest, files: Sequence[GraphFile], source: tuple[int, ...]
) -> None:
    """The CPU scores what the GPU has found: alone, in a batch, with a beam and with a prefix."""
    steps = min(_STEPS, manifest.limits.target_tokens - 1)
    lone = Job(source=source, min_length=steps, max_length=steps + 1)
    try:
        [[first]] = _decode(engine, [lone])
        given = first.tokens[: steps // 2 + 1]
        jobs = [
            lone.but(source=source[len(source) // 2 :], beam_size=2, n_best=2),
            lone.but(prefix=given, heads=manifest.heads[-1:]),
        ]
        outcomes = zip([lone, *jobs], [(first,), *_decode(engine, jobs)], strict=True)
        found = [(job, decoded) for job, outcome in outcomes for decoded in outcome]
        checks = [job.but(prefix=own.tokens[:steps], beam_size=1, n_best=1) for job, own in found]
        runner = portable_runner(manifest, open_graphs(_Reference(), files), _BUDGET)
        with closing(Engine(runner, manifest.decoding, _BUDGET, len(checks) + 1)) as reference:
            [best], *scored = _decode(reference, [lone, *checks])
    except GpuFullError:
        raise
    except WordferryError as error:
        raise _failed(str(error)) from None
    pairs: list[tuple[Any, Any]] = [(first.log_probabilities[:1], best.log_probabilities[:1])]
    for (_, own), [expected] in zip(found, scored, strict=True):
        pairs.append((own.log_probabilities[:steps], expected.log_probabilities[:steps]))
        if len(own.attention):
            pairs.append((own.attention.cumsum(-1), expected.attention[: len(given)].cumsum(-1)))
    for actual, right in pairs:
        if not np.mean(np.abs(np.subtract(actual, right)) / (1 + np.abs(right))) <= _TOLERANCE:
            raise _failed("Its results differ from the CPU's.")


def try_encoder(
    encode: Callable[[Windows], Array], file: GraphFile, window: tuple[int, ...]
) -> None:
    windows = [window, window[len(window) // 2 :]]
    expected = portable_vectors(Binding(Graph(_Reference(), file)), windows)
    if not ((encode(windows) * expected).sum(axis=1) >= _LEAST_COSINE).all():
        raise _failed("Its results differ from the CPU's.")


def _decode(backend: Backend, jobs: Sequence[Job]) -> list[tuple[Decoded, ...]]:
    return asyncio.run(decode_all(backend, jobs))


def _failed(cause: str) -> SetupError:
    return SetupError(f"The model failed its trial on the GPU. {cause}")
