"""Java's `.properties`, and the quotes and choices of its MessageFormat."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import javaproperties

from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import Entry
from wordferry.text.documents.catalogues.lines import Lines, text_entry
from wordferry.text.documents.texts import Render
from wordferry.text.icu import Choices
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_KEY = re.compile(r"(?s)[ \t\f]*+((?:[^ \t\f\r\n:=\\]|\\.)*+)[ \t\f]*+[:=]?[ \t\f]*+")
_ARGUMENT = re.compile(r"(?<!\$)\{\d++\s*+[,}]")
_CHOICE = re.compile(r"\{(\d{1,2}),\s*+choice\s*+,((?:[^{}]|\{[^{}]*+\})++)\}")
_BRANCH = re.compile(r"(?s)(\s*+[-\d.∞]++\s*+[#<≤])(.*)")


class Properties(Lines):
    comment = re.compile(r"(?m)^[ \t]*+[#!][^\r\n]*+")

    def entries(self) -> Sequence[Entry]:
        entries, at = [], 0
        try:
            for each in javaproperties.parse(self.text):
                checkpoint()
                if isinstance(each, javaproperties.KeyValue):
                    entries.append(self._entry(each, at))
                at += len(each.source)
        except (javaproperties.InvalidUEscapeError, UnicodeError):
            raise self.file.broken(at, r"it has a bad \u escape") from None
        return entries

    def spelled(self, text: str) -> str:
        line = javaproperties.join_key_value("", text, ensure_ascii=self._escapes)
        return re.sub(r"\\([:=#!])|(\\.)", lambda found: found[1] or found[2], line[1:])

    def translate(self, entry: Entry, key: str) -> Render:
        """With an argument, it is read by MessageFormat, which wants each apostrophe twice."""
        text, file = entry.text, self.source.file
        doubles = ("''" in text or _ARGUMENT.search(text)) and "'" not in text.replace("''", "")
        plain = text.replace("''", "'") if doubles else text
        selects = _Selects(plain)
        # Java cannot nest choices, and their own signs cannot move into one.
        if selects.limits[1:] or (selects.limits and re.search("[|#<]", _CHOICE.sub("", plain))):
            own = file.add(Document(selects.text, Format.TEXT), entry.value[0], key)
            render: Render = lambda: own.result  # noqa: E731
        else:
            render = file.message(selects.text, entry.value[0], key)

        def written() -> str:
            if (new := render()) == selects.text:
                return text
            if selects.limits:  # whose branches are read twice
                return "".join(selects.as_choices(new.replace("''", "'").replace("'", "’")))
            return new.replace("'", "''") if doubles else new

        return written

    def as_read(self, text: str) -> str:
        return text.strip().replace("''", "'")

    def _entry(self, pair: javaproperties.KeyValue, at: int) -> Entry:
        key, end = _KEY.match(self.text, at), at + len(pair.source.rstrip("\r\n"))
        assert key
        (pair.key + pair.value).encode()
        entry = text_entry(pair.key, key.start(1), end, (min(key.end(), end), end), pair.value)
        entry.label = key.span(1)
        return entry

    @cached_property
    def _escapes(self) -> bool:
        """Every Java reads escapes, so only a file that is in UTF-8 already goes without."""
        return self.text.isascii() or not self.file.codec.startswith("utf")


class _Selects:
    """A message with each choice as ICU's select, whose branches get whole sentences."""

    def __init__(self, text: str) -> None:
        self.limits: list[list[str]] = []
        self.text = text if Choices(text) else _CHOICE.sub(self._select, text)

    def _select(self, choice: re.Match[str]) -> str:
        branches = [*filter(None, map(_BRANCH.fullmatch, choice[2].split("|")))]
        if len(branches) <= choice[2].count("|"):
            return choice[0]
        name = f"c{len(self.limits)}"
        self.limits.append([branch[1] for branch in branches])
        own = " ".join(f"{name}_{n} {{{branch[2]}}}" for n, branch in enumerate(branches))
        return f"{{{choice[1]}, select, {own}}}"

    def as_choices(self, text: str) -> Iterator[str]:
        done = 0
        for choice in Choices(text).outermost(0, len(text), 0):
            limits = self.limits[int(choice.branches[0].selector[1:].partition("_")[0])]
            forms = (text[b.start : b.end] for b in choice.branches)
            branches = "|".join(map(str.__add__, limits, forms))
            yield f"{text[done : text.index(',', choice.start)]},choice,{branches}}}"
            done = choice.end
        yield text[done:]
