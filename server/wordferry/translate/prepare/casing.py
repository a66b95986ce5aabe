"""Shows a model each sentence in the case that it learned from.

Models copy or garble words in capitals, and drift off on a sentence that opens in lower case.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from wordferry.base.results import Span
from wordferry.text.lexicon import Lexicon

_LEAST_CAPITALS = 4  # fewer are an abbreviation
_LEAST_WORDS = 4  # of a sentence with no stop; fewer are a label
_UNIT_LETTERS = 2  # as in "3 m" and "5 kg"
WORD = regex.compile(r"(?<![\w'’])([\p{L}\p{M}]++)(?:['’]\p{L}++)*+(?!\w)")
_PRONOUN = regex.compile(r"[iI](?=['’]\p{L}| \p{L})")  # not i.e. or (i)
_VARIABLES = frozenset("jkmnstxz")
_AFTER_ARTICLE = regex.compile(r"(?i)(?<=\b(?:the|an?) )")
_CASELESS = regex.compile(r"\p{Lo}")
# These see every sentence, and `re` is the faster: it does not give up the interpreter's lock.
_FIRST_LETTER = re.compile(r"[\W_]*+([^\W\d_])")
_NOT_SMALL = re.compile(r"[^\W\d_a-z]{2,}")
_LONGEST_TITLE = 60  # characters
_TITLE = re.compile(r"[A-Z][a-z]++(?:[ -]++(?:[A-Z][a-z]*+|[a-z]{1,4}+|\d++))++[ :?!'#]*+")
_TITLED = re.compile(r"(?<=[ -])[A-Z][a-z]++")
ENDED = regex.compile(r"""(?r)\p{STerm}["'”’»)\s]*+\Z""")


@dataclass(frozen=True, slots=True)
class Casing:
    text: str  # for the model, and as long as the original
    loud: Sequence[Span] = ()  # the words that were in capitals
    shouted: bool = False  # whether they are all of the sentence,
    quiet: frozenset[str] = frozenset()  # but for these
    raised: str = ""  # the first word, if it was given its capital
    titled: Sequence[str] = ()  # the later words of a title, which lost theirs


def has_capitals(text: str) -> bool:
    """Two in a row."""
    return any(run[:2].isupper() for run in _NOT_SMALL.findall(text))


def needs_small_letters(word: str, lexicon: Lexicon) -> bool:
    """Whether the model can read it, but not with a capital that it has. A name is not meant."""
    if not lexicon.reads_only_small(word):
        return False
    return (word.isupper() and len(word) >= _LEAST_CAPITALS) or lexicon.knows(word.lower())


def recased(text: str, lexicon: Lexicon, opens: bool, english: bool) -> Casing:
    """`text` has spaces over its kept spans. If it `opens` no sentence, it gains no capital."""
    start = _FIRST_LETTER.match(text) if opens else None
    first = start.start(1) if start else -1
    lower_start = bool(start and start[1].islower())
    pronoun = english and any(form in text for form in (" i ", " i'", " i’"))
    # Among Han or Devanagari, capitals are an acronym.
    if not (lower_start or pronoun or has_capitals(text)) or _CASELESS.search(text):
        return _in_sentence_case(text, lexicon) if english else Casing(text)
    words = list(WORD.finditer(text))
    quiet = [word[0] for word in words if not word[0].isupper()]
    capitals = sum(len(word[0]) for word in words if word[0].isupper())
    small = [word for word in quiet if len(word) > _UNIT_LETTERS]
    shouted = capitals >= max(_LEAST_CAPITALS, 4 * len("".join(quiet))) and len(small) <= 1
    loud = [w for w in words if w[0].isupper()] if shouted else list(_stressed(words, lexicon))
    forms = {word.start(): _usual(word, lexicon) for word in loud}
    is_sentence = len(words) >= _LEAST_WORDS or (len(words) > 1 and ENDED.match(text))
    may_raise = is_sentence and lower_start and lexicon.reads_capitals(words[0][1])
    may_raise = may_raise and words[0][0] not in _VARIABLES
    raised = ""
    # Beside other lone letters, "i" is a variable.
    english &= shouted or not any(word[0] in _VARIABLES for word in words)
    for word in words:
        form = forms.get(word.start(), word[0])
        if english and (is_sentence or shouted) and _PRONOUN.match(text, word.start()):
            form = "I" + form[1:] if lexicon.knows("I") else form
        if word.start() == first and word[0][0].isupper():
            form = form[0].upper() + form[1:]
        elif word.start() == first and may_raise and word[0].islower():
            form = raised = form[0].upper() + form[1:]
        if form != word[0] and len(form) == len(word[0]):
            forms[word.start()] = form
        else:
            forms.pop(word.start(), None)
    parts, done = [], 0
    for at, form in sorted(forms.items()):
        parts += [text[done:at], form]
        done = at + len(form)
    spans = [word.span() for word in loud]
    return Casing("".join([*parts, text[done:]]), spans, shouted, frozenset(quiet), raised)


def _in_sentence_case(text: str, lexicon: Lexicon) -> Casing:
    """An English label with A Capital For Each Word would be copied in part, as a name."""
    if len(text) > _LONGEST_TITLE or not _TITLE.fullmatch(text):
        return Casing(text)
    words = _TITLED.findall(text)
    if not all(lexicon.knows(word.lower()) and not lexicon.is_name(word) for word in words):
        return Casing(text)
    return Casing(_TITLED.sub(lambda word: word[0].lower(), text), titled=words)


def _stressed(words: Sequence[regex.Match[str]], lexicon: Lexicon) -> Iterator[regex.Match[str]]:
    """The runs of capitals that are words, and not abbreviations such as "US GDP" or "IT"."""
    run: list[regex.Match[str]] = []
    for word in [*words, None]:
        if word and word[0].isupper():
            run.append(word)
            continue
        known = [w[1] for w in run if len(w[1]) > 1 and _is_word(w[1], lexicon)]
        unread = any(len(w[1]) > 1 and needs_small_letters(w[1], lexicon) for w in run)
        if unread or len(known) > 1 or (known and _stands_out(run, known[0], lexicon)):
            yield from run
        run = []


def _stands_out(run: Sequence[regex.Match[str]], word: str, lexicon: Lexicon) -> bool:
    """Whether a run's only word is stressed, and no name as in "the SELECT statement"."""
    text, start, end = run[0].string, run[0].start(), run[-1].end()
    named = len(run) == 1 and _AFTER_ARTICLE.match(text, start)
    long = len(word) >= _LEAST_CAPITALS and "-" not in text[max(start - 1, 0) : end + 1]
    return long and not named and lexicon.is_frequent(lexicon.usual(word))


def _usual(word: regex.Match[str], lexicon: Lexicon) -> str:
    short = len(word[0]) < _LEAST_CAPITALS
    if short and lexicon.knows(word[0]) and _AFTER_ARTICLE.match(word.string, word.start()):
        return word[0]  # THE US, THE UN
    return lexicon.usual(word[1]) + word[0][len(word[1]) :].lower()


def _is_word(capitals: str, lexicon: Lexicon) -> bool:
    usual = lexicon.usual(capitals)
    return not usual.isupper() and lexicon.knows(usual)
