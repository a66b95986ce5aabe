"""Tells from a reply's text whether it can be a translation at all."""

import re
from collections import Counter
from itertools import pairwise

import regex

from wordferry.base.errors import quoted
from wordferry.base.languages import english_name
from wordferry.models.llm.messages import Reply
from wordferry.text.detection import foreign_language, letters_of
from wordferry.text.negation import WORD
from wordferry.text.protected import find_protected
from wordferry.text.punctuation import QUOTES, ending, has_open_quote
from wordferry.text.sentences import sentence_ends
from wordferry.translate.check.symptoms import Checker

_THINKING = re.compile(r"\A\s*+<think>.*?</think>", re.DOTALL)
_FENCE = re.compile(r"```[a-z]*+\n(.*)\n```", re.DOTALL)
_QUOTED = re.compile(rf"[{QUOTES}] ?(.*?) ?[{QUOTES}]([.!?。]?)")
_QUOTE = re.compile(rf"[{QUOTES}]|(?<!\w)['‘‚’]|['‘’](?!\w)")  # and no apostrophe in a word
_SIGNS = regex.compile(r"[{}<>\[\]`*|\\_\p{Cc}\ufffc-\uffff\u2028\u2029→=]")
_ABBREVIATION = re.compile(r"(?:\w{1,3}\.)+\w{1,3}")  # as "p.ex" is, and no address
_ASKING = re.compile("[?？؟]")
_UNMARKED_QUESTIONS = ("ja", "th", "lo", "hy", "my", "km", "bo")
_COLON = re.compile(r"[:：](?![\d/])")
_LEAD = re.compile(rf"([^:：]{{1,80}}){_COLON.pattern}")
_JOINT = re.compile(rf"[:：;；—–'‘’(（{QUOTES}]| - ")  # which may become a colon
_TRANSLATION = re.compile(  # the word, in the languages in which a model may announce one
    "(?i)translat|tradu[cçkitz]|übersetz|vertal|översätt|oversæt|oversett|tłumacz|překlad|preklad"
    "|fordítás|käännös|çeviri|terjemah|bản dịch|перев[ое]д|переклад|превод|μετάφρασ|ترجم|תרגום"
    "|अनुवाद|แปล|翻[译譯訳]|[译譯]文|번역"
)
_WHOLE = 0.9  # of the source's length
_ADDED_LENGTH = 1.6  # from which a sentence more is no matter of style
_LABEL_WORDS, _LONGEST_LABEL, _MORE_WORDS = 3, 30, 4
_LEAST_LETTERS = 4
_MOST_GROWTH = 12
_MORE = "wrote more than a translation"


def cleaned(reply: str, source: str) -> str:
    """Without what only wraps it: a model's thoughts, a code fence, or quotes."""
    text = _THINKING.sub("", reply).strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    gained = len(_QUOTE.findall(text)) - len(_QUOTE.findall(source))
    if gained > 1 and (inner := _QUOTED.fullmatch(text)):
        text = inner[1] + inner[2]
    elif gained == 1 and text[-1] in QUOTES and source[-1] not in QUOTES and has_open_quote(source):
        text = text[:-1].rstrip()  # the quotation ends in a later sentence
    return re.sub("[ \t]+", " ", text)


def unfinished(reply: Reply, text: str) -> str:
    """What the model did, to follow its name. Empty if it wrote a whole reply."""
    if not reply.complete:
        is_thinking = not text or text.lstrip().startswith("<think>")
        return (
            "was cut off before its answer, as when its thinking is on"
            if is_thinking
            else "was cut off"
        )
    return "" if any(map(str.isalnum, text)) else "wrote nothing"


def endless(source: str, text: str) -> str:
    """The same for a reply that is too long to be worth reading."""
    return _MORE if len(text) > _MOST_GROWTH * (len(source) + _LONGEST_LABEL) else ""


class Screen:
    def __init__(self, source_language: str, target_language: str) -> None:
        self._source, self._target = source_language, target_language
        self._ratio = Checker(source_language, target_language).length_ratio

    def fault(self, source: str, target: str, in_message: bool) -> str:
        """What the model did in place of translating. Neither text has a placeholder or a tag."""
        if target == source:
            return ""
        if "\n" in target or self._is_announced(source, target):
            return "added remarks of its own"
        if added := _added_code(source, target, in_message):
            return f"added {quoted(added)}"
        if language := self._other_language(source, target):
            return f"wrote in {language}"
        if target.isupper() and len(WORD.findall(target)) > 2 and source != source.upper():
            return "wrote in capitals"
        if self._answers(source, target):
            return "answered the question"
        return _MORE if self._goes_on(source, target) else ""

    def _answers(self, source: str, target: str) -> bool:
        """A quoted question may be reported in other words."""
        asks = ending(source, self._source).kind == "?" and not _QUOTE.search(source)
        states = ending(target, self._target).kind in (".", "!") and not _ASKING.search(target)
        return asks and states and self._target.partition("-")[0] not in _UNMARKED_QUESTIONS

    def _is_announced(self, source: str, target: str) -> bool:
        """As by "Here is the translation:" or "German:"."""
        if not (lead := _LEAD.match(target)) or not target[lead.end() :].strip():
            return False
        if len(_COLON.findall(target)) <= len(_COLON.findall(source)):
            return False
        name = english_name(self._target.partition("-")[0])
        if name in lead[1] and name not in source:
            return True
        if _TRANSLATION.search(lead[1]) and not _TRANSLATION.search(source):
            return True
        follows = target[lead.end() :].lstrip()  # which may be all of the translation
        is_whole = self._ratio(source, follows) >= _WHOLE and not follows[0].islower()
        return is_whole and not _JOINT.search(source)

    def _other_language(self, source: str, target: str) -> str:
        """Names are copied, so they do not count."""
        copied = {word for word in WORD.findall(source) if not word.islower()}
        own = " ".join(word for word in WORD.findall(target) if word not in copied)
        if language := foreign_language([own], self._target):
            return english_name(language)
        new = "".join(word for word in own.split() if word.lower() not in source.lower())
        lacks_script = len(new) >= _LEAST_LETTERS and not letters_of(self._target).search(target)
        return "another script" if lacks_script and self._target[:2] not in ("sr", "uz") else ""

    def _goes_on(self, source: str, target: str) -> bool:
        """A label has become a sentence, or the reply would be whole without one of its own."""
        words, ratio = (len(source.split()), len(target.split())), self._ratio(source, target)
        asks = _ASKING.search(target) and not _ASKING.search(source)
        grown = words[1] >= 2 * words[0] + _MORE_WORDS or (asks and words[1] > 2)
        if words[0] <= _LABEL_WORDS and len(source) <= _LONGEST_LABEL and grown and ratio > 2:
            return True
        own = sentences(target, self._target)
        if len(own) <= len(sentences(source, self._source)) or ratio < _ADDED_LENGTH:
            return False
        return any(self._ratio(source, " ".join(rest)) >= _WHOLE for rest in (own[1:], own[:-1]))


def sentences(text: str, language: str) -> list[str]:
    ends = pairwise([0, *sentence_ends(text, language), len(text)])
    return [part for start, end in ends if any(map(str.isalpha, part := text[start:end].strip()))]


def _added_code(source: str, target: str, in_message: bool) -> str:
    """A sign of markup, a placeholder, an address or an emoji that the source lacks."""
    for kept in find_protected(target, 0, len(target)):
        span = target[kept.start : kept.end]
        if span not in source and not _ABBREVIATION.fullmatch(span):
            return span
    if in_message and target.count("#") > source.count("#"):
        return "#"
    return next(iter(Counter(_SIGNS.findall(target)) - Counter(_SIGNS.findall(source))), "")
