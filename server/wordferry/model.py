"""A bundle, loaded and ready to decode."""

import logging
from dataclasses import dataclass

from wordferry.backend import Backend
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.runner import TransformerRunner
from wordferry.engine.step import Budget
from wordferry.errors import BundleError, WordferryError
from wordferry.manifest import GRAPH_INTERFACE, Bundle, Manifest, Precision, Variant, too_new
from wordferry.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    digest: str
    manifest: Manifest
    device: str
    precision: Precision
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    backend: Backend
    longest_target: int  # tokens in a result, whichever language token comes before them


def choose_variant(bundle: Bundle, device: Device, precision: Precision | None) -> Variant:
    """The bundle's best graphs for a device, or those of the given precision."""
    variants = bundle.manifest.variants
    readable = {v.precision: v for v in variants if v.interface <= GRAPH_INTERFACE}
    if variants and not readable:
        found = f"graphs of version {variants[0].interface}"
        raise too_new(bundle.folder, found, f"up to {GRAPH_INTERFACE}")
    wanted = (precision,) if precision else device.precisions
    for candidate in wanted:
        if candidate in readable:
            return readable[candidate]
    raise BundleError(
        f"The bundle {bundle.folder} has {' and '.join(readable) or 'no'} graphs, and running on "
        f"{device.name} as asked needs {wanted[0]}. Export it with --precision {wanted[0]}."
    )


def load_model(
    name: str, bundle: Bundle, variant: Variant, device: Device, budget: Budget, queue_limit: int
) -> Model:
    manifest = bundle.manifest
    try:
        source = target = Tokenizer.load(bundle.folder, manifest.source_vocabulary)
        if manifest.target_vocabulary != manifest.source_vocabulary:
            target = Tokenizer.load(bundle.folder, manifest.target_vocabulary)
        runner = TransformerRunner(bundle, variant, device, budget)
    except WordferryError:
        raise
    except Exception as error:  # the runtime's errors share no base class
        raise BundleError(f"Cannot load the bundle {bundle.folder}: {error}") from None
    if variant.device != device.name:
        logger.warning("%s has only %s graphs, which are slow on the CPU.", name, variant.precision)
    logger.info("Loaded %s: %s on %s.", name, variant.precision, device.name)
    engine = Engine(runner, manifest.decoding, budget, queue_limit)
    forced = max(len(t.forced) for group in manifest.languages for t in group.targets.values())
    longest = manifest.limits.target_tokens - forced
    return Model(
        name,
        bundle.digest,
        manifest,
        device.name,
        variant.precision,
        source,
        target,
        engine,
        longest,
    )
