"""Runs pairs through a neural model, in as many parts as each needs."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Protocol, TypeVar

from wordferry.base.errors import InputError, WordferryError
from wordferry.base.threads import compute, compute_cells
from wordferry.models.links.posteriors import Pair

_Part = TypeVar("_Part")
_Answer = TypeVar("_Answer")
_Result = TypeVar("_Result")
_ResultOut = TypeVar("_ResultOut", covariant=True)
_PartOut = TypeVar("_PartOut", covariant=True)
_AnswerIn = TypeVar("_AnswerIn", contravariant=True)


class AlignmentTask(Protocol[_PartOut, _AnswerIn, _ResultOut]):
    """One pair. Making it raises an InputError if the pair cannot be aligned."""

    cells: int  # source tokens × target tokens

    @property
    def parts(self) -> Sequence[_PartOut]: ...

    def result(self, answers: Sequence[_AnswerIn]) -> _ResultOut: ...


async def align_in_parts(
    pairs: Sequence[Pair],
    make_task: Callable[[Pair], AlignmentTask[_Part, _Answer, _Result]],
    run: Callable[[list[_Part]], AsyncGenerator[tuple[int, _Answer | WordferryError], None]],
) -> list[_Result | WordferryError]:
    """Finishes each pair as its last part arrives, so that few answers are held at once."""
    results: dict[int, _Result | WordferryError] = {}
    tasks: dict[int, AlignmentTask[_Part, _Answer, _Result]] = {}

    def prepare() -> None:
        for index, pair in enumerate(pairs):
            try:
                task = make_task(pair)
            except InputError as error:
                results[index] = error.with_traceback(None)
                continue
            if task.parts:
                tasks[index] = task
            else:
                results[index] = task.result([])

    await compute(prepare, sum(len(source.text) + len(target.text) for source, target in pairs))
    places = [(index, part) for index, task in tasks.items() for part in range(len(task.parts))]
    answers: dict[int, dict[int, _Answer]] = {index: {} for index in tasks}
    async with aclosing(run([tasks[index].parts[part] for index, part in places])) as updates:
        async for place, answer in updates:
            index, part = places[place]
            if isinstance(answer, WordferryError):
                results[index] = answer
                answers.pop(index, None)
            elif index in answers:
                answers[index][part] = answer
                if len(answers[index]) == len(tasks[index].parts):
                    ordered = [answer for _, answer in sorted(answers.pop(index).items())]
                    task = tasks.pop(index)
                    results[index] = await compute_cells(partial(task.result, ordered), task.cells)
    return [results[index] for index in range(len(pairs))]


def window_around(start: int, end: int, length: int, size: int) -> slice:
    """The `size` positions, of `length`, that have a range as near their middle as can be."""
    first = max(0, min((start + end - size) // 2, length - size))
    return slice(first, min(first + size, length))
