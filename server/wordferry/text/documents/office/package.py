"""A document's zip. The parts that a format asks for can be changed, and the rest is copied."""

import io
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from wordferry.base.errors import BadFileError, FileTooLargeError
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.parts import Part
from wordferry.text.encoding import declared_encoding, decode

MAX_UNPACKED_BYTES, MAX_TEXT_BYTES, MAX_PARTS = 256 << 20, 48 << 20, 10_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".emf", ".wmf")


def text_bytes(content: bytes) -> int:
    """At most, as the zip states them. It is 0 for a broken one."""
    with suppress(*_DAMAGE), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(i.file_size for i in archive.infolist() if not i.filename.endswith(_PICTURES))
    return 0


class Package:
    def __init__(self, file: File, kind: str) -> None:
        self.file, self._kind, self._name = file, kind, file.source.name
        self._parts: dict[str, Part] = {}
        self._writers: dict[str, Write] = {}
        self._read = 0
        if file.source.content.startswith(_OLD_OR_LOCKED):
            raise BadFileError(
                f"{self._name} is in an old format of Microsoft Office, or has a password. Save "
                f"it as a plain .{kind.lower()}."
            )
        with self._explaining():
            self._archive = zipfile.ZipFile(io.BytesIO(file.source.content))
            infos = self._archive.infolist()
            if {i.compress_type for i in infos} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise NotImplementedError("it is packed in a way that offices do not use")
        # zipfile reads no more than a part's stated size, so this cannot be outwitted.
        self._check(len(infos), MAX_PARTS, "parts")
        self._check(sum(info.file_size for info in infos), MAX_UNPACKED_BYTES, "bytes, unpacked,")
        self._names = {info.filename for info in infos}
        with self._explaining():
            if damaged := self._archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def matching(self, pattern: str) -> list[str]:
        """With slide2 before slide10."""
        found = filter(re.compile(pattern).fullmatch, self._names)
        return sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))

    def content(self, name: str) -> bytes:
        if name not in self:
            raise BadFileError(f"{self._name} is a zip with no {name}, so it is no {self._kind}.")
        size = self._archive.getinfo(name).file_size
        self._read, self.file.unpacked = self._read + size, self.file.unpacked + size
        self._check(self._read, MAX_TEXT_BYTES, "bytes of text and styles")
        with self._explaining():
            return self._archive.read(name)

    def part(self, name: str, label: str = "") -> Part:
        """`label` is what a reader calls it, such as "slide 2"."""
        if name not in self._parts:
            content, where = self.content(name), f"{self._name}, {name}"
            decoded = decode(where, content, declared_encoding(content))
            label = label or posixpath.splitext(posixpath.basename(name))[0]
            self._parts[name] = part = Part(self.file, where, decoded.text, label)
            self.replace(name, lambda: decoded.encode(part.render(), True))
        return self._parts[name]

    def related(self, name: str) -> dict[str, str]:
        """The parts that one of Microsoft's parts refers to, by their ids."""
        folder, own = posixpath.split(name)
        if (listing := f"{folder}/_rels/{own}.rels") not in self:
            return {}
        links = (node.attributes for node in self.part(listing).root.children)
        paths = {link.get("Id", ""): resolved(name, link.get("Target", "")) for link in links}
        return {key: path for key, path in paths.items() if path in self}

    def replace(self, name: str, write: Write) -> None:
        self._writers[name] = write

    def finish(self, pattern: str, change: Callable[[Part], None]) -> None:
        """Has `change` edit these parts once they are translated. Call it while writing."""
        for name in self.matching(pattern):
            self.part(name).finish = change

    def write(self) -> bytes:
        if not self.file.is_changed:
            return self.file.source.content
        result = io.BytesIO()
        with zipfile.ZipFile(result, "w") as new:
            # ODT and EPUB are known by their first part.
            for info in sorted(self._archive.infolist(), key=lambda i: i.filename != "mimetype"):
                checkpoint()
                copy = zipfile.ZipInfo(info.filename, info.date_time)
                copy.compress_type, copy.external_attr = info.compress_type, info.external_attr
                with new.open(copy, "w") as out:
                    if info.filename in self._writers:
                        out.write(self._writers[info.filename]())
                        continue
                    with self._explaining(), self._archive.open(info) as given:
                        shutil.copyfileobj(given, out)
        return result.getvalue()

    def _check(self, amount: int, limit: int, what: str) -> None:
        if amount > limit:
            problem = f"has {amount:,} {what} and the limit is {limit:,}"
            raise FileTooLargeError(f"{self._name} {problem}.")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise BadFileError(f"{self._name} cannot be read as {self._kind}: {error}.") from None


def resolved(part: str, address: str) -> str:
    """The name of the part that another one refers to."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(address.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")
