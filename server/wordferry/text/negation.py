"""The words and prefixes by which each language says "not". One that is not here has none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

# The words, and after the bar the prefixes.
_SIGNS = {
    "en": "not never cannot|un in im il ir dis non",
    "de": "nicht nie niemals kein keine keinen keiner keinem keines|un in miss nicht",
    "nl": "niet nooit geen|on",
    "sv": "inte ej aldrig ingen inget inga|o",
    **dict.fromkeys(("da", "nb", "no"), "ikke aldri aldrig ingen|u"),
    "fr": "ne pas jamais non aucun aucune|in im il ir dé dés mal",
    "es": "no nunca ningún ninguna|in im ir des",
    "ca": "no mai|in im ir des",
    "pt": "não nunca nenhum nenhuma|in im ir i des",
    "it": "non mai nessun nessuna|in im ir dis",
    "ro": "nu niciodată|ne in im",
    "pl": "nie nigdy|nie",
    **dict.fromkeys(("cs", "sk", "lt", "lv"), "ne nie|ne"),
    **dict.fromkeys(("bs", "hr", "sl", "sr"), "ne ni nije не није|ne не"),
    **dict.fromkeys(("be", "bg", "mk", "ru", "uk"), "не нет няма немає|не без"),
    "fi": "ei en et älä|epä",
    "et": "ei mitte ära|eba",
    "hu": "nem ne nincs|",
    "el": "δεν δε μη μην όχι|α αν",
    **dict.fromkeys(("id", "ms"), "tidak bukan jangan|"),
    "vi": "không đừng chưa|",
    "hi": "नहीं न मत|अ अन",
    "he": "לא אין|",
    "ar": "لا لم لن ليس غير|",
}
_SHORTEST_STEM = 4
WORD = re.compile(r"[^\s\d!-&(-@\[-`{-~\u2010-\u2018\u201a-\u205e«»।]+")  # with its marks


@dataclass(frozen=True, slots=True)
class Negation:
    words: frozenset[str]
    prefixes: tuple[str, ...]

    def is_word(self, word: str) -> bool:
        """For a word in lower case."""
        return word in self.words or (bool(self.words) and word.endswith(("n't", "n’t")))

    def is_in(self, text: str) -> bool:
        return any(map(self.is_word, WORD.findall(text.lower())))

    def may_open(self, start: str) -> bool:
        """Whether a word that starts so may go on to negate another, or does."""
        return start in self.prefixes or (len(start) > 3 and start.startswith(self.prefixes))

    def stems(self, word: str) -> Sequence[str]:
        """What the word may be the negation of."""
        rests = (
            word[len(prefix) :].lstrip("-") for prefix in self.prefixes if word.startswith(prefix)
        )
        return [rest for rest in rests if len(rest) >= _SHORTEST_STEM]


@cache
def negation(language: str) -> Negation:
    words, _, prefixes = _SIGNS.get(language.partition("-")[0], "").partition("|")
    return Negation(frozenset(words.split()), (*prefixes.split(),))
