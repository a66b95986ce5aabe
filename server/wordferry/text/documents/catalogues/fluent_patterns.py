"""Translates a pattern of Fluent. Each variant gets a whole sentence, in the target's forms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from fluent.syntax import ast
from fluent.syntax.serializer import (
    serialize_expression,
    serialize_placeable,
    serialize_variant_key,
)
from fluent.syntax.visitor import Visitor

from wordferry.base.results import Span
from wordferry.text.documents import plurals
from wordferry.text.documents.file import LINE_END, File
from wordferry.text.documents.texts import Render

_MOST_SENTENCES = 64  # that a pattern is spread into
_MOST_NESTED = 4
_SPECIAL = re.compile(r"\{(\w++)\}|[{}]|(?m:^[ \t]*+[\[*.])")
_STEP = "    "

_Elements = Sequence[ast.TextElement | ast.Placeable]


@dataclass(frozen=True, slots=True)
class _Select:
    selector: str
    variants: Sequence[tuple[str, bool, "_Parts"]]  # a key, whether it is the default, its value


_Parts = list["Render | _Select"]


def as_message(pattern: ast.Pattern) -> str:
    """With {name} for each placeable. Empty for one that has variants."""
    return "" if _selects(pattern.elements) else _Words(pattern.elements).text


def variables(pattern: ast.Pattern) -> dict[str, bool]:
    """Each as {$name}, with whether it is shown, and does not only select."""
    names: dict[str, bool] = {}

    class Finder(Visitor):
        is_shown = True

        def visit_SelectExpression(self, node: ast.SelectExpression) -> None:
            self.is_shown = False
            self.visit(node.selector)
            self.is_shown = True
            self.visit(node.variants)

        def visit_VariableReference(self, node: ast.VariableReference) -> None:
            name = f"{{${node.id.name}}}"
            names[name] = self.is_shown or names.get(name, False)

    Finder().visit(pattern)
    return names


class Translation:
    """`depth` is the number of steps by which its further lines are indented."""

    def __init__(self, file: File, pattern: ast.Pattern, span: Span, key: str, depth: int) -> None:
        self._file, self._span, self._key, self._depth = file, span, key, depth
        self._messages: list[tuple[str, Render]] = []
        self._reshaped = False
        self._spreads = _sentences(pattern.elements) <= _MOST_SENTENCES
        self._parts = self._read(pattern.elements, None, 0)

    def render(self) -> str:
        file, (start, end) = self._file, self._span
        written = file.text[start:end]
        if not (self._reshaped or any(text != render() for text, render in self._messages)):
            return written
        text, margin = self._written(self._parts), "\n" + _STEP * self._depth
        lead = written[: len(written) - len(written.lstrip())]
        on_its_line = "\n" in lead or not file.text[file.line_start(start) : start].strip()
        if on_its_line:
            margin = "\n" + (LINE_END.split(lead)[-1] or file.margin(start) or margin[1:])
        opening = lead if on_its_line or "\n" not in text else margin
        return opening + re.sub(r"\n(?!\n)", margin, text)

    def _read(self, elements: _Elements, count: str | None, depth: int) -> _Parts:
        places = _selects(elements) if depth < _MOST_NESTED else []
        if not places:
            return [self._words(elements, count)]
        before, after = [*elements[: places[0]]], [*elements[places[0] + 1 :]]
        select = elements[places[0]].expression  # type: ignore[union-attr]
        assert isinstance(select, ast.SelectExpression)
        head, tail = (before, after) if self._spreads else ([], [])
        variants = [
            (name, default, self._read([*head, *value, *tail], number or count, depth + 1))
            for name, default, value, number in self._variants(select)
        ]
        own = _Select(serialize_expression(select.selector), variants)
        if self._spreads:
            return [own]
        return [self._words(before, None), own, *self._read(after, None, depth + 1)]

    def _variants(self, select: ast.SelectExpression) -> Iterator[tuple[str, bool, _Elements, str]]:
        own = {serialize_variant_key(each.key): each for each in select.variants}
        default = next(name for name, each in own.items() if each.default)
        named = {name: each for name, each in own.items() if not name[-1].isdigit()}
        if default not in plurals.CATEGORIES or not named.keys() <= {*plurals.CATEGORIES}:
            yield from ((name, v.default, v.value.elements, "") for name, v in own.items())
            return
        exact = {name: each for name, each in own.items() if name not in named}
        yield from ((name, False, each.value.elements, name) for name, each in exact.items())
        forms = {"other": own[default]} | ({"one": exact["1"]} if "1" in exact else {}) | named
        texts = {name: _Words(each.value.elements).text for name, each in forms.items()}
        ordinal, names = "ordinal" in serialize_expression(select.selector), []
        for name, numbers in plurals.categories(self._file.target, ordinal).items():
            served = [number for number in numbers if str(number) not in exact]
            if name == "other" or name in named or (served and len(own) > 1):
                text, count = plurals.form_for(texts, served or numbers, name)
                like = forms[next((n for n in texts if texts[n] == text), "other")]
                names.append(name)
                yield name, name == "other", like.value.elements, count
        self._reshaped |= {*names} != named.keys()

    def _words(self, elements: _Elements, count: str | None) -> Render:
        words = _Words(elements)
        render = self._file.message(words.text, self._span[0], self._key, count or None)
        self._messages.append((words.text, render))
        return lambda: words.written(render())

    def _written(self, parts: _Parts) -> str:
        return (
            "".join(self._select(p) if isinstance(p, _Select) else p() for p in parts) or '{ "" }'
        )

    def _select(self, select: _Select) -> str:
        lines = [f"{{ {select.selector} ->"]
        for name, default, value in select.variants:
            text = self._written(value).strip()
            lead = "\n" if "\n" in text else " "
            body = re.sub(r"\n(?!\n)", "\n" + 2 * _STEP, lead + text)
            lines.append(f"{'*' if default else ' ':>4}[{name}]{body}")
        return "\n".join([*lines, "}"])


class _Words:
    """Elements as a text in which each placeable has a name."""

    def __init__(self, elements: _Elements) -> None:
        self._placeables: dict[str, str] = {}
        own = (e.value if isinstance(e, ast.TextElement) else self._named(e) for e in elements)
        self.text = "".join(own)

    def _named(self, placeable: ast.Placeable) -> str:
        written = serialize_placeable(placeable)
        found = re.search(r"\$([\w-]++)", written) or re.search(r"([a-z][\w-]*+)", written)
        name = (found[1] if found else "sign").replace("-", "_")[:40]
        if self._placeables.setdefault(name, written) != written:
            self._placeables[name := f"{name}_{len(self._placeables)}"] = written
        return f"{{{name}}}"

    def written(self, text: str) -> str:
        def spelled(found: re.Match[str]) -> str:
            if found[1]:
                return self._placeables.get(found[1], f'{{ "{found[0]}" }}')
            return f'{found[0][:-1]}{{ "{found[0][-1]}" }}'

        return _SPECIAL.sub(spelled, text)


def _selects(elements: _Elements) -> list[int]:
    inner = (getattr(element, "expression", None) for element in elements)
    return [at for at, each in enumerate(inner) if isinstance(each, ast.SelectExpression)]


def _sentences(elements: _Elements) -> int:
    selects = (getattr(elements[at], "expression") for at in _selects(elements))  # noqa: B009
    return prod(sum(_sentences(v.value.elements) for v in each.variants) for each in selects)
