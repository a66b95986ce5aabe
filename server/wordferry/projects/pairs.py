"""Finds a project's sources, and where each one's translation into each language belongs."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath

from wordferry.base.errors import InputError, quoted
from wordferry.projects.config import NAME, Files, Project
from wordferry.projects.plan import files_in, filled
from wordferry.projects.spelling import FIELD, is_android, spellings, tag_of
from wordferry.text.documents.registry import FORMATS, SUFFIXES, format_by_name

_WILD = re.compile(r"[*?]")
_LANGUAGE = r"(?P<lang>[\w+@-]+)"


@dataclass(frozen=True, slots=True)
class Pair:
    source: Path
    target: Path
    language: str
    format: str  # empty for a file that is only copied
    files: Files

    @property
    def in_place(self) -> bool:
        return self.source == self.target


def pairs_of(project: Project, only: Sequence[str]) -> list[Pair]:
    """By language. `only` narrows those, and the rest are checked all the same."""
    pairs = [pair for files in project.files for pair in _Layout(project, files).pairs()]
    sources = {pair.source.resolve(): pair for pair in pairs if pair.format}
    taken: dict[object, Pair] = {}
    for pair in sorted(pairs, key=lambda pair: not pair.format):
        path = pair.target.resolve()
        other = taken.setdefault((path, pair.language * (pair.format == "xcstrings")), pair)
        if pair.format and other is not pair:
            field = FIELD if other.language != pair.language else "{name}, or `ignore` one"
            raise InputError(f"Two translations would both be {pair.target}. Use {field}.")
        if path in sources and not pair.in_place:
            raise InputError(f"{pair.target} would be both a source and a target.")
    languages = [*dict.fromkeys(pair.language for pair in pairs)]
    if unknown := [name for name in only if (tag_of(name) or name) not in languages]:
        raise InputError(f"The project has no {quoted(unknown[0])}, but {', '.join(languages)}.")
    wanted = [tag_of(name) or name for name in only] or languages
    return [pair for language in wanted for pair in taken.values() if pair.language == language]


class _Layout:
    def __init__(self, project: Project, files: Files) -> None:
        self._root, self._files = project.root, files
        self._from = project.source
        self._to = [tag for tag in files.to if tag != project.source]
        self._spelled = cache(self._spelling)

    def pairs(self) -> Iterator[Pair]:
        files = self._files
        if not files.target:
            yield from self._in_place()
            return
        folder, names, others = self._sources(files.source)
        self._names = names
        for language in self._to:
            for name in [*names, *others]:
                kind = (files.format or format_by_name(name) or "text") if name in names else ""
                target = self._target(name, self._spelled(language))
                yield Pair(folder / name, target, language, kind, files)

    def _in_place(self) -> Iterator[Pair]:
        source = self._files.source
        for language in self._to:
            own = [self._files.languages.get(language), *spellings(language, source)]
            patterns = [source.replace(FIELD, name) for name in own if name]
            there = (pattern for pattern in patterns if any(self._root.glob(_escaped(pattern))))
            folder, names, _ = self._sources(next(there, patterns[0]))
            for name in names:
                kind = self._files.format or format_by_name(name) or "text"
                if not FORMATS[kind].in_place:
                    raise InputError(
                        f"{folder / name} cannot be filled in place. Give it a `target`."
                    )
                yield Pair(folder / name, folder / name, language, kind, self._files)

    def _sources(self, pattern: str) -> tuple[Path, dict[str, None], list[str]]:
        """Their folder, their names in it, and the names of the files to copy."""
        parts = PurePosixPath(pattern).parts
        fixed = next((n for n, part in enumerate(parts) if _WILD.search(part)), len(parts))
        folder, rest = self._root.joinpath(*parts[:fixed]), "/".join(parts[fixed:])
        if not rest and not folder.is_dir():
            if not folder.is_file():
                raise InputError(f"The source {folder} is not there.")
            return folder.parent, {folder.name: None}, []
        every = [
            n
            for n in files_in(folder)
            if not (self._is_ignored(folder, n) or self._is_target(folder, n))
        ]
        found = {*folder.glob(_escaped(rest or "**"))}
        is_named = self._files.format or re.search(r"\.\w+$", rest)  # so its format is meant
        readable = (name for name in every if is_named or Path(name).suffix.lower() in SUFFIXES)
        names = dict.fromkeys(name for name in readable if folder / name in found)
        if not names:
            raise InputError(f"The source {self._root / pattern} has no file to translate.")
        return (
            folder,
            names,
            [name for name in every if name not in names and name != NAME] * self._files.copy,
        )

    def _is_ignored(self, folder: Path, name: str) -> bool:
        paths = (name, Path(os.path.relpath(folder / name, self._root)).as_posix())
        patterns = [
            p + rest for p in self._files.ignore for rest in ("", "*" if p.endswith("/") else "/*")
        ]
        return any(fnmatch.fnmatchcase(path, pattern) for path in paths for pattern in patterns)

    def _is_target(self, folder: Path, name: str) -> bool:
        """Translations may lie among the sources, also those into other languages."""
        path = Path(os.path.relpath(folder / name, self._root)).as_posix()
        found = self._files.target and _as_regex(self._files.target).fullmatch(path)
        if not (found and (own := found.groupdict().get("lang"))):
            return False
        is_language = tag_of(own) or own in self._files.languages.values()
        return bool(is_language) and own not in (self._from, *re.split(r"[/.]", self._files.source))

    def _spelling(self, language: str) -> str:
        """As its files are spelled if they are there, or else as its neighbours' are."""
        if own := self._files.languages.get(language):
            return own
        target = self._files.target
        known = spellings(language, target.replace("{name}", next(iter(self._names))))
        there = _spelled_there(self._root, target)
        if own := next((name for name in known if name in there), None):
            return own
        styles = [_style(name) for name in there if "-" in tag_of(name)]
        usual = max(styles, key=styles.count, default=None)
        return next((n for n in known if _style(n) == usual and not is_android(target)), known[0])

    def _target(self, name: str, language: str) -> Path:
        """The source's language leaves a name such as index.en.md."""
        if "{stem}" in self._files.target:
            name = re.sub(rf"[._]{self._from}(?=\.\w+$)", "", name)
        return self._root / filled(self._files.target, name, language, "A target")


def _escaped(pattern: str) -> str:
    """Brackets are no wildcards, since the names of pages may have them."""
    return re.sub(r"\*\*(?=[^/])", "**/*", pattern + "/*" * pattern.endswith("**")).replace(
        "[", "[[]"
    )


@cache
def _as_regex(target: str) -> re.Pattern[str]:
    escaped = re.escape(os.path.normpath(target).replace(os.sep, "/")).replace(
        re.escape(FIELD), _LANGUAGE, 1
    )
    escaped = re.sub(r"\\\{(?:name|stem|lang)\\\}", ".+", escaped).replace(r"\{ext\}", r"\.\w+")
    return re.compile(escaped + "(?:/.+)?")


def _spelled_there(root: Path, target: str) -> list[str]:
    """What stands for the language in the names that are beside a target's."""
    parts = PurePosixPath(target).parts
    at = next((n for n, part in enumerate(parts) if "{" in part), -1)
    folder = root.joinpath(*parts[:at])
    if FIELD not in parts[at] or not folder.is_dir():
        return []
    found = map(partial(re.fullmatch, _as_regex(parts[at])), sorted(os.listdir(folder)))  # noqa: PTH208
    return [each["lang"] for each in found if each]


def _style(name: str) -> tuple[bool, bool]:
    return "_" in name, name.islower()
