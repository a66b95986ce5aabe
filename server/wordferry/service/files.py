"""Translates a whole file: its format finds the texts, and they go to the models in batches."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from wordferry.base.errors import (
    FileTooLargeError,
    InputError,
    InvalidFieldError,
    OutputExistsError,
    WordferryError,
)
from wordferry.base.limits import MAX_FILE_BYTES
from wordferry.base.results import (
    FileEntry,
    FileSentence,
    FileText,
    FileWarning,
    MemoryUse,
    Origin,
    Translation,
    WarningCode,
)
from wordferry.base.threads import checkpoint
from wordferry.text.arguments import mismatch
from wordferry.text.documents.catalogues.update import update
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.package import text_bytes
from wordferry.text.documents.pages.update import update_page
from wordferry.text.documents.registry import FORMATS, format_of
from wordferry.text.documents.review import Listed, unlisted
from wordferry.text.documents.rows import Row
from wordferry.text.documents.source import Source
from wordferry.text.documents.texts import Text
from wordferry.text.flow import Flow
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

Tell = Callable[[float], Awaitable[None]]  # the share of the file that is done

_BATCH_TEXTS, _BATCH_CHARACTERS = 512, 1 << 15
_WEIGHT = 8  # a byte of a file is so much more work than one of a plain text
_SMALL_ZIP = 1 << 16


def reading_cost(source: Source) -> int:
    """As characters of text, to choose a thread by."""
    size = len(source.content)
    if source.content.startswith(b"PK") and size <= _SMALL_ZIP:
        size = max(size, text_bytes(source.content) // _WEIGHT)
    return (size + len(source.previous)) * _WEIGHT


class FileProgress:
    """Tells of each further hundredth of a file's text, from inside its batches."""

    def __init__(self, tell: Tell, characters: int) -> None:
        self._tell, self._characters, self._begun, self._told = tell, characters, 0, 0.0

    def batch(self, characters: int) -> Tell:
        before, self._begun = self._begun, self._begun + characters

        async def tell(share: float) -> None:
            if self._told + 0.01 <= (done := (before + share * characters) / self._characters) < 1:
                self._told = done
                await self._tell(done)

        return tell


class Job:
    """Its methods take time, so they belong on a thread."""

    def __init__(self, source: Source, target: str) -> None:
        if len(source.content) > MAX_FILE_BYTES:
            size = f"{len(source.content):,} bytes and the limit is {MAX_FILE_BYTES:,}"
            raise FileTooLargeError(f"{source.name} has {size}.")
        self.format = format_of(source)
        self._kind = kind = FORMATS[self.format]
        if source.previous.strip() and not (kind.catalogue or kind.page):
            raise OutputExistsError(source.name)
        self.file = File(replace(source, name=source.name or "The file"), target, kind)
        reader = kind.load()
        self._write: Write = update(reader, self.file) if kind.catalogue else reader(self.file)
        self._write = update_page(self.file) if kind.page else self._write
        self._same: dict[object, list[Text]] = {}  # each is translated once
        for text in self.file.texts:
            checkpoint()
            document = text.document
            if _has_letters(text):
                codes = tuple((code.role, code.name, code.splits) for code in text.codes)
                key = (document.text, document.format, document.counts.get(""), codes)
                self._same.setdefault(key, []).append(text)
        self._set_due(self._same)
        self.sentences: list[FileSentence] = []
        self.stated = self.file.language if kind.catalogue else ""
        self.translated, self.share = self.file.settled, min(self.file.share, 1.0)

    def sample(self) -> Document:
        """All its words, to detect their language by."""
        flows = [flow for texts in self._same.values() for flow in texts[0].document.flows]
        return Document("", Format.TEXT, _flows=[*flows, *map(Flow.plain, self.file.recalled)])

    def tell_keys_apart(self) -> None:
        """A memory may translate one text differently under each key."""
        same, self._same = self._same, {}
        for key, texts in same.items() if self._kind.catalogue else ():
            for text in texts:
                text.document.context = text.key
                self._same.setdefault((key, text.key, text.document.original), []).append(text)
        self._set_due(self._same or same)

    def give_context(self) -> None:
        """For a language model: an entry's key and comment, or the text before a paragraph."""
        self.tell_keys_apart()
        before = ""
        for text in self.file.texts:
            checkpoint()
            text.document.comment, text.document.before = text.comment(), before
            if not self._kind.catalogue and (flows := text.document.flows):
                before = flows[-1].text

    def take_given(self) -> None:
        """The caller's own translations, which then need no model."""
        texts, taken = self.file.texts, set[Text]()
        for given in self.file.source.texts:
            checkpoint()
            text = texts[given.index] if given.index < len(texts) else None
            row = Row(text) if text and text not in taken and _has_letters(text) else None
            source = row.shown(text.document.text) if text and row else ""
            if not (text and row) or given.source not in ("", source):
                problem = f"has the index {given.index} twice, or for a text that this file lacks."
                raise InvalidFieldError("texts", problem)
            row.take(given.target, check=given.corrected)
            text.recalled = given.recalled or given.corrected
            text.quality = None if given.corrected else given.quality
            text.problems = [(each.code, each.message) for each in given.warnings]
            if given.corrected:
                fault = mismatch(source, given.target)
                text.problems = [(WarningCode.PLACEHOLDER_BROKEN, fault.message)] if fault else []
            for code, message in text.problems:
                self.file.warn(code, message, text.offset, text.key)
            taken.add(text)
        left = ((key, [t for t in own if t not in taken]) for key, own in self._same.items())
        self._set_due({key: own for key, own in left if own})
        self.translated += len(taken)

    def batches(self, workers: int) -> Iterator[list[list[Text]]]:
        batch: list[list[Text]] = []
        size = 0
        for texts in self._same.values():
            batch.append(texts)
            if (
                len(batch) == _BATCH_TEXTS * workers
                or (size := size + len(texts[0].document.text)) > _BATCH_CHARACTERS * workers
            ):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def take(
        self, batch: Sequence[Sequence[Text]], results: Sequence[Translation | WordferryError]
    ) -> None:
        """A text that cannot be translated stays as it is, with a warning."""
        for texts, result in zip(batch, results, strict=True):
            checkpoint()
            if isinstance(result, WordferryError) and not isinstance(result, InputError):
                raise result
            for text in texts:
                if isinstance(result, Translation) and text.accept(result.text):
                    self._warn(text, result)
                    text.quality = min((each.quality for each in result.sentences), default=None)
                    if (
                        result.provenance.memory is not MemoryUse.NONE
                        or result.provenance.escalates
                    ):
                        self._note_origins(text, result)
                    self.translated += 1
                else:
                    cause = (
                        "Its markup did not survive." if isinstance(result, Translation) else result
                    )
                    text.problems = [
                        (WarningCode.UNTRANSLATED, f"This stays untranslated. {cause}")
                    ]
                    self.file.warn(*text.problems[0], text.offset, text.key)

    def write(self) -> tuple[bytes, str, list[FileWarning]]:
        """The file, the record of a catalogue, and the warnings in order."""
        content, file = self._write(), self.file
        warnings = sorted(dict.fromkeys(file.warnings), key=lambda warning: warning.line)
        return content, file.record, warnings

    def entries(self, warnings: Sequence[FileWarning]) -> list[FileEntry]:
        """For a review, once the file is written."""
        file, listed = self.file, self.file.listed
        if not file.source.revision.review:
            return []
        if not (self._kind.catalogue or self._kind.page):
            listed = [
                Listed.of(text, file.line(text.offset) if text.offset >= 0 else 0)
                for text in file.texts
            ]
        entries = sorted((each.entry() for each in listed), key=lambda entry: entry.line)
        return [*entries, *unlisted(entries, warnings)]

    def texts(self) -> Iterator[FileText]:
        """For a person to correct, once the file is written."""
        for index, text in enumerate(self.file.texts if self.file.source.list_texts else ()):
            checkpoint()
            if _has_letters(text):
                row, where = Row(text), (next(self._lines(text, [0])), text.key)
                sides = row.shown(text.document.text), row.shown(text.result)
                warnings = [FileWarning(*problem, *where) for problem in text.problems]
                yield FileText(
                    index, *where, *sides, text.quality, warnings, text.recalled, text.match
                )

    def _set_due(self, same: dict[object, list[Text]]) -> None:
        self._same = same
        self.characters = sum(len(texts[0].document.text) for texts in same.values())

    def _note_origins(self, text: Text, result: Translation) -> None:
        text.recalled = {each.origin for each in result.sentences} == {Origin.MEMORY}
        matches = (each.match for each in result.sentences if each.match)
        text.match = max(matches, key=lambda match: match.similarity, default=None)
        starts = [each.source_span[0] for each in result.sentences]
        for each, line in zip(result.sentences, self._lines(text, starts), strict=True):
            self.sentences.append(FileSentence(line, text.key, each.origin, each.match, each.model))

    def _warn(self, text: Text, result: Translation) -> None:
        text.problems = [*dict.fromkeys((each.code, each.message) for each in result.warnings)]
        warnings = sorted(result.warnings, key=lambda w: w.source_span or (0, 0))
        starts = [warning.source_span[0] if warning.source_span else 0 for warning in warnings]
        for warning, line in zip(warnings, self._lines(text, starts), strict=True):
            self.file.warnings.append(FileWarning(warning.code, warning.message, line, text.key))

    def _lines(self, text: Text, starts: Sequence[int]) -> Iterator[int]:
        """Of offsets in the text, which are in order."""
        line, done = self.file.line(text.offset) if text.offset >= 0 else 0, 0
        for start in starts:
            if line and not self._kind.catalogue:
                line, done = line + text.document.text.count("\n", done, start), start
            yield line


def _has_letters(text: Text) -> bool:
    return any(any(map(str.isalpha, flow.text)) for flow in text.document.flows)
