"""Gives a translated label its accelerator, the & of E&xit."""

from collections.abc import Sequence

import regex

from wordferry.base.results import Span

_KEY = regex.compile(r"[a-zA-Z]")  # what every keyboard has
_ENDING = regex.compile(r"(?r)[.:…。：]*+\Z")


def accelerator(
    target: str, taken: Sequence[Span], sign: str, letter: str, share: float
) -> tuple[int, str]:
    """What to insert, and where. `share` is how far into the source the letter was.

    The same letter is best, since a menu's keys differ from each other. Failing that, it is the
    initial of the word that is about as far in. A text with no such letter ends in "(&X)".
    """
    keys = [key.start() for key in _KEY.finditer(target)]
    keys = [at for at in keys if not any(start <= at < end for start, end in taken)]
    if not keys:
        ending = _ENDING.match(target)
        assert ending
        return max([ending.start(), *(end for _, end in taken)]), f"({sign}{letter.upper()})"

    def rank(at: int) -> tuple[bool, bool, float]:
        inside = target[at - 1 : at].isalpha()
        return target[at].lower() != letter.lower(), inside, abs(at / len(target) - share)

    return min(keys, key=rank), sign
