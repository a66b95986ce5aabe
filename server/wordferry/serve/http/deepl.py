"""DeepL's protocol, version 2: text and usage."""

from dataclasses import replace

from aiohttp import web

from wordferry.base import errors
from wordferry.base.errors import InvalidFieldError
from wordferry.base.results import Formality, Translation
from wordferry.models.routing import AUTO, Direction
from wordferry.serve.http.bodies import Body
from wordferry.serve.http.borrowed import all_of, memories, origins_of, warnings_of
from wordferry.serve.http.deepl_languages import base
from wordferry.serve.http.front import Endpoint, HttpCall, Protocol, json_response
from wordferry.service.plan import TranslateRequest
from wordferry.text.flow import LineBreaks
from wordferry.text.markup.registry import Format
from wordferry.text.markup.rules import TagRules
from wordferry.translate.options import Options
from wordferry.translate.request import TextOptions

_NO_LIMIT = 10**12  # as DeepL reports it for an account that has none
_BEAMS = {"quality_optimized": 4, "prefer_quality_optimized": 4, "latency_optimized": 1}
_BREAKS = {"1": LineBreaks.END, "nonewlines": LineBreaks.WRAP}
_LACKING = ("style_id", "custom_instructions")

PROTOCOL = Protocol(
    "deepl",
    lambda error: {"message": str(error)},
    "auth_key",
    {
        errors.UnauthenticatedError: 403,
        errors.OverloadedError: 429,
        errors.UnknownLanguagePairError: 400,
        errors.TooManyGlossariesError: 456,
        errors.GlossaryTooLargeError: 413,
    },
)


async def _translate(call: HttpCall) -> web.Response:
    body, wanted = call.body, direction(call.body)
    if not (texts := body.texts("text")):
        raise InvalidFieldError("text", "is required.")
    model_type = body.text("model_type", [*_BEAMS])
    split = body.text("split_sentences", ("0", *_BREAKS))
    ignored, splitting, inline = (
        frozenset(body.names(f"{kind}_tags")) for kind in ("ignore", "splitting", "non_splitting")
    )
    reading = replace(
        guidance(body),
        format=Format(body.text("tag_handling", ("xml", "html")) or "text"),
        split=split != "0",
        tags=TagRules(ignored, splitting, inline, body.flag("outline_detection", True)),
        breaks=_BREAKS.get(split),
    )
    items = [(text, "") for text in texts]
    request = TranslateRequest(items, wanted, Options(_BEAMS.get(model_type)), reading, kin=True)
    used = {"model_type_used": model_type.removeprefix("prefer_")} if model_type else {}

    def answer(text: str, result: Translation) -> dict[str, object]:
        return {
            "detected_source_language": base(result.provenance.source_language or "en").upper(),
            "text": result.text,
            "billed_characters": len(text),
            **used,
            **({"warnings": warnings_of(result)} if result.warnings else {}),
            **(
                {"sentences": origins_of(result)}
                if reading.tm.given or result.provenance.escalates
                else {}
            ),
        }

    results = all_of(await call.front.service.translate(request))
    return json_response({"translations": [*map(answer, texts, results)]})


async def _usage(call: HttpCall) -> web.Response:
    count = call.front.characters[call.record.caller.key]
    return json_response({"character_count": count, "character_limit": _NO_LIMIT})


def direction(body: Body) -> Direction:
    """Also refuses the options that ask for more than a preference, and that we lack."""
    for name in filter(body.fields.get, _LACKING):
        raise InvalidFieldError(name, "is not supported by this server.")
    return Direction(body.text("source_lang") or AUTO, body.text("target_lang", required=True))


def guidance(body: Body) -> TextOptions:
    """What texts and documents share."""
    formality = body.text("formality", [each.name.lower() for each in Formality]) or "default"
    return TextOptions(
        stored=body.names("glossary_id") + body.names("glossary_ids"),
        tm=memories(body),
        background=body.text("context"),
        formality=Formality[formality.upper()],
    )


ENDPOINTS = [
    Endpoint("POST", "/v2/translate", _translate),
    Endpoint("GET POST", "/v2/usage", _usage, charged=False),
]
