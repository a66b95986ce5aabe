"""Finds a project's catalogues, by the languages that their paths name."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from posixpath import commonpath, dirname, join

from wordferry.projects.config import Files
from wordferry.projects.spelling import FIELD, spellings, tag_of
from wordferry.text.documents.registry import FORMATS, SUFFIXES

_ENDINGS = {*(ending for ending, name in SUFFIXES.items() if FORMATS[name].catalogue), ".xml"}
_NAME = r"[a-z]{2,3}(?:[-_](?:[A-Za-z]{4}|r?[A-Za-z]{2}|\d{3})){0,2}(?:@\w+)?"
_PLACES = [  # of a language in a path. The first that fits counts.
    re.compile(pattern)
    for pattern in (
        rf"(?<![^/])values-({_NAME}|b\+[\w+]+)/[^/]+\.xml$",
        rf"(?<![^/])({_NAME})\.lproj/",
        rf"(?<![^/])({_NAME})\.\w+$",
        rf"(?<![^/])({_NAME})/(?!.*(?<![^/]){_NAME}/LC_)",
        rf"[._-]({_NAME})\.\w+$",
    )
]
# What has no language in its name and yet is a source, with its targets.
_NEUTRAL = [
    (re.compile(pattern), target)
    for pattern, target in (
        (r"(.*(?<![^/])values)(/[^/]*(?:string|plural)[^/]*\.xml)", rf"\1-{FIELD}\2"),
        (
            r"(.*(?<![^/])(?:[Mm]essages|\w*Messages|\w*Bundle|labels|strings))(\.properties)",
            rf"\1_{FIELD}\2",
        ),
        (r"(.*(?<![^/])(?:\w*Resources?|Strings))(\.resx)", rf"\1.{FIELD}\2"),
        (r"(.*(?<![^/])messages)(\.xlf)", rf"\1.{FIELD}\2"),
    )
]
_SETTINGS = re.compile(r"(?<![^/])(?:mkdocs|_?config|package|_category_)\.\w+$")
_STATED = re.compile(r'"Language: *([\w@-]+)')
_HINT = re.compile(r"(?i)locale|i18n|l10n|intl|lang|translat|messages|strings|\.(?:arb|ftl|resw)$")


def catalogues(root: Path, names: Sequence[str], source: str) -> Iterator[Files]:
    own = [n for n in names if PurePosixPath(n).suffix in _ENDINGS and not _SETTINGS.search(n)]
    if alone := _of_one_language(root, [name for name in own if name.endswith(".po")], source):
        own = [name for name in own if not name.endswith((".po", ".pot"))]
        yield alone
    spelled: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by pattern, and by tag
    for name in own:
        if found := _language_in(name):
            pattern = name[: found.start(1)] + FIELD + name[found.end(1) :]
            spelled[pattern][tag_of(found[1])] = found[1]
    layouts = [*filter(None, (_layout(root, *each, source, own) for each in spelled.items()))]
    sources = {files.source for files in layouts}
    for name in (name for name in own if name not in sources):
        layouts += filter(None, [_untranslated(root, name, source)])
    yield from _joined(layouts, own)


def _of_one_language(root: Path, names: Sequence[str], source: str) -> Files | None:
    """A project that is one translation, whose PO files name their language only inside."""
    if all(map(_language_in, names)):
        return None
    stated = (_STATED.search(_head(root / name)) for name in names)
    tags = {tag_of(found[1]) for found in stated if found} - {""}
    if len(tags) != 1 or source in tags:
        return None
    return Files(join(commonpath([*map(dirname, names)]), "**/*.po"), "", [*tags])


def _language_in(name: str) -> re.Match[str] | None:
    found = (each for place in _PLACES for each in [*place.finditer(name)][::-1])
    return next((each for each in found if tag_of(each[1])), None)


def _layout(
    root: Path, pattern: str, there: Mapping[str, str], source: str, names: Sequence[str]
) -> Files | None:
    """The source is a template, or has no language in its name, or has the source's."""
    own = min(
        (t for t in there if t == source or t.startswith(f"{source}-")), key=_rank, default=""
    )
    named = pattern.replace(FIELD, there[own]) if own else ""
    neutral = re.sub(r"[._-]\{lang\}(?=[./])", "", pattern)
    base = pattern.replace(f"{FIELD}.lproj", "Base.lproj")
    likes = (
        *_templates(pattern, names),
        *[neutral] * (not pattern.endswith((".json", "ml")) or "values" in neutral),
    )
    origin = next((name for name in (*likes, named, base) if name in names), "")
    to = sorted(tag for tag in there if tag.partition("-")[0] != source.partition("-")[0])
    odd = {tag: there[tag] for tag in to if there[tag] not in spellings(tag, pattern)}
    if pattern.endswith(".xml") and not (
        origin and "<string" in _head(root / origin) and "values" in origin
    ):
        return None
    if origin and (len(to) > 1 or _HINT.search(pattern) or (to and origin != named)):
        return Files(origin, pattern, to, languages=odd)
    return (
        Files(pattern, "", to, languages=odd) if to and pattern.endswith((".po", ".xlf")) else None
    )


def _rank(tag: str) -> tuple[bool, bool, str]:
    return "-" in tag, not tag.endswith("-US"), tag


def _templates(pattern: str, names: Sequence[str]) -> list[str]:
    """Of gettext's, which lie above their languages or beside them."""
    if not pattern.endswith(".po"):
        return []
    folder, stem = pattern.partition(FIELD)[0].rpartition("/")[0], PurePosixPath(pattern).stem
    near = [name for name in names if name.endswith(".pot") and name.startswith(folder)]
    same = [name for name in near if PurePosixPath(name).stem == stem]
    own = same or near * (FIELD in stem)
    return own if len(own) == 1 else []


def _untranslated(root: Path, name: str, source: str) -> Files | None:
    """A catalogue that no path shows a translation of."""
    if name.endswith(".xcstrings"):
        with suppress(OSError, ValueError, LookupError, AttributeError, TypeError):
            strings = json.loads((root / name).read_bytes())["strings"].values()
            tags = {tag for each in strings for tag in each.get("localizations", ())}
            return Files(name, "", sorted(t for t in tags if t.partition("-")[0] != source))
    if name.endswith(".pot"):
        path = PurePosixPath(name)
        inside = (
            f"{FIELD}.po" if path.parent.name == "po" else f"{FIELD}/LC_MESSAGES/{path.stem}.po"
        )
        return Files(name, str(path.parent / inside))
    targets = (found.expand(own) for like, own in _NEUTRAL if (found := like.fullmatch(name)))
    target = next(targets, "") * ("donottranslate" not in name)
    return Files(name, target) if target else None


def _joined(layouts: Sequence[Files], names: Sequence[str]) -> Iterator[Files]:
    """All the files of a language's folder become one pattern, which takes new ones too."""
    groups: defaultdict[tuple[str, str, str], list[Files]] = defaultdict(list)
    for files in layouts:
        (folder, _, name), (there, _, same) = (
            p.rpartition("/") for p in (files.source, files.target)
        )
        joins = folder and ((FIELD in there and name == same) or (FIELD in folder and not same))
        groups[
            (folder, there, PurePosixPath(name).suffix) if joins else (files.source, "", "")
        ].append(files)
    for (folder, there, ending), own in groups.items():
        beside = [n for n in names if n.rpartition("/")[0] == folder and n.endswith(ending)]
        if len(own) == 1 or (there and len(beside) > len(own)) or not ending:
            yield from own
        else:
            to = sorted({tag for files in own for tag in files.to})
            odd = {tag: name for files in own for tag, name in files.languages.items()}
            target = f"{there}/{{name}}" * bool(there)
            yield replace(own[0], source=f"{folder}/*{ending}", target=target, to=to, languages=odd)


def _head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(1 << 16).replace(b"\0", b"").decode("latin-1")
    return ""
