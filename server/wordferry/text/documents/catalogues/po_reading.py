"""Reads gettext's PO into messages that know where their fields are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polib

from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File

_STRING = r'"(?:[^"\\\r\n]++|\\.)*+"'
_ITEM = re.compile(
    r"[\s\ufeff]*+(?:(?P<comment>#[^\r\n]*+)"
    rf"|(?P<name>msg[a-z_]++(?:\[\d{{1,3}}\])?)(?P<value>(?:\s*+{_STRING})++))"
)
_ORDER = re.compile(
    r"(?:msgctxt )?msgid (?:msgstr |(?:msgid_plural )?(?:msgstr\[\d++\] )++|msgid_plural msgstr )"
)
OBSOLETE = re.compile(r'(?m)^#~(?=[ \t]*+(?:msg[a-z_\[\]\d]++[ \t]*+)?")')


@dataclass(slots=True, eq=False)
class Message:
    comments: list[re.Match[str]] = field(default_factory=list)
    fields: dict[str, re.Match[str]] = field(default_factory=dict)
    obsolete: bool = False

    def __getitem__(self, name: str) -> str:
        written = self.fields[name]["value"] if name in self.fields else ""
        return polib.unescape("".join(part[1:-1] for part in re.findall(_STRING, written)))

    @property
    def answers(self) -> list[str]:
        return [name for name in self.fields if name.startswith("msgstr")]

    @property
    def flags(self) -> re.Match[str] | None:
        return next((c for c in self.comments if c["comment"].startswith("#,")), None)

    @property
    def fuzzy(self) -> bool:
        return any(c["comment"].startswith("#,") and "fuzzy" in c["comment"] for c in self.comments)

    def span(self, names: Sequence[str]) -> Span:
        return self.fields[names[0]].start("name"), self.fields[names[-1]].end()


def read_messages(file: File) -> Iterator[Message]:
    """An obsolete one is read like any other, with spaces in place of each #~."""
    text, message, at = OBSOLETE.sub("  ", file.text), Message(), 0
    while item := _ITEM.match(text, at):
        checkpoint()
        at, name = item.end(), item["name"] or ""
        if not name.startswith("msgstr") and _is_answered(message):
            yield _checked(file, message)
            message = Message()
        if name in message.fields:
            raise file.broken(item.start("name"), f"the entry before this {name} has no msgstr")
        if name:
            message.fields[name] = item
            message.obsolete = file.text.startswith("#~", file.line_start(item.start("name")))
        else:
            message.comments.append(item)
    if rest := text[at:].strip():
        raise file.broken(text.index(rest[0], at), "a string is not closed, or this is no entry")
    if message.fields:
        yield _checked(file, message)


def _checked(file: File, message: Message) -> Message:
    if not _ORDER.fullmatch("".join(f"{name} " for name in message.fields)):
        names = ", ".join([*message.fields][:8])
        problem = f"this entry needs a msgid and then its msgstr, and has {names}"
        raise file.broken(message.span([*message.fields])[0], problem[:200])
    return message


def written_field(name: str, value: str, newline: str) -> str:
    lines = re.findall(r"[^\n]++\n?|\n", value)
    return f"{name} " + newline.join(
        f'"{polib.escape(line)}"' for line in [""] * (len(lines) != 1) + lines
    )


def _is_answered(message: Message) -> bool:
    return next(reversed(message.fields), "").startswith("msgstr")
