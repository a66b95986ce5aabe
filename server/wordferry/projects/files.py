"""Translates files and folders: each input into each language, to a place or to a stream."""

import io
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from wordferry.base.errors import InputError, OutputExistsError, WordferryError
from wordferry.base.outputs import Output
from wordferry.base.results import place_in_file
from wordferry.projects.answers import is_callers_fault
from wordferry.projects.lines import Input, InputTranslator, Listener
from wordferry.projects.plan import FileTask, Reading, plan
from wordferry.projects.targets import (
    LINKING,
    Standing,
    anchors_in,
    read_file,
    site_of,
    translated,
    until_undisturbed,
)
from wordferry.projects.terms import Terms
from wordferry.text.documents.registry import FORMATS
from wordferry.text.encoding import declaring_utf8, decode
from wordferry.text.reading import describe, is_stream
from wordferry.text.tables.glossary import GlossaryFile
from wordferry_client import FileOptions, ServerError, TranslateOptions
from wordferry_client._keywords import check_keywords
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_FOR_FILES = FileOptions.__annotations__.keys() - {"format"}
_Path = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Written:
    source: str
    language: str
    path: Path | None
    warnings: Sequence[str]  # each with its place


def translate_files(
    client: Methods,
    inputs: _Path | Sequence[_Path],
    *,
    to: str | Sequence[str],
    output: _Path,
    force: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    glossary: _Path | Mapping[str, str] | None = None,
    progress: Callable[[int, str], object] | None = None,
    **options: Any,
) -> list[Written]:
    """Does what `wordferry translate -i -o` does, with a `Translator` or a `Client`.

    The other options are those of its `translate`. A file that fails does not stop the others,
    and raises at the end.
    """
    check_keywords(options, TranslateOptions)
    paths = [os.fspath(p) for p in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    named = os.fspath(glossary) if isinstance(glossary, str | os.PathLike) else ""
    file = GlossaryFile(named, encoding) if named else None
    own = cast(TranslateOptions, options | {"glossary": None if file else glossary})
    reading = Reading(format, encoding, raw=bool(own.get("raw") or own.get("split") is False))
    targets = to.replace(" ", "").split(",") if isinstance(to, str) else [*to]
    tasks = Tasks(plan(paths, targets, os.fspath(output), reading, [named]), reading, force)
    terms = Terms(file, client, own.get("source_language"), own.get("model"))
    return tasks.run(client, own, terms, Listener(progress or Listener().progress))


class Tasks:
    def __init__(self, tasks: Sequence[FileTask], reading: Reading, force: bool) -> None:
        """Reads what it can, so that a missing file or a bad byte fails before a model loads."""
        self._tasks, self._reading, self._force = tasks, reading, force
        if len({t.target for t in tasks}) > 1 and any(
            not t.whole and is_stream(t.path) for t in tasks
        ):
            raise InputError("A pipe can be read once, so it takes one language in --to.")
        self._inputs = {t.path: Input(t.path, t.format, reading) for t in tasks if not t.whole}
        self._piped = {
            p: read_file(p) for p in {t.path for t in tasks if t.whole and is_stream(t.path)}
        }
        sizes = {task.path: self._size(task) for task in tasks}
        each = [sizes[task.path] for task in tasks]
        self.size = None if None in each else sum(filter(None, each))
        self.typed = any(each.typed for each in self._inputs.values())
        linking = {task.path for task in tasks if task.format in LINKING}
        self._anchors = anchors_in(map(self._content, linking if len(linking) > 1 else ()))

    def run(
        self, client: Methods, options: TranslateOptions, terms: Terms, listener: Listener
    ) -> list[Written]:
        self._client, self._options, self._terms, self._listener = client, options, terms, listener
        written, failures = [], []
        for task in self._tasks:
            try:
                warnings = self._file(task) if task.whole else self._texts(task)
                written.append(Written(task.path, task.target, task.output, warnings))
            except (WordferryError, ServerError) as error:
                if len(self._tasks) == 1 or (
                    isinstance(error, ServerError) and error.code.name != "INVALID_ARGUMENT"
                ):
                    raise
                logger.error("%s: error: %s", task.output or describe(task.path), error)
                failures.append(error)
        if failures:
            raise (InputError if all(map(is_bad_input, failures)) else WordferryError)(
                f"{len(failures):,} of {len(self._tasks):,} translations failed."
            )
        return written

    def _size(self, task: FileTask) -> int | None:
        return len(self._content(task.path)) if task.whole else self._inputs[task.path].characters

    def _content(self, path: str) -> bytes:
        return self._piped[path] if path in self._piped else read_file(path)

    def _label(self, task: FileTask) -> str:
        several = len({t.target for t in self._tasks[:2]}) > 1
        return describe(task.path) + f" ({task.target})" * several

    def _texts(self, task: FileTask) -> Sequence[str]:
        source = self._inputs[task.path]
        options = self._options | self._terms.options(task.target, source.sample)
        options["format"] = task.format  # type: ignore[typeddict-item]
        name = f"{self._label(task)}, " if len(self._tasks) > 1 else ""
        own = InputTranslator(self._client, self._reading, options, task.target, self._listener)
        if task.output:
            if not ((output := Output(task.output)).replaceable or self._force):
                raise OutputExistsError(describe(task.path))
            with output.scratch() as scratch:
                own.run(source, name, (out := io.TextIOWrapper(scratch, "utf-8", newline="")).write)
                out.detach().seek(0)
                output.write(scratch)
        else:
            own.run(source, name, self._listener.show)
        own.check()
        return own.warnings

    def _file(self, task: FileTask) -> Sequence[str]:
        force = self._force and not task.in_place
        return until_undisturbed(task.output, lambda first: self._try_file(task, force and first))

    def _try_file(self, task: FileTask, force: bool) -> Sequence[str]:
        standing = Standing.of(task.output, force) if task.output else None
        content, reading, label = self._content(task.path), self._reading, self._label(task)
        terms = self._terms.options(task.target, content[:4096].decode(errors="ignore"))
        shared = {name: own for name, own in (self._options | terms).items() if name in _FOR_FILES}
        options = cast(FileOptions, shared)
        options["name"], options["anchors"] = describe(task.path).removesuffix(".gz"), self._anchors
        options["format"], options["encoding"] = reading.format, reading.encoding
        if standing:
            options["site"] = site_of(standing.output.path)
            options["previous"], options["record"] = standing.previous, standing.record
            options["redo"] = self._force and task.in_place
        tell = self._listener.progress
        result = translated(self._client, content, task.target, options, lambda n: tell(n, label))
        if standing:
            standing.output.write(result.content, result.record)
        warnings = []
        for each in result.warnings:
            where = ", ".join(filter(None, (label, place_in_file(each.line, each.key))))
            warnings.append(f"{where}: warning: {each.message}")
            logger.warning("%s", warnings[-1])
        self._listener.result(result)
        if standing:
            kept = f", and kept {result.kept_count:,}" * bool(result.kept_count)
            verb = "Left" if result.content == standing.previous else "Wrote"
            count = f"{result.translated_count:,}"
            logger.info("%s %s: translated %s text(s)%s.", verb, task.output, count, kept)
        else:
            self._show(task, content, result.content)
        return warnings

    def _show(self, task: FileTask, source: bytes, content: bytes) -> None:
        encoding = ""
        if content == source:  # otherwise it is Unicode
            encoding = self._reading.encoding or FORMATS[task.format].stated_encoding(content)
        text = declaring_utf8(decode(task.name, content, encoding).text)
        self._listener.show(text + "\n" * (len(self._tasks) > 1 and not text.endswith("\n")))


def is_bad_input(error: Exception) -> bool:
    return isinstance(error, InputError) or (
        isinstance(error, ServerError) and is_callers_fault(error)
    )
