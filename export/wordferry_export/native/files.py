"""Finds a Marian model's files in a folder, by its decoder's config or else by their names."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import yaml

from wordferry.base.errors import CheckpointError, summarize
from wordferry.base.sources import marian_models

# Every scalar stays a string, so that a vocabulary's `on`, `null` and `1e3` are words.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DAMAGE = (ValueError, LookupError, TypeError, EOFError, yaml.YAMLError, zlib.error, BadZipFile)


def parse_yaml(data: bytes) -> dict[str, Any]:
    content = yaml.load(data, _LOADER)
    if not isinstance(content, dict):
        raise ValueError("it is not a YAML mapping")
    return content


class Files:
    """Any of them may be gzipped, as Mozilla serves them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        found = sorted(folder.iterdir(), key=lambda path: path.suffix != ".gz")  # plain ones win
        self._paths = {path.name.removesuffix(".gz"): path for path in found if path.is_file()}
        self.settings: dict[str, Any] = {}
        for name in self.named(r"(decoder|config\b.*|.*\.decoder)\.ya?ml")[:1]:
            with self.reading(name) as data:
                self.settings = parse_yaml(data)

    def named(self, pattern: str) -> list[str]:
        return sorted(name for name in self._paths if re.fullmatch(pattern, name))

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        if name not in self._paths:
            return ""
        with self.reading(name) as data:
            return data.decode("utf-8-sig", "replace")

    @contextmanager
    def reading(self, name: str) -> Iterator[bytes]:
        """Blames the file for what goes wrong in the block."""
        path = self._paths[name]
        try:
            data = path.read_bytes()
            if data.startswith(b"version https://git-lfs"):
                raise self.unreadable(f"{name} is only a Git LFS pointer; run `git lfs pull`")
            yield gzip.decompress(data) if path.suffix == ".gz" else data
        except (OSError, *_DAMAGE) as error:
            cause = " ".join(str(error).split())[:200]
            raise self.unreadable(f"{path.name} is damaged or cut short ({cause})") from None

    def model(self) -> str:
        if len(listed := self._listed("models")) > 1:
            raise self.unreadable("its config lists an ensemble, and one model is supported")
        names = listed or sorted({p.name.removesuffix(".gz") for p in marian_models(self.folder)})
        return self._only(names, "model")

    def tokenizers(self) -> tuple[str, str]:
        """The SentencePiece models of the source and the target."""
        listed = self._listed("vocabs")
        if len(listed) == 2 and all(name.endswith(".spm") for name in listed):
            return listed[0], listed[1]
        sides = [self.named(rf"({side}).*\.spm") for side in ("source|src", "target|trg|tgt")]
        if all(sides):
            return self._only(sides[0], "source .spm"), self._only(sides[1], "target .spm")
        if self.named(r".*\.bpe") and not self.named(r".*\.spm"):
            raise self.unreadable(
                "it splits words with BPE codes, and only SentencePiece is supported. Take a "
                "release of the model that has source.spm and target.spm"
            )
        return (both := self._only(self.named(r".*\.spm"), ".spm vocabulary")), both

    def tables(self) -> tuple[str, str] | None:
        """The lists of each side's tokens, unless the ids are SentencePiece's own."""
        if len(listed := self._listed("vocabs")) == 2:
            return None if listed[0].endswith(".spm") else (listed[0], listed[1])
        found = self.named(r"(.*\.)?vocab(\.ya?ml)?")
        sides = [[n for n in found if re.search(side, n)] for side in (r"\bsrc\b", r"\btrg\b")]
        if all(sides):
            return self._only(sides[0], "source table"), self._only(sides[1], "target table")
        return ((both := self._only(found, "table of tokens")), both) if found else None

    def shortlist(self) -> str | None:
        names = self._listed("shortlist") or self.named(r"lex\..*")
        return min(names, key=lambda name: not name.endswith(".bin"), default=None)

    def unreadable(self, problem: str) -> CheckpointError:
        return CheckpointError(f"Cannot import {self.folder}: {problem}.")

    def _listed(self, key: str) -> list[str]:
        """The files that the config names and the folder has. Its paths are often a trainer's."""
        values = self.settings.get(key, [])
        values = values if isinstance(values, list) else [values]
        names = (Path(str(value)).name.removesuffix(".gz") for value in values)
        return [name for name in names if name in self._paths]

    def _only(self, names: list[str], what: str) -> str:
        if not names:
            raise self.unreadable(f"it has no {what}")
        if len(names) > 1:
            raise self.unreadable(f"it has more than one {what} ({summarize(names)}). Keep one")
        return names[0]
