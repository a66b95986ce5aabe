"""Writes a project's `wordferry.toml` from the layouts that it has."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from wordferry.base.errors import InputError, SetupError, quoted
from wordferry.base.files import write_whole
from wordferry.projects.catalogue_layouts import catalogues
from wordferry.projects.config import NAME, Files
from wordferry.projects.site_layouts import sites
from wordferry.projects.spelling import tag_of

_BUILT = {
    "node_modules",
    "__pycache__",
    "site-packages",
    "vendor",
    "Pods",
    "dist",
    "_build",
    "_site",
}
_BUILT |= {
    "venv",
    "obj",
    "testdata",
    "fixtures",
    "__fixtures__",
    "test",
    "tests",
    "third_party",
    "examples",
}
_BUILT_BESIDE = {"build": "build.gradle", "target": "pom.xml", "site": "mkdocs.yml"}


def init(
    folder: str | os.PathLike[str] = ".",
    *,
    source_language: str = "",
    to: str | Sequence[str] = (),
    models: Sequence[str] = (),
    force: bool = False,
) -> Path:
    """Does what `wordferry init` does, and returns the file."""
    root, given = Path(folder), to.replace(" ", "").split(",") if isinstance(to, str) else [*to]
    if (path := root / NAME).exists() and not force:
        raise InputError(f"{path} is there already. Pass --force to replace it.")
    if wrong := [name for name in [source_language or "en", *given] if not tag_of(name)]:
        raise InputError(f"{quoted(wrong[0])} is no language. Write a code, such as pt-BR.")
    source, wanted = tag_of(source_language or "en"), [*map(tag_of, given)]
    names = sorted(_files(root))
    found = [*catalogues(root, names, source), *sites(root, names, source)]
    if not found:
        raise InputError(
            f"No catalogue in {source} and no docs site was found in {root.resolve()}. Name "
            f"another language with --from, or write {NAME} by hand."
        )
    counts = Counter(tuple(files.to) for files in found if files.to)
    languages = wanted or [*max(counts, key=counts.__getitem__, default=())]
    lines = [f"from = {_toml(source)}", f"to = {_toml(languages)}"]
    lines[-1] += '  # name the languages, as in ["de", "pt-BR"]' * (not languages)
    lines.append(f"models = {_toml([*models] or ['firefox'])}")
    for files in found:
        lines += _table(files, languages, bool(wanted))
    try:
        write_whole(path, "".join(f"{line}\n" for line in lines).encode())
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _files(root: Path) -> Iterator[str]:
    """Without what tools have built or fetched, and what only tests read."""
    for top, folders, files in os.walk(root):
        built = {
            name for name, sign in _BUILT_BESIDE.items() if any(f.startswith(sign) for f in files)
        }
        is_environment = "pyvenv.cfg" in files
        folders[:] = [
            n
            for n in folders
            if not (
                n in _BUILT | built or n[0] == "." or "template" in n.split("_") or is_environment
            )
        ]
        yield from (
            Path(top, name).relative_to(root).as_posix() for name in files if name[0] != "."
        )


def _table(files: Files, usual: Sequence[str], named: bool) -> Iterator[str]:
    """A file that is filled in place has only the languages that are there."""
    to = usual if named or not files.to else files.to
    if not (files.target or files.source.endswith(".xcstrings")):
        to = [tag for tag in to if tag in files.to]
    spelled = {tag: name for tag, name in files.languages.items() if tag in to}
    own = {"source": files.source, "target": files.target, "to": [*to] * ([*to] != [*usual])}
    rest = {
        "languages": spelled,
        "ignore": [*files.ignore],
        "format": files.format,
        "copy": files.copy,
    }
    if to or not usual:
        yield "\n[[files]]"
        yield from (f"{key} = {_toml(value)}" for key, value in (own | rest).items() if value)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
