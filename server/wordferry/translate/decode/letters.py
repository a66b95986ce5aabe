"""Restores the letters that a model means but cannot write, as t5-small cannot write Ä or Ö.

It writes the unknown token instead. Each letter that the target language has and the vocabulary
lacks is a candidate, and the model scores the word in the nearest spelling that it can write:
"öffnen" against "äffnen".
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

import regex

from wordferry.base.boundaries import UNKNOWN
from wordferry.base.results import Span
from wordferry.base.unicode import normalized
from wordferry.engine.backend import Job
from wordferry.models.routing import Route
from wordferry.models.tokenizer import TextCodec
from wordferry.translate.steps import Steps

# The letters beyond a-z. For any other language, those of the vocabulary are the candidates.
_ALPHABETS = {
    "ca": "àçéèíïóòúü", "cs": "áčďéěíňóřšťúůýž", "da": "æøå", "de": "äöü", "en": "",
    "es": "áéíñóúü", "et": "äöõüšž", "fi": "äöå", "fr": "àâçéèêëîïôœùû", "hr": "čćđšž",
    "hu": "áéíóöőúüű", "it": "àéèìòù", "lt": "ąčęėįšųūž", "lv": "āčēģīķļņšūž", "nb": "æøå",
    "nl": "éëï", "pl": "ąćęłńóśźż", "pt": "áâãàçéêíóôõú", "ro": "ăâîșț", "sk": "áäčďéíĺľňóôŕšťúýž",
    "sl": "čšž", "sv": "åäö", "tr": "çğöşü",
}  # fmt: skip
_NEVER_FIRST = {"fr": "ëï", "ro": "â"}
_CAPITAL_WORDS = {"fr": "À", "it": "È", "pt": "ÀÉ"}
_LIGATURES = {"œ": "oe", "æ": "ae", "Œ": "Oe", "Æ": "Ae"}
_MOST_SPELLINGS = 32  # of one word
_MOST_WORDS = 8  # of one sentence
_SURE, _PLAIN = 0.5, 1.0  # nats between the best spelling and the next
# The share of a word's score that it gets alone, with no source. The rest it gets in its sentence,
# which says more about a letter inside a word than about a first one, whose case has to change.
_ALONE_FIRST, _ALONE_INSIDE = 2 / 3, 1 / 3
_SECTION = "§"  # the one sign that a model adds by itself before a number
_CEDILLAS = str.maketrans("șț", "şţ")  # as much Romanian text has them

_DAMAGED = regex.compile(rf"\p{{L}}*+{UNKNOWN}[\p{{L}}{UNKNOWN}]*+")
_WORD = regex.compile(r"\p{L}+")
_NUMBER = regex.compile(r" \d")
_NEXT_WORD = regex.compile(r"\s*[^\s\ufffd]*")


def restore_letters(
    route: Route, source: str, target: str, settled: Sequence[Span]
) -> Steps[tuple[str, list[str]]]:
    """The text, as long as before, and the words in it that are guesses. Skips `settled` spans."""
    guesses = []
    tokenizer = route.model.target_tokenizer
    damaged = (
        w
        for w in _DAMAGED.finditer(target)
        if not any(a < w.end() and w.start() < b for a, b in settled)
    )
    for word in list(islice(damaged, _MOST_WORDS)):
        before, after = target[: word.start()], target[word.end() :]
        opens = not any(map(str.isalpha, before))
        spellings = list(islice(_spellings(route, word[0], opens), _MOST_SPELLINGS))
        best = _copied(source, word[0], spellings)
        if _NUMBER.match(after) and word[0] == UNKNOWN and not tokenizer.has(_SECTION):
            best = _SECTION
            guesses.append(best)
        elif best is None and spellings:
            best, sure = yield from _likeliest(route, source, word, before, spellings)
            guesses += [] if sure else [best]
        if best:
            target = before + best + after
    return target, guesses


def _spellings(route: Route, word: str, opens: bool) -> Iterator[str]:
    """A capital can stand only at the start of a word, or in a word of capitals."""
    tokenizer, language = route.model.target_tokenizer, route.target_tag.partition("-")[0]
    if word == UNKNOWN:  # a symbol, unless it is a word that opens the sentence
        return iter(_CAPITAL_WORDS.get(language, "") if opens else "")
    letters = _ALPHABETS[language] if language in _ALPHABETS else tokenizer.small_letters()
    small = [c for c in letters if not tokenizer.has(c)]
    capitals = [c.upper() for c in letters if len(c.upper()) == 1 and not tokenizer.has(c.upper())]
    if word[1:].isupper():
        small = capitals
    first = [c for c in capitals if opens or c.lower() not in small] + ([] if opens else small)
    first = [c for c in dict.fromkeys(first) if c.lower() not in _NEVER_FIRST.get(language, "")]
    choices = [[c] if c != UNKNOWN else small if index else first for index, c in enumerate(word)]
    return map("".join, product(*choices))


def _copied(source: str, word: str, spellings: Sequence[str]) -> str | None:
    """A name that the model meant to give its accents back: Nu�ez for Nunez."""
    if len(word.replace(UNKNOWN, "")) < 3:
        return None
    pattern = regex.compile(word.replace(UNKNOWN, "."))
    for other in filter(pattern.fullmatch, _WORD.findall(source)):
        if not spellings:
            return str(other)
        # Equator is no copy, since no candidate is an E.
        starts_alike = word[0] != UNKNOWN or other[0] in {_bare(s[0]) for s in spellings}
        if other[0].isupper() and starts_alike:
            accented = (s for s in spellings if "".join(map(_bare, s)) == other)
            return next(accented, str(other))
    return None


def _likeliest(
    route: Route, source: str, word: regex.Match[str], before: str, spellings: Sequence[str]
) -> Steps[tuple[str, bool]]:
    if len(spellings) == 1:
        return spellings[0], True
    tokenizer = route.model.target_tokenizer
    following = _NEXT_WORD.match(word.string, word.end())
    assert following
    forms = [
        (spelling, form)
        for spelling in spellings
        for plain in [_writable(tokenizer, spelling)]
        for form in dict.fromkeys([plain, plain.translate(_CEDILLAS)])
    ]

    def best_of(totals: Sequence[float]) -> tuple[str, float]:
        """With its lead over the next."""
        scores = dict.fromkeys(spellings, -math.inf)
        for (spelling, _), total in zip(forms, totals, strict=True):
            scores[spelling] = max(scores[spelling], total)
        best, rival = sorted(spellings, key=scores.__getitem__, reverse=True)[:2]
        return best, scores[best] - scores[rival]

    words = [form.lower() + following[0] * (len(form) == 1) for _, form in forms]
    alone = yield from _scores(route, "", words)
    first = word[0].startswith(UNKNOWN)
    best, lead = best_of(alone)
    if not first or lead < _PLAIN:  # the sentence takes several times as long to score
        starts = [before + form + following[0] for _, form in forms]
        in_place = yield from _scores(route, source, starts)
        share = _ALONE_FIRST if first else _ALONE_INSIDE
        mixed = [share * a + (1 - share) * b for a, b in zip(alone, in_place, strict=True)]
        best, lead = best_of(mixed)
    return best, lead >= _SURE


def _scores(route: Route, source: str, starts: Sequence[str]) -> Steps[list[float]]:
    answers = yield [_job(route, source, start) for start in starts]
    return [sum(answer[0].log_probabilities) for answer in answers]


def _job(route: Route, source: str, target: str) -> Job:
    """Scores the start of a translation."""
    prefix = route.model.target_tokenizer.encode(target)[: route.model.longest_target]
    return Job(
        source=route.framed(route.model.source_tokenizer.encode(source)),
        forced=route.control_tokens,
        prefix=prefix,
        max_length=len(prefix),
        hop=route.hop,
    )


def _writable(tokenizer: TextCodec, word: str) -> str:
    """Each letter as it is, or else in lower case, or else without its accent."""
    return "".join(next(filter(tokenizer.has, (c, c.lower())), None) or _bare(c) for c in word)


def _bare(letter: str) -> str:
    return _LIGATURES.get(letter) or normalized("NFD", letter)[0]
