"""Turns a sentence into what a model translates in one piece: all of it, clauses or nothing."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from operator import attrgetter

import regex

from wordferry.base.results import Match, Origin
from wordferry.base.threads import checkpoint
from wordferry.engine.backend import Datastore
from wordferry.text.clauses import clause_ends
from wordferry.text.flow import Kept, Kind, SourceSentence
from wordferry.text.protected import between, blanked, find_camel_case, find_symbols
from wordferry.translate.prepare.unreadable import INVISIBLE, find_unreadable
from wordferry.translate.request import Request

_STAND_IN_TOKENS = 4  # at most, with the spaces around it
_TOKENIZED_AT_ONCE = 1 << 14  # characters

_SPACE = rf"[\s\x1c-\x1f{INVISIBLE}]"
_LEADING_SPACE = regex.compile(rf"{_SPACE}*+")
_TRAILING_SPACE = regex.compile(rf"(?r){_SPACE}*+")
_BULLET = regex.compile(r"[-–—·]++(?=\s)|\((?:\d{1,3}|[a-z]|[ivx]{2,4})\)(?=\s|\p{Lu})")
_LABEL_END = regex.compile(r"(?r)[\p{STerm}:]\s*+")
_ENDS_SENTENCE = regex.compile(r"[\p{STerm}…,]")
_WRAPPERS = [regex.compile(pair) for pair in ('["“”„«»]', "[()]", "[「」]", "[（）]")]
_ANY_WRAPPER = regex.compile("|".join(pattern.pattern for pattern in _WRAPPERS))
_OPENING_ORNAMENT = regex.compile(r"(?:\.{3}|…(?!…)) ?|[«‹]++ ")
_CLOSING_ORNAMENT = regex.compile(r"(?r)(?<=[\w)]) ?(?:\.{3}|…| [»›]++)")
_JOINERS = ("", "/", ":", ".", "-", "_")


@dataclass(frozen=True, slots=True)
class SourceSegment:
    sentence: SourceSentence  # with all that is kept in it, and nothing needless around it
    clause_of: SourceSentence | None = None
    foreign: bool = False  # whether it has no word that the model can read
    # Once its matches have been read: their entries, and those of them that have any.
    datastore: Datastore | None = None
    examples: Sequence[Match] = ()

    @property
    def origin(self) -> tuple[Origin, Match | None]:
        """Of a translation that the model writes."""
        if not (matches := self.sentence.matches):
            return Origin.MODEL, None
        return Origin.ADAPTED if self.datastore else Origin.MODEL, matches.near[0]


def segments(
    sentence: SourceSentence, request: Request, anchored: bool = False
) -> Iterator[SourceSegment]:
    """In order. An `anchored` sentence continues a prefix, so its start is left as it is."""
    checkpoint()
    if sentence.matches and sentence.matches.recalled:
        yield SourceSegment(sentence)
        return
    if (kept := _all_kept(sentence, request)) or sentence.kept:
        sentence = replace(sentence, kept=kept)
    core = _trimmed(sentence, anchored)
    if not anchored and (inside := _unwrapped(core)) is not core:
        core = _trimmed(inside, anchored)
    if not anchored and request.last.settings.verify:
        core = _without_ornaments(core)
    cuts = _cuts(core, request) if request.options.split and _has_words(core) else []
    if not cuts:
        yield from _whole(sentence, core, None, request, anchored)
        return
    for start, end in pairwise([sentence.start, *cuts, sentence.end]):
        checkpoint()
        clause = sentence.part(start, end)
        yield from _whole(clause, _trimmed(clause, anchored), core, request, anchored)
        anchored = False


def _whole(
    sentence: SourceSentence,
    core: SourceSentence,
    whole: SourceSentence | None,
    request: Request,
    anchored: bool,
) -> Iterator[SourceSegment]:
    """The core, and the branches of any ICU message that it leaves out."""

    def branches(kept: Iterable[Kept]) -> Iterator[SourceSegment]:
        for branch in (branch for message in kept for branch in message.branches):
            yield from segments(branch, request)

    if core.start < core.end and (anchored or _has_words(core)):
        yield from branches(kept for kept in sentence.kept if kept.end <= core.start)
        yield SourceSegment(core, whole)
        yield from branches(kept for kept in sentence.kept if kept.start >= core.end)
    elif any(kept.branches for kept in sentence.kept):
        yield from branches(sentence.kept)
    elif any(kept.kind is Kind.FOREIGN for kept in core.kept):
        yield SourceSegment(core, foreign=True)


def _all_kept(sentence: SourceSentence, request: Request) -> list[Kept]:
    """Each finder looks between what those before it found."""
    flow, text = sentence.flow, sentence.flow.text
    kept = _with_terms_over(sentence, request)
    terms = partial(request.glossary.find, language=request.route.source_tag)
    unreadable = partial(find_unreadable, request.route, request.lexicon)
    finders: list[Callable[[str, int, int], Iterable[Kept]]] = [terms, unreadable, find_symbols]
    if request.route.source_tag.partition("-")[0] == "en":  # or a model knows no word in them
        finders.append(find_camel_case)
    for find in finders:
        kept += [
            k
            for part in list(between(sentence.start, sentence.end, kept))
            for k in find(text, *part)
        ]
        kept.sort(key=attrgetter("start"))
    joined: list[Kept] = []
    for span in kept:
        checkpoint()
        if span.kind is Kind.WORD and flow.inside(span.start, span.end):
            span = Kept(span.start, span.end)  # translated, it would lose the tags inside it
        if span.kind is not Kind.TERM and not flow.balanced(span.start, span.end):
            offsets = {flow.marks[index].at for index in flow.inside(span.start, span.end)}
            joined += [Kept(*part) for part in pairwise([span.start, *sorted(offsets), span.end])]
        elif joined and _touch(sentence, joined[-1], span):
            last = joined.pop()
            kind = span.kind if span.kind is last.kind is Kind.DECORATION else Kind.OPAQUE
            joined.append(Kept(last.start, span.end, kind, ordered=last.ordered or span.ordered))
        else:
            joined.append(span)
    return joined


def _with_terms_over(sentence: SourceSentence, request: Request) -> list[Kept]:
    """The protected spans, but a term such as "Node.js" replaces those that it covers."""
    kept = list(sentence.kept)
    for term in (
        request.glossary.find(sentence.flow.text, sentence.start, sentence.end) if kept else ()
    ):
        first = bisect_right(kept, term.start, key=attrgetter("end"))
        under = kept[first : bisect_left(kept, term.end, key=attrgetter("start"))]
        if under and all(term.start <= k.start and k.end <= term.end for k in under):
            kept[first : first + len(under)] = [term]
    return kept


def _touch(sentence: SourceSentence, first: Kept, second: Kept) -> bool:
    """Whether two spans read as one word, as in {done}/{total}."""
    if any(k.kind in (Kind.TERM, Kind.WORD) or k.branches for k in (first, second)):
        return False
    if Kind.SYMBOL in (first.kind, second.kind) and first.end < second.start:
        return False
    if second.start - first.end > 1 or sentence.flow.inside(first.end - 1, second.start + 1):
        return False
    gap = sentence.flow.text[first.end : second.start]
    return gap in _JOINERS or (gap == " " and first.kind is second.kind is Kind.DECORATION)


def _trimmed(sentence: SourceSentence, anchored: bool) -> SourceSentence:
    """Leaves out space, bullets, emoji, and what stands before a capital or after a stop."""
    text, start, end = sentence.flow.text, sentence.start, sentence.end
    first, last = 0, len(sentence.kept)

    def after_space(offset: int) -> int:
        return space.end() if (space := _LEADING_SPACE.match(text, offset, end)) else offset

    while (start := after_space(start)) < end and not anchored:
        kept = (
            sentence.kept[first] if first < last and sentence.kept[first].start == start else None
        )
        if kept is None:
            limit = sentence.kept[first].start if first < last else end
            if not (bullet := _BULLET.match(text, start, limit)):
                break
            start = bullet.end()
        elif _stands_apart(sentence, kept) or (
            kept.kind in (Kind.OPAQUE, Kind.NUMBER)
            and text[(following := after_space(kept.end)) : min(following + 1, end)].isupper()
        ):
            start, first = kept.end, first + 1
        else:
            break
    while space := _TRAILING_SPACE.match(text, start, end):
        end = space.start()
        kept = (
            sentence.kept[last - 1] if first < last and sentence.kept[last - 1].end >= end else None
        )
        if kept is None:
            break
        labelled = kept.kind in (Kind.OPAQUE, Kind.NUMBER) and _LABEL_END.match(
            text, start, kept.start
        )
        if not (_stands_apart(sentence, kept) or labelled):
            end = kept.end
            break
        end, last = kept.start, last - 1
    return sentence.part(start, end)


def _without_ornaments(sentence: SourceSentence) -> SourceSentence:
    """Leaves out an ellipsis, after which a model invents, and a label's lone » or «."""
    text, start, end = sentence.flow.text, sentence.start, sentence.end
    if text[start : start + 1].isalnum() and text[end - 1 : end].isalnum():
        return sentence
    if (opening := _OPENING_ORNAMENT.match(text, start, end)) and "»" not in text[start:end]:
        start = opening.end()
    if (closing := _CLOSING_ORNAMENT.match(text, start, end)) and "«" not in text[start:end]:
        end = closing.start()
    cuts_kept = any(k.start < start or k.end > end for k in sentence.kept)
    return sentence if cuts_kept or start >= end else sentence.part(start, end)


def _stands_apart(sentence: SourceSentence, kept: Kept) -> bool:
    """Whether it is no part of a sentence that it opens or closes."""
    text = sentence.flow.text
    around = (
        text[max(sentence.start, kept.start - 1) : kept.start]
        + text[kept.end : min(sentence.end, kept.end + 1)]
    )
    return kept.kind is Kind.DECORATION or (kept.kind is Kind.SYMBOL and not around.strip())


def _unwrapped(sentence: SourceSentence) -> SourceSentence:
    """Leaves out quotes or brackets around all of it, which tempt a model to copy the sentence."""
    text, start, end = sentence.flow.text, sentence.start, sentence.end
    at_edges = text[start : start + 1] + text[end - 1 : end]
    for pattern in _WRAPPERS if _ANY_WRAPPER.search(at_edges) else ():
        parts = between(start, end, sentence.kept)
        found = {mark.start() for part in parts for mark in pattern.finditer(text, *part)}
        closes = end - start > 1 and _ENDS_SENTENCE.match(text, end - 2)
        if found in ({start}, {start, end - 1}) or (found == {end - 1} and closes):
            first = start + (start in found)
            return sentence.part(first, max(first, end - (end - 1 in found)))
    return sentence


def _has_words(sentence: SourceSentence) -> bool:
    text = sentence.flow.text
    if any(k.kind is Kind.TERM or k.is_ordinary_word for k in sentence.kept):
        return True
    if (
        not sentence.kept
        and sentence.end - sentence.start > 1
        and text[sentence.start : sentence.start + 2].isalpha()
    ):
        return True
    parts = between(sentence.start, sentence.end, sentence.kept)
    letters = "".join(islice((c for a, b in parts for c in text[a:b] if c.isalpha()), 2))
    return len(letters) > 1 or (bool(letters) and not letters.isupper())  # a lone A is a label


def _cuts(sentence: SourceSentence, request: Request) -> list[int]:
    """None for a sentence that fits the model."""
    route = request.route
    most = route.longest_source
    ascii_only = not sentence.kept and sentence.flow.text[sentence.start : sentence.end].isascii()
    if (sentence.end - sentence.start) * (
        1 if ascii_only else 8
    ) < most:  # a ligature can be many tokens
        return []
    tokenizer = route.model.source_tokenizer
    text = blanked(sentence.flow.text, sentence.start, sentence.end, sentence.kept, " ")
    tokens = [kept.start - sentence.start for kept in sentence.kept] * _STAND_IN_TOKENS
    if len(text) <= _TOKENIZED_AT_ONCE and len(tokens) + len(tokenizer.encode(text)) <= most:
        return []
    for offset in range(0, len(text), _TOKENIZED_AT_ONCE):
        checkpoint()
        spans = tokenizer.spans(text[offset : offset + _TOKENIZED_AT_ONCE])
        tokens += [offset + start for start, _ in spans]
    probe = blanked(sentence.flow.text, sentence.start, sentence.end, sentence.kept, "X")
    cuts = set()
    kept = iter(sentence.kept)
    span = next(kept, None)
    for cut in clause_ends(probe, sorted(tokens), most):
        checkpoint()
        cut += sentence.start
        while span and span.end <= cut:
            span = next(kept, None)
        cuts.add(span.end if span and span.start < cut else cut)
    return sorted(cuts - {sentence.end})
