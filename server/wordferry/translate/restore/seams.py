"""Joins two sentences as the target's script does: Chinese and Japanese put no space there."""

import regex

from wordferry.base.languages import spaces_sentences
from wordferry.base.results import Provenance
from wordferry.text.flow import Role
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.restore.assembly import Seam

_CLOSERS = regex.compile(r"""[\p{STerm}\p{Pe}\p{Pf}…，、；：]*+(?:"(?![\w"]))?""")
_STOP = regex.compile(r"""(?<=[\p{STerm}…]["'\p{Pe}\p{Pf}]{0,3})""")
_WIDE_STOP = regex.compile(r"""(?<=[。！？．｡]["'\p{Pe}\p{Pf}]{0,3})""")
_SPACE = regex.compile(r"""["'\p{Pe}\p{Pf}]{0,3}( {1,2})["'\p{Ps}\p{Pi}]{0,3}""")
_WHITE = regex.compile(r"[^\S\u3000]")


def seam(languages: Provenance, first: SourceSegment, second: SourceSegment) -> Seam | None:
    """What must change between two segments that follow each other."""
    flow, start, end = first.sentence.flow, first.sentence.end, second.sentence.start
    if (
        second.sentence.flow is not flow
        or first.sentence.in_message
        or (first.foreign and second.foreign)
    ):
        return None
    if flow.text[start : start + 1] in (" ", "\n") and spaces_sentences(languages.target_language):
        return None
    text, same_sentence = flow.text, first.clause_of and first.clause_of is second.clause_of
    if not spaces_sentences(languages.target_language):
        space = _SPACE.fullmatch(text, start, end)
        if not space or first.foreign or second.foreign or flow.inside(*space.span(1)):
            return None
        ended = same_sentence or _STOP.match(text, space.start(1))
        return Seam(flow.span(*space.span(1)), "") if ended else None
    if _WHITE.search(text, start, end):
        return None
    closers = _CLOSERS.match(text, start, end)
    assert closers
    at = closers.end()
    unspaced = (
        not spaces_sentences(languages.source_language) or text[start - 1 : end + 1].isalpha()
    )
    if not (_WIDE_STOP.match(text, at) or (unspaced and (same_sentence or _STOP.match(text, at)))):
        return None
    if text[at] == "\u3000":
        return Seam(flow.span(at, at + 1), " ")
    marks = (flow.marks[index] for index in flow.inside(at - 1, at + 1))
    place = next((mark.start for mark in marks if mark.role is Role.OPEN), flow.starts[at])
    return Seam((place, place), " ")
