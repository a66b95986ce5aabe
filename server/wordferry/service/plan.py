"""Decides for each item of a call which language it is in, and which models do its work."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from wordferry.align.aligner import AlignOptions, Plan
from wordferry.base.errors import (
    InputError,
    InvalidFieldError,
    UnknownLanguagePairError,
    WordferryError,
)
from wordferry.base.languages import distance
from wordferry.base.manifest import Decoding
from wordferry.base.results import Detection, Formality
from wordferry.base.threads import checkpoint
from wordferry.models.gate import Gate
from wordferry.models.routing import Direction, Hop, Route
from wordferry.service import tms
from wordferry.service.catalog import Catalog
from wordferry.service.paragraphs import parts_by_language
from wordferry.text.detection import detect
from wordferry.text.documents.source import Source
from wordferry.text.flow import Flow
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document
from wordferry.translate.batch import characters
from wordferry.translate.options import Options, Settings, resolve
from wordferry.translate.request import NO_TM, TextOptions

_SENTENCE_CHARACTERS = 200  # to guess a call's size before it is read
# Text is seldom in the target language already, and that guess would leave it untranslated.
_TARGET_WEIGHT = 0.1
_PLAINLY = 0.95  # sure, for an item to differ from its list
_SHORT_TEXT, _POSSIBLE = 80, 0.1  # characters, and a confidence
_MOST_STORED = 5
_ANY_MODEL = (Decoding(0, 0), 1 << 30)

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class TranslateRequest:
    items: Pairs  # each text, and what its translation must start with
    direction: Direction
    options: Options = field(default_factory=Options)
    reading: TextOptions = field(default_factory=TextOptions)
    alignment: AlignOptions | None = None
    kin: bool = False  # its items are of one language, unless one is plainly of another
    contexts: Sequence[str] = ()  # of its items, if any has one


@dataclass(frozen=True, slots=True)
class FileRequest:
    source: Source
    direction: Direction
    options: Options = field(default_factory=Options)
    reading: TextOptions = field(default_factory=TextOptions)  # how to read a text does not count


@dataclass(slots=True)
class Sorting:
    """A call's items, by the way that they take. No hops leave an item as it is."""

    groups: dict[tuple[Hop, ...], list[int]] = field(default_factory=dict)
    detected: dict[int, Detection] = field(default_factory=dict)
    failed: dict[int, WordferryError] = field(default_factory=dict)
    # An item in several languages has a part for each. Those after the first follow the items.
    parts: dict[int, Document] = field(default_factory=dict)
    owners: dict[int, int] = field(default_factory=dict)  # of those that follow


@dataclass(frozen=True, slots=True)
class TranslationPlan:
    routes: Sequence[Route]  # one, or two with a pivot
    settings: Sequence[Settings]  # of each
    alignment: Plan | None
    demands: dict[Gate, int]  # about how many sentences each model gets; the first route's is first


def check(request: TranslateRequest) -> None:
    """Refuses what no model could do, before any is loaded."""
    reading = request.reading
    if reading.raw and (reading.glossary or reading.stored or reading.format is not Format.TEXT):
        raise InvalidFieldError("raw", "cannot be combined with markup or a glossary.")
    if reading.tm is not NO_TM:
        tms.check_options(reading.tm)
        if reading.raw and reading.tm.given:
            raise InvalidFieldError("raw", "cannot be combined with a translation memory.")
    if len(reading.stored) > _MOST_STORED:
        raise InvalidFieldError("glossary_ids", f"may name {_MOST_STORED} glossaries at most.")


def direction_for(catalog: Catalog, direction: Direction, formality: Formality) -> Direction:
    """A formality that is required goes to a model that can follow it."""
    if not formality.is_required:
        return direction
    if following := catalog.router.following_formality(direction):
        return following
    raise InvalidFieldError(
        "'formality'",
        "is not supported for given 'target_lang'. Leave it out, or use "
        f"prefer_{formality.name.lower()}.",
    )


def sort_items(
    catalog: Catalog,
    direction: Direction,
    documents: Sequence[Document],
    pivot: bool = True,
    kin: bool = False,
    divisible: Container[int] = (),
) -> Sorting:
    """Detects each item's language, if the request leaves that to the server.

    Each paragraph of a `divisible` item is detected for itself.
    """
    router, sorting = catalog.router, Sorting()
    sources = router.sources(direction, pivot)
    if sources is None:
        return Sorting({router.hops(direction, pivot): list(range(len(documents)))})
    weights = {direction.target_tag: _TARGET_WEIGHT} | dict.fromkeys(sources, 1.0)
    common = _common_language(documents, weights) if kin and len(documents) > 1 else None
    for index, document in enumerate(documents):
        checkpoint()
        try:
            parts: list[tuple[Document, Detection | None]] = [(document, None)]
            if found := detect(document.flows, weights):
                best = _with_kin(_on_offer(found, weights, document), common, weights)
                parts = (
                    [*parts_by_language(document, best, weights)]
                    if index in divisible
                    else [(document, best)]
                )
            ways = [_way(catalog, direction, language, pivot) for _, language in parts]
            for place, ((part, language), hops) in enumerate(zip(parts, ways, strict=True)):
                own = len(documents) + len(sorting.owners) if place else index
                sorting.groups.setdefault(hops, []).append(own)
                if language:
                    sorting.detected[own] = language
                if part.only:
                    sorting.parts[own] = part
                if place:
                    sorting.owners[own] = index
        except InputError as error:
            sorting.failed[index] = error.with_traceback(None)
    return sorting


def _on_offer(
    found: Sequence[Detection], weights: dict[str, float], document: Document
) -> Detection:
    """A short text is easily taken for a related language, so the one on offer gets the doubt."""
    if found[0].language in weights or len(document.text) > _SHORT_TEXT:
        return found[0]
    offered = (each for each in found if weights.get(each.language) == 1)
    return next((each for each in offered if each.confidence >= _POSSIBLE), found[0])


def _with_kin(best: Detection, common: Detection | None, weights: dict[str, float]) -> Detection:
    if not common:
        return best
    if best.language == common.language:
        return max(best, common, key=lambda found: found.confidence)
    if best.confidence < _PLAINLY:
        return common
    # One in a language that is not on offer is translated, with a warning.
    return best if best.language in weights else Detection(common.language, 1 - best.confidence)


def _common_language(documents: Sequence[Document], weights: dict[str, float]) -> Detection | None:
    flows: list[Flow] = []
    for document in documents:
        checkpoint()
        with suppress(InputError):  # which its own item then gets
            flows += document.flows
    return next(iter(detect(flows, weights)), None)


def _way(
    catalog: Catalog, direction: Direction, found: Detection | None, pivot: bool
) -> tuple[Hop, ...]:
    if not found or distance(found.language, direction.target_tag) is not None:
        return ()
    try:
        return catalog.router.hops(
            Direction(found.language, direction.target, direction.model), pivot
        )
    except UnknownLanguagePairError as error:
        raise UnknownLanguagePairError(
            f"The text seems to be in {found.language} ({found.confidence:.0%} sure); if it is "
            f"not, give the source language. {error}"
        ) from None


def plan_translation(
    catalog: Catalog, routes: Sequence[Route], request: TranslateRequest, items: Pairs
) -> TranslationPlan:
    """Refuses what these models cannot do before any work is spent on it."""
    options, model = request.options, routes[-1].model
    given = {
        "options.length_penalty": options.length_penalty is not None,
        "options.min_length": bool(options.min_length),
        "options.max_length": options.max_length is not None,
        "target_prefix": any(prefix.strip() for _, prefix in items),
    }
    for name in () if model.family.token_by_token else filter(given.get, given):
        what = f"{model.name}, which is {model.family.description}"
        raise InvalidFieldError(name, f"cannot be honoured by {what}. Leave it out.")
    leading = Options(
        beam_size=options.beam_size, shortlist=options.shortlist, verify=options.verify
    )
    settings = [
        resolve(
            options if route is routes[-1] else leading,
            route.model.manifest.decoding,
            route.model.longest_target,
        )
        for route in routes
    ]
    demands = {route.model.gate: sentences(items) for route in routes}
    wanted = request.alignment
    alignment = catalog.aligner_with(routes).plan_after(routes, wanted) if wanted else None
    for chosen in alignment.chosen if alignment else ():
        demands.setdefault(chosen.gate, len(items))
    return TranslationPlan(routes, settings, alignment, demands)


def check_options(options: Options) -> None:
    """For items that need no model."""
    resolve(options, *_ANY_MODEL)


def check_scoring(route: Route) -> None:
    if not route.model.family.token_by_token:
        raise InvalidFieldError(
            "model",
            f"is {route.model.name}, which is {route.model.family.description}: it gives a "
            "translation no probability token by token, so Score needs a neural model.",
        )


def sentences(pairs: Pairs) -> int:
    return estimate_sentences(len(pairs), characters(pairs))


def estimate_sentences(items: int, size: int) -> int:
    return max(items, size // _SENTENCE_CHARACTERS)
