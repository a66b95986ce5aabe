"""gettext's PO and POT. Each empty msgstr is filled and marked fuzzy, for a person to check."""

import gettext
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from wordferry.text.documents import plurals
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.texts import Render

_STRING = r'"(?:[^"\\\r\n]|\\.)*+"'
_ITEM = re.compile(
    rf"\s*+(?:(?P<comment>#[^\r\n]*+)|(?P<name>msg[a-z_]++(?:\[\d+\])?)(?P<value>(?:\s*+{_STRING})++))"
)
_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")
_NUMBERED_ESCAPE = re.compile(r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]+|[a?'])")
_OBSOLETE = re.compile(r"(?m)(?:^#~[^\r\n]*+(?:\r?\n(?=#~))?)++")
_TEMPLATE_FIELDS = ("Project-Id-Version", "Report-Msgid-Bugs-To", "POT-Creation-Date")
_CREDITS = ("translator-credits", "translator_credits")


@dataclass(slots=True)
class _Entry:
    comments: list[re.Match[str]] = field(default_factory=list)
    fields: dict[str, re.Match[str]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        written = self.fields[name]["value"] if name in self.fields else ""
        return polib.unescape("".join(part[1:-1] for part in re.findall(_STRING, written)))

    @property
    def key(self) -> tuple[str, ...]:
        return self["msgctxt"], self["msgid"], self["msgid_plural"]

    @property
    def answers(self) -> list[str]:
        return [name for name in self.fields if name.startswith("msgstr")]

    @property
    def translated(self) -> bool:
        return any(self[name] for name in self.answers)

    @property
    def fuzzy(self) -> bool:
        return any(c["comment"].startswith("#,") and "fuzzy" in c["comment"] for c in self.comments)

    def span(self, names: Sequence[str]) -> tuple[int, int]:
        return self.fields[names[0]].start("name"), self.fields[names[-1]].end()


def read(file: File) -> Write:
    entries, earlier = _entries(file), _entries(file.previous) if file.previous else []
    header, old_header = (_header(each) for each in (entries, earlier))
    stated = old_header | {name: header[name] for name in _TEMPLATE_FIELDS if name in header}
    work = [entry for entry in entries if entry["msgid"]]
    language, filled = header.get("Language", ""), [e for e in work if e.translated]
    if (
        re.fullmatch(r"[a-z]{2,3}([_@-]\w+)*", language)
        and filled
        and not file.is_target(language.partition("@")[0])
    ):
        raise file.broken(
            0, f"it holds translations into {language}. For {file.target}, give the template"
        )
    fields = header | stated
    own = file.is_target(fields.get("Language", "")) or any(e["msgid_plural"] for e in filled)
    if not file.is_target(fields.get("Language", "")):
        fields["Language"] = file.target.replace("-", "_")
    if not (own and _RULE.search(fields.get("Plural-Forms", ""))) and (
        "Plural-Forms" in fields or any(e["msgid_plural"] for e in work)
    ):
        fields["Plural-Forms"] = _plural_forms(file.target)
    numbers = _numbers(file, fields.get("Plural-Forms", ""))
    if len(filled) < len(work) or "CHARSET" in fields.get("Content-Type", ""):
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    if fields != header:
        _write_header(file, entries, fields)
    known = {entry.key: entry for entry in earlier if entry["msgid"] and entry.translated}
    for entry in work:
        old = known.pop(entry.key, None)
        if old and not (old.fuzzy and entry.translated and not entry.fuzzy):
            _carry(file, entry, old)
        elif entry.translated:
            file.recalled.append(entry["msgid"])
        elif entry["msgid"] not in _CREDITS:
            _fill(file, entry, numbers)
    _keep_obsolete(file, work, [entry for entry in known.values() if not entry.fuzzy])
    return file.write


def _entries(file: File) -> list[_Entry]:
    """polib judges the syntax. It keeps no offsets, so the entries are found here."""
    try:
        polib.pofile("\n" + file.text.replace("\r\n", "\n").replace("\r", "\n"))  # never a path
    except (OSError, ValueError) as error:
        line = int(found[1]) - 1 if (found := re.search(r"line (\d+)", str(error))) else 1
        cause = str(error).partition("): ")[2] or "this is not what gettext expects here"
        raise file.broken(file.line_starts[min(line, len(file.line_starts)) - 1], cause) from None
    entries, at = [_Entry()], 0
    while item := _ITEM.match(file.text, at):
        at, name = item.end(), item["name"] or ""
        if entries[-1].answers and not name.startswith("msgstr"):
            entries.append(_Entry())
        if name in entries[-1].fields:
            raise file.broken(item.start("name"), f"the entry before this {name} has no msgstr")
        if name:
            entries[-1].fields[name] = item
        elif item["comment"].startswith("#~"):
            entries[-1].comments.clear()  # they were the obsolete entry's
        else:
            entries[-1].comments.append(item)
    if (rest := file.text[at:]).strip() or (entries[-1].fields and not entries[-1].answers):
        raise file.broken(
            len(file.text) - len(rest.lstrip()), "a string is not closed, or a msgstr is missing"
        )
    return [entry for entry in entries if entry.fields]


def _header(entries: Sequence[_Entry]) -> dict[str, str]:
    lines = next((e["msgstr"] for e in entries if not any(e.key)), "").splitlines()
    return {
        name: value.strip() for name, _, value in (line.partition(":") for line in lines) if name
    }


def _plural_forms(target: str) -> str:
    try:
        return str(get_plural(target.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        return "nplurals=2; plural=(n != 1);"


def _numbers(file: File, forms: str) -> list[list[int]]:
    """Those of each msgstr."""
    if not (rule := _RULE.search(forms)):
        return []
    try:
        chosen = list(map(gettext.c2py(rule[2]), plurals.NUMBERS))
    except (ValueError, ArithmeticError) as error:
        raise file.broken(
            file.text.find("Plural-Forms"), f"its Plural-Forms is wrong: {error}"
        ) from None
    return [[n for n, form in enumerate(chosen) if form == index] for index in range(int(rule[1]))]


def _fill(file: File, entry: _Entry, numbers: Sequence[Sequence[int]]) -> None:
    start, key = entry.fields["msgid"].start("name"), entry["msgctxt"]
    renders = {}
    if entry["msgid_plural"]:
        forms = {"one": entry["msgid"], "other": entry["msgid_plural"]}
        for index, own in enumerate(numbers):
            form, count = plurals.form_for(forms, own)
            renders[f"msgstr[{index}]"] = file.message(form, start, key, count)
    else:
        renders["msgstr"] = file.message(entry["msgid"], start, key)
    file.replace(*entry.span(entry.answers), partial(_answers, file, entry, renders))
    if not entry.fuzzy:
        _mark_fuzzy(file, entry)


def _answers(file: File, entry: _Entry, renders: dict[str, Render]) -> str:
    text = file.newline.join(
        _field(name, render(), file.newline) for name, render in renders.items()
    )
    for escape in {*_NUMBERED_ESCAPE.findall(re.sub(r"\\\\", "", entry.fields["msgid"]["value"]))}:
        text = text.replace("\\" + escape, escape)  # polib leaves these as they are written
    return text


def _field(name: str, value: str, newline: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", value)
    return f"{name} " + newline.join(
        f'"{polib.escape(line)}"' for line in [""] * (len(lines) != 1) + lines
    )


def _mark_fuzzy(file: File, entry: _Entry) -> None:
    for comment in entry.comments:
        if comment["comment"].startswith("#,"):
            return file.replace(at := comment.start("comment") + 2, at, " fuzzy,")
    later = [c.start("comment") for c in entry.comments if c["comment"].startswith("#|")]
    at = min([*later, entry.span([*entry.fields])[0]])
    return file.replace(at, at, "#, fuzzy" + file.newline)


def _carry(file: File, entry: _Entry, old: _Entry) -> None:
    """An earlier translation, with its translator's comments and its mark."""
    assert file.previous
    file.recalled.append(entry["msgid"])
    own = {comment["comment"] for comment in entry.comments}
    at = min([c.start("comment") for c in entry.comments] + [entry.span([*entry.fields])[0]])
    for note in (comment["comment"] for comment in old.comments):
        if note[1:2] in ("", " ") and note not in own:
            file.replace(at, at, note + file.newline)
    file.replace(*entry.span(entry.answers), file.previous.text[slice(*old.span(old.answers))])
    if old.fuzzy and not entry.fuzzy:
        _mark_fuzzy(file, entry)
    for flags in entry.comments * (entry.fuzzy and not old.fuzzy):
        if flags["comment"].startswith("#,"):
            file.replace(*flags.span("comment"), re.sub(r",\s*fuzzy", "", flags["comment"]))


def _write_header(file: File, entries: Sequence[_Entry], fields: dict[str, str]) -> None:
    value = "".join(
        f"{name}: {value}".rstrip() + " " * (not value) + "\n" for name, value in fields.items()
    )
    written = _field("msgstr", value, file.newline)
    if header := next((entry for entry in entries if not any(entry.key)), None):
        file.replace(*header.span(header.answers), written)
    else:
        file.replace(0, 0, file.newline.join(['msgid ""', written, "", ""]))


def _keep_obsolete(file: File, work: Sequence[_Entry], gone: Sequence[_Entry]) -> None:
    """As msgmerge does, for the translations that a person has checked."""
    text, end = file.previous.text if file.previous else "", len(file.text.rstrip())
    blocks = [re.sub(r"(?m)^(?=.)", "#~ ", text[slice(*e.span([*e.fields]))]) for e in gone]
    own, alive = {*_OBSOLETE.findall(file.text)}, {entry.key[:2] for entry in work}
    for block in [*blocks, *_OBSOLETE.findall(text)]:
        items = _ITEM.finditer(re.sub(r"(?m)^#~(?!\|)", "", block))
        entry = _Entry(fields={item["name"]: item for item in items})
        if block not in own and entry.key[:2] not in alive:  # gettext refuses a second definition
            file.replace(end, end, 2 * file.newline + block)
