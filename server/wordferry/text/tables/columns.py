"""Finds the columns of a table that hold a language pair, or says why it cannot be sure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from wordferry.base.errors import InputError, NoTermsError, quoted
from wordferry.text.tables.language_names import LanguageNames, Tag, parse_tag
from wordferry.text.tables.sheet import Row

TITLE_ROWS = 8  # that may stand above a header
_SOURCE, _TARGET = "source", "target"
_ROLES = {
    word: role
    for role, words in {
        _SOURCE: "source src original from term terms word key quelle ausgangssprache begriff "
        "terme",
        _TARGET: "target tgt trg translation translations to value ziel zielsprache übersetzung "
        "cible traduction",
    }.items()
    for word in words.split()
}
_FILLERS = {"text", "term", "terms", "language", "lang", "word", "phrase"}  # as in "Target term"
_NUMBER = re.compile(r"#?\d[\d.,:/ -]*")
_IDENTIFIER = re.compile(r"(?i)[a-z]{0,8}[_.#-]?\d+|[\da-f-]{16,}")
_REMARK = re.compile(r"(?i)(?:n|v|noun|verb|adj\w*|adv\w*|name|phrase|true|false|yes|no)\.?")


@dataclass(frozen=True, slots=True)
class Layout:
    rows: Sequence[Row]  # those with terms of the pair
    columns: tuple[int, int]  # of a term and its translation
    width: int  # the columns that a row may have


@dataclass(frozen=True, slots=True)
class _Label:
    """A cell of a header, such as "Source term", "Term (de)" or "German (Austria)"."""

    role: str | None
    tag: Tag | None


class Columns:
    """`name` is the file's, and the languages are tags as the user gave them."""

    def __init__(
        self, rows: Sequence[Row], name: str, source: str, target: str, what: str = "terms"
    ) -> None:
        self._rows, self._name, self._what = rows, name, what
        self._asked = {_SOURCE: source, _TARGET: target}
        self._tags = {role: parse_tag(tag) or Tag(tag.lower()) for role, tag in self._asked.items()}

    def layout(self) -> Layout:
        for index, row in enumerate(self._rows[: TITLE_ROWS + 1]):
            if len(row.filled) >= 4 and len(self._code_columns(self._rows, {*row.filled})) == 2:
                break  # every row names its languages, and the first only looks like a header
            if columns := self._header(row):
                rows = self._rows[index + 1 :]
                # A column under a language has terms, even if they look like codes.
                spare = {c for c in row.filled if c not in columns and not self._names.find(row[c])}
                codes = self._code_columns(rows, spare)
                return Layout(self._of_the_pair(rows, codes, columns[0]), columns, len(row.cells))
            if len(row.filled) > 1:
                break
        return self._without_header()

    def has_header(self) -> bool:
        rows = (row for row in self._rows[: TITLE_ROWS + 1] if len(row.filled) > 1)
        return any(map(self._header, islice(rows, 1)))

    @cached_property
    def _names(self) -> LanguageNames:
        return LanguageNames(tag.language for tag in self._tags.values())

    def _header(self, row: Row) -> tuple[int, int] | None:
        """None for a pair of terms, as "English, Englisch" and "source, Quelle" are."""
        labels = {c: label for c in row.filled if (label := self._label(row[c]))}
        if len(set(labels.values())) < 2:
            return None
        last = self._column(row, labels, _TARGET)
        first = self._column(row, {c: label for c, label in labels.items() if c != last}, _SOURCE)
        if first is not None and last is not None:
            return first, last
        if len(row.filled) == 2 and first is None and last is None:
            codes = ((label.tag, len(row[c])) for c, label in labels.items())
            if all(tag and length == 2 for tag, length in codes):
                return None  # "it, es"
        missing = self._asked[_TARGET if last is None else _SOURCE]
        raise NoTermsError(
            f"The header on line {row.line:,} of {self._name} has no column for {missing}."
        )

    def _label(self, cell: str) -> _Label | None:
        if tag := self._names.find(cell) if cell.lower() not in _ROLES else None:
            return _Label(None, tag)
        words = [word for word in re.split(r"[\s_()\[\]:-]+", cell.lower()) if word]
        roles = [_ROLES[word] for word in words if word in _ROLES and word not in _FILLERS]
        rest = " ".join(word for word in words if word not in _ROLES and word not in _FILLERS)
        if rest:
            return _Label(next(iter(roles), None), tag) if (tag := self._names.find(rest)) else None
        role = next(iter(roles), None) or (_ROLES.get(words[0]) if words else None)
        return _Label(role, None) if role else None

    def _column(self, row: Row, labels: dict[int, _Label], role: str) -> int | None:
        """The column of the closest language, or else the first that has only the role."""
        wanted = self._tags[role]
        ranks = {c: wanted.distance(label.tag) for c, label in labels.items() if label.tag}
        fitting = {column: rank for column, rank in ranks.items() if rank is not None}
        best = [column for column, rank in fitting.items() if rank == min(fitting.values())]
        if len({labels[column].tag for column in best}) > 1:
            flag = "--from" if role == _SOURCE else "--to"
            raise InputError(
                f"The header on line {row.line:,} of {self._name} has {quoted(row[best[0]])} and "
                f"{quoted(row[best[1]])} for {self._asked[role]}. Name one with {flag}, as in "
                f"{flag} {labels[best[0]].tag}."
            )
        plain = [column for column, label in labels.items() if label == _Label(role, None)]
        return next(iter(best or plain), None)

    def _without_header(self) -> Layout:
        rows = self._rows
        used = sorted({column for row in rows for column in row.filled})
        full = [row for row in rows if len(row.filled) > 1] or rows
        if len(used) > 2:
            used = [c for c in used if not all(_NUMBER.fullmatch(row[c]) for row in full)] or used
        codes = self._code_columns(full, {*used}) if len(used) > 2 else []
        codes = codes if len(used) - len(codes) >= 2 else []
        first, *others = (column for column in used if column not in codes)
        if all((_IDENTIFIER if others[1:] else _NUMBER).fullmatch(row[first]) for row in full):
            raise self._unsure(f"column {first + 1} holds ids, such as {quoted(full[0][first])}")
        columns = (first, others[0] if others else max(used[-1], *full[0].filled) + 1)
        for column in others[1:]:
            if _may_be_terms([row[column] for row in full], [row[first] for row in full]):
                raise self._unsure(
                    f"columns {columns[1] + 1} and {column + 1} could both be translations, as in "
                    f"{quoted(full[0][columns[1]])} and {quoted(full[0][column])}"
                )
        width = max(columns[1] + 1, min(len(row.cells) for row in rows))
        return Layout(self._of_the_pair(rows, codes, first), columns, width)

    def _code_columns(self, rows: Sequence[Row], candidates: set[int]) -> list[int]:
        """Those that give each row's languages, as the last two of DeepL's files do."""
        found = []
        for column in sorted(candidates):
            cells = {row[column] for row in rows} - {""}
            if all(map(parse_tag, cells)) and not all(map(_REMARK.fullmatch, cells)):  # as "no" is
                found.append(column)
        # Short words look like codes, so one column alone counts only if it names the target.
        if len(found) == 1:
            marked = (row for row in rows if row[found[0]])
            return found * any(self._rank(row, found[0], _TARGET) is not None for row in marked)
        return found[-2:]

    def _of_the_pair(self, rows: Sequence[Row], codes: Sequence[int], term: int) -> Sequence[Row]:
        roles = list(zip(codes, (_SOURCE, _TARGET)[-len(codes) :], strict=False))
        own = [row for row in rows if all(self._rank(row, *role) is not None for role in roles)]
        if rows and not own:
            stated = "→".join(rows[0][column] for column in codes)
            raise NoTermsError(
                f"{self._name} has no {self._what} for {'→'.join(self._asked.values())}: line "
                f"{rows[0].line:,} is marked {quoted(stated)}."
            )
        if codes:  # of de-AT and de-DE, the closer
            ranks = [self._rank(row, codes[-1], _TARGET) or 0 for row in own]
            best: dict[str, int] = {}
            for row, rank in zip(own, ranks, strict=True):
                best[row[term]] = min(rank, best.get(row[term], rank))
            own = [row for row, rank in zip(own, ranks, strict=True) if rank == best[row[term]]]
        return own

    def _rank(self, row: Row, column: int, role: str) -> int | None:
        return self._tags[role].distance(parse_tag(row[column]) or self._tags[role])

    def _unsure(self, problem: str) -> InputError:
        return InputError(
            f"{self._name} has no header, and {problem}. Add a first line that names the columns, "
            f"with {' and '.join(self._asked.values())} above the {self._what} and their "
            "translations."
        )


def _may_be_terms(cells: Sequence[str], terms: Sequence[str]) -> bool:
    """Notes are missing in places, repeat, or run longer than the terms."""
    if not all(cells) or all(map(_REMARK.fullmatch, cells)) or 2 * len(set(cells)) <= len(cells):
        return False
    return sum(len(cell.split()) for cell in cells) <= 2 * sum(len(t.split()) for t in terms)
