"""Reads term pairs from a table or a termbase."""

import re
from contextlib import suppress

from wordferry.base.errors import InputError, quoted
from wordferry.text.encoding import decode
from wordferry.text.reading import describe, is_stream, joined_lines, read_lines
from wordferry.text.tables.columns import Columns
from wordferry.text.tables.sheet import Row, read_sheet
from wordferry.text.tables.tbx import Termbase

_HEADING = re.compile(r"(?i)terms?|source|keep|do not translate|dnt")
_PAIRED = re.compile(r"=|\||->|→|: | - ")  # as a pair would be, with another separator
_SPACE = re.compile(r"[ \t\r\n]+")
_XML = re.compile(r"<(?:\?xml|!DOCTYPE|martif|tbx)\b")


class GlossaryFile:
    def __init__(
        self, path: str, encoding: str | None, name: str = "", content: bytes | None = None
    ) -> None:
        """The `content` of a file that was sent stands in for what is at its path."""
        self._name = name or describe(path)
        if content is None:
            lines = _lines(path, encoding)
        else:
            lines = [*joined_lines(iter([decode(path, content, encoding or "").text]))]
        is_xml = _XML.match(next(filter(None, map(str.strip, lines)), ""))
        self._termbase = Termbase(lines, self._name) if is_xml else None
        rows, self._delimiter = read_sheet([] if is_xml else lines, self._name)
        self._rows = [Row(row.line, [_SPACE.sub(" ", cell) for cell in row.cells]) for row in rows]
        if not (self._rows or is_xml):
            raise InputError(f"{self._name} has no terms.")

    def terms(self, source: str, target: str) -> dict[str, str]:
        """The languages pick the columns and rows, if the file names any.

        A file of one column lists terms to leave as they are.
        """
        if self._termbase:
            return self._termbase.terms(source, target)
        if (
            all(len(row.filled) == 1 for row in self._rows)
            and len({r.filled[0] for r in self._rows}) == 1
        ):
            return self._untranslated()
        layout = Columns(self._rows, self._name, source, target).layout()
        if not layout.rows:
            raise InputError(f"{self._name} has a header, and no terms below it.")
        terms: dict[str, tuple[str, int]] = {}
        for row in layout.rows:
            where = f"Line {row.line:,} of {self._name}"
            term, translation = (row[column] for column in layout.columns)
            if not (term and translation):
                raise InputError(
                    f"{where} has {quoted(row[row.filled[0]])}, but not both a term and its "
                    "translation. Separate the two with a tab, a comma or a semicolon."
                )
            if row.filled[-1] >= layout.width and self._delimiter != "\t":
                raise InputError(
                    f"{where} has too many columns. Put a term that has {self._delimiter!r} in "
                    "quotes."
                )
            earlier, line = terms.setdefault(term, (translation, row.line))
            if earlier != translation:
                raise InputError(
                    f"{where} translates {quoted(term)} as {quoted(translation)}, and line "
                    f"{line:,} as {quoted(earlier)}. Keep one of them."
                )
        return {term: translation for term, (translation, _) in terms.items()}

    def _untranslated(self) -> dict[str, str]:
        terms = [row[row.filled[0]] for row in self._rows]
        terms = terms[1:] if len(terms) > 1 and _HEADING.fullmatch(terms[0]) else terms
        if paired := next((row for row in self._rows if _PAIRED.search(row[row.filled[0]])), None):
            raise InputError(
                f"Line {paired.line:,} of {self._name} has {quoted(paired[paired.filled[0]])}. "
                "Separate a term and its translation with a tab, a comma or a semicolon."
            )
        return dict(zip(terms, terms, strict=True))


def _lines(path: str, encoding: str | None) -> list[str]:
    """An encoding that was named for the text does not garble a glossary in UTF-8."""
    if encoding and not is_stream(path):
        with suppress(InputError):
            return list(read_lines(path))
    return list(read_lines(path, encoding))
