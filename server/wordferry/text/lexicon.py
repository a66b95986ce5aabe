"""What a model's vocabulary says about a word: whether it is one, and how it is usually cased.

A vocabulary spells a frequent word in one piece, so it serves as a word list for any language.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

_LONGEST_WORD = 40
_EVERYDAY = math.log(5000)
_CLEAR = 0.7  # nats: "grant" and "Grant" are about as frequent, so neither says much
_NAME = 1.3  # nats: "Christmas" leads by more, and "Yes" by less
_LEAST_STEM = 6  # letters of a word that may take a second piece, as "Sundays" does


@dataclass(frozen=True, slots=True)
class Lexicon:
    # A word's pieces, and then their rarity. A model with no vocabulary gives (0, 0) for all.
    cost: Callable[[str], tuple[int, float]] = lambda word: (0, 0.0)
    has: Callable[[str], bool] = lambda character: True

    def usual(self, word: str) -> str:
        """The cheapest of "house", "House" and "HOUSE"; of equals, the first."""
        if len(word) > _LONGEST_WORD:
            return word
        forms = word.lower(), word.capitalize(), word.upper()
        if len(word) == 1:  # "a" may be a space and a letter, and still more frequent than "A"
            return min(forms, key=lambda form: self.cost(form)[1])
        return min(forms, key=self.cost)

    def knows(self, word: str) -> bool:
        """As it is written."""
        most = 1 + (len(word) >= _LEAST_STEM)
        return len(word) <= _LONGEST_WORD and 0 < self.cost(word)[0] <= most

    def is_frequent(self, word: str) -> bool:
        """Whether it is an everyday word, or too long for an acronym that spells one."""
        pieces, rarity = self.cost(word[:_LONGEST_WORD])
        return pieces == 1 and (rarity < _EVERYDAY or len(word) > _LEAST_STEM)

    def is_common(self, word: str) -> bool:
        """Whether it is a word that needs no capital, unlike a name or a German noun."""
        if not self.knows(word.lower()):
            return False
        (pieces, rarity), capital = self.cost(word.lower()), self.cost(word.capitalize())
        return pieces < capital[0] or (pieces == capital[0] == 1 and rarity < capital[1] - _CLEAR)

    def is_name(self, word: str) -> bool:
        """Whether it far more often has a capital. A word that opens many sentences does not."""
        small, capital = (self.cost(form[:_LONGEST_WORD]) for form in (word.lower(), word.title()))
        return capital[0] < small[0] or (capital[0] == 1 and capital[1] < small[1] - _NAME)

    def reads_capitals(self, word: str) -> bool:
        """Whether it may have met the word with a capital. A model of lower-cased text has not."""
        word = word[:_LONGEST_WORD]
        return 0 < self.cost(word.capitalize())[0] <= self.cost(word)[0] + 1

    def reads_only_small(self, word: str) -> bool:
        """Whether it lacks one of the word's capitals, and has the word's small letters."""
        return not (word.isascii() or all(map(self.has, word))) and all(map(self.has, word.lower()))

    def prefers(self, word: str, other: str) -> bool:
        return self.cost(word[:_LONGEST_WORD]) < self.cost(other[:_LONGEST_WORD])
