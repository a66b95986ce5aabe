"""Tells from a reply's text whether it can be a translation at all."""

import re
from collections import Counter

import regex

from wordferry.base.errors import quoted
from wordferry.base.languages import english_name
from wordferry.models.llm.messages import Reply
from wordferry.text.arguments import mismatch
from wordferry.text.detection import foreign_language, letters_of
from wordferry.text.negation import WORD
from wordferry.text.protected import find_protected
from wordferry.text.punctuation import QUOTES, ending, has_open_quote
from wordferry.text.sentences import sentence_ends

_THINKING = re.compile(r"\A\s*+<think>.*?</think>", re.DOTALL)
_FENCE = re.compile(r"```[a-z]*+\n(.*)\n```", re.DOTALL)
_QUOTED = re.compile(rf"[{QUOTES}] ?(.*?) ?[{QUOTES}]([.!?。]?)")
_QUOTE = re.compile(rf"[{QUOTES}]|(?<!\w)['‘‚’]|['‘’](?!\w)")  # and no apostrophe in a word
_SIGNS = regex.compile(r"[{}<>\[\]`*|\\_\p{Cc}\ufffc-\uffff\u2028\u2029→=]")
_ABBREVIATION = re.compile(r"(?:\w{1,3}\.)+\w{1,3}")  # as "p.ex" is, and no address
_LEAD = re.compile(r"([^:：]{1,80})[:：](?![\d/])")
_JOINT = re.compile(rf"[:：;；—–'‘’(（{QUOTES}]| - ")  # which may become a colon
_TRANSLATION = re.compile(  # the word, in the languages in which a model may announce one
    "(?i)translat|tradu[cçkitz]|übersetz|vertal|översätt|oversæt|oversett|tłumacz|překlad|preklad"
    "|fordítás|käännös|çeviri|terjemah|bản dịch|перев[ое]д|переклад|превод|μετάφρασ|ترجم|תרגום"
    "|अनुवाद|แปล|翻[译譯訳]|[译譯]文|번역"
)
_ADDED_LENGTH = 1.3  # from which a sentence more is no matter of style
_LABEL_WORDS, _LABEL_LETTERS, _MORE_WORDS = 3, 14, 4
_LEAST_LETTERS = 4


def cleaned(reply: str, source: str) -> str:
    """Without what only wraps it: a model's thoughts, a code fence, or quotes."""
    text = _THINKING.sub("", reply).strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    gained = len(_QUOTE.findall(text)) - len(_QUOTE.findall(source))
    if gained > 1 and (inner := _QUOTED.fullmatch(text)):
        text = inner[1] + inner[2]
    elif (
        gained == 1 and text[-1] in QUOTES and has_open_quote(source)
    ):  # it ends in a later sentence
        text = text if source[-1] in QUOTES else text[:-1].rstrip()
    return re.sub("[ \t]+", " ", text)


def unfinished(reply: Reply, text: str) -> str:
    """What the model did, to follow its name. Empty if it wrote a whole reply."""
    if not reply.complete:
        return "was cut off"
    return "" if any(map(str.isalnum, text)) else "wrote nothing"


class Screen:
    def __init__(self, source_language: str, target_language: str) -> None:
        self._source, self._target = source_language, target_language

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
        asks = ending(source, self._source).kind == "?"
        if asks and ending(target, self._target).kind in (".", "!") and self._marks_questions:
            return "answered the question"
        return "wrote more than a translation" if self._goes_on(source, target) else ""

    @property
    def _marks_questions(self) -> bool:
        return self._target.partition("-")[0] not in ("ja", "th", "lo", "hy", "my", "km", "bo")

    def _is_announced(self, source: str, target: str) -> bool:
        """As by "Here is the translation:" or "German:"."""
        if not (lead := _LEAD.match(target)) or not target[lead.end() :].strip():
            return False
        named = english_name(self._target.partition("-")[0]) in lead[1]
        if (named or _TRANSLATION.search(lead[1])) and not re.search("[:：]", source):
            return True
        follows = target[lead.end() :].lstrip()
        is_long_enough = len(follows) >= len(source) * len(target) / (len(source) + len(target))
        opens = not follows[0].islower() and not _JOINT.search(source)
        return opens and is_long_enough and len(target) > len(source) + len(lead[0]) / 2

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
        asks = [any(sign in side for sign in "?？؟") for side in (source, target)]
        words = len(source.split()), len(target.split())
        is_label = words[0] <= _LABEL_WORDS and _weight(source) <= _LABEL_LETTERS * words[0]
        grown = words[1] >= 2 * words[0] + _MORE_WORDS or (asks[1] > asks[0] and words[1] > 2)
        if is_label and grown and _weight(target) > 2 * _weight(source):
            return True
        ends = [*sentence_ends(source, self._source)], [*sentence_ends(target, self._target)]
        inner = [
            sum(at < len(side) for at in own)
            for own, side in zip(ends, (source, target), strict=True)
        ]
        return inner[1] > inner[0] and _weight(target) > _ADDED_LENGTH * _weight(source)


def _weight(text: str) -> int:
    """Its length, with a Han character or a syllable as about three letters."""
    return len(text) + 2 * len(regex.findall(r"[\p{Han}\p{Hangul}]", text))


def _added_code(source: str, target: str, in_message: bool) -> str:
    """A sign of markup, a placeholder, an address or an emoji that the source lacks."""
    signs = [
        Counter(_SIGNS.findall(side) + ["#"] * in_message * side.count("#"))
        for side in (source, target)
    ]
    spans = (target[kept.start : kept.end] for kept in find_protected(target, 0, len(target)))
    invented = [span for span in spans if span not in source and not _ABBREVIATION.fullmatch(span)]
    broken = mismatch(source, target)
    return next(
        iter([*invented, *(signs[1] - signs[0])]), "a placeholder" * bool(broken and broken.breaks)
    )
