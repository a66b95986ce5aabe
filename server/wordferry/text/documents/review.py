"""Lists a file's new and doubtful entries for a reviewer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from wordferry.base.results import EntryState, FileEntry, FileWarning, WarningCode
from wordferry.text.documents.texts import Render, Text
from wordferry.text.protected import blanked, find_protected

Problem = tuple[WarningCode, str]

STALE: Problem = (
    WarningCode.STALE_TRANSLATION,
    "The source has changed. A person wrote its translation, so that is kept.",
)
REPEATED: Problem = (WarningCode.SOURCE_REPEATED, "Its translation only repeats the source.")

_WORD = re.compile(r"(?<![^\s(\"“])[^\W\d_]{2,}+(?![^\s,.;:!?)\"”'’])")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{8}")


@dataclass(slots=True)
class Listed:
    """An entry or a paragraph that is new or doubtful."""

    line: int
    key: str
    source: str
    target: Render
    state: EntryState = EntryState.KEPT
    ours: bool = False
    problems: Sequence[Problem] = ()
    texts: Sequence[Text] = ()

    @classmethod
    def of(cls, text: Text, line: int) -> "Listed":
        source, target = text.shown(text.document.text), partial(text.shown, text.result)
        return cls(line, text.key, source, target, EntryState.ADDED, True, (), [text])

    def entry(self) -> FileEntry:
        problems = [*self.problems, *(each for text in self.texts for each in text.problems)]
        scores = [text.quality for text in self.texts if text.quality is not None]
        where, sides = (self.line, self.key), (self.source, self.target())
        warnings = [FileWarning(*each, *where) for each in dict.fromkeys(problems)]
        return FileEntry(*where, *sides, self.state, self.ours, min(scores, default=None), warnings)


def unlisted(entries: Sequence[FileEntry], warnings: Sequence[FileWarning]) -> Iterator[FileEntry]:
    """An entry for each warning that belongs to none."""
    told = {warning.message for entry in entries for warning in entry.warnings}
    for each in (warning for warning in warnings if warning.message not in told):
        yield FileEntry(each.line, each.key, "", "", EntryState.KEPT, True, None, [each])


def is_sentence(text: str) -> bool:
    """A name or a label may well be the same in two languages."""
    text = text[:2000].rstrip()
    prose = blanked(text, 0, len(text), find_protected(text, 0, len(text)), "\ufffc")
    words = _WORD.findall(prose)
    common = sum(not word[0].isupper() for word in words)
    is_long = len(words) >= 3 and 2 * common >= len(words)
    return is_long or bool(_UNSPACED.search(prose) or (common and words[1:] and text[-1] in ".!?"))
