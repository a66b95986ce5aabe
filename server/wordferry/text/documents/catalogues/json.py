"""JSON and Flutter's ARB. Comments and trailing commas are allowed."""

import json
import re
from collections.abc import Iterator
from functools import cached_property

from wordferry.base.languages import normalize
from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import (
    MAX_NESTING,
    Draft,
    Entry,
    Kind,
    hide_repeats,
)
from wordferry.text.documents.catalogues.values import Values
from wordferry.text.documents.file import Edit

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\r\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
_TOKEN = re.compile(rf'{_STRING}|{_COMMENT}|[\[\]{{}},:]|[^\s"\[\]{{}},:/]++')
_SURROGATE = re.compile("[\ud800-\udfff]")


class Json(Values):
    comment = re.compile(_COMMENT)

    def read(self) -> Entry:
        self._check()
        self._locale: Entry | None = None
        top = self._entries()
        self.mark_notes(top)
        for entry in top.children if top.kind is Kind.GROUP else ():
            if entry.name == "@@locale" and not entry.nests:
                self._locale, self.language, entry.kind = entry, entry.translation, Kind.OTHER
        if self.source is self:
            self.file.language = normalize(self.language) or ""
        else:
            self._pair_locales(top)
        top.unnamed = top.nests
        return Entry(Kind.GROUP, "", 0, len(self.text), children=[top])

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        def value() -> str:
            same = draft.entry.kind is entry.kind is Kind.TEXT and draft.render() == entry.text
            return self.text[slice(*entry.value)] if same else self._value(draft, "")

        yield *entry.value, value

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        return self._member(draft, parent.kind is Kind.GROUP and parent is not self.root, space)

    def finish(self, changed: bool) -> Iterator[Edit]:
        if self._locale and not self.file.is_target(self.language):
            yield *self._locale.value, json.dumps(self.file.target.replace("-", "_"))

    def has_commas(self, parent: Entry) -> bool:
        return parent is not self.root

    def _member(self, draft: Draft, named: bool, space: str) -> str:
        name = self._string(draft.entry.name) + self._colon if named else ""
        return name + self._value(draft, space)

    def _value(self, draft: Draft, space: str) -> str:
        if (entry := draft.entry).kind is Kind.SETTING:
            return entry.text
        if entry.kind is Kind.TEXT:
            return self._string(draft.render())
        named, inner = entry.kind is Kind.GROUP, self.deeper(space, entry)
        between = "," + (inner or self._colon[1:])
        members = between.join(self._member(child, named, inner) for child in draft.children)
        inside = inner + members + space * bool(inner)
        return f"{{{inside}}}" if named else f"[{inside}]"

    def _string(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self._escapes or bool(_SURROGATE.search(text)))

    @cached_property
    def _escapes(self) -> bool:
        return self.text.isascii() and bool(re.search(r"\\u(?!00[0-7])", self.text))

    @cached_property
    def _colon(self) -> str:
        return ":" if '":"' in self.text and '": ' not in self.text else ": "

    def _pair_locales(self, top: Entry) -> None:
        """{"pt": …} is the translation of {"en": …}."""
        own, theirs = self.locale_root(top), self.locale_root(self.source.root.children[0])
        if own and theirs and self.file.is_target(own.name):
            own.name = theirs.name

    def _check(self) -> None:
        """Python's own reader judges the syntax, without the comments and trailing commas."""
        parts, done, depth, comma = [], 0, 0, -1
        for token in _TOKEN.finditer(self.text):
            checkpoint()
            sign = self.text[token.start()]
            parts += [
                self.text[done : token.start()],
                " " * len(token[0]) if sign == "/" else token[0],
            ]
            done, depth = token.end(), depth + (sign in "[{") - (sign in "]}")
            if depth > MAX_NESTING:
                raise self.file.broken(done, f"it is nested more than {MAX_NESTING} deep")
            if sign in "]}" and comma >= 0:
                parts[comma] = " "
            comma = comma if sign == "/" else len(parts) - 1 if sign == "," else -1
        try:
            json.loads("".join(parts) + self.text[done:], parse_int=str, parse_float=str)
        except json.JSONDecodeError as error:
            problem = f"it is not JSON: {error.msg.removesuffix(' at')}"
            raise self.file.broken(error.pos, problem) from None

    def _entries(self) -> Entry:
        stack: list[tuple[Entry, list[Entry]]] = [(Entry(Kind.LIST, "", 0, 0), [])]
        key = None
        for token in _TOKEN.finditer(self.text):
            checkpoint()
            (start, end), (parent, siblings) = token.span(), stack[-1]
            if (sign := self.text[start]) in "]}":
                parent.end, parent.value = end, (parent.value[0], end)
                hide_repeats(stack.pop()[1])
            elif sign == "," and siblings:
                siblings[-1].comma = start
            elif sign in "/:,":
                continue
            elif parent.kind is Kind.GROUP and not key:
                key = token
            else:
                entry = Entry(Kind.SETTING, str(len(siblings)), start, end, (start, end), token[0])
                if key:
                    entry.name, entry.start, entry.label = (
                        json.loads(key[0]),
                        key.start(),
                        key.span(),
                    )
                    entry.name, key = _SURROGATE.sub("\ufffd", entry.name), None
                siblings.append(entry)
                if sign in "[{":
                    entry.kind, entry.opening = Kind.LIST if sign == "[" else Kind.GROUP, end
                    entry.text, entry.children = "", (children := list[Entry]())
                    stack.append((entry, children))
                elif sign != '"':
                    entry.translation = token[0] * (token[0] != "null")
                else:
                    entry.translation = value = json.loads(token[0])
                    if value.strip() and not _SURROGATE.search(value):
                        entry.kind, entry.text = Kind.TEXT, value
        return stack[0][1][0]
