"""What the catalogues share that have one entry after another, each on lines of its own."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from wordferry.text.documents.catalogues.entries import Catalogue, Draft, Entry, Kind, hide_repeats
from wordferry.text.documents.file import LINE_END, Edit
from wordferry.text.documents.texts import Render


class Lines(Catalogue):
    @abstractmethod
    def entries(self) -> Sequence[Entry]: ...

    @abstractmethod
    def spelled(self, text: str) -> str:
        """A value, with this file's escapes."""

    def read(self) -> Entry:
        hide_repeats(entries := self.entries())
        opening = self._above(entries[0]) if entries else -1
        return Entry(Kind.GROUP, "", 0, len(self.text), children=entries, opening=opening)

    def _above(self, entry: Entry) -> int:
        """The end of the text before its comments. The file's first comments stay first."""
        comments = [found.span() for found in self.comment.finditer(self.text, 0, entry.start)]
        start = entry.start
        for first, end in reversed(comments):
            if len(LINE_END.findall(self.text, end, start)) > 1:
                return end
            start = first
        return comments[-1][1] if comments else -1

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        if entry.value[0] == entry.value[1]:  # so it may lack its sign too
            yield entry.start, entry.end, lambda: self.written(draft, entry, "")
        else:
            yield *entry.value, lambda: self._value(draft)

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry, text = draft.entry, self.source.text
        head, tail = text[entry.start : entry.value[0]], text[entry.value[1] : entry.end]
        return self._own_lines(head) + self._value(draft) + self._own_lines(tail)

    def space_inside(self, parent: Entry, like: Entry, after: Entry | None) -> str:
        return self.file.newline

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        end = len(self.text.rstrip())
        yield end, len(self.text), lambda: children()[0 if end else len(space) :] + space

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return entry.name

    def _value(self, draft: Draft) -> str:
        entry, text = draft.entry, draft.render()
        same = text == entry.text and (self.source is self or text.isascii())
        return self._own_lines(
            self.source.text[slice(*entry.value)] if same else self.spelled(text)
        )

    def _own_lines(self, text: str) -> str:
        return LINE_END.sub(self.file.newline, text)


def text_entry(name: str, start: int, end: int, value: tuple[int, int], text: str) -> Entry:
    """An empty one is a setting, as in other catalogues."""
    return Entry(Kind.TEXT if text.strip() else Kind.SETTING, name, start, end, value, text, text)
