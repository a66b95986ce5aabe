"""Reads `wordferry.toml`."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wordferry.base.errors import InputError, quoted
from wordferry.projects.spelling import FIELD, tag_of
from wordferry.projects.targets import read_file
from wordferry.text.documents.registry import FORMATS
from wordferry.text.encoding import decode

NAME = "wordferry.toml"

_TOP = ("from", "to", "models", "glossary", "tm", "files")
_OF_FILES = ("source", "target", "to", "exclude", "ignore", "languages", "format", "copy")
_TAG = re.compile(r"[a-zA-Z]{2,3}(?:[-_][a-zA-Z0-9]{2,8})*")


@dataclass(frozen=True, slots=True)
class Files:
    """One `[[files]]`. With no target, the source is its own."""

    source: str
    target: str = ""
    to: Sequence[str] = ()
    exclude: Sequence[str] = ()
    ignore: Sequence[str] = ()
    languages: Mapping[str, str] = field(default_factory=dict)  # how paths spell each
    format: str = ""
    copy: bool = False


@dataclass(frozen=True, slots=True)
class Project:
    root: Path
    source: str
    files: Sequence[Files]
    models: Sequence[str]
    glossary: Path | None
    memories: Sequence[Path]


def read_project(path: str | os.PathLike[str] | None) -> Project:
    """By default the nearest, in this folder or above it."""
    file = Path(path) if path else _nearest()
    file = file / NAME if file.is_dir() else file
    try:
        table = _Table(tomllib.loads(decode(str(file), read_file(str(file)), "", False).text), file)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not TOML: {error}.") from None
    table.check_keys(_TOP)
    root, to, own = file.parent, table.languages("to"), table.values.get("files")
    if not (own and isinstance(own, list) and all(isinstance(each, dict) for each in own)):
        raise table.error("has no [[files]], each with a source and a target")
    files = [_files(_Table(each, f"{file}, [[files]] {n}"), to) for n, each in enumerate(own, 1)]
    if len(source := table.languages("from") or ["en"]) > 1:
        raise table.error("has several languages under `from`")
    models = [str(root / m) if (root / m).is_dir() else m for m in table.texts("models")]
    glossary = root / name if (name := table.text("glossary")) else None
    memories = [root / name for name in table.texts("tm")]
    return Project(root, source[0], files, models or ["firefox"], glossary, memories)


def _nearest() -> Path:
    for folder in (here := Path.cwd(), *here.parents):
        if (folder / NAME).is_file():
            return Path(os.path.relpath(folder / NAME))
    raise InputError(f"There is no {NAME} here or above. `wordferry init` writes one.")


def _files(table: "_Table", to: Sequence[str]) -> Files:
    table.check_keys(_OF_FILES)
    source, target = (table.text(name).replace("\\", "/") for name in ("source", "target"))
    if FIELD in target and not source and not re.search(r"\{(?!lang\})", target):
        source, target = target, ""
    if not source:
        raise table.error("has no `source`")
    if not (to := table.languages("to") if "to" in table.values else to):
        raise table.error('has no language. Name some at the top, as in to = ["de", "pt-BR"]')
    if (kind := table.text("format")) and kind not in FORMATS:
        raise table.error(f"has the format {quoted(kind)}; it must be one of {', '.join(FORMATS)}")
    spelled, copy = table.values.get("languages", {}), table.values.get("copy", False)
    if not (isinstance(spelled, dict) and all(isinstance(n, str) for n in spelled.values())):
        raise table.error('needs a table under `languages`, as in { pt-BR = "pt" }')
    if not isinstance(copy, bool):
        raise table.error("needs true or false under `copy`")
    names = {tag_of(tag) or tag: name for tag, name in spelled.items()}
    patterns = table.texts("exclude"), table.texts("ignore")
    return Files(source, "" if target == source else target, to, *patterns, names, kind, copy)


@dataclass(frozen=True, slots=True)
class _Table:
    values: Mapping[str, Any]
    where: object

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where} {problem}.")

    def check_keys(self, known: Sequence[str]) -> None:
        for key in (key for key in self.values if key not in known):
            advice = f"It knows {', '.join(known)}"
            if key in _TOP:
                advice = "Move it above the first [[files]]"
            elif near := difflib.get_close_matches(key, known, 1):
                advice = f"Write `{near[0]}`, if you mean that"
            raise self.error(f"has the key {quoted(key)}. {advice}")

    def text(self, key: str) -> str:
        if not isinstance(value := self.values.get(key, ""), str) or "\0" in value:
            raise self.error(f"needs a text in quotes under `{key}`")
        return value

    def texts(self, key: str) -> list[str]:
        own = [value] if isinstance(value := self.values.get(key, []), str) else value
        if not (isinstance(own, list) and all(isinstance(e, str) and "\0" not in e for e in own)):
            raise self.error(f"needs a list of texts in quotes under `{key}`")
        return own

    def languages(self, key: str) -> list[str]:
        names = [name.strip() for text in self.texts(key) for name in text.split(",")]
        if wrong := [name for name in names if not (tag_of(name) or _TAG.fullmatch(name))]:
            raise self.error(f"has {quoted(wrong[0])} under `{key}`. Write a code, such as pt-BR")
        return [*dict.fromkeys(tag_of(name) or name.replace("_", "-") for name in names)]
