"""Opens a bundle, after the checks that it must pass before it is used."""

import hashlib
import json
import mmap
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from wordferry.base.errors import BundleError, WordferryError
from wordferry.base.manifest import FORMAT_VERSION, BaseManifest
from wordferry.base.sources import MANIFEST, is_checkpoint

_Manifest = TypeVar("_Manifest", bound=BaseManifest, covariant=True)
_Kinds = Mapping[str, type[BaseManifest]]  # each family's class of manifest
_Stamp = tuple[int, int, int]  # a file's inode, size and time of change


@dataclass(frozen=True, slots=True)
class GraphFile:
    """An ONNX graph in memory. A runtime that mapped the files would change as they do."""

    name: str
    model: bytes
    weights: Mapping[str, mmap.mmap]  # by the names that the graph knows them by
    states: str = ""  # the output that has a decoder's last states, if it has been given one


@dataclass(frozen=True, slots=True)
class Bundle(Generic[_Manifest]):
    """A folder whose manifest has been read and whose files match it."""

    folder: Path
    manifest: _Manifest
    digest: str
    stamps: Mapping[str, _Stamp]  # of its files, when they were checked
    copies: Mapping[str, int] = field(default_factory=dict)  # descriptors, read in place of files

    def read(self, name: str) -> bytes:
        return self._memory(name)[:] if name in self.copies else (self.folder / name).read_bytes()

    def path(self, name: str) -> Path:
        """For a library that opens a file itself."""
        copy = Path(f"/proc/self/fd/{self.copies.get(name)}")
        return copy if name in self.copies and copy.exists() else self.folder / name

    def graphs(self, *names: str) -> list[GraphFile]:
        """The graphs of one variant, which share their weights."""
        weights = {Path(name).name: self._memory(name) for name in self.weights_of(names[0])}
        return [GraphFile(Path(name).name, self.read(name), weights) for name in names]

    def weights_of(self, graph: str) -> list[str]:
        beside = (name for name in self.stamps if Path(name).parent == Path(graph).parent)
        return [name for name in beside if name.endswith(".bin") and self.stamps[name][1]]

    def _memory(self, name: str) -> mmap.mmap:
        if name in self.copies:
            return mmap.mmap(self.copies[name], 0, access=mmap.ACCESS_READ)
        memory = mmap.mmap(-1, self.stamps[name][1], access=mmap.ACCESS_COPY)
        if sys.platform == "linux":
            with suppress(OSError):
                memory.madvise(mmap.MADV_HUGEPAGE)  # 3% faster for our operators
        with (self.folder / name).open("rb") as file:
            file.readinto(memory)
        return memory


class _Versioned(Struct):
    format_version: int
    family: str = "transformer"


def file_digests(folder: Path) -> dict[str, str]:
    """For a new manifest's `files`."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _file_digest(path) for path in files}


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: BaseManifest) -> None:
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_bundle(folder: Path, kinds: _Kinds, hashed: bool = True) -> Bundle[Any]:
    """One that is not `hashed` is only to be described."""
    try:
        data = _read_manifest(folder)
        manifest = _parse(folder, data, kinds)
        stamps = _check_files(folder, manifest, hashed)
    except OSError as error:
        raise BundleError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    return Bundle(folder, manifest, "sha256:" + hashlib.sha256(data).hexdigest(), stamps)


def _read_manifest(folder: Path) -> bytes:
    if (folder / MANIFEST).is_file():
        return (folder / MANIFEST).read_bytes()
    if not folder.exists():
        problem = "does not exist"
    elif is_checkpoint(folder):
        problem = "is a checkpoint, not a bundle"
    else:
        problem = f"is not a bundle: it has no {MANIFEST}"
    raise BundleError(
        f"{folder} {problem}. Make a bundle with `wordferry export SOURCE --out DIR`."
    )


def _parse(folder: Path, data: bytes, kinds: _Kinds) -> BaseManifest:
    try:
        text = data.decode(json.detect_encoding(data))  # an editor may have added a BOM
        head = msgspec.json.decode(text, type=_Versioned)
        if head.format_version > FORMAT_VERSION:
            found = f"format version {head.format_version}"
            raise too_new(folder, found, f"up to {FORMAT_VERSION}")
        if head.family not in kinds:
            raise too_new(folder, f"a model of the family {head.family!r}", ", ".join(kinds))
        return msgspec.json.decode(text, type=kinds[head.family])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{MANIFEST} is not valid ({error})") from None


def _check_files(folder: Path, manifest: BaseManifest, hashed: bool) -> dict[str, _Stamp]:
    stamps = {}
    for name in manifest.used_files():
        if name not in manifest.files:
            raise damaged(folder, f"{MANIFEST} has no digest for {name}")
    for name, digest in manifest.files.items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise damaged(folder, f"{MANIFEST} names {name}, which is outside the bundle")
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        stamps[name] = _stamp(folder / name)
        if hashed and _file_digest(folder / name) != digest:
            raise damaged(folder, f"{name} does not match its digest")
    return stamps


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def copied(bundle: Bundle[_Manifest], names: Iterable[str]) -> Iterator[Bundle[_Manifest]]:
    """The bundle with nameless copies of these files, which other processes can share."""
    with ExitStack() as stack:
        copies = {}
        with explaining(bundle):
            for name in {*names}:
                copy = stack.enter_context(_nameless_file())
                with (bundle.folder / name).open("rb") as file:
                    shutil.copyfileobj(file, copy)
                copy.flush()
                copies[name] = copy.fileno()
        yield replace(bundle, copies=copies)


def _nameless_file() -> IO[bytes]:
    """In memory where the system can, since a container may have no folder to write to."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("wordferry"), "w+b")
    return tempfile.TemporaryFile()


@contextmanager
def explaining(bundle: Bundle[BaseManifest]) -> Iterator[None]:
    """Blames the bundle for a failure to load its files, or for their changing meanwhile."""
    try:
        yield
        for name, stamp in () if bundle.copies else bundle.stamps.items():
            if _stamp(bundle.folder / name) != stamp:
                raise BundleError(
                    f"The bundle {bundle.folder} changed while it was being loaded. Try again."
                )
    except (WordferryError, ImportError):
        raise
    except Exception as error:  # the libraries' errors share no base class
        raise BundleError(f"Cannot load the bundle {bundle.folder}: {error}") from None


def damaged(folder: Path, problem: str) -> BundleError:
    return BundleError(f"The bundle {folder} is damaged: {problem}. Copy or export it again.")


def too_new(folder: Path, found: str, known: str) -> BundleError:
    return BundleError(
        f"The bundle {folder} was made by a newer Wordferry: it has {found}, and this release "
        f"reads {known}. Upgrade Wordferry, or export the model again with this release."
    )
