"""Turns the MODEL arguments of a command into a translator."""

import argparse
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from wordferry.engine.device import Device, choose_device
from wordferry.engine.step import Budget
from wordferry.errors import CheckpointError, InputError, WordferryError
from wordferry.manifest import FILE_NAME, FORMAT_VERSION, GRAPH_INTERFACE, Bundle, open_bundle
from wordferry.model import Model, choose_variant, load_model
from wordferry.sources import is_local
from wordferry.translator import Translator

logger = logging.getLogger(__name__)


def load_translator(sources: Sequence[str], args: argparse.Namespace) -> Translator:
    device = _device(args)
    source_slots = args.cache_tokens // 3
    budget = Budget(
        rows=args.max_rows, source_slots=source_slots, target_slots=args.cache_tokens - source_slots
    )
    bundles = [_bundle(source, args.precision or device.precisions[0]) for source in sources]
    models: list[Model] = []
    for bundle in bundles:
        where = device
        precisions = {variant.precision for variant in bundle.manifest.variants}
        if args.device == "auto" and device.name == "cuda" and "fp16" not in precisions:
            logger.info(
                "Device auto chose the CPU for %s, which has no fp16 graphs.", bundle.folder
            )
            where = Device(args.threads)
        variant = choose_variant(bundle, where, args.precision)
        name = _unused(bundle.manifest.name, {model.name for model in models})
        models.append(load_model(name, bundle, variant, where, budget, args.max_queue))
    return Translator(models)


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


def _bundle(source: str, precision: str) -> Bundle:
    if is_local(source):
        return open_bundle(Path(source))
    flavour = f"{precision}-v{FORMAT_VERSION}.{GRAPH_INTERFACE}"
    cached = _cache_folder() / f"{quote(source, safe='').replace('%2F', '--')}.{flavour}"
    if not (cached / FILE_NAME).exists():
        _export(source, precision, cached)
    return open_bundle(cached)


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
