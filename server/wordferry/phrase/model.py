"""A phrase-based bundle, loaded and ready to decode."""

from dataclasses import dataclass

from wordferry.align.models import AlignerModel, load_statistical
from wordferry.bundle import Bundle, explaining
from wordferry.gate import Gate, QueueLimits
from wordferry.manifest import PhraseManifest
from wordferry.model import Model
from wordferry.phrase.stored import load_tables
from wordferry.phrase.words import WordTokenizer


@dataclass(frozen=True, slots=True)
class PhraseModel(Model):
    aligner: AlignerModel  # the one that its phrases came from, for pairs that it did not write

    def close(self) -> None:
        self.backend.close()
        self.aligner.close()


def load_phrase_model(
    name: str, bundle: Bundle[PhraseManifest], threads: int, limits: QueueLimits
) -> PhraseModel:
    from wordferry.phrase.backend import PhraseBackend
    from wordferry.phrase.decoder import Decoder

    manifest, folder = bundle.manifest, bundle.folder
    with explaining(bundle):
        tables = load_tables(folder / manifest.words, folder / manifest.tables)
        decoder = Decoder(*tables, manifest.distortion_limit)
        backend = PhraseBackend(decoder, manifest.weights, threads, limits.queue)
    return PhraseModel(
        name,
        bundle.digest,
        manifest,
        "cpu",
        "",
        WordTokenizer(),
        WordTokenizer(),
        backend,
        Gate(backend, limits),
        manifest.limits.target_tokens,
        load_statistical(
            name, Bundle(folder, manifest.aligner, bundle.digest, bundle.stamps), limits
        ),
    )
