"""Carries out each of `wordferry translate`'s tasks: an input, a language and a place to write."""

import argparse
import gzip
import io
import logging
import sys
import zlib
from collections.abc import Sequence
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path

from wordferry.base.errors import InputError, OutputChangedError, OutputExistsError, WordferryError
from wordferry.base.limits import MAX_FILE_BYTES
from wordferry.base.outputs import Output
from wordferry.base.results import place_in_file
from wordferry.cli.progress import Progress
from wordferry.cli.remote import is_callers_fault
from wordferry.cli.tm import MemoryReport
from wordferry.cli.translate_input import Input, InputTranslator
from wordferry.cli.translate_plan import FileTask
from wordferry.cli.translate_terms import Terms
from wordferry.text.documents.fragments import linked_fragments
from wordferry.text.documents.source import declaring_utf8, decode
from wordferry.text.reading import STANDARD_INPUT, describe, is_stream
from wordferry_client import FileOptions, ServerError, TranslatedFile, TranslateOptions
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_TRIES = 3
_FOR_FILES = FileOptions.__annotations__.keys() - {"format"}


class Tasks:
    """One that fails does not stop the others."""

    def __init__(self, tasks: Sequence[FileTask], args: argparse.Namespace) -> None:
        """Reads what it can, so that a missing file or a bad byte fails before a model loads."""
        self.warnings = 0
        self._tasks, self._args = tasks, args
        if len({t.target for t in tasks}) > 1 and any(
            not t.whole and is_stream(t.path) for t in tasks
        ):
            raise InputError("A pipe can be read once, so it takes one language in --to.")
        self._inputs = {t.path: Input(t.path, t.format, args) for t in tasks if not t.whole}
        self._piped = {
            p: _read(p) for p in {t.path for t in tasks if t.whole and is_stream(t.path)}
        }
        self._sizes = {t.path: self._size(t) for t in tasks}
        linking = {task.path for task in tasks if task.format == "markdown"}
        texts = (
            self._content(path).decode(errors="replace") for path in linking if len(linking) > 1
        )
        self._anchors = sorted({fragment for text in texts for fragment in linked_fragments(text)})

    def run(
        self, client: Methods, options: TranslateOptions, terms: Terms, report: MemoryReport
    ) -> None:
        self._client, self._options, self._terms, self._report = client, options, terms, report
        sizes = [self._sizes[task.path] for task in self._tasks]
        total = None if None in sizes else sum(filter(None, sizes))
        failures = []
        with closing(
            Progress(total, any(i.typed for i in self._inputs.values()))
        ) as self._progress:
            for task in self._tasks:
                try:
                    self._file(task) if task.whole else self._texts(task)
                except (WordferryError, ServerError) as error:
                    if len(self._tasks) == 1 or (
                        isinstance(error, ServerError) and error.code.name != "INVALID_ARGUMENT"
                    ):
                        raise
                    logger.error("%s: error: %s", task.output or describe(task.path), error)
                    failures.append(error)
        if failures:
            mine = all(
                isinstance(f, InputError) or (isinstance(f, ServerError) and is_callers_fault(f))
                for f in failures
            )
            raise (InputError if mine else WordferryError)(
                f"{len(failures):,} of {len(self._tasks):,} translations failed."
            )

    def _size(self, task: FileTask) -> int | None:
        return len(self._content(task.path)) if task.whole else self._inputs[task.path].characters

    def _content(self, path: str) -> bytes:
        return self._piped[path] if path in self._piped else _read(path)

    def _label(self, task: FileTask) -> str:
        several = len({t.target for t in self._tasks[:2]}) > 1
        return describe(task.path) + f" ({task.target})" * several

    def _texts(self, task: FileTask) -> None:
        source = self._inputs[task.path]
        options = self._options | self._terms.options(task.target, source.sample)
        options["format"] = task.format  # type: ignore[typeddict-item]
        name = f"{self._label(task)}, " if len(self._tasks) > 1 else ""
        translator = InputTranslator(self._client, self._args, options, task.target, self._report)
        if task.output:
            if not ((output := Output(task.output)).replaceable or self._args.force):
                raise OutputExistsError(describe(task.path))
            with output.scratch() as scratch:
                with redirect_stdout(out := io.TextIOWrapper(scratch, "utf-8", newline="")):
                    translator.run(source, name, self._progress)
                out.detach().seek(0)
                output.write(scratch)
        else:
            translator.run(source, name, self._progress)
        self.warnings += translator.warnings
        translator.check()

    def _file(self, task: FileTask) -> None:
        """An edit that is saved meanwhile is a person's work, so the run starts again from it."""
        force = self._args.force
        for _ in range(_TRIES - 1):
            with suppress(OutputChangedError):
                return self._try_file(task, force)
            logger.info("%s was saved during the run, and is read again.", task.output)
            force = False
        return self._try_file(task, force)

    def _try_file(self, task: FileTask, force: bool) -> None:
        content, args = self._content(task.path), self._args
        output, previous, record = Output(task.output) if task.output else None, b"", ""
        if output and not force:
            record = output.record
            if output.path.exists() and (record or not output.replaceable):
                previous = _read(str(output.path))
        terms = self._terms.options(task.target, content[:4096].decode(errors="ignore"))
        shared = {name: value for name, value in self._options.items() if name in _FOR_FILES}
        messages = self._client.translate_file_stream(
            content,
            to=task.target,
            name=describe(task.path).removesuffix(".gz"),
            format=args.format,
            encoding=args.encoding,
            previous=previous,
            record=record,
            anchors=self._anchors,
            **shared | terms,  # type: ignore[arg-type]
        )
        done, result = 0, TranslatedFile()
        with closing(messages):
            for message in messages:
                now = round(message.progress * len(content))
                self._progress.add(now - done, self._label(task))
                done, result = now, message.file
        if output:
            output.write(result.content, result.record)
        for each in result.warnings:
            where = place_in_file(each.line, each.key)
            logger.warning(
                "%s: warning: %s", ", ".join(filter(None, (self._label(task), where))), each.message
            )
        self.warnings += len(result.warnings)
        self._report.add(result)
        if not output:
            same = result.content == content  # otherwise it is Unicode
            encoding = (args.encoding or "") * same
            text = declaring_utf8(decode(task.name, result.content, encoding, same).text)
            print(text, end="\n" * (len(self._tasks) > 1 and not text.endswith("\n")), flush=True)
            return
        kept = f", and kept {result.kept_count:,}" * bool(result.kept_count)
        verb = "Left" if result.content == previous else "Wrote"
        count = f"{result.translated_count:,}"
        logger.info("%s %s: translated %s text(s)%s.", verb, output.path, count, kept)


def _read(path: str) -> bytes:
    try:
        if path == STANDARD_INPUT:
            content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with gzip.open(path) if path.endswith(".gz") else Path(path).open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {describe(path)}: {getattr(error, 'strerror', None) or error}."
        ) from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(
            f"{describe(path)} has more than {MAX_FILE_BYTES:,} bytes, which is the limit."
        )
    return content
