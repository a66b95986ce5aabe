"""Turns the MODEL arguments of a command into loaded models."""

import argparse
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wordferry.align.models import AlignerModel, load_embedding, load_statistical
from wordferry.bundle import Bundle, open_bundle
from wordferry.catalog import Catalog
from wordferry.engine.device import Device, choose_device
from wordferry.engine.step import Budget
from wordferry.engine.variants import choose_variant
from wordferry.errors import CheckpointError, InputError, WordferryError
from wordferry.manifest import (
    FILE_NAME,
    FORMAT_VERSION,
    GRAPH_INTERFACE,
    EmbeddingManifest,
    StatisticalManifest,
)
from wordferry.model import Model, load_model
from wordferry.sources import is_local

logger = logging.getLogger(__name__)


def load_catalog(sources: Sequence[str], args: argparse.Namespace) -> Catalog:
    device = _device(args)
    bundles = [find_bundle(source, args.precision or device.precisions[0]) for source in sources]
    models: list[Model | AlignerModel] = []
    for bundle in bundles:
        name = _unused(bundle.manifest.name, {model.name for model in models})
        model = _load(name, bundle, device, args)
        logger.info("Loaded %s: %s on %s.", name, model.precision or "statistical", model.device)
        models.append(model)
    return Catalog(models)


def _load(
    name: str, bundle: Bundle[Any], device: Device, args: argparse.Namespace
) -> Model | AlignerModel:
    if isinstance(bundle.manifest, StatisticalManifest):
        return load_statistical(name, bundle, args.max_queue)
    precisions = {variant.precision for variant in bundle.manifest.variants}
    if args.device == "auto" and device.name == "cuda" and "fp16" not in precisions:
        logger.info("Device auto chose the CPU for %s, which has no fp16 graphs.", bundle.folder)
        device = Device(args.threads)
    variant = choose_variant(bundle, device, args.precision)
    if variant.device != device.name:
        logger.warning("%s has only %s graphs, which are slow on the CPU.", name, variant.precision)
    if isinstance(bundle.manifest, EmbeddingManifest):
        return load_embedding(name, bundle, variant, device, args.max_queue)
    source_slots = args.cache_tokens // 3
    budget = Budget(
        rows=args.max_rows, source_slots=source_slots, target_slots=args.cache_tokens - source_slots
    )
    return load_model(name, bundle, variant, device, budget, args.max_queue)


def _device(args: argparse.Namespace) -> Device:
    if args.precision in (None, "fp16") or args.device == "cpu":
        return choose_device(args.device, args.threads)
    if args.device == "cuda":
        raise InputError(f"--precision {args.precision} runs on the CPU only; CUDA runs fp16.")
    logger.info("Device auto chose the CPU, the only one that runs %s.", args.precision)
    return Device(args.threads)


def _unused(name: str, taken: set[str]) -> str:
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def find_bundle(source: str, precision: str) -> Bundle[Any]:
    """Opens a folder, or a name's bundle in the cache, which an earlier release may have made."""
    if is_local(source):
        return open_bundle(Path(source))
    name = quote(source, safe="").replace("%2F", "--")
    folders = [
        _cache_folder() / f"{name}.{precision}-v{version}.{GRAPH_INTERFACE}"
        for version in range(FORMAT_VERSION, 0, -1)
    ]
    cached = next((folder for folder in folders if (folder / FILE_NAME).exists()), None)
    if cached is None:
        _export(source, precision, folders[0])
    return open_bundle(cached or folders[0])


def _cache_folder() -> Path:
    if chosen := os.environ.get("WORDFERRY_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wordferry"


def _export(source: str, precision: str, folder: Path) -> None:
    """Exports in a subprocess, so that this one never imports torch."""
    logger.info("%s is not a folder here, so it is fetched and exported to %s.", source, folder)
    command = [sys.executable, "-P", "-m", "wordferry", "export", "--precision", precision]
    command += ["--out", str(folder), "--keep", "--", source]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as export:
        try:
            code = export.wait()
        finally:
            export.terminate()
    if code:
        kind = CheckpointError if code == 2 else WordferryError
        raise kind(f"{source} is not a bundle folder, and could not be exported.")
