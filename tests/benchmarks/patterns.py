"""Looks for regular expressions of ours whose time grows faster than their input.

Each pattern is given runs of its own literals, in the way that the source calls it. One that is
listed is quadratic, unless its caller bounds its input.
"""

import ast
import re
import sys
import time
from importlib import import_module
from itertools import product
from pathlib import Path

import regex

import wordferry

ROOT = Path(wordferry.__file__).parent
_SCANS = {"search", "finditer", "findall", "sub", "subn", "split"}
_USUAL = [" ", "a", "A", "1", "\n", "a ", ". ", "a.", "é", "1,", "a_", "\\", "aA"]
_SHORT, _LONG, _NOTICED = 1500, 12_000, 0.02  # characters, and seconds


def patterns():
    """Each with its place, and whether it is ever searched for and not only matched."""
    for path in sorted(ROOT.rglob("*.py")):
        text, name = path.read_text(), ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        if not re.search(r"(?m)^import re(gex)?$", text):
            continue
        for variable, value in vars(import_module(name)).items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, re.Pattern | regex.Pattern) and f"\n{variable}" in text:
                    uses = {*re.findall(rf"\b{variable}\.(\w+)\(", text)}
                    yield f"{name}.{variable}", each, not uses or bool(uses & _SCANS)
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.Call(
                    ast.Attribute(ast.Name("re" | "regex" as module), method),
                    [ast.Constant(str() as written), _, *_],
                ) if method != "compile":
                    compiled = sys.modules[module].compile(written)
                    yield f"{name}:{node.lineno}", compiled, method in _SCANS


def attacks(pattern):
    plain = re.sub(r"\\[pP]\{[^}]*\}|\\[a-zA-Z]|\(\?P?<\w+>|\(\?[:=!]|\(\?<[=!]", "\0", pattern)
    words = re.findall(r"(?:\\\W|[^\0\s\\()\[\]|*+?^${}])+", plain)
    literals = {re.sub(r"\\(\W)", r"\1", word)[:12] for word in words}
    literals = sorted(literals | {c for word in literals for c in word if not c.isalnum()})[:40]
    for unit in [*_USUAL, *literals, *map("".join, product(literals, [" ", "a", "a "]))]:
        yield "", unit
    yield from product(literals, _USUAL[:7])


def seconds(pattern, scans, start, unit, size):
    text = start + unit * (size // len(unit)) + "\x01"
    text = text.encode() if isinstance(pattern.pattern, bytes) else text
    began = time.perf_counter()
    [*pattern.finditer(text)] if scans else (pattern.match(text), pattern.fullmatch(text))
    return time.perf_counter() - began


def main():
    found = [*patterns()]
    for name, pattern, scans in found:
        written = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode()
        for attack in attacks(written):
            if (short := seconds(pattern, scans, *attack, _SHORT)) < _NOTICED / 64:
                continue
            long = min(seconds(pattern, scans, *attack, _LONG) for _ in range(2))
            if long > _NOTICED and long / short > 3 * _LONG / _SHORT:
                print(f"{name}: {attack[0]!r} and then {attack[1]!r}, {long:.2f} s", flush=True)
                break
    print(f"{len(found)} patterns were tried.")


if __name__ == "__main__":
    main()
