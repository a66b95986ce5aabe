"""All that is needed to start a model's engine, in this process or in another."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.bundle import Bundle, explaining
from wordferry.base.manifest import PORTABLE_INTERFACE, Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.runners.portable import TransformerRunner
from wordferry.engine.runners.rnn import RnnRunner
from wordferry.engine.step import Budget, StepModel


@dataclass(frozen=True, slots=True)
class Recipe:
    bundle: Bundle[Manifest]
    variant: Variant
    device: Device
    budget: Budget
    spellings: Sequence[str] = ()  # of the target tokens, for jobs with phrases

    def files(self) -> list[str]:
        """Those of the bundle that `start` reads."""
        graphs = filter(None, (self.variant.encoder, self.variant.step, self.variant.move))
        return [*graphs, *self.bundle.weights_of(self.variant.step)]

    def runner(self) -> StepModel:
        if self.variant.interface != PORTABLE_INTERFACE:
            # LLVM is large, so only the models that need it load it.
            from wordferry.engine.runners.fused.api import runtime
            from wordferry.engine.runners.fused.runner import FusedRunner

            return FusedRunner(self.bundle, self.variant, self.device, self.budget, runtime())
        kind = TransformerRunner if self.bundle.manifest.cache else RnnRunner
        return kind(self.bundle, self.variant, self.device, self.budget)

    def start(self, queue_limit: int) -> Engine:
        with explaining(self.bundle):
            runner = self.runner()
        decoding = self.bundle.manifest.decoding
        return Engine(runner, decoding, self.budget, queue_limit, self.spellings)
