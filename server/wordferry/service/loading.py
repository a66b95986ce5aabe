"""Turns what an operator named into a catalog of models. It runs outside any event loop."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from wordferry.align.heads import choose_heads
from wordferry.base.bundle import Bundle
from wordferry.base.errors import (
    BundleError,
    InputError,
    SetupError,
    ShuttingDownError,
    WordferryError,
    quoted,
)
from wordferry.base.machine import has_gpu
from wordferry.base.manifest import Manifest
from wordferry.base.results import Method, ModelInfo, ModelState
from wordferry.base.sources import FIREFOX, MANIFEST, is_firefox
from wordferry.engine.device import Device, choose_device
from wordferry.engine.intake import try_out
from wordferry.engine.kernels.cache import library
from wordferry.models.families import (
    FAMILIES,
    describe,
    footprint,
    load_model,
    needed_files,
    open_bundle,
)
from wordferry.models.model import Loaded, Model, Resources
from wordferry.service.bundles import Bundles, cached
from wordferry.service.catalog import Catalog, Offered
from wordferry.service.config import DEFAULT_MEMORY, Config
from wordferry.service.firefox import LICENSE, Release
from wordferry.service.model_cache import ModelCache, OnDemand, Stored, resident_bytes
from wordferry.service.service import Service
from wordferry.translate.check.calibration import least_doubt

logger = logging.getLogger(__name__)


_ON_DEMAND_BYTES = 250_000_000  # in each worker, for a few of Firefox's models

Found = tuple[str, Bundle[Any] | Release]  # with what the user named


class Needs(NamedTuple):
    """What some models ask of worker processes."""

    on_cpu: bool
    each: int  # bytes in every worker
    shared: int
    lends_threads: bool  # whether all of them can use more threads while others are idle


class Elsewhere(Protocol):
    """Other processes, which load the models in this one's place."""

    def load(self, name: str, bundle: Bundle[Any], source: object) -> Loaded: ...
    def offer(self, entry: OnDemand) -> None: ...


class Loader:
    """Another thread may set `abandoned` to stop it."""

    def __init__(self, config: Config) -> None:
        self.abandoned = threading.Event()
        self._config = config
        self._bundles = Bundles(config.mirror, self.abandoned)
        self._threads = config.threads
        self.elsewhere: Elsewhere | None = None

    @cached_property
    def model_cache(self) -> ModelCache:
        """Without a limit, models on demand get a fixed allowance beside the ones loaded so far."""
        return ModelCache(self._config.memory_bytes or resident_bytes() + DEFAULT_MEMORY)

    def find(self, sources: Sequence[str]) -> list[Found]:
        """It may download and export them."""
        found: list[tuple[str, Path | Release]] = []
        for source in sources:
            if is_firefox(source):
                found += [(source, release) for release in self._bundles.registry.find(source)]
            else:
                found.append((source, self._bundles.folder(source, self._precision)))
        hashed = not self._config.memory
        return [(s, f if isinstance(f, Release) else open_bundle(f, hashed)) for s, f in found]

    def needs(self, found: Sequence[Found]) -> Needs:
        bundles = [bundle for _, bundle in found if isinstance(bundle, Bundle)]
        if self._device.name != "cpu":
            return Needs(False, 0, 0, False)
        sizes = [footprint(bundle, self._resources(self._device)) for bundle in bundles]
        each = [size.resident - size.shared + size.working for size in sizes]
        each += [_ON_DEMAND_BYTES] * (len(bundles) < len(found))
        together = max if self._config.memory else sum  # with a limit, they take turns
        neural = (
            s.shared
            for b, s in zip(bundles, sizes, strict=True)
            if isinstance(b.manifest, Manifest)
        )
        lends = all(neural) and (len(bundles) == len(found) or self._precision == "int8")
        return Needs(True, together(each or [0]), together([s.shared for s in sizes] or [0]), lends)

    def compile(self) -> None:
        """Leaves the machine code on disk, so that the workers do not each compile it."""
        with suppress(SetupError):  # they will say so
            library("search")
            if self._precision == "int8":
                library("operators")

    def needed_files(self, bundle: Bundle[Any]) -> list[str]:
        """With the device left open, a bundle that has no graphs for the GPU runs on the CPU."""
        variants = getattr(bundle.manifest, "variants", ())
        usable = self._config.device != "auto" or any(
            v.device == self._device.name for v in variants
        )
        return needed_files(bundle, self._resources(self._device if usable else Device()))

    def catalog(self, bundles: Sequence[Found]) -> Catalog:
        """Firefox's pairs load on demand. With a limit on memory, so does every neural model."""
        entries: dict[str, Offered] = {}
        with ExitStack() as on_failure:
            for source, bundle in bundles:
                if isinstance(bundle, Release):
                    if bundle.name not in entries:
                        entries[bundle.name] = self._offer_release(bundle, now=source != FIREFOX)
                    continue
                name = unused_name(bundle.manifest.name, {*entries})
                entries[name] = self.offer(name, bundle, source)
                on_failure.callback(entries[name].close)
            on_failure.pop_all()
        return Catalog([*entries.values()], self.model_cache)

    def offer(self, name: str, bundle: Bundle[Any], source: str = "") -> Offered:
        if not self._config.memory:
            return self.load(name, bundle, source)
        if not isinstance(bundle.manifest, Manifest):
            return self.load(name, open_bundle(bundle.folder), source)
        stored = self._stored(name, bundle, source)
        return self._offered(OnDemand(stored.info, lambda: stored, stored))

    def _offered(self, entry: OnDemand) -> OnDemand:
        if self.elsewhere:
            self.elsewhere.offer(entry)
        return entry

    def _offer_release(self, release: Release, now: bool) -> OnDemand:
        """A pair that the operator named is fetched `now`, so that a fault shows at the start."""

        def store() -> Stored:
            folder = self._bundles.folder(release, self._precision)
            return self._stored(release.name, open_bundle(folder, hashed=False), release)

        pair = [([release.source], [release.target])]
        where = (self._device.name, self._precision, release.name, LICENSE)
        info = ModelInfo(release.name, "", "transformer", *where, Method.ATTENTION, pair, pair)
        offer = OnDemand(replace(info, default_beam_size=1, state=ModelState.REMOTE), store)
        if now:
            offer.stored = store()
        elif (cached(release, self._precision) / MANIFEST).exists():
            with suppress(WordferryError):  # its own calls will get the error
                offer.stored = store()
        return self._offered(offer)

    def _stored(self, name: str, bundle: Bundle[Manifest], source: str | Release) -> Stored:
        def opened() -> tuple[Bundle[Any], str | Release]:
            checked = open_bundle(bundle.folder)
            if getattr(checked.manifest, "languages", None) != bundle.manifest.languages:
                raise BundleError(f"The bundle {bundle.folder} has been replaced by another model.")
            return checked, source

        def load() -> Model:
            return cast(Model, self.load(name, *opened(), sharing=True))

        return Stored(*describe(name, bundle, self._resources(self._device)), load, opened)

    def load(
        self, name: str, bundle: Bundle[Any], source: str | Release = "", sharing: bool = False
    ) -> Loaded:
        """`source` is what the user named, from which graphs for the CPU can be made instead."""
        if self.abandoned.is_set():
            raise ShuttingDownError()
        unproven = self._config.device == "auto" and self._device.name == "cuda"
        if self.elsewhere:
            model = self.elsewhere.load(name, bundle, source)
        elif unproven and FAMILIES[bundle.manifest.family].graphs:
            model = self._load_where_it_runs(name, bundle, source)
        else:
            model = self._load(name, bundle, self._device.sharing() if sharing else self._device)
        log_loaded(model.info())
        return model

    def _load_where_it_runs(self, name: str, bundle: Bundle[Any], source: str | Release) -> Loaded:
        """On the GPU only if the model takes real steps there."""
        cpu = Device(self._threads)
        if not any(variant.device == "cuda" for variant in bundle.manifest.variants):
            logger.info(
                "Device auto chose the CPU for %s, which has no fp16 graphs.", bundle.folder
            )
            return self._load(name, bundle, cpu)
        try:
            return self._load(name, bundle, self._device, warm=True)
        except WordferryError as error:
            logger.warning("Device auto chose the CPU for %s, which fails on CUDA. %s", name, error)
        if source:
            precision = self._config.precision or cpu.precisions[0]
            bundle = self._bundles.open(source, precision)
        return self._load(name, bundle, cpu)

    def _load(self, name: str, bundle: Bundle[Any], device: Device, warm: bool = False) -> Loaded:
        model = load_model(name, bundle, self._resources(device))
        try:
            if isinstance(model, Model) and model.manifest.heads and not model.heads:
                model = replace(model, heads=asyncio.run(choose_heads(model)))  # format 1 has none
            if isinstance(model, Model) and model.family.token_by_token:
                model = asyncio.run(_calibrated(model))
            if warm:
                asyncio.run(Service(Catalog([model])).warm_up())
        except BaseException:
            model.close()
            raise
        return model

    def _resources(self, device: Device) -> Resources:
        config = self._config
        return Resources(device, config.precision, config.budget, config.limits)

    @property
    def _precision(self) -> str:
        return self._config.precision or self._device.precisions[0]

    @cached_property
    def _device(self) -> Device:
        config = self._config
        if config.precision in (None, "fp16") or config.device == "cpu":
            return choose_device(config.device, self._threads)
        if config.device == "cuda":
            raise InputError(
                f"--precision {config.precision} runs on the CPU only; CUDA runs fp16."
            )
        if has_gpu():
            logger.info("Device auto chose the CPU, the only one that runs %s.", config.precision)
        return Device(self._threads)


def log_loaded(model: ModelInfo) -> None:
    terms = f" Its licence is {quoted(model.license)[1:-1]}." if model.license else ""
    what = model.precision or model.family
    logger.info("Loaded %s: %s on %s.%s", model.name, what, model.device, terms)


async def _calibrated(model: Model) -> Model:
    await try_out(model.backend, model.name, model.manifest.decoding.end_token)
    return replace(model, least_doubt=await least_doubt(model))


def unused_name(name: str, taken: set[str]) -> str:
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)
