"""A PO file's header: its language, its character set and its plural forms."""

import gettext
import re
from collections.abc import Iterator, Mapping

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from wordferry.base.languages import normalize
from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.po_reading import Message, written_field
from wordferry.text.documents.file import Edit, File

_RULE = re.compile(r"nplurals\s*+=\s*+([1-9])\s*+;\s*+plural\s*+=\s*+([^;]++)")
_SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}


class Header:
    def __init__(self, file: File, message: Message | None) -> None:
        self._file, self._message = file, message
        self._numbers: dict[str, list[list[int]]] = {}
        lines = (line.partition(":") for line in (message["msgstr"] if message else "").split("\n"))
        self.fields = {name: value.strip() for name, _, value in lines if name}

    @property
    def language(self) -> str:
        """As in sr_RS@latin. Empty if what it has is no code."""
        code, _, variant = self.fields.get("Language", "").partition("@")
        if not re.fullmatch(r"[a-z]{2,3}(?:[_-]\w{1,8}){0,3}", code) or not normalize(code):
            return ""
        return code[:2] + _SCRIPTS[variant] if variant in _SCRIPTS else code

    @property
    def has_rule(self) -> bool:
        return bool(_RULE.search(self.fields.get("Plural-Forms", "")))

    def numbers(self, forms: str) -> list[list[int]]:
        """Those of each msgstr, by a value of Plural-Forms."""
        rule = _RULE.search(forms)
        assert rule
        if forms in self._numbers:
            return self._numbers[forms]
        try:
            chosen = list(map(gettext.c2py(rule[2]), plurals.NUMBERS))
        except (ValueError, ArithmeticError) as error:
            at = self._file.text.find("Plural-Forms")
            raise self._file.broken(at, f"its Plural-Forms is wrong: {error}") from None
        found = [[n for n, form in enumerate(chosen) if form == i] for i in range(int(rule[1]))]
        return self._numbers.setdefault(forms, found)

    def setting(self, fields: Mapping[str, str]) -> Iterator[Edit]:
        """Changes those fields where they stand, and adds the missing ones."""
        file, message = self._file, self._message
        fields = {name: value for name, value in fields.items() if self.fields.get(name) != value}
        if not message:
            lines = "".join(f"{name}: {value}\n" for name, value in fields.items())
            header = ['msgid ""', written_field("msgstr", lines, file.newline), "", ""]
            yield 0, 0, file.newline.join(header) * bool(fields)
            return
        (start, end), unended = message.span(message.answers), message["msgstr"][-1:] not in "\n"
        for name, value in fields.items():
            line = polib.escape(f"{name}: {value}")
            own = re.compile(rf'(?:(?<=")|(?<=\\n)){name}:(?:[^"\\]++|\\[^n]|"\s*+")*+')
            if found := own.search(file.text, start, end):
                yield *found.span(), line
            else:
                ending, unended = "\\n" * unended, False
                yield end, end, f'{file.newline}"{ending}{line}\\n"'


def usual_forms(target: str) -> str:
    try:
        return str(get_plural(target.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        return "nplurals=2; plural=(n != 1);"
