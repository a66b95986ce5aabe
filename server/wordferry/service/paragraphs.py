"""A text whose paragraphs are in several languages: its parts, and their translations as one."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from wordferry.align.aligner import MAX_SOFT_CELLS
from wordferry.base.errors import WordferryError
from wordferry.base.results import Alignment, Detection, ResultWarning, Segment, Span, Translation
from wordferry.base.threads import checkpoint
from wordferry.text.detection import detect
from wordferry.text.flow import Flow
from wordferry.text.units import Document

_PARAGRAPH = re.compile(r"(?:[^\r\n]++|(?:\r\n?+|\n)(?![ \t]*+[\r\n]))++")
_SURE, _SHORTEST = 0.9, 20  # for a paragraph to differ from its text; the second is in characters


def parts_by_language(
    document: Document, whole: Detection, weights: Mapping[str, float]
) -> list[tuple[Document, Detection]]:
    """The text's own language is first. A paragraph in a language not on offer goes with that."""
    paragraphs = [*_paragraphs(document)]
    spans: dict[str, list[Span]] = {whole.language: []}
    surest = {whole.language: whole}
    for span, text in paragraphs if len(paragraphs) > 1 else ():
        checkpoint()
        found = detect([Flow.plain(text)], weights) if len(text) >= _SHORTEST else []
        own = found[0] if found and found[0].confidence >= _SURE else whole
        own = own if own.language in weights else whole
        spans.setdefault(own.language, []).append(span)
        surest[own.language] = max(surest.get(own.language, own), own, key=lambda d: d.confidence)
    if len(spans) == 1:
        return [(document, whole)]
    return [(replace(document, only=own), surest[tag]) for tag, own in spans.items() if own]


def _paragraphs(document: Document) -> Iterator[tuple[Span, str]]:
    """Markup has a flow for each. In plain text, blank lines part them."""
    for flow in document.flows:
        for found in _PARAGRAPH.finditer(flow.text):
            if found[0].strip():
                yield flow.span(*found.span()), found[0]


def rejoined(
    texts: Sequence[str], results: Sequence[Translation | WordferryError], owners: dict[int, int]
) -> list[Translation | WordferryError]:
    """`owners` has the text that each result after the texts' own is a part of."""
    groups = [[result] for result in results[: len(texts)]]
    for part, owner in owners.items():
        groups[owner].append(results[part])

    def one(text: str, group: list[Translation | WordferryError]) -> Translation | WordferryError:
        done = [each for each in group if isinstance(each, Translation)]
        errors = (each for each in group if isinstance(each, WordferryError))
        return group[0] if len(group) == 1 else next(errors, None) or _joined(text, done)

    return [one(text, group) for text, group in zip(texts, groups, strict=True)]


def _joined(text: str, results: Sequence[Translation]) -> Translation:
    """Each part's translation is the whole text, with only its own paragraphs translated."""
    order = sorted(
        (sentence.source_span, part, index)
        for part, result in enumerate(results)
        for index, sentence in enumerate(result.sentences)
    )
    pieces, sentences, length, done, last = list[str](), [], 0, 0, (-1, -1)
    shifts: list[list[tuple[int, int]]] = [[] for _ in results]  # where each sentence was and is
    for (start, end), part, index in order:
        result = results[part]
        own = (sentence := result.sentences[index]).target_span
        between = text[done:start]
        if last == (part, index - 1):  # a script may join its sentences in another way
            between = result.text[result.sentences[index - 1].target_span[1] : own[0]]
        pieces += [between, result.text[slice(*own)]]
        shifts[part].append((own[0], at := length + len(between)))
        length, done, last = at + own[1] - own[0], end, (part, index)
        sentences.append(replace(sentence, target_span=(at, length)))
    whole = "".join([*pieces, text[done:]])
    moves = [_mover(own) for own in shifts]
    warnings = [w for r, move in zip(results, moves, strict=True) for w in _moved(r.warnings, move)]
    main = next((result for result in results if result.sentences), results[0])
    aligned = [(r.alignment, move) for r, move in zip(results, moves, strict=True) if r.alignment]
    alignment = _joined_links(text, whole, aligned) if aligned else None
    return Translation(whole, (*sentences,), (*warnings,), main.provenance, alignment)


_Move = Callable[[Span], Span]


def _mover(shifts: Sequence[tuple[int, int]]) -> _Move:
    def move(span: Span) -> Span:
        before = bisect_right(shifts, span[0], key=lambda shift: shift[0])
        was, now = shifts[max(before - 1, 0)] if shifts else (0, 0)
        return max(span[0] + now - was, 0), max(span[1] + now - was, 0)

    return move


def _moved(warnings: Sequence[ResultWarning], move: _Move) -> list[ResultWarning]:
    return [replace(w, target_span=w.target_span and move(w.target_span)) for w in warnings]


def _joined_links(text: str, whole: str, parts: Sequence[tuple[Alignment, _Move]]) -> Alignment:
    sources = sorted(span for own, _ in parts for span in own.source.spans)
    targets = sorted(move(span) for own, move in parts for span in own.target.spans)
    rows, columns = ({span: at for at, span in enumerate(side)} for side in (sources, targets))
    cells = len(sources) * len(targets) * all(own.soft_matrix for own, _ in parts)
    links, warnings, soft = [], [], array("f", bytes(4 * cells * (cells <= MAX_SOFT_CELLS)))
    for own, move in parts:
        row = [rows[span] for span in own.source.spans]
        column = [columns[move(span)] for span in own.target.spans]
        links += [(row[i], column[j], weight) for i, j, weight in own.links]
        warnings += _moved(own.warnings, move)
        for cell, weight in enumerate(own.soft_matrix if soft else ()):
            soft[row[cell // len(column)] * len(targets) + column[cell % len(column)]] = weight
    aligners = (*dict.fromkeys(each for own, _ in parts for each in own.aligners),)
    sides = Segment(text, sources), Segment(whole, targets)
    return Alignment(*sides, sorted(links), soft, (*warnings,), aligners)
