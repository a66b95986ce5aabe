"""Keeps a spreadsheet from taking a cell of text for a formula."""

import re

_FORMULA = re.compile(r"\s*([=+\-@＝＋－＠])|[\t\r]")
_HAS_CALL = re.compile(r"[(|!]")  # of a function, a program or another sheet


def as_text(text: str, source: str = "") -> str:
    """With an apostrophe first, if it needs one.

    A translation needs none if it is its `source` unchanged, or if both start with the same dash
    or the like, as in a list, and it can call nothing.
    """
    if text == source or not (start := _FORMULA.match(text)):
        return text
    same = source.startswith(start[0]) and start[1] not in ("=", "＝")
    return text if same and not _HAS_CALL.search(text) else f"'{text}"
