"""Runs the sentences of a call's texts as one batch, and puts each text together in order."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from wordferry.base.caller import current_caller
from wordferry.base.errors import InputError, WordferryError
from wordferry.base.results import Translation
from wordferry.base.threads import checkpoint
from wordferry.engine.backend import Backend, Progress
from wordferry.text.units import Document
from wordferry.translate.document import MAX_SENTENCES, SegmentedDocument, Way
from wordferry.translate.llm.asking import Asker
from wordferry.translate.llm.second_opinion import WINDOW, Escalation, First
from wordferry.translate.plain import ShortWay, long_way
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import Assembly, PendingSegment, TranslatedSegment
from wordferry.translate.steps import run_steps

_TOKEN_CHARACTERS = 4
_WINDOW = 512  # sentences of a document that are under way at once, which bounds its memory


def characters(pairs: Sequence[tuple[str, str]]) -> int:
    return sum(len(first) + len(second) + 1 for first, second in pairs)


class _Output:
    """One text's translation, which grows as its next sentence arrives."""

    document: SegmentedDocument  # unless it could not be read

    def __init__(self, text: str, model: str) -> None:
        self.assembly = Assembly(text, model=model)
        self.error: WordferryError | None = None
        self.added = 0
        self._early: dict[int, tuple[PendingSegment, TranslatedSegment]] = {}
        self._streamed = 0  # characters after the last whole sentence

    def take(
        self, number: int, pending: PendingSegment, update: TranslatedSegment | Progress
    ) -> str:
        """Returns the text that has become final."""
        if isinstance(update, Progress):
            words = pending.settled(update.tokens) if number == self.added else ""
            text = self.assembly.before(pending) + words if words else ""
            piece, self._streamed = text[self._streamed :], max(self._streamed, len(text))
            return piece
        self._early[number] = (pending, update)
        parts = []
        while self.added in self._early:
            parts.append(self.assembly.add(*self._early.pop(self.added))[self._streamed :])
            self.added, self._streamed = self.added + 1, 0
        return "".join(parts)


_Key = tuple[_Output, int, PendingSegment, Any]  # the last is the segment, unless it is raw
_News = Sequence[tuple[_Key, TranslatedSegment | WordferryError | Progress]]
_Run = AsyncGenerator[_News, None]


class Spread(Protocol):
    def __call__(
        self, works: Iterator[tuple[_Key, SourceSegment]], count: int, characters: int
    ) -> AsyncGenerator[list[tuple[_Key, TranslatedSegment | WordferryError]], None]:
        """Has other processes translate about so many segments, of a text of this size."""


class DocumentBatch:
    def __init__(
        self,
        request: Request,
        texts: Sequence[tuple[Document, str]],
        asker: Asker | None,
        escalation: Escalation | None,
    ) -> None:
        """Each text comes with its prefix. There is an `asker` if the model is a language model."""
        self.request, self._asker, self._escalation = request, asker, escalation
        self.characters = characters([(source.text, prefix) for source, prefix in texts])
        self._outputs = [_Output(source.text, request.provenance.model) for source, _ in texts]
        self._documents: list[tuple[SegmentedDocument, _Output]] = []
        room = MAX_SENTENCES
        for (text, prefix), output in zip(texts, self._outputs, strict=True):
            checkpoint()
            try:
                document = output.document = SegmentedDocument(request, asker, text, prefix, room)
            except InputError as error:
                output.error = error.with_traceback(None)  # its frames hold all that was read
                continue
            self._documents.append((document, output))
            room -= len(document.sentences)
        self._sentences = MAX_SENTENCES - room
        length = sum(
            sentence.end - sentence.start
            for document, _ in self._documents
            for sentence in document.sentences
        )
        self._size = length / _TOKEN_CHARACTERS * request.settings.beam_size  # as jobs count it

    @property
    def sources(self) -> list[Document]:
        """The texts that were translated, as they were read."""
        return [document.source for document, output in self._documents if not output.error]

    @property
    def spreadable(self) -> int:
        """How many sentences other processes could translate. It is all or none."""
        tied = any(document.has_prefix for document, _ in self._documents)
        return 0 if tied or self._asker else self._sentences

    async def run(
        self, spread: Spread | None = None, tell: Callable[[float], Awaitable[None]] | None = None
    ) -> AsyncGenerator[str, None]:
        """Yields the text of a stream as it becomes final, up to the end of the last sentence.

        `tell` hears what share of the sentences is done.
        """
        run: _Run
        request, stream = self.request, self.request.last.stream
        if spread:
            whole = self._works(partial(long_way, request))
            run = spread(((key, key[3]) for key in whole), self.spreadable, self.characters)
        else:
            works = ((key, key[2].steps) for key in self._works(ShortWay(request).segments))
            asker, sizes = self._asker, (self.characters, lambda key: key[2].size)
            window = asker.window if asker else max(len(self._outputs), _window(request))
            run = run_steps(_backends(request), works, window, *sizes, stream or bool(asker))
        if self._escalation:
            run = _reviewed(run, self._escalation, 1 if stream else WINDOW)
        done = 0
        async with aclosing(run):
            async for news in run:
                if tell:
                    await tell(min((done := done + len(news)) / max(self._sentences, 1), 1))
                for (output, number, pending, _), update in news:
                    if isinstance(update, WordferryError):
                        output.error = output.error or update
                        if len(self._outputs) == 1:
                            return
                    elif (piece := output.take(number, pending, update)) and stream:
                        yield piece

    def results(self) -> list[Translation | WordferryError]:
        provenance = self.request.provenance
        if self._escalation:
            provenance = replace(provenance, escalates=True)
        return [output.error or output.assembly.result(provenance) for output in self._outputs]

    def _works(self, way: Way) -> Iterator[_Key]:
        caller = current_caller()
        caller.unqueued = self._size
        for document, output in self._documents:
            for number, (segment, pending) in enumerate(document.pending(way)):
                caller.unqueued = max(0.0, caller.unqueued - self._size / max(self._sentences, 1))
                if output.error:
                    break
                yield output, number, pending, segment
        caller.unqueued = 0.0


async def _reviewed(run: _Run, escalation: Escalation, least: int) -> _Run:
    """Holds back so many sentences, so that the worst of them get the second opinions."""
    held: list[First[_Key]] = []
    async with aclosing(run):
        while (news := await anext(run, None)) is not None or held:
            others = []
            for key, update in news or ():
                document, segment = key[0].document, key[3]
                if isinstance(update, TranslatedSegment) and not document.has_prefix:
                    around = partial(document.surroundings, segment.sentence)
                    held.append(First(key, segment, update, around))
                else:
                    others.append((key, update))
            yield others
            while len(held) >= (1 if news is None else least):
                due, held = held[:WINDOW], held[WINDOW:]
                async with aclosing(escalation.review(due)) as reviewed:
                    async for settled in reviewed:
                        yield settled


def run_segments(
    request: Request, given: Sequence[SourceSegment]
) -> AsyncGenerator[list[tuple[int, TranslatedSegment | WordferryError | Progress]], None]:
    """Yields their results by index, several at once and in any order."""
    short, sizes = ShortWay(request), [each.sentence.end - each.sentence.start for each in given]
    works = enumerate(short.translated(segment).steps for segment in given)
    return run_steps(_backends(request), works, _window(request), sum(sizes), sizes.__getitem__)


def _backends(request: Request) -> list[Backend]:
    return [hop.route.model.backend for hop in (request, request.onward) if hop]


def _window(request: Request) -> int:
    return max(min(_WINDOW, request.route.model.backend.queue_limit // 4), 1)
