"""What a caller says of its own tags, where a reader would otherwise go by their names."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TagRules:
    ignored: frozenset[str] = frozenset()  # their content stays as it is
    splitting: frozenset[str] = frozenset()  # each is a text of its own
    inline: frozenset[str] = frozenset()  # they are part of the sentence around them
    guessed: bool = True  # otherwise every other tag of XML is inline


NO_RULES = TagRules()
