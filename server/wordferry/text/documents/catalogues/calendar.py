"""Finds the names of days and months in a catalogue, and takes their translations from CLDR.

"Sun", "Wed" and "May" are other words too, so the neighbours or the key must show a calendar.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from wordferry.text.calendars import Series, bare, calendar_names
from wordferry.text.documents.catalogues.entries import Entry, Kind

_LEAST_RUN = 3  # of names in their order; of single letters, it takes them all
_KEYS = {
    "days": re.compile(r"(?i)(?<!holi)(?<!to)day(?:s|\b|_|name)|week|calendar"),
    "months": re.compile(r"(?i)month|calendar"),
}


class Calendar:
    def __init__(self, root: Entry, source: str, target: str) -> None:
        self._own = {key: [*map(bare, names)] for key, names in calendar_names(source).items()}
        self._other = calendar_names(target)
        self._found: dict[Entry, tuple[Series, int]] = {}
        leaves = [leaf for leaf in root.leaves() if leaf.kind is Kind.TEXT]
        self._known = {name for names in self._own.values() for name in names}
        texts = [bare(leaf.text) if len(leaf.text) < 40 else "" for leaf in leaves]
        starts = [at for at, text in enumerate(texts) if text in self._known]
        runs = (run for series in self._own for run in self._runs(series, texts, starts))
        for series, at, index, length in sorted(runs, key=lambda run: run[-1]):  # the longest wins
            for step in range(length):
                self._found[leaves[at + step]] = series, index + step

    def translation(self, entry: Entry, key: str) -> str:
        """With the source's capital, and a stop only if that has one. Empty for any other entry."""
        series, index = self._found.get(entry) or self._by_key(entry.text, key)
        if series not in self._other:
            return ""
        names, text = self._other[series], entry.text.strip()
        name = names[index % len(names)]
        name = name if text.endswith(".") else name.removesuffix(".")
        if text.isupper():
            return name.upper()
        return name[0].title() + name[1:] if text[0].isupper() else name

    def _runs(
        self, series: Series, texts: Sequence[str], starts: Sequence[int]
    ) -> Iterator[tuple[Series, int, int, int]]:
        names = self._own[series]
        for at, (index, name) in product(starts, enumerate(names)):
            if texts[at] == name:
                pairs = zip(
                    texts[at : at + len(names)], names[index:] + names[:index], strict=False
                )
                length = [*(text == own for text, own in pairs), False].index(False)
                if length >= (len(names) if series[1] == "narrow" else _LEAST_RUN):
                    yield series, at, index, length

    def _by_key(self, text: str, key: str) -> tuple[Series, int]:
        if (name := bare(text[:40])) not in self._known:
            return ("", ""), 0
        short = re.search(r"(?i)abbr|short", key)
        for series in sorted(self._own, key=lambda each: (each[1] == "wide") == bool(short)):
            names = self._own[series]
            if series[1] != "narrow" and name in names and _KEYS[series[0]].search(key):
                return series, names.index(bare(text))
        return ("", ""), 0
