"""DeepL's protocol, version 2: text, languages and usage."""

from aiohttp import web

from wordferry.base import errors
from wordferry.base.errors import InvalidFieldError
from wordferry.base.languages import script
from wordferry.base.results import Translation
from wordferry.base.threads import compute
from wordferry.models.routing import AUTO, Direction
from wordferry.serve.http.bodies import Body
from wordferry.serve.http.borrowed import all_of, english_name, warnings_of
from wordferry.serve.http.front import Call, Endpoint, Protocol, json_response
from wordferry.service.plan import TranslateRequest
from wordferry.text.flow import LineBreaks
from wordferry.text.formats.registry import Format
from wordferry.text.formats.rules import TagRules
from wordferry.translate.options import Options
from wordferry.translate.request import TextOptions

_NO_LIMIT = 10**12  # as DeepL reports it for an account that has none
_VARIANTS = {"en": ("en-GB", "en-US"), "pt": ("pt-BR", "pt-PT")}  # its clients insist on one
_BEAMS = {"quality_optimized": 4, "prefer_quality_optimized": 4, "latency_optimized": 1}
_BREAKS = {"1": LineBreaks.END, "nonewlines": LineBreaks.WRAP}
_LACKING = ("style_id", "translation_memory_id", "custom_instructions")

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


async def _translate(call: Call) -> web.Response:
    body, wanted = call.body, direction(call.body)
    if not (texts := body.texts("text")):
        raise InvalidFieldError("text", "is required.")
    model_type = body.text("model_type", [*_BEAMS])
    split = body.text("split_sentences", ("0", *_BREAKS))
    ignored, splitting, inline = (
        frozenset(body.names(f"{kind}_tags")) for kind in ("ignore", "splitting", "non_splitting")
    )
    reading = TextOptions(
        Format(body.text("tag_handling", ("xml", "html")) or "text"),
        split=split != "0",
        stored=glossaries(body),
        tags=TagRules(ignored, splitting, inline, body.flag("outline_detection", True)),
        breaks=_BREAKS.get(split),
    )
    items = [(text, "") for text in texts]
    request = TranslateRequest(items, wanted, Options(_BEAMS.get(model_type)), reading)
    used = {"model_type_used": model_type.removeprefix("prefer_")} if model_type else {}

    def answer(text: str, result: Translation) -> dict[str, object]:
        return {
            "detected_source_language": _base(result.provenance.source_language or "en").upper(),
            "text": result.text,
            "billed_characters": len(text),
            **used,
            **({"warnings": warnings_of(result)} if result.warnings else {}),
        }

    results = all_of(await call.front.service.translate(request))
    return json_response({"translations": [*map(answer, texts, results)]})


async def _languages(call: Call) -> web.Response:
    router = call.front.service.calls.catalog.router
    pairs = await compute(lambda: router.reachable, 1 << 16)
    if call.body.text("type", ("source", "target")) != "target":
        tags = sorted({_base(tag) for tag in pairs})
        return json_response([{"language": tag.upper(), "name": english_name(tag)} for tag in tags])
    written = {name for targets in pairs.values() for tag in targets for name in _as_target(tag)}
    return json_response(
        [
            {"language": tag.upper(), "name": english_name(tag), "supports_formality": False}
            for tag in sorted(written)
        ]
    )


async def _usage(call: Call) -> web.Response:
    count = call.front.characters[call.record.caller.key]
    return json_response({"character_count": count, "character_limit": _NO_LIMIT})


async def _glossary_pairs(call: Call) -> web.Response:
    router = call.front.service.calls.catalog.router
    pairs = await compute(lambda: router.reachable, 1 << 16)
    plain = sorted(
        {(_base(source), _base(tag)) for source, targets in pairs.items() for tag in targets}
    )
    listed = [{"source_lang": source, "target_lang": target} for source, target in plain]
    return json_response({"supported_languages": listed})


def direction(body: Body) -> Direction:
    """Also refuses the options that ask for more than a preference, and that we lack."""
    if (
        formality := body.text(
            "formality", ("default", "more", "less", "prefer_more", "prefer_less")
        )
    ) in ("more", "less"):
        problem = (
            f"is not supported for given 'target_lang'. Leave it out, or use prefer_{formality}."
        )
        raise InvalidFieldError("'formality'", problem)
    for name in filter(body.fields.get, _LACKING):
        raise InvalidFieldError(name, "is not supported by this server.")
    return Direction(body.text("source_lang") or AUTO, body.text("target_lang", required=True))


def glossaries(body: Body) -> list[str]:
    return body.names("glossary_id") + body.names("glossary_ids")


def _base(tag: str) -> str:
    return tag.partition("-")[0]


def _as_target(tag: str) -> tuple[str, ...]:
    if _base(tag) == "zh":
        return ("zh", "zh-Hans") if script(tag) == "Hans" else ("zh-Hant",)
    return _VARIANTS.get(tag, (tag,))


ENDPOINTS = [
    Endpoint("POST", "/v2/translate", _translate),
    Endpoint("GET POST", "/v2/languages", _languages, charged=False),
    Endpoint("GET POST", "/v2/usage", _usage, charged=False),
    Endpoint("GET", "/v2/glossary-language-pairs", _glossary_pairs, charged=False),
]
