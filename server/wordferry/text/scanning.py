"""Searches a long text a window at a time, so that the search ends soon after its call does."""

from collections.abc import Iterator

import regex

from wordferry.base.threads import checkpoint

_WINDOW = 1 << 15
_MARGIN = 21_000  # the furthest that a pattern may have to look to know that it matches


def scan(
    pattern: regex.Pattern[str], text: str, start: int, end: int
) -> Iterator[regex.Match[str]]:
    """`finditer`, for a slow pattern that never matches the empty string."""
    while end - start > _WINDOW + _MARGIN:
        checkpoint()
        limit = start + _WINDOW
        found = pattern.search(text, start, limit + _MARGIN)
        if not found or found.start() >= limit:
            start = limit
        elif whole := pattern.match(text, found.start(), end):
            yield whole
            start = whole.end()
        else:
            start = found.start() + 1
    yield from pattern.finditer(text, start, end)
