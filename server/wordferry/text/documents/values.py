"""What JSON and YAML share: strings under keys, some of which are the forms of a plural."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from wordferry.base.languages import normalize
from wordferry.text.documents import plurals
from wordferry.text.documents.file import File
from wordferry.text.documents.texts import Render

_FORM = re.compile(rf"(.*_|)({'|'.join(plurals.CATEGORIES)})", re.DOTALL)  # key_one, or one
_BROWSER_NOTES = ("description", "placeholders")  # beside a "message", in an extension's catalogue

Path = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Value:
    path: Path
    text: str
    start: int
    end: int
    spell: Callable[[str], str]  # another value in its place
    key_start: int = -1  # in a list, it has none
    spell_member: Callable[[str, str], str] = lambda key, value: ""  # one to go before it


def translate_values(file: File, read: Callable[[File], Sequence[Value]]) -> None:
    values = _for_users(read(file))
    file.earlier = (
        {_key(v.path): v.text for v in _for_users(read(file.previous))} if file.previous else {}
    )
    groups: defaultdict[Path, dict[str, Value]] = defaultdict(dict)
    for value in values:
        if value.key_start >= 0 and (form := _FORM.fullmatch(value.path[-1])):
            groups[*value.path[:-1], form[1]][form[2]] = value
    made: set[Path] = set()
    for (*path, stem), group in groups.items():
        if plurals.is_plural(group):
            made |= _plural(file, (*path,), stem, group)
    for value in values:
        if value.path not in made:
            file.replace(
                value.start,
                value.end,
                partial(_spelled, value, _entry(file, value.path, value.text, value)),
            )


def locale_root(keys: Sequence[str]) -> bool:
    """Whether a file's only key is its language, as Rails has it."""
    return len(keys) == 1 and bool(
        re.fullmatch(r"[a-z]{2}(?:[_-][A-Za-z]{2,4})?", keys[0]) and normalize(keys[0])
    )


def _for_users(values: Sequence[Value]) -> list[Value]:
    """Without ARB's @ notes, and those that a browser extension has for its translators."""
    entries = {value.path[:1] for value in values}
    extension = entries == {v.path[:1] for v in values if v.path[1:] == ("message",)}
    return [
        value
        for value in values
        if not (value.path and value.path[0].startswith(("@", "$schema")))
        and not (extension and value.path[1] in _BROWSER_NOTES)
    ]


def _plural(file: File, path: Path, stem: str, group: dict[str, Value]) -> set[Path]:
    """Adds the forms that the target needs. One that it has no use for stays, as any other key."""
    forms, other, made = {name: value.text for name, value in group.items()}, group["other"], set()
    for name, numbers in plurals.categories(file.target, stem.endswith("_ordinal_")).items():
        form, count = plurals.form_for(forms, numbers, name)
        made.add(own := (*path, stem + name))
        render = _entry(file, own, form, value := group.get(name, other), count)
        if name in group:
            file.replace(value.start, value.end, partial(_spelled, value, render))
        else:
            file.replace(
                other.key_start, other.key_start, partial(_member, other, stem + name, render)
            )
    return made


def _entry(file: File, path: Path, source: str, value: Value, count: str | None = None) -> Render:
    key = _key(path)
    return file.entry(
        key, source, value.start, partial(file.message, source, value.start, key, count)
    )


def _key(path: Path) -> str:
    """A dot inside a key is escaped, so that a flat key and a nested one differ."""
    return ".".join(part.replace(".", "\\.") for part in path)


def _spelled(value: Value, render: Render) -> str:
    return value.spell(render())


def _member(value: Value, key: str, render: Render) -> str:
    return value.spell_member(key, render())
