"""The training loop: step, validate and save until the budget or the patience ends."""

import logging
import math
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from wordferry.base.errors import WordferryError
from wordferry_export import saved
from wordferry_export.models.dropout import set_dropout
from wordferry_export.saved import Saved
from wordferry_export.train.cluster import Cluster
from wordferry_export.train.data import Dataset
from wordferry_export.train.loss import Objective
from wordferry_export.train.optimizer import Optimizer
from wordferry_export.train.progress import Validation
from wordferry_export.train.report import Report
from wordferry_export.train.store import Store
from wordferry_export.train.validation import Validator

logger = logging.getLogger(__name__)

_VALIDATION_STEPS = (100, 5000)  # by default it comes once an epoch, within these bounds


class DivergedError(WordferryError):
    reason = "DIVERGED"


class Trainer:
    """Goes on from the store's checkpoint. Every process runs one, and the leader's writes."""

    def __init__(self, store: Store, cluster: Cluster) -> None:
        self._store, self._cluster = store, cluster
        loaded, self.progress = store.load()
        self.model = Saved(loaded.checkpoint, loaded.origin)
        self._settings = settings = self.progress.settings
        network = loaded.checkpoint.model.to(cluster.device)
        set_dropout(network, settings.dropout)
        self._half = cluster.half_precision(settings.mixed_precision)
        self._optimizer = Optimizer(network, settings, self._half, loaded.tensors)
        self._objective: nn.Module = Objective(network, settings.label_smoothing)
        if cluster.size > 1:
            self._objective = DistributedDataParallel(self._objective, broadcast_buffers=False)
        self._data = Dataset(store.training, settings.batch_tokens)
        self._epoch: tuple[int, list[np.ndarray]] = (-1, [])
        dev = Dataset(store.validation, settings.batch_tokens)
        self._validator = Validator(loaded.checkpoint, dev, store.references())
        self._saved_step, self._saved_at = self.progress.step, self.progress.seconds
        self._stop_asked = False

    def run(self) -> None:
        progress, settings = self.progress, self._settings
        steps = math.ceil(len(self._data) / (settings.accumulate * self._cluster.size))
        interval = settings.validate_every or int(np.clip(steps, *_VALIDATION_STEPS))
        self._report = Report(progress, self._store.folder, self._cluster, self._half, steps)
        self._began = time.monotonic() - progress.seconds
        with closing(self._report), self._catching_signals():
            if settings.init:
                self._validate()  # so that the result is never worse than the start
            while (progress.spent(len(self._data)) or 0) < 1 and not progress.stalled:
                self._step()
                if progress.step % interval == 0:
                    self._validate()
            self._validate()
            self._save()
        if progress.stalled:
            logger.info("Stopped early: %d validations brought no gain.", settings.patience)

    def score(self) -> Validation:
        loss, bleu = self._validator()
        if not math.isfinite(loss):
            raise self._diverged("validation loss")
        return Validation(self.progress.step, self.progress.seconds, loss, bleu)

    def _step(self) -> None:
        progress, cluster = self.progress, self._cluster
        rate = progress.learning_rate(len(self._data))
        batches, position = self._next_batches(self._settings.accumulate * cluster.size)
        tokens = sum(map(self._data.predicted, batches))
        loss = self._gradients(batches[cluster.rank :: cluster.size], tokens)
        # One clock for all, or their learning rates would differ.
        clock = time.monotonic() - self._began if cluster.leads else 0.0
        loss, seconds, stop = cluster.total(loss, clock, self._stop_asked)
        if not math.isfinite(loss):
            raise self._diverged("loss")
        if not self._optimizer.clip():
            raise self._diverged("gradient")
        # Before the update, since only now are these weights known to be good.
        if stop or seconds - self._saved_at >= self._settings.save_every:
            self._save()
        if stop:
            logger.info("Stopped at step %s. The same command resumes.", f"{progress.step:,}")
            raise KeyboardInterrupt
        self._optimizer.update(rate)
        progress.step += 1
        progress.seconds = seconds
        progress.epoch, progress.batch = position
        self._report.step(loss, tokens, progress.spent(len(self._data)))

    def _next_batches(self, count: int) -> tuple[list[np.ndarray], tuple[int, int]]:
        """The batches of all the processes, and the (epoch, batch) that follows them."""
        first = self.progress.epoch * len(self._data) + self.progress.batch
        batches = []
        for number in range(first, first + count):
            epoch, index = divmod(number, len(self._data))
            if epoch != self._epoch[0]:
                self._epoch = epoch, self._data.epoch([self._settings.seed, epoch])
            batches.append(self._epoch[1][index])
        return batches, divmod(first + count, len(self._data))

    def _gradients(self, batches: list[np.ndarray], tokens: int) -> float:
        """Of the mean loss of all `tokens`. Returns these batches' summed loss."""
        cluster, objective = self._cluster, self._objective.train()
        # Dropout depends on the step alone, so a checkpoint needs no generator's state.
        seed = np.random.SeedSequence([self._settings.seed, self.progress.step, cluster.rank])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        total = torch.zeros((), device=cluster.device)
        for pairs in batches:
            waits = isinstance(objective, DistributedDataParallel) and pairs is not batches[-1]
            with objective.no_sync() if waits else nullcontext():  # type: ignore[operator]
                with torch.autocast(cluster.device.type, self._half, self._half is not None):
                    loss, plain = objective(self._data.batch(pairs, cluster.device))
                self._optimizer.backward(loss * (cluster.size / tokens))  # DDP takes the mean
            total += plain
        return float(total)

    def _validate(self) -> None:
        progress = self.progress
        if not progress.validations or progress.validations[-1].step != progress.step:
            progress.add(self._cluster.share(self.score))
            if self._cluster.leads and progress.step in progress.kept:
                saved.save(self._store.kept(progress.step), self.model)
            self._report.validation()

    def _save(self) -> None:
        if self._cluster.leads:
            self._store.save(self.model, self.progress, self._optimizer.state())
        self._saved_step, self._saved_at = self.progress.step, self.progress.seconds

    def _diverged(self, what: str) -> DivergedError:
        advice = " or --mixed-precision off" if self._half else ""
        return DivergedError(
            f"The {what} is NaN or infinite at step {self.progress.step:,}, so training has "
            f"stopped. {self._store.checkpoint} holds the last good state, of step "
            f"{self._saved_step:,}. Resume from it with a lower --learning-rate{advice}."
        )

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM save first. A second Ctrl-C does not wait for that."""

        def ask(number: int, _: object) -> None:
            if self._stop_asked and number == signal.SIGINT and self._cluster.size == 1:
                raise KeyboardInterrupt
            self._stop_asked = True

        old = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in old.items():
                signal.signal(number, handler)
