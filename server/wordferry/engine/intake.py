"""A call's side of a Backend, alike for an engine in this process and a pool of them."""

import time
from collections.abc import Hashable, Sequence
from typing import Protocol

from wordferry.backend import Finished, Job, Progress, Updates
from wordferry.caller import Caller, current_caller
from wordferry.engine.mailbox import Mailbox

Numbered = Sequence[tuple[int, Job]]


class Recipient(Hashable, Protocol):
    """Stands for a call."""

    @property
    def deadline(self) -> float: ...

    def send(self, update: Progress | Finished) -> None:
        """Never blocks, on whichever thread."""


class Intake(Protocol):
    def submit(self, call: Recipient, jobs: Numbered, accepted: bool) -> None:
        """Queues jobs. Those of a call that was not yet accepted may be refused."""

    def cancel(self, call: Recipient) -> None:
        """Drops what is left of a call, if anything is."""


async def relay(intake: Intake, jobs: Sequence[Job]) -> Updates:
    """Backend.decode."""
    caller = current_caller()
    caller.queued = min(caller.queued, time.monotonic())
    call: Mailbox[Progress | Finished] = Mailbox(caller.deadline)
    unfinished, count = dict(enumerate(jobs)), len(jobs)
    intake.submit(call, list(unfinished.items()), accepted=False)
    caller.backlog += sum(job.size for job in jobs)
    try:
        while unfinished:
            update = await call.updates.get()
            if isinstance(update, Finished):
                _account(caller, unfinished.pop(update.index), update)
            if more := list(enumerate((yield update) or (), count)):
                intake.submit(call, more, accepted=True)
                unfinished.update(more)
                count += len(more)
                caller.backlog += sum(job.size for _, job in more)
    finally:
        intake.cancel(call)
        caller.backlog -= sum(job.size for job in unfinished.values())


def _account(caller: Caller, job: Job, finished: Finished) -> None:
    caller.backlog -= job.size
    if isinstance(finished.outcome, tuple):
        caller.started = min(caller.started, finished.started)
        caller.finished = time.monotonic()
        caller.source_tokens += len(job.source)
        caller.target_tokens += sum(len(best.tokens) for best in finished.outcome[:1])
