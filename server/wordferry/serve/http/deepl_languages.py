"""DeepL's lists of languages, in versions 2 and 3."""

from aiohttp import web

from wordferry.base.languages import english_name, script
from wordferry.base.threads import compute
from wordferry.models.routing import Direction
from wordferry.serve.http.front import Endpoint, HttpCall, json_response

_VARIANTS = {"en": ("en-GB", "en-US"), "pt": ("pt-BR", "pt-PT")}  # its clients insist on one
# The features of each resource that we have, and whether the source and the target need them.
_FEATURES = {
    "tag_handling": (True, True),
    "glossary": (True, True),
    "auto_detection": (True, False),
    "formality": (False, True),
}
_RESOURCES = {
    "translate_text": ("tag_handling", "glossary", "auto_detection", "formality"),
    "translate_document": ("glossary", "auto_detection", "formality"),
    "glossary": (),
}
_LACKING = ("voice", "write", "style_rules", "translation_memory")  # no language has these


async def _languages(call: HttpCall) -> web.Response:
    pairs = await _reachable(call)
    if call.body.text("type", ("source", "target")) != "target":
        tags = sorted({*map(base, pairs)})
        return json_response([{"language": tag.upper(), "name": english_name(tag)} for tag in tags])
    return json_response(
        [
            {
                "language": tag.upper(),
                "name": english_name(tag),
                "supports_formality": _has_formality(call, tag),
            }
            for tag in sorted(_targets(pairs))
        ]
    )


async def _glossary_pairs(call: HttpCall) -> web.Response:
    pairs = await _reachable(call)
    plain = sorted({(base(source), base(tag)) for source, tags in pairs.items() for tag in tags})
    listed = [{"source_lang": source, "target_lang": target} for source, target in plain]
    return json_response({"supported_languages": listed})


async def _languages_of_resource(call: HttpCall) -> web.Response:
    resource = call.body.text("resource", (*_RESOURCES, *_LACKING), required=True)
    pairs = await _reachable(call) if resource in _RESOURCES else {}
    sources, targets = {*map(base, pairs)}, _targets(pairs)
    if resource == "glossary":
        targets = {*map(base, targets)}
    return json_response(
        [
            {
                "lang": tag,
                "name": english_name(tag),
                "usable_as_source": tag in sources,
                "usable_as_target": tag in targets,
                "status": "stable",
                "features": {
                    name: {"status": "stable"}
                    for name in _RESOURCES[resource]
                    if (tag in sources or _FEATURES[name][1])
                    and (name != "formality" or _has_formality(call, tag))
                },
            }
            for tag in sorted(sources | targets)
        ]
    )


async def _resources(call: HttpCall) -> web.Response:
    def feature(name: str) -> dict[str, object]:
        source, target = _FEATURES[name]
        return {"name": name, "needs_source_support": source, "needs_target_support": target}

    lacking = {"formality"} - {"formality" for m in call.front.service.models() if m.formality}
    return json_response(
        [
            {"name": name, "features": [feature(each) for each in own if each not in lacking]}
            for name, own in _RESOURCES.items()
        ]
    )


def base(tag: str) -> str:
    return tag.partition("-")[0]


def _has_formality(call: HttpCall, tag: str) -> bool:
    return bool(call.front.service.calls.catalog.router.following_formality(Direction("", tag)))


async def _reachable(call: HttpCall) -> dict[str, list[str]]:
    router = call.front.service.calls.catalog.router
    return await compute(lambda: router.reachable, 1 << 16)


def _targets(pairs: dict[str, list[str]]) -> set[str]:
    return {name for targets in pairs.values() for tag in targets for name in _as_target(tag)}


def _as_target(tag: str) -> tuple[str, ...]:
    if base(tag) == "zh":
        return ("zh", "zh-Hans") if script(tag) == "Hans" else ("zh-Hant",)
    return _VARIANTS.get(tag, (tag,))


ENDPOINTS = [
    Endpoint("GET POST", "/v2/languages", _languages, charged=False),
    Endpoint("GET", "/v2/glossary-language-pairs", _glossary_pairs, charged=False),
    Endpoint("GET", "/v3/languages", _languages_of_resource, charged=False),
    Endpoint("GET", "/v3/languages/resources", _resources, charged=False),
]
