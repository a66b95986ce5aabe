"""The registry of model families: what each can do, and how it is loaded.

Each loader imports its family's libraries, so that a server pays only for what it serves.
"""

from pathlib import Path
from typing import Any

from wordferry.base.bundle import Bundle, explaining, read_bundle
from wordferry.base.manifest import EmbeddingManifest, Manifest, PhraseManifest, StatisticalManifest
from wordferry.base.results import Method, ModelInfo
from wordferry.engine.backend import Backend
from wordferry.engine.gpu.channel import SAMPLE, Opening
from wordferry.engine.gpu.remote import Gpus
from wordferry.engine.shortlist import Shortlist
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
_TABLE_GROWTH = 20  # the same for the tables of the families that do not decode with graphs


def _neural(name: str, family: Family, bundle: Bundle[Manifest], given: Resources) -> Model:
    manifest, limits = bundle.manifest, given.limits
    device = given.device
    variant = choose_variant(bundle, device, given.precision)
    with explaining(bundle):
        source = target = Tokenizer.load(bundle, manifest.source_vocabulary)
        if manifest.target_vocabulary != manifest.source_vocabulary:
            target = Tokenizer.load(bundle, manifest.target_vocabulary)
        listed = Shortlist.load(bundle.read(manifest.shortlist)) if manifest.shortlist else None
    spec = EngineSpec(bundle, variant, device, given.budget, target.spellings())
    if isinstance(device, Gpus):
        backend, adapts = _on_gpus(name, spec, source, target, device, limits.queue), False
    else:
        backend, adapts = (engine := spec.start(limits.queue)), engine.adapts
    running = (device.name, variant.precision, Gate(backend, limits), backend.close)
    heads = manifest.alignment_heads
    return Model(
        name,
        family,
        bundle.digest,
        *running,
        manifest,
        source,
        target,
        backend,
        heads,
        None,
        listed,
        adapts,
    )


def _on_gpus(
    name: str, spec: EngineSpec, source: Tokenizer, target: Tokenizer, gpus: Gpus, queue_limit: int
) -> Backend:
    manifest, key = spec.bundle.manifest, f"{name} {spec.bundle.digest}"
    sample = (*source.encode(SAMPLE), manifest.decoding.end_token)[-manifest.limits.source_tokens :]
    words = target.spellings()
    opening = Opening(
        key, manifest, sample, gpus.shares_threads, None, None, len(words.pieces), words
    )
    with explaining(spec.bundle):
        files = spec.graph_files()
    return gpus.engine(opening, files, queue_limit)


def describe(name: str, bundle: Bundle[Manifest], given: Resources) -> tuple[ModelInfo, Footprint]:
    """A neural model as it would be once loaded."""
    manifest, family = bundle.manifest, FAMILIES[bundle.manifest.family]
    variant = choose_variant(bundle, given.device, given.precision)
    spec = EngineSpec(bundle, variant, given.device, given.budget)
    sides = {manifest.source_vocabulary, manifest.target_vocabulary}
    words = _TOKENIZER_GROWTH * sum(bundle.stamps[side.pieces][1] for side in sides)
    resident, working, shared = spec.footprint()
    size = Footprint(words + resident, working, shared)
    running = (given.device.name, variant.precision)
    return translating_info(name, bundle.digest, manifest, *running, family.aligns), size


def needed_files(bundle: Bundle[Any], given: Resources) -> list[str]:
    """Those that loading it reads."""
    files = bundle.manifest.used_files()
    if not FAMILIES[bundle.manifest.family].graphs:
        return list(files)
    variant = choose_variant(bundle, given.device, given.precision)
    others = {Path(each.encoder).parent for each in bundle.manifest.variants}
    own = [n for n in files if Path(n).parent not in others - {Path(variant.encoder).parent}]
    return [*own, *bundle.weights_of(variant.encoder)]


def footprint(bundle: Bundle[Any], given: Resources) -> Footprint:
    """Of a model of any family."""
    if isinstance(bundle.manifest, Manifest):
        return describe("", bundle, given)[1]
    sizes = {name: bundle.stamps[name][1] for name in needed_files(bundle, given)}
    weights = sum(size for name, size in sizes.items() if name.endswith(".bin"))
    variant = weights and choose_variant(bundle, given.device, given.precision)
    mapped = variant and (variant.interface > 1 or given.device.name != "cpu")
    tables = _TABLE_GROWTH * (sum(sizes.values()) - weights)
    return Footprint(tables + weights * (1 if mapped else 2), 0, weights * bool(mapped))


def _phrase(name: str, family: Family, bundle: Bundle[PhraseManifest], given: Resources) -> Model:
    from wordferry.models.phrase.backend import PhraseBackend
    from wordferry.models.phrase.decoder import Decoder
    from wordferry.models.phrase.stored import load_tables
    from wordferry.models.phrase.words import WordTokenizer

    manifest = bundle.manifest
    with explaining(bundle):
        tables = load_tables(bundle.path(manifest.words), bundle.path(manifest.tables))
        decoder = Decoder(*tables, manifest.distortion_limit)
        backend = PhraseBackend(decoder, manifest.weights, given.device.threads, given.limits.queue)
    inner = Bundle(bundle.folder, manifest.aligner, bundle.digest, bundle.stamps, bundle.copies)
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
    assert family.load
    return family.load(name, family, bundle, resources)
