"""Turns folders and Hugging Face names into loaded models. It runs outside any event loop."""

import asyncio
import logging
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wordferry.align.heads import choose_heads
from wordferry.base.bundle import Bundle
from wordferry.base.errors import CheckpointError, InputError, ShuttingDownError, WordferryError
from wordferry.base.machine import available_cores, has_gpu
from wordferry.base.manifest import FILE_NAME, FORMAT_VERSION, GRAPH_INTERFACE
from wordferry.base.sources import cache_folder, is_local
from wordferry.engine.device import Device, choose_device
from wordferry.models.families import FAMILIES, load_model, open_bundle
from wordferry.models.model import Loaded, Model, Resources
from wordferry.service.catalog import Catalog
from wordferry.service.config import Config
from wordferry.service.service import Service

logger = logging.getLogger(__name__)


class Loader:
    """Another thread may set `abandoned` to stop it."""

    def __init__(self, config: Config) -> None:
        self.abandoned = threading.Event()
        self._config = config
        self._threads = config.threads and config.threads * config.workers

    def catalog(self, sources: Sequence[str]) -> Catalog:
        precision = self._config.precision or self._device.precisions[0]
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
        unproven = self._config.device == "auto" and self._device.name == "cuda"
        if unproven and FAMILIES[bundle.manifest.family].graphs:
            model = self._load_where_it_runs(name, bundle, source)
        else:
            model = self._load(name, bundle, self._device)
        what = model.precision or model.manifest.family
        logger.info("Loaded %s: %s on %s.", name, what, model.device)
        return model

    def _load_where_it_runs(self, name: str, bundle: Bundle[Any], source: str) -> Loaded:
        """On the GPU only if the model takes real steps there."""
        cpu = Device(self._threads)
        if not any(variant.device == "cuda" for variant in bundle.manifest.variants):
            logger.info(
                "Device auto chose the CPU for %s, which has no fp16 graphs.", bundle.folder
            )
            return self._load(name, bundle, cpu)
        try:
            return self._load(name, bundle, self._device, try_out=True)
        except WordferryError as error:
            logger.warning("Device auto chose the CPU for %s, which fails on CUDA. %s", name, error)
        if source:
            precision = self._config.precision or cpu.precisions[0]
            bundle = find_bundle(source, precision, self.abandoned)
        return self._load(name, bundle, cpu)

    def _load(
        self, name: str, bundle: Bundle[Any], device: Device, try_out: bool = False
    ) -> Loaded:
        config = self._config
        resources = Resources(
            device, config.precision, config.workers, config.budget, config.limits
        )
        model = load_model(name, bundle, resources)
        try:
            if isinstance(model, Model) and model.manifest.heads and not model.heads:
                model = replace(model, heads=asyncio.run(choose_heads(model)))  # format 1 has none
            if try_out:
                asyncio.run(Service(Catalog([model])).warm_up())
        except BaseException:
            model.close()
            raise
        return model

    @cached_property
    def _device(self) -> Device:
        config = self._config
        if config.workers > (cores := available_cores()):
            logger.warning("%d workers will share %d core(s).", config.workers, cores)
        if config.precision in (None, "fp16") or config.device == "cpu":
            return choose_device(config.device, self._threads)
        if config.device == "cuda":
            raise InputError(
                f"--precision {config.precision} runs on the CPU only; CUDA runs fp16."
            )
        if has_gpu():
            logger.info("Device auto chose the CPU, the only one that runs %s.", config.precision)
        return Device(self._threads)


def unused_name(name: str, taken: set[str]) -> str:
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def find_bundle(
    source: str, precision: str, abandoned: threading.Event | None = None
) -> Bundle[Any]:
    """Opens a folder, or a name's bundle in the cache, which is exported on first use."""
    if is_local(source):
        return open_bundle(Path(source))
    name = quote(source, safe="").replace("%2F", "--")
    folder = cache_folder() / f"{name}.{precision}-v{FORMAT_VERSION}.{GRAPH_INTERFACE}"
    if not (folder / FILE_NAME).exists():
        _export(source, precision, folder, abandoned or threading.Event())
    return open_bundle(folder)


def _export(source: str, precision: str, folder: Path, abandoned: threading.Event) -> None:
    """Exports in a subprocess, so that this one never imports torch."""
    logger.info("%s is not a folder here, so it is fetched and exported to %s.", source, folder)
    command = [sys.executable, "-P", "-m", "wordferry", "export", "--precision", precision]
    command += ["--out", str(folder), "--keep", "--", source]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__) as export:
        try:
            while export.returncode is None and not abandoned.is_set():
                with suppress(subprocess.TimeoutExpired):
                    export.wait(0.1)
        finally:
            export.terminate()
    if code := export.returncode:
        kind = CheckpointError if code == 2 else WordferryError
        raise kind(f"{source} is not a bundle folder, and could not be exported.")
