"""All that is needed to start a model's engine, in this process or in another."""

from dataclasses import dataclass

from wordferry.base.bundle import Bundle, explaining
from wordferry.base.manifest import PORTABLE_INTERFACE, Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.loop import Engine
from wordferry.engine.runners.portable import AttendingRunner, RecurrentRunner
from wordferry.engine.runners.rnn import RnnRunner
from wordferry.engine.search.constrained import Spell
from wordferry.engine.step import Budget, StepModel

_ROW_BYTES = 160_000  # of activations, the encoder's among them


@dataclass(frozen=True, slots=True)
class EngineSpec:
    bundle: Bundle[Manifest]
    variant: Variant
    device: Device
    budget: Budget
    spellings: Spell = str  # of the target tokens, for jobs with phrases

    def files(self) -> list[str]:
        """Those of the bundle that `start` reads."""
        graphs = filter(None, (self.variant.encoder, self.variant.step, self.variant.move))
        listed = filter(None, [self.bundle.manifest.shortlist])
        return [*graphs, *listed, *self.bundle.weights_of(self.variant.step)]

    def footprint(self) -> tuple[int, int]:
        """About the bytes that it takes on the host at rest, and that a full batch adds."""
        manifest, budget = self.bundle.manifest, self.budget
        files = sum(self.bundle.stamps[name][1] for name in self.files())
        fused = self.variant.interface != PORTABLE_INTERFACE
        if not (shape := manifest.cache):
            return 2 * files, _ROW_BYTES * budget.rows
        slot = shape.layers * shape.heads * shape.head_size * (4 if fused else 8)
        cache = slot * (budget.source_slots + budget.target_slots) * (self.device.name == "cpu")
        # The runtime's own operators repack their weights, and keep every logit.
        return files * (1 if fused else 2), cache + _ROW_BYTES * budget.rows * (1 if fused else 3)

    def runner(self) -> StepModel:
        if self.variant.interface != PORTABLE_INTERFACE:
            from wordferry.engine.runners.fused.api import runtime
            from wordferry.engine.runners.fused.runner import FusedRunner

            return FusedRunner(self.bundle, self.variant, self.device, self.budget, runtime())
        cache = self.bundle.manifest.cache
        kind = (RecurrentRunner if cache.recurrent else AttendingRunner) if cache else RnnRunner
        return kind(self.bundle, self.variant, self.device, self.budget)

    def start(self, queue_limit: int) -> Engine:
        with explaining(self.bundle):
            runner = self.runner()
        decoding = self.bundle.manifest.decoding
        return Engine(runner, decoding, self.budget, queue_limit, self.spellings)
