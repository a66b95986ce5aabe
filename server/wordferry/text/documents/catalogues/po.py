"""gettext's PO and POT. Each empty msgstr is filled and marked fuzzy, for a person to check."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.entries import Catalogue, Draft, Entry, Kind, hide_repeats
from wordferry.text.documents.catalogues.po_header import Header, usual_forms
from wordferry.text.documents.catalogues.po_reading import (
    OBSOLETE,
    Message,
    read_messages,
    written_field,
)
from wordferry.text.documents.catalogues.record import digest
from wordferry.text.documents.file import Edit, File, edited
from wordferry.text.documents.rst import inline as rst_inline
from wordferry.text.documents.texts import Render
from wordferry.text.pairs import Pair

_ESCAPED = r"([0-7]{1,3}|x[0-9a-fA-F]++|[a?'])"
_NUMBERED_ESCAPE, _DOUBLED = re.compile(rf"\\(?:\\|{_ESCAPED})"), re.compile(rf"\\\\{_ESCAPED}?")
_CREDITS = ("translator-credits", "translator_credits")
_RST_PLACE = re.compile(r"\.rst\b|docstring of ")
_RST_ROLE = re.compile(r"(?<![\w:]):[a-z:]{2,20}+`[^`]|>`_")
_LONGEST_ADDRESS = 80
_FORMS = "\0"  # parts the forms of a plural, in an entry's text and in its translation


class Po(Catalogue):
    """gettext knows an entry by its context and its source, so a changed one is a new one."""

    bilingual = True
    comment = re.compile(r"#[^\r\n]*+")

    def read(self) -> Entry:
        entries = [self._entry(message) for message in read_messages(self.file)]
        header = next((e for e in entries if not e.name and not e.node.obsolete), None)
        self._header = Header(self.file, header.node if header else None)
        self.language = self._header.language
        hide_repeats(sorted(entries, key=lambda entry: not entry.node.obsolete))
        root = Entry(Kind.GROUP, "", 0, len(self.text), children=entries, opening=0)
        if header and header is entries[0]:
            root.children, root.opening = entries[1:], header.end
        if self.source is self and self.language and not self.file.is_target(self.language):
            self._ignore_copies(root)
        return root

    def translate(self, entry: Entry, key: str) -> Render:
        file: File = self.source.file
        at = entry.value[0]
        singular, is_plural, plural = entry.text.partition(_FORMS)
        if not is_plural and self.source.is_rst(entry):
            return rst_inline.message(file, singular, at, key)
        if not is_plural:
            return super().translate(entry, key)
        forms = (plurals.form_for({"one": singular, "other": plural}, n) for n in self._numbers)
        renders = [file.message(text, at, key, count) for text, count in forms]
        return lambda: _FORMS.join(render() for render in renders)

    def pairs(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        message = translated.node
        if not (message.fuzzy or message.obsolete) and entry.text == translated.text:
            numbers = self._header.numbers(self._forms) if _FORMS in entry.text else []
            yield from message_pairs(message, self.file.target, numbers)

    def compared(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        is_format = "-format" in (flags["comment"] if (flags := entry.node.flags) else "")
        if is_format or not self.source.is_rst(entry):
            yield from self.pairs(entry, translated, key)

    def is_rst(self, entry: Entry) -> bool:
        """Sphinx names each entry's file, unless it is told not to."""
        places = [c["comment"] for c in entry.node.comments if c["comment"].startswith("#:")]
        return any(map(_RST_PLACE.search, places)) or (self._has_roles and ".md" not in str(places))

    @cached_property
    def _has_roles(self) -> bool:
        return any(_RST_ROLE.search(leaf.text) for leaf in self.root.leaves())

    def copied(self, entry: Entry) -> str:
        singular, is_plural, plural = entry.text.partition(_FORMS)
        if not is_plural:
            return singular
        return _FORMS.join(singular if 1 in numbers else plural for numbers in self._numbers)

    def shown(self, text: str) -> str:
        return "\n".join(dict.fromkeys(text.split(_FORMS)))

    def address(self, entry: Entry, key: str) -> str:
        """Its msgid. A long one is cut, and keeps a digest."""
        name = entry.name.replace("\x04", "|")
        is_short = len(name) <= _LONGEST_ADDRESS and name.isprintable()
        return name if is_short else f"{' '.join(name[:40].split())}...{digest(name)[:8]}"

    def is_flagged(self, entry: Entry) -> bool:
        return bool(entry.node.fuzzy)

    def approve(self, entry: Entry) -> Iterator[Edit]:
        for comment in entry.node.comments if entry.node.fuzzy else ():
            (start, end), written = comment.span("comment"), comment["comment"]
            flags = [flag for flag in map(str.strip, written[2:].split(",")) if flag != "fuzzy"]
            if written.startswith("#,") and flags:
                yield start, end, "#, " + ", ".join(flags)
            elif written.startswith(("#,", "#|")):
                yield start, self.file.line_starts[self.file.line(start)], ""

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        if entry.node.obsolete or entry.text != draft.entry.text:
            own = (c["comment"] + self.file.newline for c in entry.node.comments if _is_remark(c))
            remarks = "".join(own)
            yield entry.start, entry.end, lambda: remarks + self.written(draft, entry, "")
        else:
            yield from self._answer(entry.node, draft)

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry = draft.entry
        edits = self._answer(entry.node, draft) if entry.kind is Kind.TEXT else ()
        copy = edited(self.source.text, edits, entry.start, entry.end)
        return re.sub(r"\r\n?|\n", self.file.newline, copy)

    def finish(self, changed: bool) -> Iterator[Edit]:
        header, fields = self._header, {}
        if not (changed or self.source is self):
            return iter(())
        if not self.file.is_target(self.language):
            fields["Language"] = self.file.target.replace("-", "_")
        if "Plural-Forms" in header.fields or "_numbers" in vars(self):
            fields["Plural-Forms"] = self._forms
        kind = header.fields.get("Content-Type", "")
        if "CHARSET" in kind or (changed and "charset=" not in kind):
            fields["Content-Type"] = "text/plain; charset=UTF-8"
        return header.setting(fields)

    def keep(self, entry: Entry) -> Iterator[Edit]:
        """An obsolete one comes back."""
        if entry.node.obsolete:
            written = re.sub(r"(?m)^#~(?=\|)", "#", self.text[entry.start : entry.end])
            yield entry.start, entry.end, re.sub(OBSOLETE.pattern + " ?", "", written)

    def abandon(self, entry: Entry) -> Iterator[Edit]:
        """It becomes obsolete, as with msgmerge."""
        if entry.kind is Kind.TEXT and entry.translation and not entry.node.obsolete:
            written = re.sub(r"(?m)^#(?=\|)", "#~", self.text[entry.start : entry.end])
            yield entry.start, entry.end, re.sub(r'(?m)^(?=[ \t]*+(?:msg|"))', "#~ ", written)

    def has_gap(self, entry: Entry) -> bool:
        return not all(entry.translation.split(_FORMS))

    def remarks(self, entry: Entry) -> str:
        return " ".join(c["comment"] for c in entry.node.comments if _is_remark(c))

    def space_before(self, entry: Entry) -> str:
        before = self.text[max(0, entry.start - 200) : entry.start]
        return before[len(before.rstrip()) :]

    def space_inside(self, parent: Entry, like: Entry, after: Entry | None) -> str:
        return 2 * self.file.newline

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        end = parent.opening or len(self.text.rstrip())
        yield end, end, children

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        own = (comment["comment"] for comment in entry.node.comments)
        return [comment for comment in own if comment[1:2] not in (":", ",", "|", "~")]

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return str(entry.node["msgctxt"])

    def _entry(self, message: Message) -> Entry:
        (first, end), msgid = message.span([*message.fields]), message["msgid"]
        first = self.file.line_start(first) if message.obsolete else first
        start = min([first, *(comment.start("comment") for comment in message.comments[:1])])
        name = f"{message['msgctxt']}\x04{msgid}" if "msgctxt" in message.fields else msgid
        entry = Entry(Kind.TEXT, name, start, end, message.span(["msgid"]), msgid, node=message)
        if "msgid_plural" in message.fields:
            entry.text += _FORMS + message["msgid_plural"]
        if any(answers := [message[name] for name in message.answers]):
            entry.translation = _FORMS.join(answers)
            entry.approved = message.obsolete or not message.fuzzy
        if not msgid or (message.obsolete and self.source is self):
            entry.kind = Kind.OTHER
        elif msgid in _CREDITS or not msgid.strip():
            entry.kind, entry.text = Kind.SETTING, self.text[start:end]
            entry.translation = entry.text
        return entry

    def _ignore_copies(self, root: Entry) -> None:
        """A source may be the file of its own language, in which a msgstr repeats its msgid."""
        for leaf in (leaf for leaf in root.leaves() if leaf.kind is Kind.TEXT):
            if leaf.translation not in ("", leaf.text):
                problem = f"it holds translations into {self.language}"
                raise self.file.broken(0, f"{problem}. For {self.file.target}, give the template")
            leaf.translation, leaf.approved = "", False

    @cached_property
    def _forms(self) -> str:
        """The file's own rule stands if it is the target's, or its plurals were written by it."""
        written = any(_FORMS in leaf.translation for leaf in self.root.leaves())
        own = self._header.has_rule and (written or self.file.is_target(self.language))
        return self._header.fields["Plural-Forms"] if own else usual_forms(self.file.target)

    @cached_property
    def _numbers(self) -> list[list[int]]:
        return self._header.numbers(self._forms)

    def _answer(self, message: Message, draft: Draft) -> Iterator[Edit]:
        newline = self.file.newline

        def answers() -> str:
            forms, plural = draft.render().split(_FORMS), _FORMS in draft.entry.text
            text = newline.join(
                written_field("msgstr" + f"[{index}]" * plural, form, newline)
                for index, form in enumerate(forms)
            )
            # polib leaves such escapes as they are written, and then doubles their backslash.
            own = {*_NUMBERED_ESCAPE.findall(message.fields["msgid"]["value"])} - {""}
            return _DOUBLED.sub(lambda found: found[0][found[1] in own :], text)

        yield *message.span(message.answers), answers
        if message.fuzzy:
            return
        if flags := message.flags:
            at, mark = flags.start("comment") + len("#,"), " fuzzy,"
        else:
            later = [c.start("comment") for c in message.comments if c["comment"].startswith("#|")]
            at, mark = min([*later, message.span([*message.fields])[0]]), "#, fuzzy" + newline
        yield at, at, lambda: mark * (not draft.approved)


def message_pairs(message: Message, language: str, numbers: list[list[int]]) -> Iterator[Pair]:
    """Each answer that is no copy of its source. `numbers` are those of each plural form."""
    context, singular = message["msgctxt"], message["msgid"].strip()
    pairs = [Pair(singular, message["msgstr"].strip(), context)]
    if "msgid_plural" in message.fields:
        counts = zip(message.answers, map(plurals.sample, numbers), strict=False)
        pairs = [
            Pair(
                singular if count == "1" else message["msgid_plural"].strip(),
                message[answer].strip(),
                f"{context}_{plurals.form_of(language, int(count))}".removeprefix("_"),
            )
            for answer, count in counts
            if count
        ]
    return (pair for pair in pairs if pair.source != pair.target and singular not in _CREDITS)


def _is_remark(comment: re.Match[str]) -> bool:
    """Whether a translator wrote it."""
    return comment["comment"][1:2] not in (".", ":", ",", "|", "~")
