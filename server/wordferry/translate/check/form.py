"""Gives a translation its source's first capital, closing sign and quotes. No word changes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.results import Span
from wordferry.text.lexicon import Lexicon
from wordferry.text.punctuation import brackets, ending, written

_FIRST_WORD = re.compile(r"""[\s"'“‘„«(¿¡]*+([^\W\d_]\w*+)""")
_WORD = re.compile(r"\w++")
_LATER_WORD = re.compile(r"(?<= )\w++")
_LAST_WORD = re.compile(r"(?<![\w.])(\w{1,40}+)\Z")
_SINGLE_QUOTES = re.compile(r"(?<!\w)'[^'\n]{1,200}+'(?!\w)")
_LABEL_WORDS = 4
_ABBREVIATION = 3  # letters, up to which a word before a stop may be one
_CAPITAL_NOUNS = ("de", "lb")
_OPENED = {"?": "¿", "!": "¡"}  # in Spanish


@dataclass(frozen=True, slots=True)
class Side:
    language: str
    lexicon: Lexicon

    def may_be_small(self, word: str, source_word: str) -> bool:
        """Whether a word has its capital only because it stands first."""
        if not word.istitle() or word == "I":
            return False
        if self.language[:2] in _CAPITAL_NOUNS:
            return self.lexicon.is_common(word)
        return word.lower() == source_word or not self.lexicon.is_name(word)


@dataclass(frozen=True, slots=True)
class Form:
    source: Side
    target: Side

    def mended(self, source: str, target: str, settled: Sequence[Span], opening: str) -> str:
        """The `settled` spans stay as and where they are. `opening` is how the source starts."""
        if not (settled and not any(map(str.isalpha, target[: settled[0][0]]))):
            target = self._with_first_letter(opening, target)
        if is_bare_label(source) and source.islower() and target[0].islower() and not settled:
            target = _LATER_WORD.sub(self._in_small_letters, target)  # a model's own title case
        if settled and '"' in target and '"' not in source:  # as in '%s', which a program may need
            same = target.count('"') == 2 * len(_SINGLE_QUOTES.findall(source))
            own = "'" in target or any('"' in target[a:b] for a, b in settled)
            target = target.replace('"', "'") if same and not own else target
        ended = self._with_ending(source, target)
        last = settled[-1][1] if settled else 0
        return ended if ended[:last] == target[:last] else target

    def _with_first_letter(self, source: str, target: str) -> str:
        own, other = _FIRST_WORD.match(source), _FIRST_WORD.match(target)
        if not (own and other):
            return target
        word, at, letter = other[1], other.start(1), other[1][0]
        if own[1][0].isupper() == letter.isupper():
            return target
        copied = word in _WORD.findall(source)
        code = copied and not self.source.lexicon.knows(word)  # such as "npm"
        if own[1][0].isupper() and word.islower() and not code:
            dotted = letter == "i" and self.target.language[:2] in ("tr", "az")
            letter = "İ" if dotted else letter.title()  # which leaves Georgian as it is
        elif own[1].islower() and not copied and self.target.may_be_small(word, own[1]):
            letter = letter.lower()
        return target[:at] + letter + target[at + 1 :] if len(letter) == 1 else target

    def _in_small_letters(self, word: re.Match[str]) -> str:
        if self.target.language[:2] in _CAPITAL_NOUNS or len(word[0].lower()) != len(word[0]):
            return word[0]
        return word[0].lower() if self.target.may_be_small(word[0], "") else word[0]

    def _with_ending(self, source: str, target: str) -> str:
        language = self.target.language
        wanted, found = ending(source, self.source.language), ending(target, language)
        if source.endswith(")") and brackets(target)[1] == "(" and not brackets(source)[1]:
            return target + ")" if self._has_whole_aside(source, target) else target
        if wanted.kind == found.kind or wanted.end < len(source) or found.end < len(target):
            return target
        words, sign = target[: found.start], written(wanted.kind, language)
        if (bare := words.rstrip(" \xa0—–-")) != words.rstrip():  # a dash is no closing sign,
            if not (wanted.kind and bare[-1:].isalnum()):  # but speech has one after its own
                return target
            words = bare
        if not wanted.kind:
            has_stops = written(".", self.source.language)
            spare = found.kind in (",", ":", ";") or (
                found.kind == "." and has_stops and _ends_in_word(words, self.target.lexicon)
            )
            is_open = source[-1].isalnum() or source[-1] in ")'\"”"
            return words if spare and words and is_open else target
        if wanted.kind == "." and (
            found.kind in ("?", "!")
            or not _ends_in_word(source[: wanted.start], self.source.lexicon)
        ):
            return target
        if found.kind == "." and not _ends_in_word(words, self.target.lexicon):
            words = target  # its stop belongs to an abbreviation
        if language[:2] == "es" and wanted.kind in _OPENED and _OPENED[wanted.kind] not in words:
            words = _OPENED[wanted.kind] + words
        return (
            words + sign if sign and words.strip() and sign not in target[found.start :] else target
        )

    def _has_whole_aside(self, source: str, target: str) -> bool:
        own, other = (text.rpartition("(")[2].split() for text in (source, target))
        return (
            len(own) <= len(other) + 1 and brackets(source)[0][")"] == brackets(target)[0][")"] + 1
        )


def is_bare_label(text: str) -> bool:
    """A few words with no closing sign."""
    return text[-1].isalnum() and text.count(" ") < _LABEL_WORDS


def _ends_in_word(text: str, lexicon: Lexicon) -> bool:
    """And not in what may be an abbreviation or an ordinal number, which has a stop of its own."""
    if not (last := _LAST_WORD.search(text[-42:])):
        return not text[-1:].isalnum()
    word = last[1]
    if word.isdigit():
        return len(word) > 2
    if len(word) > _ABBREVIATION or not word.isascii():
        return True
    if word.isupper():
        return not text[: -len(word)].rstrip().endswith(".")  # as "EE. UU." does
    return word.islower() and lexicon.is_frequent(word) and word != "etc"
