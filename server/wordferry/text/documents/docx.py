"""A Word document: the parts of its zip that hold text. The others are copied as they are."""

import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wordferry.base.errors import BadFileError, FileTooLargeError
from wordferry.base.threads import checkpoint
from wordferry.text.documents.docx_runs import Part
from wordferry.text.documents.file import File, Write
from wordferry.text.encoding import declared_encoding, decode

MAX_UNPACKED_BYTES, MAX_TEXT_BYTES, MAX_PARTS = 256 << 20, 48 << 20, 10_000
_WITH_TEXT = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


def text_bytes(content: bytes) -> int:
    """As the zip states them. It is 0 for a broken one."""
    with suppress(*_DAMAGE), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(i.file_size for i in archive.infolist() if _WITH_TEXT.fullmatch(i.filename))
    return 0


def read(file: File) -> Write:
    name, parts = file.source.name, {}
    with _opened(file) as archive:
        infos = archive.infolist()
        wanted = [info for info in infos if _WITH_TEXT.fullmatch(info.filename)]
        # zipfile reads no more than a part's stated size, so this cannot be outwitted.
        for amount, limit, what in (
            (len(infos), MAX_PARTS, "parts"),
            (sum(info.file_size for info in infos), MAX_UNPACKED_BYTES, "bytes, unpacked,"),
            (sum(info.file_size for info in wanted), MAX_TEXT_BYTES, "bytes of text and styles"),
        ):
            if amount > limit:
                raise FileTooLargeError(f"{name} has {amount:,} {what} and the limit is {limit:,}.")
        if not any("document" in info.filename for info in wanted):
            raise BadFileError(f"{name} is a zip with no word/document.xml, so it is no DOCX.")
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        for info in wanted:
            decoded = decode(
                where := f"{name}, {info.filename}",
                content := archive.read(info),
                declared_encoding(content),
            )
            file.count_parts(decoded.text)
            file.unpacked += info.file_size
            parts[info.filename] = decoded, Part(file, where, decoded.text)

    def write() -> bytes:
        result = io.BytesIO()
        with _opened(file) as old, zipfile.ZipFile(result, "w") as new:
            for info in old.infolist():
                checkpoint()
                copy = zipfile.ZipInfo(info.filename, info.date_time)
                copy.compress_type, copy.external_attr = info.compress_type, info.external_attr
                with old.open(info) as given, new.open(copy, "w") as out:
                    if info.filename in parts:
                        decoded, part = parts[info.filename]
                        out.write(decoded.encode(part.render(), True))
                    else:
                        shutil.copyfileobj(given, out)
        return result.getvalue()

    return write


@contextmanager
def _opened(file: File) -> Iterator[zipfile.ZipFile]:
    name, content = file.source.name, file.source.content
    if content.startswith(_OLD_OR_LOCKED):
        raise BadFileError(f"{name} is an old .doc, or has a password. Save it as a plain .docx.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(
                i.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                for i in archive.infolist()
            ):
                raise NotImplementedError("it is packed in a way that Word does not use")
            yield archive
    except _DAMAGE as error:
        raise BadFileError(f"{name} cannot be read as a DOCX: {error}.") from None
