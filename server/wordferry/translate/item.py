"""One text of a call: its sentences as tasks, and their results as a translation."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

from wordferry.base.errors import InputTooLongError, InvalidFieldError
from wordferry.text.clauses import CLAUSE_TOKENS
from wordferry.text.flow import Flow, Unit
from wordferry.text.formats.registry import Format
from wordferry.text.sentences import sentence_ends
from wordferry.text.units import Document, read_units
from wordferry.translate.assembly import Task
from wordferry.translate.decoding import check_prefix
from wordferry.translate.passages import Passage, passages
from wordferry.translate.raw import raw_tasks
from wordferry.translate.request import Request
from wordferry.translate.seams import seam
from wordferry.translate.sentence import sentence_task

MAX_SENTENCES = 1 << 18  # in one call


class Item:
    """Raises an InputError if the text cannot be read, or has more sentences than `room`."""

    def __init__(self, request: Request, source: Document, prefix: str, room: int) -> None:
        self.source, text = source, source.text
        self._request, self._prefix = request, prefix.strip()
        options, route = request.options, request.route
        self._raw = list(raw_tasks(request, text, prefix)) if options.raw else []
        self.units: list[Unit] = []
        if not options.raw:
            # A prefix has its own asterisks and brackets.
            as_typed = self._prefix and options.format is Format.TEXT
            flows = [Flow.plain(text)] if as_typed else self.source.flows
            units = read_units(source, flows, route.source_tag, options.split, request.lexicon)
            self.units = list(islice(units, room + 1))
            if self._prefix and not any(u.flow.text[u.start : u.end].strip() for u in self.units):
                raise InvalidFieldError("target_prefix", "needs a text to translate.")
        if len(self.units) > room:
            raise InputTooLongError(
                f"With this text the call has more than {MAX_SENTENCES:,} sentences. Send it in "
                "parts."
            )
        if self.units:  # a long sentence goes in clauses, each with a part of the prefix
            check_prefix(request.last, self._prefix, len(self.units) + len(text) // CLAUSE_TOKENS)
        self._prefixes = _sentences(self._prefix, request) if self._prefix and self.units else []

    def tasks(self) -> Iterator[Task]:
        """In the text's order. Each sentence of the prefix goes with one of the text."""
        yield from self._raw
        request, last = self._request, None
        for passage, prefix, whole in self._passages():
            task = sentence_task(request, passage, prefix, whole)
            joint = last and seam(request.provenance, last, passage)
            yield replace(task, seam=joint) if joint else task
            last = passage

    def _passages(self) -> Iterator[tuple[Passage, str, bool]]:
        """Each with its prefix, and whether that is all of its translation."""
        request, units, prefixes = self._request, iter(self.units), self._prefixes
        ahead: list[Passage] = []
        while len(ahead) < len(prefixes) and (unit := next(units, None)):
            ahead += passages(unit, request, anchored=True)
        given = min(len(ahead), len(prefixes))
        for index, passage in enumerate(ahead):
            whole = index + 1 < given
            rest = " ".join(prefixes[index:]) if index + 1 == given else ""
            yield passage, prefixes[index] if whole else rest, whole
        for unit in units:
            yield from ((passage, "", False) for passage in passages(unit, request))


def _sentences(prefix: str, request: Request) -> list[str]:
    ends = sentence_ends(prefix, request.last.route.target_tag) if request.options.split else ()
    return [prefix[start:end].strip() for start, end in pairwise([0, *ends, len(prefix)])]
