"""Brings every target of a project up to date."""

import filecmp
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from wordferry.base.errors import InputError, WordferryError, quoted
from wordferry.base.outputs import Output
from wordferry.projects.pairs import Pair
from wordferry.projects.report import Outcome
from wordferry.projects.reviewing import EDITED, ConfigPath, Run
from wordferry.projects.targets import (
    LINKING,
    Tell,
    digest_of,
    read_file,
    site_of,
    translated,
    until_undisturbed,
)
from wordferry.projects.wording import check_wording, wording_for
from wordferry.v1.common_pb2 import WarningCode
from wordferry.v1.translation_pb2 import EntryState
from wordferry_client import ServerError, TranslatedFile
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_STATES = {EntryState.ENTRY_STATE_KEPT: "doubtful", EntryState.ENTRY_STATE_ACCEPTED: "accepted"}
_OF_ONE_LANGUAGE = ("NOT_FOUND", "INVALID_ARGUMENT")


def sync(
    config: ConfigPath = None,
    *,
    client: Methods | None = None,
    to: str | Sequence[str] = (),
    redo: bool = False,
    accept: str | Sequence[str] = (),
    progress: Tell | None = None,
    **settings: Any,
) -> Outcome:
    """Does what `wordferry sync` does. A file or a language that fails does not stop the others.

    With no `Translator` or `Client`, it loads the project's models with those `settings`.
    """
    run = _Sync(config, to, redo, [accept] if isinstance(accept, str) else accept, progress)
    with ExitStack() as stack:
        if client is None:
            from wordferry.library import Translator

            client = stack.enter_context(Translator(run.project.models, **settings))
        return run.through(client)


class _Sync(Run):
    def __init__(
        self,
        config: ConfigPath,
        to: str | Sequence[str],
        redo: bool,
        accept: Sequence[str],
        progress: Tell | None,
    ) -> None:
        """Reads what it can, so that a mistake fails before a model loads."""
        super().__init__(config, to)
        self._redo, self._accept, self._progress = redo, accept, progress or (lambda *_: None)
        check_wording(self.project)

    def through(self, client: Methods) -> Outcome:
        self._client, outcome, failed = client, self.outcome, set[str]()
        self._wording = cache(partial(wording_for, client, self.project))
        for pair in (pair for pair in self.pairs if pair.language not in failed):
            where = pair.language
            try:
                self._wording(pair.language)
                where = self.name(pair.target)
                until_undisturbed(pair.target, partial(self._update, pair))
            except (WordferryError, ServerError) as error:
                if isinstance(error, ServerError) and error.code.name not in _OF_ONE_LANGUAGE:
                    raise
                failed.add(where)
                outcome.errors.append((where, error))
        accepted = any(finding.state == "accepted" for finding in outcome.findings)
        if self._accept and not accepted and "all" not in self._accept:
            problem = f"Nothing called {quoted(self._accept[0])} has a mark that can be accepted."
            outcome.errors.append(("--accept", InputError(problem)))
        outcome.sort()
        return outcome

    def _update(self, pair: Pair, _: bool) -> None:
        if not pair.format:
            return self._copy(pair)
        output, wording = Output(pair.target), self._wording(pair.language)
        content, name = read_file(str(pair.source)), self.name(pair.target)
        previous = read_file(str(pair.target)) if pair.target.exists() else b""
        redo = self._redo or output.marks.get(pair.language, wording.digest) != wording.digest
        marks, options = {pair.language: wording.digest}, wording.options.copy()
        options.update({"name": self.name(pair.source), "format": self.format(pair)})
        if not self.has_entries(pair, content):
            marks["source"] = digest_of(content)
            if previous and self._stays(pair, output, marks, redo):
                return None
        elif output.record or not output.replaceable or pair.in_place:
            options.update({"previous": previous, "record": output.record, "redo": redo})
            options.update({"redo_copies": self._redo, "accept": self._accepted_in(pair)})
        options["exclude"] = pair.files.exclude
        if pair.format in LINKING:
            options["anchors"], options["site"] = self.anchors, site_of(pair.target)
        tell = lambda done: self._progress(done, name)  # noqa: E731
        result = translated(self._client, content, pair.language, options, tell)
        output.write(result.content, result.record, marks)
        if result.content != previous:
            self.outcome.written.append(pair.target)
            logger.info("Wrote %s: translated %s text(s).", name, f"{result.translated_count:,}")
        return self._note_entries(pair, result)

    def _stays(self, pair: Pair, output: Output, marks: dict[str, str], redo: bool) -> bool:
        """Of a target that is kept or replaced as a whole."""
        changed = output.marks.get("source", marks["source"]) != marks["source"]
        if output.replaceable:
            return "source" in output.marks and not (changed or redo)
        if changed and "*" not in self._accepted_in(pair):
            self.note(pair, "stale", EDITED)
            return True
        if changed:
            self.note(pair, "accepted", "")
        output.mark(marks)
        return True

    def _copy(self, pair: Pair) -> None:
        """A picture that a person has replaced stays."""
        if (output := Output(pair.target)).replaceable and not _is_same(pair):
            with pair.source.open("rb") as file:
                output.write(file)
            self.outcome.written.append(pair.target)

    def _accepted_in(self, pair: Pair) -> list[str]:
        """`all`, a key, a target's name, or a key after that or after a language and a colon."""
        places, keys = (self.name(pair.target), pair.language), []
        for given in self._accept:
            place, _, key = given.partition(":")
            keys.append("*" if given in ("all", places[0]) else key if place in places else given)
        return keys

    def _note_entries(self, pair: Pair, result: TranslatedFile) -> None:
        for entry in result.entries:
            names = (WarningCode.Name(each.code) for each in entry.warnings)
            codes = (name.removeprefix("WARNING_CODE_") for name in names)
            warnings = [*zip(codes, (each.message for each in entry.warnings), strict=True)]
            score = entry.quality if entry.HasField("quality") else None
            state, sides = _STATES.get(entry.state, "new"), (entry.source, entry.target)
            is_copied = score is None and (not entry.source or entry.source == entry.target)
            if state != "new" or warnings or not is_copied:
                self.note_entry(pair, (entry.key, entry.line), sides, state, warnings, score)


def _is_same(pair: Pair) -> bool:
    return pair.target.exists() and filecmp.cmp(pair.source, pair.target, shallow=False)
