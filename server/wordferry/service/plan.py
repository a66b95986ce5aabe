"""Decides, once for each call, which models do its work and with what settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wordferry.align.aligner import AlignOptions, Plan
from wordferry.base.errors import InvalidFieldError
from wordferry.base.threads import check_batch
from wordferry.models.gate import Gate
from wordferry.models.routing import Direction, Route
from wordferry.service.catalog import Catalog
from wordferry.text.formats.registry import Format
from wordferry.translate.call import characters
from wordferry.translate.options import Options, Settings, resolve
from wordferry.translate.request import TextOptions

_SENTENCE_CHARACTERS = 200  # to guess a call's size before it is read

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class TranslateRequest:
    items: Pairs  # each text, and what its translation must start with
    direction: Direction
    options: Options = field(default_factory=Options)
    reading: TextOptions = field(default_factory=TextOptions)
    alignment: AlignOptions | None = None


@dataclass(frozen=True, slots=True)
class TranslationPlan:
    route: Route
    settings: Settings
    alignment: Plan | None
    demands: dict[Gate, int]  # about how many sentences each model gets; the route's is first


def plan_translation(catalog: Catalog, request: TranslateRequest) -> TranslationPlan:
    """Refuses what cannot be done before any work is spent on it."""
    route, options, reading = catalog.route(request.direction), request.options, request.reading
    model = route.model
    check_batch(len(request.items))
    given = {
        "options.length_penalty": options.length_penalty is not None,
        "options.min_length": bool(options.min_length),
        "options.max_length": options.max_length is not None,
        "target_prefix": any(prefix.strip() for _, prefix in request.items),
    }
    for name in () if model.family.token_by_token else filter(given.get, given):
        what = f"{model.name}, which is {model.family.description}"
        raise InvalidFieldError(name, f"cannot be honoured by {what}. Leave it out.")
    settings = resolve(options, model.manifest.decoding, model.longest_target)
    if reading.raw and (reading.glossary or reading.format is not Format.TEXT):
        raise InvalidFieldError("raw", "cannot be combined with markup or a glossary.")
    demands = {model.gate: sentences(request.items)}
    wanted = request.alignment
    alignment = catalog.aligner.plan_after(route, wanted) if wanted else None
    for chosen in alignment.chosen if alignment else ():
        demands.setdefault(chosen.gate, len(request.items))
    return TranslationPlan(route, settings, alignment, demands)


def plan_scoring(catalog: Catalog, pairs: Pairs, direction: Direction) -> Route:
    route = catalog.route(direction)
    check_batch(len(pairs))
    if not route.model.family.token_by_token:
        raise InvalidFieldError(
            "model",
            f"is {route.model.name}, which is {route.model.family.description}: it gives a "
            "translation no probability token by token, so Score needs a neural model.",
        )
    return route


def sentences(pairs: Pairs) -> int:
    return max(len(pairs), characters(pairs) // _SENTENCE_CHARACTERS)
