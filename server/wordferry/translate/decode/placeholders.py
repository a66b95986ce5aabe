"""Finds the stand-ins in a translation, and puts in those that the model has left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from wordferry.base.boundaries import UNKNOWN, find_phrases
from wordferry.base.results import Segment, Span
from wordferry.engine.backend import Phrase
from wordferry.models.links.posteriors import Pair
from wordferry.models.routing import Route
from wordferry.text.flow import Kind
from wordferry.translate.links import Links
from wordferry.translate.prepare.placeholders import Placeholder

_LEAST_LINK = 0.15  # between a term and its translation
_TAIL = regex.compile(r"(?r)[\p{P}\s]*+\Z")

Places = list[tuple[Span, Placeholder]]  # in order


@dataclass(frozen=True, slots=True)
class Found:
    """Where a translation has the placeholders."""

    places: list[tuple[Span, Placeholder]]  # in order
    extra: list[Span]  # stand-ins that came back more often than they went
    failed: list[Placeholder]  # missing, doubled or out of order


def find_placeholders(placeholders: Sequence[Placeholder], source: str, target: str) -> Found:
    by_text: defaultdict[str, list[Placeholder]] = defaultdict(list)
    for placeholder in placeholders:
        by_text[placeholder.stand_in.expected].append(placeholder)
    # A word may gain a capital at the start, and a German noun anywhere.
    capitals = {text[0].upper() + text[1:]: text for text in by_text}
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for start, text in find_phrases(target, {*by_text, *capitals}):
        own = text if text in by_text else capitals[text]
        if own == text or by_text[own][0].optional or not any(map(str.isalnum, target[:start])):
            spans[own].append((start, start + len(text)))
    places: list[tuple[Span, Placeholder]] = []
    extra, failed = [], []
    for text, group in by_text.items():
        found = spans[text]
        places += zip(found, group, strict=False)
        if len(found) > _most(group, source):
            failed += group
            extra += found[len(group) :] if group[0].stand_in.shown != group[0].kept.reading else []
        else:
            failed += [
                placeholder for placeholder in group[len(found) :] if not placeholder.optional
            ]
    places.sort(key=lambda place: place[0])
    ordered = [placeholder for placeholder in placeholders if placeholder.kept.ordered]
    came = [placeholder for _, placeholder in places if placeholder.kept.ordered]
    if len(came) == len(ordered) and came != ordered:
        failed += ordered
        turns = iter(ordered)
        places = [
            (span, next(turns) if placeholder.kept.ordered else placeholder)
            for span, placeholder in places
        ]
    return Found(places, extra, [*dict.fromkeys(failed)])


def _most(group: Sequence[Placeholder], source: str) -> int:
    """A term that the model chose by itself may also translate other words."""
    placeholder = group[0]
    if placeholder.left_to_model:
        return len(source)
    if placeholder.kept.kind is Kind.TERM and placeholder.stand_in != placeholder.stand_ins[-1]:
        return len(group) + max(placeholder.spare, placeholder.kept.reading.islower())
    return len(group)


def misplaced(placeholders: Sequence[Placeholder], pair: Pair, links: Links) -> list[Placeholder]:
    """The terms whose translation is there, but only for other words. Sets their `spare`."""
    source, target = pair

    def words(side: Segment, start: int, text: str) -> list[bool]:
        return [first < start + len(text) and start < last for first, last in side.spans]

    terms = {
        placeholder.stand_in.shown: placeholder
        for placeholder in placeholders
        if placeholder.left_to_model
    }
    wrong = {}
    for start, shown in find_phrases(
        source.text, {placeholder.stand_in.shown for placeholder in placeholders}
    ):
        if shown in terms:
            expected, own = terms[shown].stand_in.expected, links[words(source, start, shown)]
            found = find_phrases(target.text, {expected, expected[0].upper() + expected[1:]})
            if all(own[:, words(target, *place)].sum() < _LEAST_LINK for place in found):
                wrong[shown] = len(found)
    failed = [
        placeholder
        for placeholder in placeholders
        if placeholder.left_to_model and placeholder.stand_in.shown in wrong
    ]
    for placeholder in failed:
        placeholder.spare = wrong[placeholder.stand_in.shown]
    return failed


def required(route: Route, placeholders: Sequence[Placeholder], source: str) -> tuple[Phrase, ...]:
    wanted = [placeholder for placeholder in placeholders if not placeholder.optional]
    counts = Counter(placeholder.stand_in.expected for placeholder in wanted)
    tokenizer = route.model.target_tokenizer
    phrases = {}
    for placeholder in wanted:
        text = placeholder.stand_in.expected
        if tokens := tokenizer.encode(placeholder.kept.reading if UNKNOWN in text else text):
            most = _most([placeholder] * counts[text], source)
            phrases[text] = Phrase(text, tokens, counts[text], most, placeholder.kept.ordered)
    return tuple(phrases.values())


def repaired(
    target: str, found: Found, placeholders: Sequence[Placeholder], start: int, end: int
) -> tuple[str, list[tuple[Span, Placeholder]]]:
    """Drops doubled stand-ins, and puts missing ones about as far in as they are in the source.

    `start` and `end` bound the sentence in its flow.
    """
    edits: list[tuple[Span, Placeholder | None]] = [
        *found.places,
        *((span, None) for span in found.extra),
    ]
    placed = {placeholder for _, placeholder in found.places}
    taken = [span for span, _ in edits]
    for placeholder in placeholders:
        if placeholder not in placed and not placeholder.optional:
            share = (placeholder.kept.start - start) / (end - start)
            tail = ending.start() if (ending := _TAIL.match(target)) else len(target)
            later = range(round(share * len(target)), len(target))
            gaps = (gap for gap in later if target[gap] == " " or gap >= tail)
            at = next((g for g in gaps if not any(a < g < b for a, b in taken)), len(target))
            edits.append(((at, at) if share else (0, 0), placeholder))
    edits.sort(key=lambda edit: edit[0])
    turns = iter([placeholder for placeholder in placeholders if placeholder.kept.ordered])
    text, done, places = "", 0, []
    for (first, last), owner in edits:
        text += target[done:first]
        done = last
        if owner is None:
            text = text.removesuffix(" ")
            continue
        word = target[first:last] or owner.stand_in.expected
        text += " " if first == last and text and not text.endswith(" ") else ""
        places.append(
            ((len(text), len(text) + len(word)), next(turns) if owner.kept.ordered else owner)
        )
        text += word + (" " if first == last and target[last : last + 1].isalnum() else "")
    return text + target[done:], places
