"""Tells from a sentence and its translation alone whether something may have gone wrong."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import eq

import regex

from wordferry.base.errors import quoted, summarize
from wordferry.base.repetition import most_copies
from wordferry.base.results import WarningCode
from wordferry.text.numerals import numerals
from wordferry.text.punctuation import (
    ANY_ENDING,
    BRACKETS,
    OPTIONAL_ENDING,
    QUOTES,
    brackets,
    has_open_quote,
)

# Characters for one of English. With any other language, lengths may differ more.
_LENGTHS = {"en": 1.0, "de": 1.15, "fr": 1.15, "ro": 1.1, "hi": 1.0}
_KNOWN_SLACK, _UNKNOWN_SLACK = 0.25, 0.55  # in the logarithm of the ratio
_NOISE = 1.2  # over the root of the length: short sentences vary more
_SHORTFALL = 0.6  # of what earns a warning, from which a clause may be missing
_SHORT_WORD = 9  # characters that any translation may save
_DENSE = regex.compile(r"[\p{Han}]|([\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}])")
_MAY_BE_DENSE = re.compile("[^\0-\u10ff]")

_NUMBER = regex.compile(r"\d+(?:[.,:'’٫٬]\d+|[ \xa0\u202f]\d{3}(?!\d))*")
_MUDDLED = regex.compile(r"[1-9]\d{0,2}([.,])(?:\d{3}\1)+\d\d?")  # as 1,250,50 is
_WHOLE = regex.compile(r"\d{1,4}|\d{1,3}\D000")
_ROMAN = re.compile(r"(?<=\s)[IVX]+(?=(?:e|er|ème)?\b)")  # as many languages write a century
_ROMAN_UNITS, _ROMAN_LIMIT = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"), 40
_DIGIT = re.compile(r"\d")
_DIGITS = regex.compile(r"\d+")
_AFTERNOON = regex.compile(r"(?<=\d)\s?p\.?m\b", regex.IGNORECASE)
_LATE_HOURS = {str(hour + 12): str(hour) for hour in range(1, 12)}
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN_WORD = re.compile("[a-zA-ZªµºÀ-ÖØ-öø-\u02af]+")
_PAST_LATIN = re.compile("[^\0-\u02af\u2010-\u205e]")
_DOUBLED = regex.compile(r"(?<![\w-])(\w++),? \1(?![\w-])")
_NO_LETTER = re.compile(r"[\d_]")  # and yet in a word
_PAIRED = re.compile(f"[{re.escape(BRACKETS + QUOTES)}]")
_SINGLE = re.compile(r"(?<!\w)['‘‚]|['’](?!\w)")  # a quote that may become a double one
_SPACED_DASH = re.compile(r" [-–—|] ")
_DASH = re.compile(r"[–—―|－]|--|(?<!\w)-|-(?!\w)")  # and no hyphen
_LABEL_WORDS, _TITLE_WORDS = 2, 4
_DASH_FOR_IS = "az be kk lt lv ru uk mul und".split()  # noqa: SIM905 - and any unknown language
# These say a word twice for a plural or for stress.
_REDUPLICATING = "az bn fa gu hi id kn ko ml mr ms ta te th tr ur vi".split()  # noqa: SIM905
_REPEATED_WORDS = _COPIED_WORDS = 4


class Checker:
    def __init__(self, source_language: str, target_language: str) -> None:
        self._target_tag = target_language
        self._languages = [tag.partition("-")[0] for tag in (source_language, target_language)]
        usual = [*map(_LENGTHS.get, self._languages)]
        self._slack = _KNOWN_SLACK if all(usual) else _UNKNOWN_SLACK
        self._usual = [each or 1.05 for each in usual]

    def problems(self, source: str, target: str) -> Iterator[tuple[WarningCode, str]]:
        source_words, target_words, languages = _words(source), _words(target), self._languages
        if languages[0] != languages[1] and _echoes(source_words, target_words):
            yield WarningCode.UNTRANSLATED, "Much of the sentence came back untranslated."
        if missing := self.missing_numbers(source, target):
            numbers = summarize([quoted(number) for number in missing])
            yield WarningCode.NUMBER_MISSING, f"The translation lacks the number {numbers}."
        small = [*map(str.lower, target_words)]
        repeats = len(set(small)) < len(small) and (
            _repeats(source_words, small) or _stutters(source_words, small, target, languages[1])
        )
        if repeats:
            yield WarningCode.REPETITION, "The translation repeats itself."
        yield from _pair_problems(source, target)
        if _gains_a_dash(source, target, languages[1]):
            yield WarningCode.WORDS_ADDED, "The translation has a dash that the source lacks."
        length, written, slack = self._lengths(source, target)
        ratio = written / length
        if ratio < math.exp(-slack) and length - written > _SHORT_WORD:
            yield WarningCode.TOO_SHORT, f"The translation has {ratio:.0%} of the usual length."
        elif ratio > math.exp(2 * slack) and not repeats:
            yield WarningCode.TOO_LONG, f"The translation is {ratio:.1f} times the usual length."

    def missing_numbers(self, source: str, target: str) -> list[str]:
        """The source's figures that the translation has in no form: digits, words or Roman."""
        return [
            number
            for number in _missing_numbers(source, target)
            if not _WHOLE.fullmatch(number)
            or not self._mentions(source, target, int(_joined(_groups(number))))
        ]

    def _mentions(self, source: str, target: str, number: int) -> bool:
        roman = "X" * (number // 10) + _ROMAN_UNITS[number % 10] if number < _ROMAN_LIMIT else ""
        gained = _ROMAN.findall(target).count(roman) > _ROMAN.findall(source).count(roman)
        is_pronoun = (roman, self._languages[1]) == ("I", "en")
        return (gained and not is_pronoun) or numerals(self._target_tag).mentions(target, number)

    def may_lack_a_clause(self, source: str, target: str) -> bool:
        length, written, slack = self._lengths(source, target)
        return math.log(length / max(written, 1)) > _SHORTFALL * slack

    def length_ratio(self, source: str, target: str) -> float:
        """1 for a translation of the usual length."""
        length, written, _ = self._lengths(source, target)
        return written / length

    def _lengths(self, source: str, target: str) -> tuple[float, float, float]:
        """Both as in English, and how far the logarithm of their ratio may stray."""
        length = _length(source) / self._usual[0]
        return length, _length(target) / self._usual[1], self._slack + _NOISE / math.sqrt(length)


def _words(text: str) -> list[str]:
    """`re` is the faster, but knows no marks."""
    return (_WORD if _PAST_LATIN.search(text) else _LATIN_WORD).findall(text)


def _length(text: str) -> int:
    """A Han character says about as much as three letters, and a syllable as two."""
    if text.isascii() or not _MAY_BE_DENSE.search(text):
        return len(text)
    return len(text) + sum(1 if syllable else 2 for syllable in _DENSE.findall(text))


def _echoes(source: list[str], target: list[str]) -> bool:
    """Names are copied rightly, so capitalised words count only if all else is copied too."""
    written = {*map(str.lower, target)}
    plain = [word for word in source if len(word) > 1 and not word[0].isupper()]
    if len(plain) >= 2:
        copied = sum(map(written.__contains__, plain))
        is_compound = len(plain) == 2 and tuple(plain) in _runs(source, 2)
        if is_compound and source[0].lower() not in {*written, *plain}:
            return tuple(plain) in _runs(target, 2)  # "item de menu" is no copy of "menu item"
        return copied >= 0.7 * len(plain) or (copied >= 3 and _copies_a_clause(source, target))
    enough = sum(len(word) > 1 for word in source) >= 2 if plain else len(source) >= 4
    return enough and written == {word.lower() for word in source}


def _copies_a_clause(source: list[str], target: list[str]) -> bool:
    shared = set(_runs(source, _COPIED_WORDS)).intersection(_runs(target, _COPIED_WORDS))
    return any(sum(map(str.islower, run)) >= _COPIED_WORDS - 1 for run in shared)


def _repeats(source: list[str], target: list[str]) -> bool:
    """The target's words are in lower case."""
    if len({*pairwise(target)}) >= len(target) - 1:
        return False
    source = [*map(str.lower, source)]
    if (copies := most_copies(target)) > 2 and copies > most_copies(source):
        return True
    repeated = _repeated(target, _REPEATED_WORDS)
    return repeated > 1 and repeated > 1 + 2 * _repeated(source, 2)


def _stutters(source: list[str], words: list[str], target: str, language: str) -> bool:
    """Most languages do double a short word, as in "die die", so that counts only in a label."""
    may_double = any(map(eq, words, words[1:])) or _NO_LETTER.search(target)
    if len(source) > _LABEL_WORDS and not may_double:
        return False
    if any(a.lower() == b.lower() for a, b in pairwise(source)):
        return False
    if len(source) <= _LABEL_WORDS and "-" not in target:
        alone = len(source) == 1 and not _DIGIT.search(target)  # unlike "7 de junho de 2023"
        return any(n > 1 and (len(word) > 3 or alone) for word, n in Counter(words).items())
    short = 4 if language == "fr" else 3  # for "nous nous"
    doubled = _DOUBLED.findall(target.lower())
    return language not in _REDUPLICATING and any(len(word) > short for word in doubled)


def _gains_a_dash(source: str, target: str, language: str) -> bool:
    """A model has seen many a label as a page's title, with the site's name after it."""
    label = source.count(" ") < _TITLE_WORDS and language not in _DASH_FOR_IS
    return label and bool(_SPACED_DASH.search(target)) and not _DASH.search(source)


def _pair_problems(source: str, target: str) -> Iterator[tuple[WarningCode, str]]:
    if not (_PAIRED.search(target) or _PAIRED.search(source)):
        return
    if OPTIONAL_ENDING.search(source):  # which another language may have no need of
        source, target = (ANY_ENDING.sub("", text) for text in (source, target))
    (wanted, lone), (found, unpaired) = brackets(source), brackets(target)
    dashes = any(dash in source for dash in ("—", " – ", " - ", "--"))  # which may become brackets
    gained = found.total() + len(unpaired) - wanted.total() - len(lone)
    if gained > 0 and not (dashes and not unpaired):
        yield WarningCode.WORDS_ADDED, "The translation has a bracket that the source lacks."
    elif gained < 0 or len(unpaired) > len(lone) or found.total() < wanted.total():
        yield WarningCode.PUNCTUATION_CHANGED, "The translation has lost a bracket."
    elif has_open_quote(target) and not (has_open_quote(source) or _SINGLE.search(source)):
        yield WarningCode.PUNCTUATION_CHANGED, "The translation has a quote with no partner."


def _repeated(words: list[str], size: int) -> int:
    runs = _runs(words, size)
    return len(runs) - len(set(runs))


def _runs(words: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(size)), strict=False))


def _missing_numbers(source: str, target: str) -> list[str]:
    """1,250.5 may come back as 1.250,5 or 1 250,5, in any script, and 5 p.m. as 17, or back."""
    if not _DIGIT.search(source):
        return []
    wanted = list(_NUMBER.finditer(source))
    written = _NUMBER.findall(target)
    if written == [found[0] for found in wanted]:
        return []
    numbers = [_groups(n) for n in written if n in source or not _MUDDLED.fullmatch(n)]
    unmatched = []
    for found in wanted:
        groups = _groups(found[0])
        same = (n for n in numbers if _joined(n) == _joined(groups))
        if (match := next(same, None)) is None:
            unmatched.append((found, groups))
        else:
            numbers.remove(match)
    # Dates and times regroup their digits.
    spare = Counter(_joined([group]) for number in numbers for group in number)
    missing = []
    for found, groups in unmatched:
        needed = [_joined([group]) for group in groups if group != "00"]
        if (
            needed
            and len(needed[0]) < 3
            and not spare[needed[0]]
            and _AFTERNOON.match(source, found.end())
        ):
            needed[0] = str(int(needed[0]) + 12)
        elif needed and needed[0] in _LATE_HOURS and not spare[needed[0]]:
            needed[0] = _LATE_HOURS[needed[0]] if _AFTERNOON.search(target) else needed[0]
        if Counter(needed) <= spare:
            spare -= Counter(needed)
        else:
            missing.append(found[0])
    return missing


def _groups(number: str) -> list[str]:
    return [
        "".join(str(unicodedata.decimal(d, 0)) for d in group) for group in _DIGITS.findall(number)
    ]


def _joined(groups: list[str]) -> str:
    return "".join(groups).lstrip("0") or "0"
