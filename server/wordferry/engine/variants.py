"""Chooses between a bundle's sets of graphs."""

import logging
from collections.abc import Sequence
from typing import Any

from wordferry.base.bundle import Bundle, too_new
from wordferry.base.errors import BundleError
from wordferry.base.manifest import (
    GRAPH_INTERFACE,
    EmbeddingManifest,
    EncoderVariant,
    Manifest,
    Precision,
)
from wordferry.engine.device import Device

logger = logging.getLogger(__name__)


def choose_variant(
    bundle: Bundle[Manifest | EmbeddingManifest], device: Device, precision: Precision | None
) -> Any:
    """The fastest of the manifest's `variants` on a device, or of those in the given precision."""
    variants, name = bundle.manifest.variants, bundle.manifest.name
    readable = [variant for variant in variants if variant.interface <= GRAPH_INTERFACE]
    if variants and not readable:
        found = f"graphs of version {variants[0].interface}"
        raise too_new(bundle.folder, found, f"up to {GRAPH_INTERFACE}")
    wanted = (precision,) if precision else device.precisions
    for candidate in wanted:
        if same := [variant for variant in readable if variant.precision == candidate]:
            if same[0].device != device.name:
                logger.warning("%s has only %s graphs, which are slow on the CPU.", name, candidate)
            return _faster(same, name)
    offered = " and ".join(dict.fromkeys(variant.precision for variant in readable)) or "no"
    raise BundleError(
        f"The bundle {bundle.folder} has {offered} graphs, and running on {device.name} as asked "
        f"needs {wanted[0]}. Export it with --precision {wanted[0]}."
    )


def _faster(variants: Sequence[EncoderVariant], name: str) -> EncoderVariant:
    """Of portable and fused graphs, those that suit this machine."""
    kinds = {variant.interface: variant for variant in variants}
    if GRAPH_INTERFACE in kinds:
        from wordferry.engine.runners.fused.api import suits

        if suits():
            return kinds[GRAPH_INTERFACE]
        if len(kinds) == 1:
            logger.warning("%s has no portable graphs. A new export is faster here.", name)
    return kinds[min(kinds)]
