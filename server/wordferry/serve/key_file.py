"""Reads a file of API keys, strictly: a misread line would let strangers in, or log a key.

No message quotes any part of a line.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.text.reading import read_lines

SHORTEST_KEY, _LONGEST_LINE = 12, 4096
_CELL = re.compile(
    r"""[\s,;]*+(?:\#.*|"(?P<double>[^"]*+)"|'(?P<single>[^']*+)'|(?P<bare>[^\s,;]++))?"""
)
_KEY = re.compile(r"(?!//|/\*)[\w!$%&*+./?@^~-]++=*+(?::fx)?", re.ASCII)  # DeepL's may end in :fx
_RATE = re.compile(
    r"([1-9]\d{0,8}(?:\.\d++)?|0\.0*+[1-9]\d*+)/(s|sec|second|m|min|minute|h|hour|d|day)"
)
_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LIKE_A_RATE = re.compile(r"(?i)[-+.]?\d.*|.*/.*|per|.*[=:]\d.*")
_HEADING = re.compile(
    r"[A-Z][a-z]++|(?i:(?:api|access|auth(?:orization|entication)?|bearer|client|customer|deepl|keys?"
    r"|libretranslate|secrets?|tokens?|value|wordferry|[_.-])++)"
)
_RANDOM = re.compile(r"[a-zA-Z0-9]{20}|[0-9a-fA-F-]{12}")
_SWITCH = re.compile(r"\d[a-zA-Z]|[a-zA-Z](?=\d)|[a-z](?=[A-Z][a-z]?[A-Z])")
_EXAMPLE = "Write each line as KEY NAME 600/min; the name and the rate are optional."


@dataclass(frozen=True, slots=True)
class Grant:
    name: str
    calls: float = 0.0  # in a period; 0 is any number
    period: float = 1.0


class _WrongLineError(Exception):
    pass


def read_keys(path: Path) -> tuple[dict[str, Grant], list[str]]:
    """What each key may do, by its digest, and what is wrong with the lines that were left out."""
    grants, problems = dict[str, Grant](), []
    try:
        lines = "\n".join(read_lines(str(path.absolute()))).splitlines()
    except InputError as error:
        return {}, [str(error)]
    for number, line in enumerate(lines, 1):
        try:
            if cells := _cells(line):
                key, grant = _grant(cells)
                if key_digest(key) in grants:
                    raise _WrongLineError("has a key that is on an earlier line too")
                grants[key_digest(key)] = grant
        except _WrongLineError as problem:
            problems.append(f"Line {number} of {path} {problem}. {_EXAMPLE}")
    return grants, problems


def key_digest(key: str) -> str:
    """Comparing digests takes no longer for a key that is nearly right."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()


def _cells(line: str) -> list[tuple[str, bool]]:
    """Each with whether it is in quotes."""
    if len(line) > _LONGEST_LINE:
        raise _WrongLineError(f"has more than {_LONGEST_LINE:,} characters")
    found = (cell for cell in _CELL.finditer(line) if cell.lastgroup)
    cells = [(cell[cell.lastgroup or 0].strip(), cell.lastgroup != "bare") for cell in found]
    cells = [cell for cell in cells if cell[0]]
    if cells and cells[0][0].startswith("#"):  # a spreadsheet quotes a comment that has a comma
        return []
    if cells and line.lstrip().startswith((",", ";")):
        raise _WrongLineError("has no key in its first column. Start a comment with #")
    return cells


def _grant(cells: list[tuple[str, bool]]) -> tuple[str, Grant]:
    (key, _), *rest = cells
    if len(key) < SHORTEST_KEY or _HEADING.fullmatch(key):
        raise _WrongLineError(
            f"does not start with a key, which has at least {SHORTEST_KEY} characters and is no "
            "word. Make one with `openssl rand -hex 24`, and start a heading or a comment with #"
        )
    if not (_KEY.fullmatch(key) and any(map(str.isalnum, key))):
        raise _WrongLineError(
            "does not start with a key, which is ASCII with no space, quote, bracket, or any of "
            ": = | #. Start a comment with #"
        )
    rate = _RATE.fullmatch(rest[-1][0].lower()) if rest else None
    name = _name(rest[:-1] if rate else rest, key) or f"key-{key_digest(key)[:8]}"
    return key, Grant(name, float(rate[1]), _PERIODS[rate[2][0]]) if rate else Grant(name)


def _name(cells: list[tuple[str, bool]], key: str) -> str:
    name = " ".join(" ".join(text for text, _ in cells).split())
    for word in name.split():
        if len(word) >= SHORTEST_KEY and (_is_random(word) or not _is_random(key)):
            raise _WrongLineError("has a name that looks like a key. A name is shown in logs")
    in_quotes = len(cells) == 1 and cells[0][1] and name[0].isalpha()
    for word in name.split():
        if _LIKE_A_RATE.fullmatch(word) and not (in_quotes and word.isalnum() and word != "per"):
            raise _WrongLineError(
                "has a number that is no rate like 10/s, 600/min or 5000/day. If it is a part of "
                'the name, put that in quotes, as in "customer 101"'
            )
    if not name.isprintable():
        raise _WrongLineError("has a name with a character that cannot be shown")
    return name


def _is_random(word: str) -> bool:
    return bool(_RANDOM.search(word)) or len(_SWITCH.findall(word)) >= 3
