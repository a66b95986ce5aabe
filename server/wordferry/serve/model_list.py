"""Reads a model list: a bundle folder on each line, with an optional `name =` before it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import EncodingError, InputError, quoted
from wordferry.text.reading import read_lines

_COMMENT = re.compile(r"(^|\s)#.*")
_NAMED = re.compile(r"(?P<name>[^=]*+)=\s*+(?P<folder>.*)")


@dataclass(frozen=True, slots=True)
class ListedModel:
    name: str  # empty for the bundle's own
    folder: Path  # with its links resolved, so that moving one counts as a change


def read_model_list(path: Path) -> list[ListedModel]:
    try:
        lines = list(read_lines(str(path.absolute())))
    except EncodingError as error:
        raise EncodingError(error.args[0], "Save it as UTF-8") from None
    entries: list[ListedModel] = []
    for number, line in enumerate(lines, 1):
        if not (text := _COMMENT.sub("", line).strip()):
            continue
        name, folder = "", text
        if (named := _NAMED.fullmatch(text)) and not os.path.isdir(_resolve(path, text)):  # noqa: PTH112
            name, folder = _unquoted(named["name"].rstrip()), named["folder"]
            if not name or not folder:
                raise InputError(f"Line {number} of {path} is not `FOLDER` or `NAME = FOLDER`.")
            if any(entry.name == name for entry in entries):
                raise InputError(f"Line {number} of {path} uses the name {quoted(name)} again.")
        entries.append(ListedModel(name, _resolve(path, folder)))
    if not entries:
        raise InputError(f"{path} lists no model. Put a bundle folder on each line.")
    return entries


def _resolve(list_path: Path, folder: str) -> Path:
    expanded = os.path.expanduser(_unquoted(folder))  # noqa: PTH111 (it leaves an unknown ~user)
    return Path(os.path.realpath(list_path.parent / expanded))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
