"""Finds the texts that a workbook's formulas and filters look for, which must not change."""

import html
import re
from collections.abc import Iterable

from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File

_FORMULA = re.compile(
    r"<(?:\w++:)?(f|formula[12]?|definedName|calculatedColumnFormula|totalsRowFormula)"
    r"(?:\s[^<>]*+)?>([^<]++)"
)
_NAMED = re.compile(
    r"""<(?:\w++:)?(?:filter|customFilter|cacheField)\s[^<>]*?\b(?:val|name)="([^"<]*+)\""""
)
_LITERAL = re.compile(r'((?:SEARCH|FIND)B?\(\s*+)?"((?:[^"]|"")*+)"')
_COLUMN = re.compile(r"\[@?((?:'.|[^\[\]']){1,255}+)\]")
_OPERATOR = re.compile(r"\A(?:<>|[<>]=?|=)")
_MOST_PATTERNS = 10_000  # each cell is searched for all of them


class Sought:
    """Excel compares texts without their case."""

    def __init__(self, file: File, documents: Iterable[str], sheets: Iterable[str]) -> None:
        self._whole: set[str] = set()
        self._parts: dict[str, None] = {}  # of what SEARCH, FIND and wildcards match
        self._sheets = {name.casefold() for name in sheets}
        for document in documents:
            self._whole.update(html.unescape(name).casefold() for name in _NAMED.findall(document))
            for kind, formula in {found.groups() for found in _FORMULA.finditer(document)}:
                checkpoint()
                self._read(kind, html.unescape(formula))
        parts = [part for part in self._parts if any(map(str.isalpha, part))]
        file.check_limit(
            len(parts), _MOST_PATTERNS, "texts that wildcards, SEARCH or FIND look for"
        )
        self._pattern = re.compile("|".join(map(re.escape, parts)) or "(?!)")

    def __contains__(self, text: str) -> bool:
        return (own := text.casefold()) in self._whole or bool(self._pattern.search(own))

    def _read(self, kind: str, formula: str) -> None:
        for function, written in _LITERAL.findall(formula):
            text = written.replace('""', '"').casefold()
            self._whole.update((text, _OPERATOR.sub("", text)))
            if kind == "formula1":  # the choices of a drop-down list
                self._whole.update(map(str.strip, text.split(",")))
            if function or "*" in text:
                self._parts[max(re.split(r"[*?]", _OPERATOR.sub("", text)), key=len)] = None
        columns = _COLUMN.findall(_LITERAL.sub("", formula))
        self._whole.update(re.sub(r"'(.)", r"\1", name).casefold() for name in columns)
        if "INDIRECT(" in formula:  # a cell may name the sheet
            self._whole |= self._sheets
            self._sheets = set()
