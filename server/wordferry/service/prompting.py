"""Gives a call its language model: as its translator, or for second opinions."""

from contextlib import suppress
from functools import partial

from wordferry.align.aligner import AlignOptions, Plan
from wordferry.base.caller import current_caller
from wordferry.base.errors import InputError
from wordferry.models.routing import Direction, Route
from wordferry.service.catalog import Catalog
from wordferry.service.plan import TranslateRequest
from wordferry.translate.llm.asking import Asker
from wordferry.translate.llm.second_opinion import Escalation
from wordferry.translate.request import Request


def asker(catalog: Catalog, request: Request) -> Asker | None:
    model = request.route.model
    return Asker(model, partial(_aligners, catalog, request)) if model.prompt else None


def escalation(catalog: Catalog, first: Request, asked: TranslateRequest) -> Escalation | None:
    """None if the caller wants the first model's own words, or the second lacks the languages."""
    declined = (
        asked.options.second_opinion is False or first.options.raw or not first.last.settings.verify
    )
    if not (catalog.llms and catalog.second) or declined or first.route.model.prompt:
        return None
    direction = Direction(first.route.source_tag, asked.direction.target)
    with suppress(InputError):
        for hop in catalog.llms.second_router.hops(direction, False):
            route = Route.of(catalog.second, hop)
            second = Request(route, first.last.settings, first.options, first.glossary, False)
            own = Asker(catalog.second, partial(_aligners, catalog, first))
            return Escalation(second, own, partial(catalog.llms.choose, current_caller().key))
    return None


def _aligners(catalog: Catalog, request: Request) -> Plan | None:
    """An encoder, a statistical aligner, or the attention of a model that has the languages."""
    direction = Direction(request.route.source_tag, request.last.route.target_tag)
    with suppress(InputError):
        return catalog.aligner_with([request.route]).plan(direction, AlignOptions())
    return None
