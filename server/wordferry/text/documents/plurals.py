"""A language's plural forms, from CLDR, and which of the source's forms each is made from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from babel import Locale, UnknownLocaleError

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
NUMBERS = range(200)
_UNSPELLED = 21  # a model writes smaller numbers as words
_PLACEHOLDER = re.compile(
    r"#|%(?:\d++\$|\(\w++\))?,?l*+[dius@]|[%$]?\{{1,2}+[^{}]{0,100}+\}{1,2}+|\$\w++|%\w++%|:count"
    r"|<(?:x|ph)\s[^<>]*+>|<(\w++:g)\s[^<>]*+>[^<>]*+</\1>"
)


@lru_cache(maxsize=256)
def categories(tag: str, ordinal: bool = False) -> dict[str, list[int]]:
    """Each one's numbers. Some have none that is small and whole."""
    rule = _locale(tag).ordinal_form if ordinal else _locale(tag).plural_form
    names = [name for name in CATEGORIES if name in rule.tags or name == "other"]
    return {name: [n for n in NUMBERS if rule(n) == name] for name in names}


def form_of(tag: str, number: int) -> str:
    return _locale(tag).plural_form(number)


@lru_cache(maxsize=256)
def _locale(tag: str) -> Locale:
    locale = Locale("en")
    for name in (tag.partition("-")[0], tag):
        with suppress(UnknownLocaleError, ValueError):
            locale = Locale.parse(name, sep="-")
    return locale


def sample(numbers: Sequence[int]) -> str:
    """The number to show the model, so that it writes the words that agree. Empty is any."""
    if 1 in numbers and 2 not in numbers:
        return "1"
    return str(next((n for n in numbers if n >= _UNSPELLED), numbers[-1])) if numbers else ""


@lru_cache(maxsize=1024)
def samples(tag: str, own: str | None) -> Mapping[str, str]:
    """Of each form, and under "" the text's `own`."""
    found = {name: sample(numbers) for name, numbers in categories(tag).items()}
    return found if own is None else found | {"": own}


def category(key: str) -> str:
    """That of "files_one" or of "one", or empty."""
    return name if (name := key.rpartition("_")[2]) in CATEGORIES else ""


def is_small(key: str) -> bool:
    """Whether it names a form whose number may be spelled out."""
    return category(key) in CATEGORIES[:3]


def form_for(
    forms: Mapping[str, str], numbers: Sequence[int], category: str = ""
) -> tuple[str, str]:
    """The source's form to translate for these numbers, and the one to show the model."""
    count = sample(numbers)
    if count == "1" and "one" in forms:
        # "One file" will not do where the same form serves 0 or 21.
        only_one = numbers[-1] == 1 and (numbers[0] == 1 or "zero" in forms)
        had = {found[0] for found in _PLACEHOLDER.finditer(forms["one"])}
        number = next((f for f in _PLACEHOLDER.finditer(forms["other"]) if f[0] not in had), None)
        if only_one or not number:
            return forms["one"], count
        if numbers[-1] == 1:
            return _with_number(forms["one"], number), count
        return forms["other"], sample(numbers[1:] if numbers[0] else numbers[2:])
    own = category in forms and category != "one" and (category != "zero" or numbers == [0])
    return forms[category if own else "other"], count


def _with_number(one: str, number: re.Match[str]) -> str:
    """ "One file" has "%d" put for the word that stands where "%d files" has it."""
    other, words = number.string, one.split(" ")
    at, following = other.count(" ", 0, number.start()), other[number.end() :].lstrip()
    if at + 1 < len(words) and following and words[at + 1][:3].lower() == following[:3].lower():
        return " ".join([*words[:at], number[0], *words[at + 1 :]])
    return other


def is_plural(names: Iterable[str]) -> bool:
    return "other" in (given := {*names}) and len(given) > 1 and given <= {*CATEGORIES}
