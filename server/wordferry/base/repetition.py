"""Measures how often a run of tokens or words comes back to back."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from operator import eq

LONGEST_RUN = 48
LEAST_LOOP = 8  # tokens; "very, very, very" and 1,000,000,000 are shorter


def loops(tokens: Sequence[int], allowed: int) -> bool:
    """Whether the tokens end in more than `allowed` copies of one run."""
    last = tokens[-1]
    if tokens.count(last) <= allowed:
        return False
    for period in range(1, min(len(tokens) // (allowed + 1), LONGEST_RUN) + 1):
        if tokens[-1 - period] == last:
            length = max(period * (allowed + 1), LEAST_LOOP)
            if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
                return True
    return False


def most_copies(items: Sequence[Hashable]) -> int:
    """The most times that any run comes back to back, counting a last copy that is cut short."""
    pairs = [*pairwise(items)]
    if (
        not any(map(eq, items, items[1:]))
        and (
            len({*pairs}) == len(pairs)  # as in most sentences
            or (not any(map(eq, pairs, pairs[2:])) and len({*pairwise(pairs)}) == len(pairs) - 1)
        )
    ):
        return 1
    most = 1
    places: dict[Hashable, list[int]] = {}
    matched: dict[int, int] = {}  # by period: how many items in a row equal the one before it
    for index, item in enumerate(items):
        earlier = places.setdefault(item, [])
        periods = (index - place for place in earlier[-LONGEST_RUN:])
        matched = {period: matched.get(period, 0) + 1 for period in periods}
        for period, length in matched.items():
            if length >= period:
                most = max(most, 1 - (-length // period))
        earlier.append(index)
    return most
