"""Opens a bundle, after the checks that it must pass before it is used."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from wordferry.errors import BundleError, WordferryError
from wordferry.manifest import FAMILIES, FILE_NAME, FORMAT_VERSION, BaseManifest

_Manifest = TypeVar("_Manifest", bound=BaseManifest, covariant=True)


@dataclass(frozen=True, slots=True)
class Bundle(Generic[_Manifest]):
    """A folder whose manifest has been read and whose files match it."""

    folder: Path
    manifest: _Manifest
    digest: str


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
    (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def open_bundle(folder: Path) -> Bundle[Any]:
    """Reads the manifest, whose class depends on the family, and checks every file against it."""
    try:
        data = _read_manifest(folder)
        manifest = _parse(folder, data)
        _check_files(folder, manifest)
    except OSError as error:
        raise BundleError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    return Bundle(folder, manifest, "sha256:" + hashlib.sha256(data).hexdigest())


def _read_manifest(folder: Path) -> bytes:
    if (folder / FILE_NAME).is_file():
        return (folder / FILE_NAME).read_bytes()
    if not folder.exists():
        problem = "does not exist"
    elif (folder / "config.json").is_file():
        problem = "is a checkpoint, not a bundle"
    else:
        problem = f"is not a bundle: it has no {FILE_NAME}"
    raise BundleError(
        f"{folder} {problem}. Make a bundle with `wordferry export SOURCE --out DIR`."
    )


def _parse(folder: Path, data: bytes) -> BaseManifest:
    try:
        text = data.decode(json.detect_encoding(data))  # an editor may have added a BOM
        head = msgspec.json.decode(text, type=_Versioned)
        if head.format_version > FORMAT_VERSION:
            found = f"format version {head.format_version}"
            raise too_new(folder, found, f"up to {FORMAT_VERSION}")
        if head.family not in FAMILIES:
            raise too_new(folder, f"a model of the family {head.family!r}", ", ".join(FAMILIES))
        return msgspec.json.decode(text, type=FAMILIES[head.family])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{FILE_NAME} is not valid ({error})") from None


def _check_files(folder: Path, manifest: BaseManifest) -> None:
    for name in manifest.used_files():
        if name not in manifest.files:
            raise damaged(folder, f"{FILE_NAME} has no digest for {name}")
    for name, digest in manifest.files.items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise damaged(folder, f"{FILE_NAME} names {name}, which is outside the bundle")
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if _file_digest(folder / name) != digest:
            raise damaged(folder, f"{name} does not match its digest")


@contextmanager
def explaining(bundle: Bundle[BaseManifest]) -> Iterator[None]:
    """Blames the bundle for a failure to load its files."""
    try:
        yield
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
