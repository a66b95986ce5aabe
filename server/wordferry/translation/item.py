"""One text of a call: its sentences as tasks, and their results as a translation."""

from collections.abc import Iterator
from itertools import islice, pairwise

from wordferry.errors import InputTooLongError, InvalidFieldError
from wordferry.text.document import Format, Unit, read_flows, read_units
from wordferry.text.flow import Flow
from wordferry.text.sentences import sentence_ends
from wordferry.translation.assembly import Task
from wordferry.translation.passages import passages
from wordferry.translation.raw import raw_tasks
from wordferry.translation.request import Request
from wordferry.translation.sentence import sentence_task
from wordferry.translation.view import HIDDEN

MAX_SENTENCES = 1 << 18  # in one call


class Item:
    """Raises an InputError if the text cannot be read, or has more sentences than `room`."""

    def __init__(self, request: Request, text: str, prefix: str, room: int) -> None:
        self._prefix = prefix.strip()
        options, route = request.options, request.route
        self._raw = list(raw_tasks(request, text, prefix)) if options.raw else []
        self.units: list[Unit] = []
        if not options.raw:
            # A prefix has its own asterisks and brackets.
            as_typed = self._prefix and options.format is Format.TEXT
            flows = [Flow.plain(text)] if as_typed else read_flows(text, options.format)
            units = read_units(flows, route.source_tag, options.split)
            self.units = list(islice(units, room + 1))
            if self._prefix and not any(u.flow.text[u.start : u.end].strip() for u in self.units):
                raise InvalidFieldError("target_prefix", "needs a text to translate.")
        if len(self.units) > room:
            raise InputTooLongError(
                f"With this text the call has more than {MAX_SENTENCES:,} sentences. Send it in "
                "parts."
            )
        self.has_marks = any(
            u.flow.marks or HIDDEN.search(u.flow.text, u.start, u.end) for u in self.units
        )

    def tasks(self, request: Request) -> Iterator[Task]:
        """In the text's order. Each sentence of the prefix goes with one of the text."""
        yield from self._raw
        prefixes = _sentences(self._prefix, request) if self._prefix else []
        found = (p for unit in self.units for p in passages(unit, request, bool(prefixes)))
        ahead = list(islice(found, len(prefixes)))
        prefixes[len(ahead) - 1 :] = [" ".join(prefixes[len(ahead) - 1 :])]
        for index, passage in enumerate(ahead):
            yield sentence_task(request, passage, prefixes[index], whole=index + 1 < len(ahead))
        prefixes.clear()  # `found` reads this lazily, and the sentences to come have no prefix
        for passage in found:
            yield sentence_task(request, passage)


def _sentences(prefix: str, request: Request) -> list[str]:
    ends = sentence_ends(prefix, request.route.target_tag) if request.options.split else ()
    return [prefix[start:end].strip() for start, end in pairwise([0, *ends, len(prefix)])]
