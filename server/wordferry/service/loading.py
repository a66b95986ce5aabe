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
from wordferry.base.sources import FIREFOX, MANIFEST, is_firefox, is_llm
from wordferry.engine.device import Device
from wordferry.engine.gpu.cards import Card, start_cards
from wordferry.engine.gpu.remote import Gpus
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
from wordferry.service.language_models import Front, LanguageModels
from wordferry.service.model_cache import ModelCache, OnDemand, Stored, resident_bytes
from wordferry.translate.check.calibration import least_doubt

logger = logging.getLogger(__name__)


_ON_DEMAND_BYTES = 250_000_000  # in each worker, for a few of Firefox's models

Found = tuple[str, Bundle[Any] | Release | None]  # with what the user named; None for an llm:


class Needs(NamedTuple):
    """What some models ask of worker processes."""

    gpus: int
    each: int  # bytes in every worker
    shared: int
    lends_threads: bool  # whether all of them can use more threads while others are idle


class Elsewhere(Protocol):
    """Other processes, which load the models in this one's place."""

    def load(self, name: str, bundle: Bundle[Any], source: object) -> Loaded: ...
    def offer(self, entry: OnDemand) -> None: ...


class Loader:
    """Another thread may set `abandoned` to stop it. A worker is given the front's `device`."""

    def __init__(
        self, config: Config, device: Device | None = None, front: Front | None = None
    ) -> None:
        self.llms = LanguageModels(config, front)
        self.abandoned = threading.Event()
        self._config = config
        self._bundles = Bundles(config.mirror, self.abandoned)
        self._threads = config.threads
        self._given, self._cards = device, list[Card]()
        self.elsewhere: Elsewhere | None = None

    def close(self) -> None:
        for card in self._cards:
            card.close()

    def resident_bytes(self) -> int:
        """Of this process, and of those that it keeps for GPUs."""
        return resident_bytes() + sum([card.resident_bytes() for card in self._cards])

    @cached_property
    def model_cache(self) -> ModelCache:
        """Without a limit, models on demand get a fixed allowance beside the ones loaded so far."""
        limit = self._config.memory_bytes or self.resident_bytes() + DEFAULT_MEMORY
        return ModelCache(limit, self.resident_bytes)

    def find(self, sources: Sequence[str]) -> list[Found]:
        """It may download and export them."""
        found: list[tuple[str, Path | Release | None]] = []
        self.llms.check(filter(is_llm, sources))
        if all(map(is_llm, sources)):  # whose own server may need all of the GPU
            self._given = Device(self._threads)
        for source in sources:
            if is_llm(source):
                found.append((source, None))
            elif is_firefox(source):
                found += [(source, release) for release in self._bundles.registry.find(source)]
            else:
                found.append((source, self._folder(source)))
        hashed = not self._config.memory
        return [(s, open_bundle(f, hashed) if isinstance(f, Path) else f) for s, f in found]

    def needs(self, found: Sequence[Found]) -> Needs:
        found = [each for each in found if each[1]]
        bundles = [bundle for _, bundle in found if isinstance(bundle, Bundle)]
        sizes = [footprint(bundle, self._resources_of(bundle)) for bundle in bundles]
        each = [size.resident - size.shared + size.working for size in sizes]
        each += [_ON_DEMAND_BYTES] * (len(bundles) < len(found))
        together = max if self._config.memory else sum  # with a limit, they take turns
        neural = (
            s.shared
            for b, s in zip(bundles, sizes, strict=True)
            if isinstance(b.manifest, Manifest)
        )
        lends = all(neural) and (len(bundles) == len(found) or self._precision in ("int8", "fp16"))
        shared = together([size.shared for size in sizes] or [0])
        return Needs(len(self._cards), together(each or [0]), shared, lends)

    def compile(self) -> None:
        """Leaves the machine code on disk, so that the workers do not each compile it."""
        with suppress(SetupError):  # they will say so
            library("search")
            if self._precision == "int8":
                library("operators")

    def needed_files(self, bundle: Bundle[Any]) -> list[str]:
        return needed_files(bundle, self._resources_of(bundle))

    def catalog(self, bundles: Sequence[Found]) -> Catalog:
        """Firefox's pairs load on demand. With a limit on memory, so does every neural model."""
        entries: dict[str, Offered] = {}
        with ExitStack() as on_failure:
            for source, bundle in bundles:
                if not bundle:
                    entries[source] = self.llms.model(source)
                    continue
                if isinstance(bundle, Release):
                    if bundle.name not in entries:
                        entries[bundle.name] = self._offer_release(bundle, now=source != FIREFOX)
                    continue
                name = unused_name(bundle.manifest.name, {*entries})
                entries[name] = self.offer(name, bundle, source)
                on_failure.callback(entries[name].close)
            on_failure.pop_all()
        return Catalog([*entries.values()], self.model_cache, self.llms)

    def offer(self, name: str, bundle: Bundle[Any], source: str = "") -> Offered:
        if not self._config.memory:
            return self.load(name, bundle, source)
        if not isinstance(bundle.manifest, Manifest):
            return self.load(name, open_bundle(bundle.folder), source)
        stored = self._stored(name, bundle, source)
        return self._offered(OnDemand(stored.info, lambda: stored, stored))

    def _folder(self, source: str | Release) -> Path:
        """Device auto exports for the CPU what does not come out right in fp16."""
        try:
            return self._bundles.folder(source, self._precision)
        except WordferryError as error:
            open_choice = self._config.device == "auto" and not self._config.precision
            if type(error) is not WordferryError or not (
                open_choice and self.device.name == "cuda"
            ):
                raise
        return self._bundles.folder(source, Device.precisions[0])

    def _offered(self, entry: OnDemand) -> OnDemand:
        if self.elsewhere:
            self.elsewhere.offer(entry)
        return entry

    def _offer_release(self, release: Release, now: bool) -> OnDemand:
        """A pair that the operator named is fetched `now`, so that a fault shows at the start."""

        def store() -> Stored:
            folder = self._folder(release)
            return self._stored(release.name, open_bundle(folder, hashed=False), release)

        pair = [([release.source], [release.target])]
        where = (self.device.name, self._precision, release.name, LICENSE)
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

        return Stored(*describe(name, bundle, self._resources_of(bundle)), load, opened)

    def load(
        self, name: str, bundle: Bundle[Any], source: str | Release = "", sharing: bool = False
    ) -> Loaded:
        """`source` is what the user named, from which graphs for the CPU can be made instead."""
        if self.abandoned.is_set():
            raise ShuttingDownError()
        unproven = self._config.device == "auto" and self.device.name == "cuda"
        if self.elsewhere:
            model = self.elsewhere.load(name, bundle, source)
        elif unproven and FAMILIES[bundle.manifest.family].graphs:
            model = self._load_where_it_runs(name, bundle, source, sharing)
        else:
            model = self._load(name, bundle, self.device, sharing)
        log_loaded(model.info())
        return model

    def _load_where_it_runs(
        self, name: str, bundle: Bundle[Any], source: str | Release, sharing: bool
    ) -> Loaded:
        """On the GPU only if the model passes its trial there."""
        cpu = Device(self._threads)
        if self._resources_of(bundle).device is not self.device:
            logger.info(
                "Device auto chose the CPU for %s, which has no fp16 graphs.", bundle.folder
            )
            return self._load(name, bundle, cpu, sharing)
        try:
            return self._load(name, bundle, self.device, sharing)
        except WordferryError as error:
            logger.warning("Device auto chose the CPU for %s, which fails on CUDA. %s", name, error)
        if source:
            precision = self._config.precision or cpu.precisions[0]
            bundle = self._bundles.open(source, precision)
        return self._load(name, bundle, cpu, sharing)

    def _load(self, name: str, bundle: Bundle[Any], device: Device, sharing: bool) -> Loaded:
        model = load_model(name, bundle, self._resources(device.sharing() if sharing else device))
        try:
            if isinstance(model, Model) and model.manifest.heads and not model.heads:
                model = replace(model, heads=asyncio.run(choose_heads(model)))  # format 1 has none
            if isinstance(model, Model) and model.family.token_by_token:
                model = asyncio.run(_calibrated(model))
        except BaseException:
            model.close()
            raise
        return model

    def _resources(self, device: Device) -> Resources:
        config = self._config
        return Resources(device, config.precision, config.budget, config.limits)

    def _resources_of(self, bundle: Bundle[Any]) -> Resources:
        """With the device left open, a bundle that has no graphs for the GPU runs on the CPU."""
        variants, device = getattr(bundle.manifest, "variants", ()), self.device
        if self._config.device == "auto" and not any(v.device == "cuda" for v in variants):
            device = device if device.name == "cpu" else Device(self._threads)
        return self._resources(device)

    @property
    def _precision(self) -> str:
        return self._config.precision or self.device.precisions[0]

    @cached_property
    def device(self) -> Device:
        """The first use starts a process for each GPU."""
        config, (kind, _, choice) = self._config, self._config.device.partition(":")
        if self._given or kind == "cpu":
            return self._given or Device(self._threads)
        if config.precision not in (None, "fp16"):
            if kind == "cuda":
                raise InputError(
                    f"--precision {config.precision} runs on the CPU only; CUDA runs fp16."
                )
            if has_gpu():
                logger.info(
                    "Device auto chose the CPU, the only one that runs %s.", config.precision
                )
            return Device(self._threads)
        try:
            self._cards = start_cards(choice or "0", config.stall_timeout)
        except WordferryError as error:
            if kind == "cuda":
                raise
            if has_gpu():
                logger.info("Device auto chose the CPU. %s", error)
            return Device(self._threads)
        addresses = [card.address for card in self._cards]
        return Gpus(addresses, self._threads, config.max_rows, config.cache_tokens)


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
