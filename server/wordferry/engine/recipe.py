"""All that is needed to start a model's engine, in this process or in another."""

from dataclasses import dataclass

from wordferry.bundle import Bundle, explaining
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.rnn import RnnRunner
from wordferry.engine.runner import TransformerRunner
from wordferry.engine.step import Budget, StepModel
from wordferry.manifest import Manifest, Variant
from wordferry.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class Recipe:
    bundle: Bundle[Manifest]
    variant: Variant
    device: Device
    budget: Budget

    def runner(self) -> StepModel:
        kind = TransformerRunner if self.bundle.manifest.cache else RnnRunner
        return kind(self.bundle, self.variant, self.device, self.budget)

    def start(self, queue_limit: int, target: Tokenizer | None = None) -> Engine:
        """`target` is the bundle's target tokenizer, if that is loaded already."""
        manifest = self.bundle.manifest
        with explaining(self.bundle):
            target = target or Tokenizer.load(self.bundle.folder, manifest.target_vocabulary)
            runner = self.runner()
        return Engine(runner, manifest.decoding, self.budget, queue_limit, target.spellings())
