"""What JSON and YAML share: values under keys, some of which are the forms of a plural."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wordferry.base.languages import normalize
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.entries import Catalogue, Entry, Kind

_LOCALE = re.compile(r"[a-z]{2}(?:[_-](?:[A-Za-z]{2,4}|\d{3})){0,2}")
_DESCRIBED = ("message", "defaultMessage", "translation", "one", "other")
_BROWSER_NOTES = ("description", "placeholders")  # beside a "message", in an extension's catalogue


class Values(Catalogue):
    def wanted(self, parent: Entry) -> Sequence[Entry]:
        """A form that the target has no use for stays, as any other key does."""
        groups: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        for child in parent.children if parent.kind is Kind.GROUP else ():
            if child.kind is Kind.TEXT and (name := plurals.category(child.name)):
                groups[child.name.removesuffix(name)][name] = child
        forms: dict[Entry, list[Entry]] = {}
        for stem, group in groups.items():
            if plurals.is_plural(group):
                forms |= self._forms(stem, group)
        return [entry for child in parent.children for entry in forms.get(child, [child])]

    def _forms(self, stem: str, group: dict[str, Entry]) -> dict[Entry, list[Entry]]:
        """What takes the place of each of the source's. New ones stand before `other`."""
        texts, other = {name: entry.text for name, entry in group.items()}, group["other"]
        made = {e: [replace(e, optional=True)] for e in group.values()}
        new = []
        for name, numbers in plurals.categories(self.file.target, "_ordinal_" in stem).items():
            text, count = plurals.form_for(texts, numbers, name)
            form = replace(group.get(name, other), text=text, count=count, optional=not numbers)
            if name in group:
                made[group[name]] = [form]
            else:
                new.append(replace(form, name=stem + name, label=None))
        made[other][:0] = new
        return made

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        """ARB has a `description` under @ and the key. Other formats have it beside the text."""
        if about := siblings.get(f"@{entry.name}"):
            siblings = {child.name: child for child in about.children}
        own = siblings.get("description") if about or entry.name in _DESCRIBED else None
        return [own.translation] if own else []

    def mark_notes(self, top: Entry) -> None:
        """ARB's @ notes, and those that a browser extension has for its translators, are copied."""
        named = [child for child in top.children if top.kind is Kind.GROUP]
        notes = [child for child in named if child.name.startswith(("@", "$schema"))]
        entries = [child for child in named if child.has_text]
        if all(any(c.name == "message" and not c.nests for c in e.children) for e in entries):
            notes += [c for entry in entries for c in entry.children if c.name in _BROWSER_NOTES]
        for item in top.children if top.kind is Kind.LIST else ():  # as Hugo and go-i18n have them
            own = {child.name: child for child in item.children}
            if "id" in own and own.keys() & {"translation", "other"}:
                notes += [own[name] for name in ("id", "description") if name in own]
        for leaf in (leaf for note in notes for leaf in note.leaves()):
            leaf.kind, leaf.text = Kind.SETTING, self.text[slice(*leaf.value)]

    def locale_root(self, top: Entry) -> Entry | None:
        """A file's only key, if that is its language, as Rails has it."""
        only = top.children[0] if top.kind is Kind.GROUP and len(top.children) == 1 else None
        return only if only and self.is_locale(only) else None

    def is_locale(self, entry: Entry) -> bool:
        empty = entry.kind is Kind.SETTING and not entry.standing.strip("~")
        named = _LOCALE.fullmatch(entry.name) and normalize(entry.name)
        return (entry.kind is Kind.GROUP or empty) and bool(
            named or self.file.is_target(entry.name)
        )
