"""What a project's translations into one language are made with: models, terms and memories."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wordferry.base.errors import InputError, NoPairsError, NoTermsError
from wordferry.projects.config import Project
from wordferry.projects.spelling import FIELD, spellings
from wordferry.projects.targets import digest_of
from wordferry.text.reading import read_lines
from wordferry.text.tables.columns import Columns
from wordferry.text.tables.glossary import GlossaryFile
from wordferry.text.tables.sheet import read_sheet
from wordferry_client import FileOptions, ServerError, TmFile, read_tm
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv", ".tab", ".txt")
_UNLIKELY = "kw"  # a language that no table has


@dataclass(frozen=True, slots=True)
class Wording:
    options: FileOptions
    digest: str  # of its models and its terms


def check_wording(project: Project) -> None:
    """Before a model loads. A table that names no language would give all of them its words."""
    languages = {tag.partition("-")[0] for files in project.files for tag in files.to}
    for path in filter(None, (project.glossary, *project.memories)):
        if FIELD in str(path):
            continue
        head = [*islice(read_lines(str(path)), 20)] if path.suffix in _TABLES else []
        if not path.is_file():
            raise InputError(f"Cannot read {path}: it is not there.")
        if len(languages) > 1 and head and _suits_any(head, path, project.source):
            raise InputError(
                f"{path} does not say which language it is for, and the project has several. Name "
                f"its columns in its first line, as in en,de,fr, or put {FIELD} in its path."
            )


def _suits_any(head: list[str], path: Path, source: str) -> bool:
    with suppress(InputError):
        rows, _ = read_sheet(head, path.name)
        if any(row.filled[1:] for row in rows):
            return bool(Columns(rows, path.name, source, _UNLIKELY).layout())
    return False


def wording_for(client: Methods, project: Project, language: str) -> Wording:
    """The glossary and the memories need not have every language."""
    route = FileOptions(source_language=project.source)
    routed = client.translate("", to=language, source_language=project.source)
    origins = {model.name: model.origin for model in client.list_models()}
    used = [origins.get(own.name) for own in (routed.pivot.model, routed.model) if own.name]
    terms = {}
    for path in _for_language(project.glossary, language):
        try:
            terms = GlossaryFile(str(path), None).terms(project.source, language)
        except NoTermsError as error:
            logger.info("No term is used for %s. %s", language, error)
    paths = (path for own in project.memories for path in _for_language(own, language))
    memories = [own for own in map(_read, paths) if _has_pairs(client, own, project, language)]
    digest = digest_of(json.dumps([used, terms], sort_keys=True).encode())
    return Wording(route | {"glossary": terms, "tm": memories, "review": True}, digest)


def _for_language(pattern: Path | None, language: str) -> Iterator[Path]:
    names = spellings(language, str(pattern)) if pattern else []
    return islice(filter(Path.is_file, (Path(str(pattern).replace(FIELD, n)) for n in names)), 1)


def _read(path: Path) -> TmFile:
    try:
        return read_tm(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}") from None


def _has_pairs(client: Methods, memory: TmFile, project: Project, language: str) -> bool:
    try:
        client.translate("", to=language, source_language=project.source, tm=memory)
    except ServerError as error:
        if error.reason != NoPairsError.reason:
            raise
        logger.info("%s", error.message)
        return False
    return True
