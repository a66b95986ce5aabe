"""Xcode's string catalogue, which has all languages in one file.

A string is one entry. Its text and its translation are each a localization as JSON, with no states.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from wordferry.base.languages import normalize
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.entries import Catalogue, Draft, Entry, Kind
from wordferry.text.documents.catalogues.json import Json
from wordferry.text.documents.file import Edit, edited
from wordferry.text.documents.texts import Render
from wordferry.text.pairs import Pair

_NAMES = {"zh": "zh-Hans", "zh-CN": "zh-Hans", "zh-TW": "zh-Hant"}
_ARGUMENT = re.compile(r"%[\d$.#]*+(?:@\w++@|l{0,2}[a-zA-Z@])")
_COUNT = "%arg"  # a substitution's own argument

_Tree = dict[str, Any]


class StringCatalog(Catalogue):
    bilingual = multilingual = True
    comment = re.compile(r"(?!)")

    def read(self) -> Entry:
        self._json = Json(self.file)
        top = self._json.root.children[0]
        strings, source = _child(top, "strings"), _child(top, "sourceLanguage")
        if not (source and strings and strings.kind is Kind.GROUP):
            raise self.file.broken(
                0, 'it is no string catalogue, with "sourceLanguage" and "strings"'
            )
        self._from = source.translation
        if self.source is self:
            self.file.language = normalize(self._from) or ""
        strings.children = [*map(self._entry, strings.children)]
        return strings

    def translate(self, entry: Entry, key: str) -> Render:
        def message(text: str, count: str | None) -> Render:
            shown = text.replace(_COUNT, "{count}")
            render = self.source.file.message(shown, entry.value[0], key, count)
            return lambda: render().replace("{count}", _COUNT) if shown != text else render()

        def due(tree: _Tree, count: str | None) -> _Tree:
            if isinstance(unit := tree.get("stringUnit"), dict):
                tree = tree | {"stringUnit": {"value": message(str(unit.get("value", "")), count)}}
            if isinstance(own := tree.get("stringSet"), dict):
                values = [message(str(value), None) for value in own.get("values", ())]
                tree = tree | {"stringSet": {"values": values}}
            return {
                name: dict(forms(own))
                if name == "plural"
                else due(own, count)
                if isinstance(own, dict) and name not in ("stringUnit", "stringSet")
                else own
                for name, own in tree.items()
            }

        def forms(own: _Tree) -> Iterator[tuple[str, _Tree]]:
            texts = {name: "".join(text for _, text in _units(form)) for name, form in own.items()}
            texts = {"other": [*texts.values(), ""][-1 - bool(texts)]} | texts
            needed = plurals.categories(self.file.target)
            for name, numbers in ({"zero": [0]} | needed if "zero" in own else needed).items():
                text, count = plurals.form_for(texts, numbers, name)
                like = next((own[n] for n in own if texts[n] == text and len(own[n]) == 1), None)
                is_deep = like and "stringUnit" not in like
                yield (
                    name,
                    due(like if like and is_deep else {"stringUnit": {"value": text}}, count),
                )

        tree = due(json.loads(entry.text), None)
        return lambda: _canonical(tree)

    def pairs(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        return self.compared(entry, translated, key) if translated.approved else iter(())

    def compared(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        """A translation may have variations that its source lacks, and its own substitutions."""
        sources, targets = (
            dict(_units(json.loads(e))) for e in (entry.text, translated.translation)
        )
        if '"substitutions":' in entry.text + translated.translation:
            return
        for path, target in targets.items():
            form = plurals.category(path[-1]) if path else ""
            likes = (path, (*path[:-1], "other"), (), ("variations", "plural", "other"))
            if source := next(filter(None, map(sources.get, likes)), ""):
                yield Pair(source, target, f"{key}_{form}" if form else key)

    def shown(self, text: str) -> str:
        return "\n".join(dict.fromkeys(each for _, each in _units(json.loads(text or "{}"))))

    def same_source(self, first: str, second: str) -> bool:
        """The file does not say what a translation was made from."""
        return False

    def is_flagged(self, entry: Entry) -> bool:
        return not entry.approved

    def approve(self, entry: Entry) -> Iterator[Edit]:
        own = self._localization(entry.node, self._to)
        states = (leaf for leaf in (own.leaves() if own else ()) if leaf.name == "state")
        yield from ((*state.value, '"translated"') for state in states)

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        yield self._setting(self, entry.node, draft)

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry = draft.entry
        own = self._setting(self.source, entry.node, draft)
        return edited(self.source.text, [own], entry.start, entry.end)

    def has_commas(self, parent: Entry) -> bool:
        return True

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        return [own.translation] if (own := _child(entry.node, "comment")) else []

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return entry.name

    def _setting(self, holder: "StringCatalog", node: Entry, draft: Draft) -> Edit:
        """Xcode keeps an object's members in the order of their names."""
        file, group = holder.file, _child(node, "localizations")
        names = [self._to] if group else ["localizations", self._to]
        parent, step = group or node, file.indentation or "  "
        margin = file.newline + file.margin(parent.start)

        def member() -> str:
            tree: Any = _with_states(json.loads(draft.render()), draft.approved)
            for name in reversed(names):
                tree = {name: tree}
            colon = " : " if '" : ' in holder.text[:1000] else ": "
            lines = json.dumps(tree, indent=step, separators=(",", colon), ensure_ascii=False)
            return margin.join(lines.split("\n")[1:-1]).lstrip()

        if own := holder._localization(node, self._to):
            return own.start, own.end, member
        if later := next((child for child in parent.children if child.name > names[0]), None):
            return later.start, later.start, lambda: f"{member()},{margin}{step}"
        if parent.children:
            end = parent.children[-1].end
            return end, end, lambda: f",{margin}{step}{member()}"
        return parent.opening, parent.end - 1, lambda: f"{margin}{step}{member()}{margin}"

    def _entry(self, node: Entry) -> Entry:
        entry = Entry(Kind.TEXT, node.name, node.start, node.end, node.value, comma=node.comma)
        source, target = (self._tree(node, language) for language in (self._from, self._to))
        entry.node, entry.text = node, _canonical(source or {"stringUnit": {"value": node.name}})
        states = re.findall(r'"state": "(\w++)"', json.dumps(target))
        if any(text for _, text in _units(target)) and {*states} != {"new"}:
            entry.translation, entry.approved = _canonical(target), {*states} <= {"translated"}
        settings = {child.name: child.translation for child in node.children}
        is_used = (
            settings.get("shouldTranslate") != "false"
            and settings.get("extractionState") != "stale"
        )
        has_words = any(map(str.isalpha, _ARGUMENT.sub("", self.shown(entry.text))))
        if not (node.kind is Kind.GROUP and is_used and has_words):
            entry.kind = Kind.OTHER
        return entry

    def _tree(self, node: Entry, language: str) -> _Tree:
        own = self._localization(node, language)
        try:
            tree = json.loads(self.text[slice(*own.value)]) if own else {}
            json.dumps(tree, ensure_ascii=False).encode()
        except ValueError as error:
            raise self.file.broken(node.start, f"it is not JSON: {error}") from None
        group = _child(node, "localizations")
        if not isinstance(tree, dict) or (group and group.kind is not Kind.GROUP):
            raise self.file.broken(node.start, "this string's localizations are no objects")
        return tree

    def _localization(self, node: Entry, language: str) -> Entry | None:
        group = _child(node, "localizations")
        return group and _child(group, language)

    @cached_property
    def _to(self) -> str:
        return _NAMES.get(self.file.target, self.file.target)


def _child(parent: Entry, name: str) -> Entry | None:
    return next((child for child in reversed(parent.children) if child.name == name), None)


def _units(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for name, own in tree.items() if isinstance(tree, dict) else ():
        if name == "stringUnit" and isinstance(own, dict):
            yield path, str(own.get("value", ""))
        elif name == "stringSet" and isinstance(own, dict):
            yield path, "\n".join(map(str, own.get("values", ())))
        else:
            yield from _units(own, (*path, name))


def _canonical(tree: _Tree) -> str:
    """It renders the texts that are due."""

    def plain(own: Any) -> Any:
        return (
            {n: plain(v) for n, v in own.items() if n != "state"} if isinstance(own, dict) else own
        )

    return json.dumps(plain(tree), sort_keys=True, ensure_ascii=False, default=lambda due: due())


def _with_states(tree: Any, approved: bool) -> Any:
    if not isinstance(tree, dict):
        return tree
    state = {"state": "translated" if approved else "needs_review"}
    return {
        name: state | own if name in ("stringUnit", "stringSet") else _with_states(own, approved)
        for name, own in tree.items()
    }
