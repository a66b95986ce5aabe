"""Chooses between a bundle's sets of graphs."""

from typing import Any

from wordferry.bundle import Bundle, too_new
from wordferry.engine.device import Device
from wordferry.errors import BundleError
from wordferry.manifest import GRAPH_INTERFACE, EmbeddingManifest, Manifest, Precision


def choose_variant(
    bundle: Bundle[Manifest | EmbeddingManifest], device: Device, precision: Precision | None
) -> Any:
    """The best of the manifest's `variants` for a device, or the one of the given precision."""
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
