"""`wordferry serve`, with CTranslate2 behind a dynamic batcher in place of the engine.

Everything else is shared: gRPC, routing, the tokenizer and the results. It takes raw calls, all
with one beam size.
"""

import json
import runpy
import sys
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks import baseline
from support.processes import serve
from wordferry.base.meter import Load, Meter
from wordferry.engine.backend import Decoded, Finished
from wordferry.engine.spec import EngineSpec


@dataclass(frozen=True)
class Settings:
    engine: baseline.Settings
    size: int = 8  # the most sentences taken from the queue at once
    delay: float = 0.0  # how long the first of them waits for company
    split: int = 0  # CTranslate2 sorts them by length into batches of this size; 0 is one batch
    early: bool = True  # answer each sentence as it ends, which costs a callback for each token

    def __str__(self):
        sorting = f", sorted into {self.split}s" if self.split else ""
        early = ", early answers" if self.early else ""
        return f"{self.engine}, up to {self.size}{sorting}, {1000 * self.delay:g} ms{early}"


class Batcher:
    """A Backend."""

    def __init__(self, folder, settings, end_token, queue_limit):
        self.queue_limit, self.meter = queue_limit, Meter()
        self._model = baseline.translator(folder, settings.engine)
        self._pieces = json.loads(Path(folder, "shared_vocabulary.json").read_text())
        self._ids = {piece: index for index, piece in enumerate(self._pieces)}
        self._settings, self._end_token = settings, end_token
        self._changed = threading.Condition()
        self._queue = []  # (time, call, index, job)
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, call, jobs, accepted):
        with self._changed:
            self._queue += [(time.monotonic(), call, index, job) for index, job in jobs]
            self._changed.notify()

    def cancel(self, call):
        with self._changed:
            self._queue = [entry for entry in self._queue if entry[1] is not call]

    def load(self):
        return Load()  # it refuses nothing

    def close(self):
        pass

    def _run(self):
        size = self._settings.size
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                left = self._queue[0][0] + self._settings.delay - time.monotonic()
                self._changed.wait_for(lambda: len(self._queue) >= size, max(left, 0))
                batch, self._queue = self._queue[:size], self._queue[size:]
            if batch:
                self._translate(batch)

    def _translate(self, batch):
        jobs = [job for *_, job in batch]
        outputs, unanswered = [[] for _ in batch], set(range(len(batch)))

        def answer(place, tokens):
            unanswered.remove(place)
            _, call, index, _ = batch[place]
            complete = tokens[-1] == self._end_token
            call.send(Finished(index, (Decoded(tuple(tokens), (0.0,) * len(tokens), 0, complete),)))

        def on_token(step):
            tokens = outputs[step.batch_id]
            tokens.append(step.token_id)
            if ended := step.is_last or len(tokens) >= jobs[step.batch_id].max_length:
                answer(step.batch_id, tokens)
            return ended

        results = self._model.translate_batch(
            [[self._pieces[token] for token in job.source] for job in jobs],
            beam_size=jobs[0].beam_size,
            max_batch_size=self._settings.split,
            max_decoding_length=max(job.max_length for job in jobs),
            return_end_token=True,
            callback=on_token if self._settings.early else None,
        )
        for place in sorted(unanswered):
            pieces = results[place].hypotheses[0][: jobs[place].max_length]
            answer(place, [self._ids[piece] for piece in pieces] or [self._end_token])


def serve_baseline(prefix, subject, settings):
    """The bundle gives only the tokenizer and the languages."""
    command = [sys.executable, "-m", __spec__.name, subject.converted, json.dumps(asdict(settings))]
    return serve(subject.bundle, "--device", settings.engine.device, command=[*prefix, *command])


def main():
    folder, given = sys.argv.pop(1), json.loads(sys.argv.pop(1))
    settings = Settings(baseline.Settings(**given.pop("engine")), **given)

    def start(spec, queue_limit):
        return Batcher(folder, settings, spec.bundle.manifest.decoding.end_token, queue_limit)

    EngineSpec.start = start
    runpy.run_module("wordferry")


if __name__ == "__main__":
    main()
