"""All that is needed to start a model's engine, in this process or in another."""

from dataclasses import dataclass

from wordferry.bundle import Bundle, explaining
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.rnn import RnnRunner
from wordferry.engine.runner import TransformerRunner
from wordferry.engine.step import Budget, StepModel
from wordferry.manifest import PORTABLE_INTERFACE, Manifest, Variant
from wordferry.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class Recipe:
    bundle: Bundle[Manifest]
    variant: Variant
    device: Device
    budget: Budget

    def files(self) -> list[str]:
        """Those of the bundle that `start` reads."""
        variant, vocabulary = self.variant, self.bundle.manifest.target_vocabulary
        graphs = filter(None, (variant.encoder, variant.step, variant.move))
        weights = self.bundle.weights_of(variant.step)
        return [*graphs, *weights, vocabulary.sentencepiece, vocabulary.pieces]

    def runner(self) -> StepModel:
        if self.variant.interface != PORTABLE_INTERFACE:
            # LLVM is large, so only the models that need it load it.
            from wordferry.engine.fused.api import runtime
            from wordferry.engine.fused.runner import FusedRunner

            return FusedRunner(self.bundle, self.variant, self.device, self.budget, runtime())
        kind = TransformerRunner if self.bundle.manifest.cache else RnnRunner
        return kind(self.bundle, self.variant, self.device, self.budget)

    def start(self, queue_limit: int, target: Tokenizer | None = None) -> Engine:
        """`target` is the bundle's target tokenizer, if that is loaded already."""
        manifest = self.bundle.manifest
        with explaining(self.bundle):
            target = target or Tokenizer.load(self.bundle, manifest.target_vocabulary)
            runner = self.runner()
        return Engine(runner, manifest.decoding, self.budget, queue_limit, target.spellings())
