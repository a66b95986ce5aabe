"""Restores the letters that a model means but cannot write, as t5-small cannot write Ä or Ö.

It writes the unknown token instead. Each letter that the target language has and the vocabulary
lacks is a candidate, and the model scores the word in the nearest spelling that it can write:
"öffnen" against "äffnen".
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, product

import regex

from wordferry.backend import Job
from wordferry.phrases import UNKNOWN
from wordferry.results import Span
from wordferry.routing import Route
from wordferry.steps import Steps
from wordferry.tokenizer import Tokenizer

# The letters beyond a-z. For any other language, those of the vocabulary are the candidates.
_ALPHABETS = {
    "ca": "àçéèíïóòúü", "cs": "áčďéěíňóřšťúůýž", "da": "æøå", "de": "äöü", "en": "",
    "es": "áéíñóúü", "et": "äöõüšž", "fi": "äöå", "fr": "àâçéèêëîïôœùû", "hr": "čćđšž",
    "hu": "áéíóöőúüű", "it": "àéèìòù", "lt": "ąčęėįšųūž", "lv": "āčēģīķļņšūž", "nb": "æøå",
    "nl": "éëï", "pl": "ąćęłńóśźż", "pt": "áâãàçéêíóôõú", "ro": "ăâîșț", "sk": "áäčďéíĺľňóôŕšťúýž",
    "sl": "čšž", "sv": "åäö", "tr": "çğöşü",
}  # fmt: skip
_MOST_SPELLINGS = 32  # of one word
_MOST_WORDS = 8  # of one sentence
_SURE = 1.0  # nats between the best spelling and the next

_DAMAGED = regex.compile(rf"\p{{L}}*+{UNKNOWN}[\p{{L}}{UNKNOWN}]*+")
_WORD = regex.compile(r"\p{L}+")
_NEXT_WORD = regex.compile(r" \p{L}+")


def restore_letters(
    route: Route, source: str, target: str, settled: Sequence[Span]
) -> Steps[tuple[str, list[str]]]:
    """The text, as long as before, and the words in it that are guesses. Skips `settled` spans."""
    guesses = []
    damaged = (
        w
        for w in _DAMAGED.finditer(target)
        if not any(a < w.end() and w.start() < b for a, b in settled)
    )
    for word in list(islice(damaged, _MOST_WORDS)):
        spellings = list(islice(_spellings(route, word[0]), _MOST_SPELLINGS))
        best = _copied(source, word[0], spellings)
        if best is None and spellings:
            following = _NEXT_WORD.match(target, word.end()) if len(word[0]) == 1 else None
            # Alone it is a symbol, unless it opens the sentence as the French À does.
            if len(word[0]) == 1 and (word.start() or not following):
                continue
            best, sure = yield from _likeliest(route, spellings, following[0] if following else "")
            guesses += [] if sure else [best]
        if best:
            target = target[: word.start()] + best + target[word.end() :]
    return target, guesses


def _spellings(route: Route, word: str) -> Iterator[str]:
    """A capital can stand only at the start of a word, or in a word of capitals."""
    tokenizer = route.model.target_tokenizer
    alphabet = _ALPHABETS.get(route.target_tag.partition("-")[0])
    letters = tokenizer.small_letters() if alphabet is None else alphabet
    small = [c for c in letters if not tokenizer.has(c)]
    capitals = [c.upper() for c in letters if len(c.upper()) == 1 and not tokenizer.has(c.upper())]
    shouted = word[1:].isupper()
    choices = [
        [c] if c != UNKNOWN else capitals if shouted else small if index else capitals + small
        for index, c in enumerate(word)
    ]
    return map("".join, product(*choices))


def _copied(source: str, word: str, spellings: Sequence[str]) -> str | None:
    """A name that the model meant to give its accents back: Nu�ez for Nunez."""
    if len(word.replace(UNKNOWN, "")) < 3:
        return None
    for other in _WORD.findall(source):
        if len(other) == len(word) and all(
            a in (b, UNKNOWN) for a, b in zip(word, other, strict=True)
        ):
            # Equator is no copy: no candidate is an E.
            if word[0] != UNKNOWN or not spellings or other[0] in {_bare(s[0]) for s in spellings}:
                return str(other) if other[0].isupper() or not spellings else None
    return None


def _likeliest(route: Route, spellings: Sequence[str], following: str) -> Steps[tuple[str, bool]]:
    """With no source, the model is a model of the language; the sentence only distracts it."""
    if len(spellings) == 1:
        return spellings[0], True
    tokenizer = route.model.target_tokenizer
    written: dict[str, str] = {}
    for spelling in spellings:
        written.setdefault(_writable(tokenizer, spelling) + following, spelling)
    prefixes = [tokenizer.encode(text)[: route.model.longest_target] for text in written]
    answers = yield [
        Job(
            source=route.framed(()),
            forced=route.control_tokens(),
            prefix=prefix,
            max_length=len(prefix),
        )
        for prefix in prefixes
    ]
    scores = [sum(answer[0].log_probabilities) for answer in answers]
    ranked = sorted(zip(scores, written.values(), strict=True), reverse=True)
    return ranked[0][1], len(ranked) > 1 and ranked[0][0] - ranked[1][0] >= _SURE


def _writable(tokenizer: Tokenizer, word: str) -> str:
    return "".join(c if tokenizer.has(c) else _bare(c) for c in word.lower())


def _bare(letter: str) -> str:
    return {"œ": "oe", "æ": "ae"}.get(letter) or unicodedata.normalize("NFD", letter)[0]
