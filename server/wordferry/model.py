"""A bundle, loaded and ready to decode."""

from dataclasses import dataclass

from wordferry.backend import Backend
from wordferry.bundle import explaining
from wordferry.engine.pool.backend import Pool
from wordferry.engine.recipe import Recipe
from wordferry.gate import Gate, QueueLimits
from wordferry.manifest import TranslatingManifest
from wordferry.tokenizer import TextCodec, Tokenizer


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    digest: str
    manifest: TranslatingManifest
    device: str
    precision: str  # empty if it has no graphs
    source_tokenizer: TextCodec
    target_tokenizer: TextCodec
    backend: Backend
    gate: Gate
    longest_target: int  # tokens in a result, whichever language token comes before them

    def close(self) -> None:
        self.backend.close()


def load_model(name: str, recipe: Recipe, limits: QueueLimits, workers: int = 1) -> Model:
    """A single worker is a thread of this process."""
    bundle, manifest = recipe.bundle, recipe.bundle.manifest
    with explaining(bundle):
        source = target = Tokenizer.load(bundle, manifest.source_vocabulary)
        if manifest.target_vocabulary != manifest.source_vocabulary:
            target = Tokenizer.load(bundle, manifest.target_vocabulary)
    backend = recipe.start(limits.queue, target) if workers == 1 else Pool(recipe, workers, limits)
    forced = max(len(t.forced) for group in manifest.languages for t in group.targets.values())
    longest = manifest.limits.target_tokens - forced
    return Model(
        name,
        bundle.digest,
        manifest,
        recipe.device.name,
        recipe.variant.precision,
        source,
        target,
        backend,
        Gate(backend, limits),
        longest,
    )
