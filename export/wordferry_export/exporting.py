"""Makes a verified bundle from a checkpoint of any kind. Only some kinds need PyTorch."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.base.languages import normalize
from wordferry.base.sources import WEIGHTS, is_checkpoint, marian_models, trained_weights
from wordferry.service.config import PRECISIONS, PrecisionName
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.staging import BundleExistsError, staged

logger = logging.getLogger(__name__)


def export(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    precision: PrecisionName | Sequence[PrecisionName] = "int8",
    portable: bool = False,
    name: str | None = None,
    revision: str | None = None,
    source_languages: Sequence[str] = (),
    to: Sequence[str] = (),
    prompt: str | None = None,
    layer: int | None = None,
    force: bool = False,
    keep: bool = False,
) -> Path:
    """Does what `wordferry export` does, and returns the bundle's folder."""
    given, folder = os.fspath(source), Path(out)
    precisions = [*dict.fromkeys([precision] if isinstance(precision, str) else precision)]
    if not precisions or {*precisions} - {*PRECISIONS}:
        raise InputError(f"A precision is one of {', '.join(PRECISIONS)}.")
    choice = LanguageChoice(_tags(source_languages), _tags(to), prompt)
    asked = _Export(given, name, precisions, portable, choice, revision, layer)
    local = is_checkpoint(Path(given))
    try:
        with staged(folder, replace=force) as staging:
            if trained := trained_weights(given):
                asked.from_training(trained, staging, folder.resolve().name)
            elif local and marian_models(Path(given)):
                asked.from_marian(staging)
            else:
                asked.from_hub(staging)
    except BundleExistsError:
        if not keep:
            raise
        logger.info("Kept the bundle in %s.", folder)
    else:
        logger.info("Wrote the bundle %s.", folder)
    return folder


def _tags(names: Sequence[str]) -> tuple[str, ...]:
    names = [names] if isinstance(names, str) else names
    if wrong := [name for name in names if not normalize(name)]:
        raise InputError(f"{wrong[0]!r} is not a BCP 47 language tag such as de or pt-BR.")
    return tuple(filter(None, map(normalize, names)))


@dataclass(frozen=True, slots=True)
class _Export:
    source: str
    name: str | None
    precisions: list[PrecisionName]
    portable: bool
    choice: LanguageChoice
    revision: str | None
    layer: int | None

    def from_marian(self, staging: Path) -> None:
        from wordferry_export.bundle import write_bundle
        from wordferry_export.native.importer import import_marian

        if self.layer or self.revision:
            raise InputError(
                f"{self.source} holds Marian's files; leave out --layer and --revision."
            )
        checkpoint, origin = import_marian(Path(self.source), self.choice)
        self._announce(name := self.name or origin.source)
        write_bundle(checkpoint, staging, name, origin, self.precisions, self.portable)

    def from_hub(self, staging: Path) -> None:
        from wordferry_export.bundle import write_bundle
        from wordferry_export.embedding import write_embedding_bundle
        from wordferry_export.importers.folder import Folder
        from wordferry_export.importers.registry import (
            import_checkpoint,
            import_encoder,
            is_encoder,
        )

        folder = Folder(self.source, self.revision)
        what = (staging, self.name or folder.name, folder.origin(), self.precisions, self.portable)
        if is_encoder(folder):
            if self._names_languages:
                raise InputError(
                    f"{folder.name} aligns any languages; leave out --from, --to and --prompt."
                )
            encoder = import_encoder(folder, self.layer)
            self._announce(folder.name)
            write_embedding_bundle(encoder, *what)
        else:
            if self.layer:
                raise InputError(
                    f"--layer is for BERT and XLM-RoBERTa, and {folder.name} is neither."
                )
            checkpoint = import_checkpoint(folder, self.choice)
            self._announce(folder.name)
            write_bundle(checkpoint, *what)

    def from_training(self, path: Path, staging: Path, name: str) -> None:
        from wordferry_export import saved
        from wordferry_export.bundle import write_bundle

        if self._names_languages or self.layer or self.revision:
            raise InputError(
                f"{self.source} comes from `wordferry train`; leave out --from, --to, --prompt, "
                "--layer and --revision."
            )
        model, name = saved.load(path), self.name or name
        self._announce(str(path))
        saved.save(staging / WEIGHTS, saved.Saved(model.checkpoint, model.origin))
        write_bundle(model.checkpoint, staging, name, model.origin, self.precisions, self.portable)

    @property
    def _names_languages(self) -> bool:
        return bool(self.choice.sources or self.choice.targets or self.choice.prompt is not None)

    def _announce(self, name: str) -> None:
        logger.info("Exporting %s to %s graphs.", name, " and ".join(self.precisions))
