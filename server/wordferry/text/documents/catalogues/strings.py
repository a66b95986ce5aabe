"""Apple's `.strings`: a key, a value and a semicolon, with the comments of C."""

import re
from collections.abc import Sequence

import openstep_plist

from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import Draft, Entry
from wordferry.text.documents.catalogues.lines import Lines, text_entry

_COMMENT = r"//[^\r\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/"
_GAP = rf"(?:\s++|{_COMMENT})*+"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$/:.-]++"""
_ENTRY = re.compile(rf"({_STRING}){_GAP}(?:={_GAP}({_STRING}){_GAP})?;", re.DOTALL)
_BETWEEN = re.compile(rf"(?:[\s;]++|{_COMMENT})*+")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


class Strings(Lines):
    comment = re.compile(_COMMENT)

    def entries(self) -> Sequence[Entry]:
        entries, at = [], 0
        while (at := gap.end() if (gap := _BETWEEN.match(self.text, at)) else at) < len(self.text):
            checkpoint()
            if not (found := _ENTRY.match(self.text, at)):
                raise self.file.broken(at, 'an entry should be here, as in "key" = "Text";')
            name = self._string(found[1], at)
            if found[2]:
                entry = text_entry(name, *found.span(), found.span(2), self._string(found[2], at))
            else:  # its key is its text
                entry = text_entry(name, *found.span(), (found.end() - 1,) * 2, name)
            entry.label, at = found.span(1), found.end()
            entries.append(entry)
        return entries

    def spelled(self, text: str) -> str:
        return f'"{text.translate(_ESCAPES)}"'

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry = draft.entry
        if entry.value[0] < entry.value[1]:
            return super().written(draft, parent, space)
        same, own = draft.render() == entry.text, self.source.text[entry.start : entry.end - 1]
        return f"{own};" if same else f"{own} = {self.spelled(draft.render())};"

    def _string(self, written: str, at: int) -> str:
        if "\\" not in written:
            return written[1:-1] if written[0] in "\"'" else written
        try:
            text: str = openstep_plist.loads(written)
            return text.encode().decode()
        except (openstep_plist.ParseError, UnicodeError) as error:
            raise self.file.broken(at, f"it has a bad escape: {error}") from None
