"""Reads numbers that are written in words, by CLDR's rules for spelling them in each language."""

import re
from collections.abc import Iterator
from functools import cache

from anyascii import anyascii
from icu4py.messageformat import MessageFormat

from wordferry.base.results import Span

_STYLES = ("numbering", "cardinal-verbose", "cardinal-masculine", "cardinal-feminine")
_THOUSANDS = [*range(1000, 100_000, 1000), *range(100_000, 1_000_000, 10_000)]
_WORD = re.compile(r"[^\s\d!-@\[-`{-~\u2010-\u205e«»।]+")  # with its marks, unlike \w
_ARTICLE = re.compile(r"(?<=\b[^\W\d] )")  # as before "hundred and six"
_AFTER_FIGURE = re.compile(r"(?<=\d[ \xa0\u202f])")
_JOINERS = (" ", "-", "\xa0", "\u2011")
_LONGEST_RUN = 12  # words


class Numerals:
    def __init__(self, language: str) -> None:
        def spelled(style: str, numbers: range | list[int]) -> Iterator[tuple[str, int]]:
            rule = MessageFormat(f"{{n,spellout,%spellout-{style}}}", language)
            return ((rule.format({"n": n}).replace("\xad", "").lower(), n) for n in numbers)

        forms = [*spelled("numbering-year", range(1100, 2100))]
        forms += [form for style in _STYLES for form in spelled(style, [*range(1000), *_THOUSANDS])]
        self._values = {_plain(form): number for form, number in forms}
        self._spellings: dict[int, set[str]] = {}
        for form, number in self._values.items():
            self._spellings.setdefault(number, set()).add(form)
        self._words = {word for form, _ in forms for word in _WORD.findall(form)}
        ordinals = (_WORD.findall(form)[-1:] for form, _ in spelled("ordinal", range(1, 101)))
        self._ordinals = {word for last in ordinals for word in last} - self._words
        self._one, two, twice = (min(sorted(self._spellings[n]), key=len) for n in (1, 2, 2000))
        self._thousand = twice.removeprefix(two)
        scales = {word for word in self._words if self._one + _plain(word) in self._values}
        self._openers = scales | {word for form, _ in forms for word in _WORD.findall(form)[:1]}
        self._notable = {w for w in self._openers if self._values.get(_plain(w), 3) > 2}
        self._links = {w for w in self._words - self._openers if _plain(w) not in self._values}

    def find(self, text: str) -> Iterator[tuple[Span, int]]:
        """Only whole cardinals, and nothing of "twenty-first". A lone one or two may be missed."""
        if self._notable.isdisjoint(_WORD.findall(text.lower())):
            return
        run: list[re.Match[str]] = []
        scale = -2
        for word in [*_WORD.finditer(text), None]:
            known = word and word[0].lower() in self._words
            joint = text[run[-1].end() : word.start()] if run and word else ""
            if run and not (known and joint in _JOINERS):
                last, following = run[-1][0].lower(), word[0].lower() if word else ""
                ordinal = following in self._ordinals and last not in self._links
                before = text[run[0].start() - 1 : run[0].start()]
                if "-" not in (joint, before) and not (ordinal and joint in _JOINERS):
                    yield from self._read(run)
                run = []
            if not (word and known):
                continue
            if not run and (word.start() == scale + 1 or _AFTER_FIGURE.match(text, word.start())):
                scale = word.end()  # "55 mil" and "7 mil milhões" are no numbers in words
            elif run or word[0].lower() in self._openers:
                run.append(word)

    def mentions(self, text: str, number: int) -> bool:
        """Also inside a longer word, and with another ending."""
        forms = {form[: max(4, len(form) - 1)] for form in self._spellings.get(number, ())}
        if not number % 1000:  # as in "100 mil"
            forms.add(f"{number // 1000}{self._thousand}")
        return any(map(_plain(text).__contains__, forms))

    def _read(self, run: list[re.Match[str]]) -> Iterator[tuple[Span, int]]:
        while run and run[-1][0].lower() in self._links:
            run = run[:-1]
        if not 0 < len(run) <= _LONGEST_RUN:
            return
        words = [_plain(word[0]) for word in run]
        if (number := self._value(words)) is not None:
            yield (run[0].start(), run[-1].end()), number
            return
        start = run[0].start()
        if _ARTICLE.match(run[0].string, start) and (number := self._value([self._one, *words])):
            yield (start - 2, run[-1].end()), number
            return
        cuts = [index for index, word in enumerate(run) if word[0].lower() in self._links]
        if len(cuts) == 1:  # as in "between twenty and thirty"
            parts = [*self._read(run[: cuts[0]]), *self._read(run[cuts[0] + 1 :])]
            yield from parts * (len(parts) == 2)

    def _value(self, words: list[str]) -> int | None:
        if (whole := self._values.get("".join(words))) is not None:
            return whole
        for cut in range(1, len(words)):
            thousands, rest = self._values.get("".join(words[:cut]), 1), words[cut:]
            rest = rest[rest[0] in self._links :]
            if thousands and not thousands % 1000 and 0 < self._values.get("".join(rest), 0) < 1000:
                return thousands + self._values["".join(rest)]
        return None


@cache
def numerals(language: str) -> Numerals:
    return Numerals(language)


def _plain(words: str) -> str:
    return "".join(filter(str.isalnum, anyascii(words).lower()))
