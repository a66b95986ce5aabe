"""The registry of model families: what each can do, and how it is loaded.

Each loader imports its family's libraries, so that a server pays only for what it serves.
"""

from pathlib import Path
from typing import Any

from wordferry.base.bundle import Bundle, explaining, read_bundle
from wordferry.base.manifest import EmbeddingManifest, Manifest, PhraseManifest, StatisticalManifest
from wordferry.base.results import Method, ModelInfo
from wordferry.engine.pool.backend import Pool
from wordferry.engine.spec import EngineSpec
from wordferry.engine.variants import choose_variant
from wordferry.models.gate import Gate
from wordferry.models.model import (
    AlignerModel,
    Family,
    Footprint,
    Loaded,
    Model,
    Resources,
    translating_info,
)
from wordferry.models.tokenizer import Tokenizer

_TOKENIZER_GROWTH = 40  # its tables in memory, to its list of pieces on disk
_WORKER_BYTES = 110_000_000  # Python and the runtime


def _neural(name: str, family: Family, bundle: Bundle[Manifest], given: Resources) -> Model:
    manifest, limits = bundle.manifest, given.limits
    device = given.device.with_threads(max(1, given.device.threads // given.workers))
    variant = choose_variant(bundle, device, given.precision)
    with explaining(bundle):
        source = target = Tokenizer.load(bundle, manifest.source_vocabulary)
        if manifest.target_vocabulary != manifest.source_vocabulary:
            target = Tokenizer.load(bundle, manifest.target_vocabulary)
    spec = EngineSpec(bundle, variant, device, given.budget, target.spellings())
    alone = given.workers == 1
    backend = spec.start(limits.queue) if alone else Pool(spec, given.workers, limits)
    running = (device.name, variant.precision, Gate(backend, limits), backend.close)
    heads = manifest.alignment_heads
    return Model(name, family, bundle.digest, *running, manifest, source, target, backend, heads)


def describe(name: str, bundle: Bundle[Manifest], given: Resources) -> tuple[ModelInfo, Footprint]:
    """A neural model as it would be once loaded."""
    manifest, family = bundle.manifest, FAMILIES[bundle.manifest.family]
    variant = choose_variant(bundle, given.device, given.precision)
    spec = EngineSpec(bundle, variant, given.device, given.budget)
    sides = {manifest.source_vocabulary, manifest.target_vocabulary}
    words = _TOKENIZER_GROWTH * sum(bundle.stamps[side.pieces][1] for side in sides)
    resident, working = spec.footprint()
    size = Footprint(words + resident, working)
    if given.workers > 1:  # which share the weights
        size = Footprint(words, 0, resident + given.workers * (_WORKER_BYTES + working))
    running = (given.device.name, variant.precision)
    return translating_info(name, bundle.digest, manifest, *running, family.aligns), size


def _phrase(name: str, family: Family, bundle: Bundle[PhraseManifest], given: Resources) -> Model:
    from wordferry.models.phrase.backend import PhraseBackend
    from wordferry.models.phrase.decoder import Decoder
    from wordferry.models.phrase.stored import load_tables
    from wordferry.models.phrase.words import WordTokenizer

    manifest, folder = bundle.manifest, bundle.folder
    with explaining(bundle):
        tables = load_tables(folder / manifest.words, folder / manifest.tables)
        decoder = Decoder(*tables, manifest.distortion_limit)
        backend = PhraseBackend(decoder, manifest.weights, given.device.threads, given.limits.queue)
    inner = Bundle(folder, manifest.aligner, bundle.digest, bundle.stamps)
    aligner = _statistical(name, FAMILIES["statistical"], inner, given)

    def close() -> None:
        backend.close()
        aligner.close()

    running = ("cpu", "", Gate(backend, given.limits), close)
    words = WordTokenizer()
    return Model(
        name, family, bundle.digest, *running, manifest, words, words, backend, (), aligner
    )


def _embedding(
    name: str, family: Family, bundle: Bundle[EmbeddingManifest], given: Resources
) -> AlignerModel:
    from wordferry.models.embedding import EmbeddingAligner

    variant = choose_variant(bundle, given.device, given.precision)
    with explaining(bundle):
        aligner = EmbeddingAligner(name, bundle, variant, given.device, given.limits.queue)
    gate = Gate(aligner.worker, given.limits)
    running = (given.device.name, variant.precision, gate, aligner.worker.close)
    return AlignerModel(name, family, bundle.digest, *running, bundle.manifest, aligner)


def _statistical(
    name: str, family: Family, bundle: Bundle[StatisticalManifest], given: Resources
) -> AlignerModel:
    from wordferry.models.statistical.model import StatisticalAligner

    with explaining(bundle):
        aligner = StatisticalAligner(bundle, given.limits.queue)
    running = ("cpu", "", Gate(aligner.worker, given.limits), aligner.worker.close)
    parts = (bundle.manifest, aligner, bundle.manifest.languages)
    return AlignerModel(name, family, bundle.digest, *running, *parts)


FAMILIES = {
    "transformer": Family(
        "a Transformer", Manifest, _neural, Method.ATTENTION, token_by_token=True
    ),
    "rnn": Family("a fixed-context RNN", Manifest, _neural, None, token_by_token=True),
    "attention-rnn": Family(
        "an RNN with attention", Manifest, _neural, Method.ATTENTION, token_by_token=True
    ),
    "phrase": Family("phrase-based", PhraseManifest, _phrase, Method.PHRASE, graphs=False),
    "embedding": Family("a text encoder", EmbeddingManifest, _embedding, Method.EMBEDDING),
    "statistical": Family(
        "a statistical aligner", StatisticalManifest, _statistical, Method.STATISTICAL, graphs=False
    ),
}


def open_bundle(folder: Path, hashed: bool = True) -> Bundle[Any]:
    """Reads the manifest, whose class depends on the family, and checks every file against it."""
    return read_bundle(folder, {name: family.manifest for name, family in FAMILIES.items()}, hashed)


def load_model(name: str, bundle: Bundle[Any], resources: Resources) -> Loaded:
    family = FAMILIES[bundle.manifest.family]
    return family.load(name, family, bundle, resources)
