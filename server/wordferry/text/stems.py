"""Tells whether two words are forms of one, by Snowball's stemmers and CLDR's plurals."""

import threading
from contextlib import suppress
from functools import cache
from os.path import commonprefix

import Stemmer
from babel import Locale, UnknownLocaleError

_LONGEST_ENDING = 3  # letters, by which a plural is longer
_lock = threading.Lock()  # a stemmer has state


def stem(word: str, language: str) -> str:
    """In lower case. A language that has no stemmer keeps its words whole."""
    if not (stemmer := _stemmer(language.partition("-")[0])):
        return word.lower()
    with _lock:
        return str(stemmer.stemWord(word.lower()))


def is_plural(word: str, singular: str, language: str) -> bool:
    """One stem is not enough: "ordered" has that of "order". So it must also end as plurals do."""
    word, singular = word.lower(), singular.lower()
    return (
        word != singular
        and 0 <= len(word) - len(singular) < _LONGEST_ENDING
        and any(word.endswith(new[-1]) for _, new in plural_endings(language))
        and stem(word, language) == stem(singular, language)
    )


def possible_plurals(word: str, language: str) -> set[str]:
    """Most of them are no words, so a model must choose."""
    fitting = ((old, new) for old, new in plural_endings(language) if word.endswith(old))
    return {word.removesuffix(old) + new for old, new in fitting}


@cache
def plural_endings(language: str) -> frozenset[tuple[str, str]]:
    """What CLDR's units lose and gain at their ends, as "century" and "centuries" do."""
    endings = set[tuple[str, str]]()
    with suppress(UnknownLocaleError, ValueError):
        units = Locale.parse(language.partition("-")[0])._data["unit_patterns"]
        for forms in (unit["long"] for unit in units.values() if "long" in unit):
            one, *others = (forms.get(name, "").split() for name in ("one", "few", "many", "other"))
            for words in (words for words in others if len(words) == len(one)):
                for old, new in zip(one, words, strict=True):
                    same = len(commonprefix([old, new]))  # noqa: RUF071
                    if same and new[same:].isalpha() and max(len(old), len(new)) - same <= 4:
                        endings.add((old[same:], new[same:]))
    return frozenset((old, new) for old, new in endings if len(old) < _LONGEST_ENDING)


@cache
def _stemmer(language: str) -> "Stemmer.Stemmer | None":
    with suppress(KeyError):
        return Stemmer.Stemmer({"nb": "no", "nn": "no"}.get(language, language))
    return None
