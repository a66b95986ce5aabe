"""A call's side of a Backend: it submits jobs, and awaits what becomes of them."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing

from wordferry.base.caller import current_caller
from wordferry.base.errors import BatchTooLargeError, WordferryError
from wordferry.engine.backend import Backend, Decoded, Finished, Job, Progress
from wordferry.engine.mailbox import Mailbox

_LUMP = 48  # updates


class Submission:
    """One call's jobs, numbered in the order in which they are added."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self.unfinished: dict[int, Job] = {}
        self._backends = backends
        self._caller = current_caller()
        self._mailbox: Mailbox[Progress | Finished] = Mailbox(self._caller.deadline)
        self._count = 0

    def add(self, jobs: Sequence[Job]) -> None:
        """Only the first jobs can be refused for overload."""
        if numbered := list(enumerate(jobs, self._count)):
            self._caller.queued = min(self._caller.queued, time.monotonic())
            for hop, backend in enumerate(self._backends):
                if own := [each for each in numbered if each[1].hop == hop]:
                    backend.submit(self._mailbox, own, accepted=self._count > 0)
            self.unfinished.update(numbered)
            self._count += len(jobs)
            self._caller.backlog += sum([job.size for job in jobs])

    async def updates(self, promptly: bool = False) -> list[Progress | Finished]:
        """Python is far faster on many at once, so by default a large call waits for several."""
        lump = 1 if promptly else min(len(self.unfinished) // 4 + 1, _LUMP)
        updates, caller = await self._mailbox.receive_all(lump), self._caller
        for update in updates:
            if isinstance(update, Finished):
                job = self.unfinished.pop(update.index)
                caller.backlog -= job.size
                if isinstance(update.outcome, tuple):
                    caller.started = min(caller.started, update.started)
                    caller.finished = time.monotonic()
                    caller.source_tokens += len(job.source)
                    caller.target_tokens += len(update.outcome[0].tokens) if update.outcome else 0
        return updates

    def close(self) -> None:
        """Cancels what is left."""
        for backend in self._backends:
            backend.cancel(self._mailbox)
        self._caller.backlog -= sum(job.size for job in self.unfinished.values())


async def updates(
    backend: Backend, jobs: Sequence[Job]
) -> AsyncGenerator[Progress | Finished, None]:
    """For a call whose jobs are all known. Closing the generator cancels what is left."""
    with closing(Submission([backend])) as submission:
        submission.add(jobs)
        while submission.unfinished:
            for update in await submission.updates(promptly=True):
                yield update


async def decode_all(backend: Backend, jobs: Sequence[Job]) -> list[tuple[Decoded, ...]]:
    """Each job's hypotheses, in order. Raises if any job fails."""
    try:
        ends = [end async for end in updates(backend, jobs) if isinstance(end, Finished)]
    except BatchTooLargeError:  # the queue is short
        half = len(jobs) // 2
        return await decode_all(backend, jobs[:half]) + await decode_all(backend, jobs[half:])
    decoded = []
    for end in sorted(ends, key=lambda end: end.index):
        if isinstance(end.outcome, WordferryError):
            raise end.outcome
        decoded.append(end.outcome)
    return decoded


async def try_out(backend: Backend, name: str, end_token: int) -> None:
    """Decodes once, so that a model which cannot run fails before any call."""
    try:
        await decode_all(backend, [Job(source=(end_token,), max_length=2)])
    except WordferryError as error:
        raise WordferryError(f"{name} cannot run: {error}") from None
