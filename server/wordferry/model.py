"""A bundle, loaded and ready to decode."""

from dataclasses import dataclass

from wordferry.backend import Backend
from wordferry.bundle import Bundle, explaining
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.runner import TransformerRunner
from wordferry.engine.step import Budget
from wordferry.manifest import Manifest, Precision, Variant
from wordferry.tokenizer import Tokenizer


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


def load_model(
    name: str,
    bundle: Bundle[Manifest],
    variant: Variant,
    device: Device,
    budget: Budget,
    queue_limit: int,
) -> Model:
    manifest = bundle.manifest
    with explaining(bundle):
        source = target = Tokenizer.load(bundle.folder, manifest.source_vocabulary)
        if manifest.target_vocabulary != manifest.source_vocabulary:
            target = Tokenizer.load(bundle.folder, manifest.target_vocabulary)
        runner = TransformerRunner(bundle, variant, device, budget)
    engine = Engine(runner, manifest.decoding, budget, queue_limit, target.spellings())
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
