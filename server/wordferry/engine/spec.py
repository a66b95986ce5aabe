"""All that is needed to start a model's engine, and the memory that it will take."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.bundle import Bundle, GraphFile, explaining
from wordferry.base.manifest import PORTABLE_INTERFACE, Manifest, Variant
from wordferry.engine.device import Device
from wordferry.engine.graph import Graph
from wordferry.engine.loop import Engine
from wordferry.engine.rows import StepModel
from wordferry.engine.runners.portable import AttendingRunner, RecurrentRunner
from wordferry.engine.runners.rnn import RnnRunner
from wordferry.engine.runners.tap import with_states
from wordferry.engine.search.constrained import Spell
from wordferry.engine.step import Budget

_ROW_BYTES = 160_000  # of activations, the encoder's among them


@dataclass(frozen=True, slots=True)
class EngineSpec:
    bundle: Bundle[Manifest]
    variant: Variant
    device: Device
    budget: Budget
    spellings: Spell = str  # of the target tokens, for jobs with phrases

    @property
    def fused(self) -> bool:
        return self.variant.interface != PORTABLE_INTERFACE

    @property
    def tells_states(self) -> bool:
        """Whether its steps give the decoder's states, which a datastore needs."""
        on_cpu = self.device.name == "cpu" and not self.device.pads
        return bool(self.bundle.manifest.cache) and (self.fused or on_cpu)

    def files(self) -> list[str]:
        """Those of the bundle that `start` reads."""
        graphs = filter(None, (self.variant.encoder, self.variant.step, self.variant.move))
        listed = filter(None, [self.bundle.manifest.shortlist])
        return [*graphs, *listed, *self.bundle.weights_of(self.variant.step)]

    def graph_files(self) -> list[GraphFile]:
        variant = self.variant
        return self.bundle.graphs(*filter(None, (variant.encoder, variant.step, variant.move)))

    def footprint(self) -> tuple[int, int, int]:
        """About the bytes that it takes on the host at rest, that a full batch adds, and that
        processes can share.
        """
        manifest, budget = self.bundle.manifest, self.budget
        files = sum(self.bundle.stamps[name][1] for name in self.files())
        fused, weights = self.fused, self.bundle.weights_of(self.variant.step)
        if self.device.name != "cpu":  # the files are kept, in case the GPU's process ends
            return files, 0, files
        if not (shape := manifest.cache):
            return 2 * files, _ROW_BYTES * budget.rows, 0
        slot = shape.layers * shape.heads * shape.head_size * (4 if fused else 8)
        cache = slot * (budget.source_slots + budget.target_slots)
        if not fused:  # the runtime's own operators repack their weights, and keep every logit
            return 2 * files, cache + 3 * _ROW_BYTES * budget.rows, 0
        shared = sum(self.bundle.stamps[name][1] for name in weights)
        return files, cache + _ROW_BYTES * budget.rows, shared

    def runner(self) -> StepModel:
        if self.fused:
            from wordferry.engine.runners.fused.api import runtime
            from wordferry.engine.runners.fused.runner import FusedRunner

            return FusedRunner(self.bundle, self.variant, self.device, self.budget, runtime())
        files = self.graph_files()
        if self.tells_states:
            files[1] = with_states(files[1])
        return portable_runner(self.bundle.manifest, open_graphs(self.device, files), self.budget)

    def start(self, queue_limit: int) -> Engine:
        with explaining(self.bundle):
            runner = self.runner()
        decoding = self.bundle.manifest.decoding
        return Engine(runner, decoding, self.budget, queue_limit, self.spellings)


def open_graphs(device: Device, files: Sequence[GraphFile]) -> list[Graph]:
    """A portable variant's encoder, its step and any other."""
    return [Graph(device, file, replayed=index == 1) for index, file in enumerate(files)]


def portable_runner(manifest: Manifest, graphs: Sequence[Graph], budget: Budget) -> StepModel:
    if not manifest.cache:
        return RnnRunner(manifest, graphs, budget)
    kind = RecurrentRunner if manifest.cache.recurrent else AttendingRunner
    return kind(manifest, graphs, budget)
