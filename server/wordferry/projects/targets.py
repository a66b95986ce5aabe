"""Brings one translated file on the disk up to date with its source."""

import gzip
import hashlib
import logging
import sys
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from wordferry.base.errors import InputError, OutputChangedError
from wordferry.base.limits import MAX_FILE_BYTES
from wordferry.base.outputs import Output
from wordferry.text.documents.fragments import linked_fragments
from wordferry.text.reading import STANDARD_INPUT, describe
from wordferry_client import FileOptions, TranslatedFile
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

Tell = Callable[[int, str], object]  # how many more bytes or characters are done, and where
_Result = TypeVar("_Result")

LINKING = ("markdown", "mdx")  # the formats whose headings other files link to
_TRIES = 3
_HUGO = ["hugo.toml", "hugo.yaml", "hugo.yml", "hugo.json", "config.toml", "config.yaml"]
_HUGO += ["config/_default"]


@dataclass(frozen=True, slots=True)
class Standing:
    """A target as it was when it was read."""

    output: Output
    previous: bytes = b""  # empty if there is nothing to keep
    record: str = ""

    @classmethod
    def of(cls, path: Path, force: bool = False) -> "Standing":
        output = Output(path)
        keeps = not force and path.exists() and (output.record or not output.replaceable)
        return cls(output, read_file(str(path)) if keeps else b"", output.record * (not force))


def translated(
    client: Methods, content: bytes, to: str, options: FileOptions, tell: Callable[[int], object]
) -> TranslatedFile:
    done, result = 0, TranslatedFile()
    with closing(client.translate_file_stream(content, to=to, **options)) as messages:
        for message in messages:
            now = round(message.progress * len(content))
            tell(now - done)
            done, result = now, message.file
    return result


def until_undisturbed(path: Path | None, attempt: Callable[[bool], _Result]) -> _Result:
    """An edit that is saved meanwhile is a person's work, so the run starts again from it.

    The attempt is told whether it is the first.
    """
    for number in range(_TRIES - 1):
        with suppress(OutputChangedError):
            return attempt(not number)
        logger.info("%s was saved during the run, and is read again.", path)
    return attempt(False)


def anchors_in(pages: Iterable[bytes]) -> list[str]:
    texts = (page.decode(errors="replace") for page in pages)
    return sorted({fragment for text in texts for fragment in linked_fragments(text)})


def site_of(page: Path) -> str:
    """The generator that builds it, of those that do not follow a link to an anchor in HTML."""
    for folder in page.absolute().parents:
        if folder.name.startswith("docusaurus-plugin-content-"):
            return "docusaurus"
        is_content = folder.name.partition(".")[0] == "content"
        if is_content and any((folder.parent / name).exists() for name in _HUGO):
            return "hugo"
    return ""


def digest_of(content: bytes) -> str:
    """The same in a checkout with other line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def read_file(path: str) -> bytes:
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
