"""The bundles that only align, loaded. Each family's libraries are imported when it is needed."""

from collections.abc import Callable
from dataclasses import dataclass

from wordferry.align.posteriors import WordAligner
from wordferry.bundle import Bundle, explaining
from wordferry.engine.device import Device
from wordferry.manifest import BaseManifest, EmbeddingManifest, EncoderVariant, StatisticalManifest
from wordferry.results import Method


@dataclass(frozen=True, slots=True)
class AlignerModel:
    name: str
    digest: str
    manifest: BaseManifest
    device: str
    precision: str
    method: Method
    languages: tuple[str, str] | None  # None takes any
    aligner: WordAligner
    close: Callable[[], None]


def load_embedding(
    name: str,
    bundle: Bundle[EmbeddingManifest],
    variant: EncoderVariant,
    device: Device,
    queue_limit: int,
) -> AlignerModel:
    from wordferry.align.embedding import EmbeddingAligner

    with explaining(bundle):
        aligner = EmbeddingAligner(name, bundle, variant, device, queue_limit)
    where = (device.name, variant.precision)
    return AlignerModel(
        name, bundle.digest, bundle.manifest, *where, Method.EMBEDDING, None, aligner, aligner.close
    )


def load_statistical(
    name: str, bundle: Bundle[StatisticalManifest], queue_limit: int
) -> AlignerModel:
    from wordferry.align.statistical.model import StatisticalAligner

    with explaining(bundle):
        aligner = StatisticalAligner(bundle, queue_limit)
    what = (Method.STATISTICAL, bundle.manifest.languages)
    return AlignerModel(
        name, bundle.digest, bundle.manifest, "cpu", "", *what, aligner, aligner.close
    )
