"""Stores a trained aligner as a bundle."""

import dataclasses
from pathlib import Path

from wordferry.base.bundle import file_digests, write_manifest
from wordferry.base.manifest import Origin, StatisticalManifest
from wordferry.models.statistical.parameters import Parameters
from wordferry_export.statistical.em import Schedule

_WORDS, _PARAMETERS = "words.json", "parameters.npz"


def write_statistical_bundle(
    parameters: Parameters,
    schedule: Schedule,
    folder: Path,
    name: str,
    languages: tuple[str, str] | None,
    folded: bool,
) -> None:
    parameters.save(folder / _WORDS, folder / _PARAMETERS)
    manifest = StatisticalManifest(
        name=name,
        origin=Origin("wordferry train aligner"),
        languages=languages,
        folded=folded,
        training=dataclasses.asdict(schedule),
        words=_WORDS,
        parameters=_PARAMETERS,
        files=file_digests(folder),
    )
    write_manifest(folder, manifest)
