"""JSON and Flutter's ARB. Only values change, and comments and trailing commas are allowed."""

import json
import re
from functools import partial

from wordferry.base.languages import normalize
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.values import Value, translate_values
from wordferry.text.flow import MAX_DEPTH

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = r"//[^\r\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_LENIENT = re.compile(rf"({_STRING})|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read(file: File) -> Write:
    translate_values(file, _values)
    return file.write


def _values(file: File) -> list[Value]:
    text = _LENIENT.sub(lambda found: found[1] or " " * len(found[0]), file.text)
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise file.broken(error.pos, f"it is not JSON: {error.msg.removesuffix(' at')}") from None
    except RecursionError:
        raise file.broken(0, f"it is nested more than {MAX_DEPTH} deep") from None
    escaped = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))
    values, path, key_start = [], list[str | int | None](), -1  # None awaits a key
    for token in _TOKEN.finditer(text):
        checkpoint()
        if token[0] in "[{":
            path.append(0 if token[0] == "[" else None)
            if len(path) > MAX_DEPTH:
                raise file.broken(token.start(), f"it is nested more than {MAX_DEPTH} deep")
        elif token[0] in "]}":
            path.pop()
        elif token[0] == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1], key_start = json.loads(token[0]), token.start()
        elif path == ["@@locale"]:
            file.language = normalize(stated := json.loads(token[0])) or ""
            if not file.is_target(stated):
                file.replace(*token.span(), json.dumps(file.target.replace("-", "_")))
        elif not _SURROGATE.search(value := json.loads(token[0])):
            keyed = key_start if path and isinstance(path[-1], str) else -1
            spell = partial(_spell, token[0], value, escaped)
            member = partial(_member, file.text, keyed, token.start(), escaped)
            values.append(Value((*map(str, path),), value, *token.span(), spell, keyed, member))
    return values


def _spell(written: str, source: str, escaped: bool, value: str) -> str:
    return written if value == source else json.dumps(value, ensure_ascii=escaped)


def _member(text: str, start: int, value_start: int, escaped: bool, key: str, value: str) -> str:
    before = text[max(0, start - 200) : start]
    space = re.sub(r"(?s).*?(?=\r?\n[ \t]*\Z)", "", before[len(before.rstrip()) :], count=1)
    colon = ": " if text[value_start - 1].isspace() else ":"
    return colon.join(json.dumps(part, ensure_ascii=escaped) for part in (key, value)) + "," + space
