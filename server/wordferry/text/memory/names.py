"""Learns which marked words a team leaves as they are, as with the *name* of an argument."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from wordferry.base.results import Match
from wordferry.text.flow import Kept, Role, SourceSentence
from wordferry.text.lexicon import Lexicon

_MARKED = re.compile(
    r"(?<![\w*])(\*{1,2}|_{1,2})([^\W_]{1,40})\1(?![\w*])|(<\w{1,20}>)(\w{1,40})</"
)
_LEAST, _USUAL = 3, 0.85  # words in one kind of mark, and the share that must have stayed
_COMMONEST = 5.0  # the logarithm of the rank of a word that is stressed, and names nothing


def with_copied_names(sentence: SourceSentence, target: str) -> SourceSentence:
    """For a pair's source: keeps the marked words that its target has in the same marks."""
    copied = {word for _, word, stays in _marked(sentence.flow.document, target) if stays}
    return _keeping(sentence, [span for _, word, span in _words(sentence) if word in copied])


def with_names(
    sentence: SourceSentence, matches: Sequence[Match], lexicon: Lexicon
) -> SourceSentence:
    """Keeps a marked word if the matches do, or if they keep nearly all words in such marks."""
    if not (words := [*_words(sentence)]):
        return sentence
    seen = [each for match in matches for each in _marked(match.source, match.target)]

    def is_name(mark: str, word: str) -> bool:
        if same := [stays for _, other, stays in seen if other == word]:
            return all(same)
        alike = [stays for other, _, stays in seen if other == mark]
        is_usual = len(alike) >= _LEAST and sum(alike) >= _USUAL * len(alike)
        return is_usual and (len(word) == 1 or lexicon.cost(word.lower())[1] > _COMMONEST)

    return _keeping(sentence, [span for mark, word, span in words if is_name(mark, word)])


def _marked(source: str, target: str) -> Iterator[tuple[str, str, bool]]:
    """Each word with its opening mark, and whether the target has the two as they are."""
    for found in _MARKED.finditer(source):
        yield found[1] or found[3], found[2] or found[4], found[0] in target


def _words(sentence: SourceSentence) -> Iterator[tuple[str, str, Kept]]:
    """Those that a pair of tags has to itself, each after the opening one."""
    flow = sentence.flow
    for index in flow.movable(sentence.start, sentence.end) if flow.marks else ():
        if (mark := flow.marks[index]).role is Role.OPEN and mark.partner == index + 1:
            start, end = mark.at, flow.marks[index + 1].at
            is_free = not any(kept.start < end and start < kept.end for kept in sentence.kept)
            if flow.text[start:end].isalnum() and is_free:
                yield mark.text, flow.text[start:end], Kept(start, end)


def _keeping(sentence: SourceSentence, names: Sequence[Kept]) -> SourceSentence:
    if not names:
        return sentence
    return replace(sentence, kept=sorted([*sentence.kept, *names], key=attrgetter("start")))
