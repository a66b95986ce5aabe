"""Turns the MODEL arguments of a command into loaded models."""

import argparse
import asyncio
import logging
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wordferry.align.models import load_embedding, load_statistical
from wordferry.bundle import Bundle, open_bundle
from wordferry.catalog import Catalog, Loaded
from wordferry.cores import available_cores, has_gpu
from wordferry.engine.device import Device, choose_device
from wordferry.engine.recipe import Recipe
from wordferry.engine.step import Budget
from wordferry.engine.variants import choose_variant
from wordferry.errors import CheckpointError, InputError, ShuttingDownError, WordferryError
from wordferry.gate import QueueLimits
from wordferry.manifest import (
    FILE_NAME,
    FORMAT_VERSION,
    GRAPH_INTERFACE,
    PORTABLE_INTERFACE,
    EmbeddingManifest,
    PhraseManifest,
    StatisticalManifest,
)
from wordferry.model import load_model
from wordferry.phrase.model import load_phrase_model
from wordferry.sources import is_local
from wordferry.user_cache import cache_folder

logger = logging.getLogger(__name__)

_PORTABLE_INT8 = ("int8", PORTABLE_INTERFACE)


class Loader:
    """Loads models as the engine flags say. Another thread may set `abandoned` to stop it."""

    def __init__(self, args: argparse.Namespace, limits: QueueLimits) -> None:
        self.abandoned = threading.Event()
        self._args = args
        self._limits = limits

    def catalog(self, sources: Sequence[str]) -> Catalog:
        precision = self._args.precision or self._device.precisions[0]
        bundles = [find_bundle(source, precision, self.abandoned) for source in sources]
        models: list[Loaded] = []
        with ExitStack() as on_failure:
            for source, bundle in zip(sources, bundles, strict=True):
                name = unused_name(bundle.manifest.name, {model.name for model in models})
                models.append(self.load(name, bundle, source))
                on_failure.callback(models[-1].close)
            on_failure.pop_all()
        return Catalog(models)

    def load(self, name: str, bundle: Bundle[Any], source: str = "") -> Loaded:
        """`source` is what the user named, from which graphs for the CPU can be made instead."""
        if self.abandoned.is_set():
            raise ShuttingDownError()
        if self._args.device == "auto" and self._device.name == "cuda":
            model = self._load_where_it_runs(name, bundle, source)
        else:
            model = self._load(name, bundle, self._device)
        logger.info(
            "Loaded %s: %s on %s.", name, model.precision or model.manifest.family, model.device
        )
        return model

    def _load_where_it_runs(self, name: str, bundle: Bundle[Any], source: str) -> Loaded:
        """On the GPU only if the model takes real steps there."""
        cpu = Device(self._args.threads)
        if not any(v.precision == "fp16" for v in getattr(bundle.manifest, "variants", ())):
            if hasattr(bundle.manifest, "variants"):
                message = "Device auto chose the CPU for %s, which has no fp16 graphs."
                logger.info(message, bundle.folder)
            return self._load(name, bundle, cpu)
        try:
            with ExitStack() as on_failure:
                model = self._load(name, bundle, self._device)
                on_failure.callback(model.close)
                asyncio.run(Catalog([model]).warm_up())
                on_failure.pop_all()
                return model
        except WordferryError as error:
            logger.warning("Device auto chose the CPU for %s, which fails on CUDA. %s", name, error)
        if source:
            bundle = find_bundle(source, self._args.precision or cpu.precisions[0], self.abandoned)
        return self._load(name, bundle, cpu)

    def _load(self, name: str, bundle: Bundle[Any], device: Device) -> Loaded:
        args = self._args
        if isinstance(bundle.manifest, StatisticalManifest):
            return load_statistical(name, bundle, self._limits)
        if isinstance(bundle.manifest, PhraseManifest):
            threads = args.threads * args.workers if args.threads else available_cores()
            return load_phrase_model(name, bundle, threads, self._limits)
        variant = choose_variant(bundle, device, args.precision)
        if variant.device != device.name:
            logger.warning(
                "%s has only %s graphs, which are slow on the CPU.", name, variant.precision
            )
        if isinstance(bundle.manifest, EmbeddingManifest):
            # It needs no processes to scale, and takes the threads of all the workers.
            device = device.with_threads(args.threads * args.workers) if args.threads else device
            return load_embedding(name, bundle, variant, device, self._limits)
        if bundle.manifest.cache and (variant.precision, variant.interface) == _PORTABLE_INT8:
            logger.info("%s has portable graphs. On Linux with AVX2, a new export is faster.", name)
        device = device.with_threads(args.threads or max(1, device.threads // args.workers))
        sources = args.cache_tokens // 3
        budget = Budget(
            rows=args.max_rows, source_slots=sources, target_slots=args.cache_tokens - sources
        )
        return load_model(name, Recipe(bundle, variant, device, budget), self._limits, args.workers)

    @cached_property
    def _device(self) -> Device:
        args = self._args
        if args.workers > (cores := available_cores()):
            logger.warning("%d workers will share %d core(s).", args.workers, cores)
        if args.precision in (None, "fp16") or args.device == "cpu":
            return choose_device(args.device, args.threads)
        if args.device == "cuda":
            raise InputError(f"--precision {args.precision} runs on the CPU only; CUDA runs fp16.")
        if has_gpu():
            logger.info("Device auto chose the CPU, the only one that runs %s.", args.precision)
        return Device(args.threads)


def unused_name(name: str, taken: set[str]) -> str:
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def find_bundle(
    source: str, precision: str, abandoned: threading.Event | None = None
) -> Bundle[Any]:
    """Opens a folder, or a name's bundle in the cache, which an earlier release may have made."""
    if is_local(source):
        return open_bundle(Path(source))
    name = quote(source, safe="").replace("%2F", "--")
    folders = [
        cache_folder() / f"{name}.{precision}-v{version}.{interface}"
        for version in range(FORMAT_VERSION, 0, -1)
        for interface in range(GRAPH_INTERFACE, 0, -1)
    ]
    cached = next((folder for folder in folders if (folder / FILE_NAME).exists()), None)
    if cached is None:
        _export(source, precision, folders[0], abandoned or threading.Event())
    return open_bundle(cached or folders[0])


def _export(source: str, precision: str, folder: Path, abandoned: threading.Event) -> None:
    """Exports in a subprocess, so that this one never imports torch."""
    logger.info("%s is not a folder here, so it is fetched and exported to %s.", source, folder)
    command = [sys.executable, "-P", "-m", "wordferry", "export", "--precision", precision]
    command += ["--out", str(folder), "--keep", "--", source]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as export:
        try:
            while export.returncode is None and not abandoned.is_set():
                with suppress(subprocess.TimeoutExpired):
                    export.wait(0.1)
        finally:
            export.terminate()
    if code := export.returncode:
        kind = CheckpointError if code == 2 else WordferryError
        raise kind(f"{source} is not a bundle folder, and could not be exported.")
