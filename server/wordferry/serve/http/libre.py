"""LibreTranslate's protocol."""

from typing import Any
from urllib.parse import quote

from aiohttp import web

from wordferry.base import errors
from wordferry.base.errors import InvalidFieldError
from wordferry.base.languages import english_name
from wordferry.base.results import Translation
from wordferry.base.threads import compute
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.models.routing import AUTO, Direction
from wordferry.serve.http.bodies import MAX_UPLOAD_BYTES
from wordferry.serve.http.borrowed import all_of, memories, origins_of, warnings_of
from wordferry.serve.http.downloads import attachment
from wordferry.serve.http.front import Endpoint, HttpCall, Protocol, json_response
from wordferry.service.plan import FileRequest, TranslateRequest
from wordferry.text.documents.registry import SUFFIXES
from wordferry.text.documents.source import Source
from wordferry.text.markup.registry import Format
from wordferry.translate.options import Options
from wordferry.translate.request import TextOptions

_ALIASES = {"pb": "pt-BR", "zh": "zh-Hans", "zt": "zh-Hant"}
_TYPING_MILLISECONDS = 500

PROTOCOL = Protocol(
    "libretranslate",
    lambda error: {"error": str(error)},
    "api_key",
    {
        errors.UnauthenticatedError: 403,
        errors.OverloadedError: 429,
        errors.UnknownLanguagePairError: 400,
        errors.UnknownModelError: 400,
    },
)


async def _translate(call: HttpCall) -> web.Response:
    body, direction = call.body, _direction(call)
    texts, wanted = _texts(call), body.number("alternatives", 0, 0, MAX_BEAM_SIZE - 1)
    kind = Format(body.text("format", ("text", "html")) or "text")
    options = Options(n_best=wanted + 1)
    reading = TextOptions(kind, stored=body.names("glossary_id"), tm=memories(body))
    items = [(text, "") for text in texts]
    request = TranslateRequest(items, direction, options, reading, kin=True)
    results = all_of(await call.front.service.translate(request))
    answer: dict[str, list[Any]] = {"translatedText": [result.text for result in results]}
    if direction.detects:
        found = ((r.provenance.source_language, r.provenance.confidence) for r in results)
        answer["detectedLanguage"] = [_detected(*each) for each in found]
    if wanted:
        size = sum(len(result.text) for result in results) * wanted
        answer["alternatives"] = await compute(lambda: [*map(_alternatives, results)], size)
    if any(result.warnings for result in results):
        answer["warnings"] = [*map(warnings_of, results)]
    if reading.tm.given or any(result.provenance.escalates for result in results):
        answer["sentences"] = [*map(origins_of, results)]
    listed = isinstance(body.fields["q"], list)
    return json_response(answer if listed else {name: only for name, [only] in answer.items()})


async def _detect(call: HttpCall) -> web.Response:
    [found] = all_of(await call.front.service.detect([" ".join(_texts(call))]))
    return json_response(
        [_detected(each.language, each.confidence) for each in found] or [_detected("", 0)]
    )


async def _languages(call: HttpCall) -> web.Response:
    router = call.front.service.calls.catalog.router
    targets = await compute(lambda: router.reachable, 1 << 16)
    return json_response(
        [
            {
                "code": _code(tag),
                "name": english_name(tag),
                "targets": [*map(_code, targets.get(tag, ()))],
            }
            for tag in sorted(router.languages, key=lambda tag: (tag != "en", english_name(tag)))
        ]
    )


async def _settings(call: HttpCall) -> web.Response:
    router, keyed = call.front.service.calls.catalog.router, call.front.keys.required
    target = next((tag for tag in router.languages if tag != "en"), "en")
    return json_response(
        {
            "charLimit": -1,
            "frontendTimeout": _TYPING_MILLISECONDS,
            "apiKeys": keyed,
            "keyRequired": keyed,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": [*SUFFIXES],
            "language": {
                "source": {"code": AUTO, "name": "Auto Detect"},
                "target": {"code": _code(target), "name": english_name(target)},
            },
        }
    )


async def _translate_file(call: HttpCall) -> web.Response:
    request, (name, content) = call.request, call.body.file("file")
    reading = TextOptions(stored=call.body.names("glossary_id"), tm=memories(call.body))
    wanted = FileRequest(Source(name, content), _direction(call), reading=reading)
    downloads = call.front.downloads
    with downloads.reserving(name, len(content), call.record.caller.key, True) as download:
        downloads.finish(download, result := await call.front.service.translate_file(wanted))
    scheme = "https" if request.headers.get("X-Forwarded-Proto") == "https" else request.scheme
    url = f"{scheme}://{request.host}/download_file/{download.name}/{quote(download.file_name, '')}"
    warnings = [
        {"code": w.code.name, "message": f"{w.where}: {w.message}"} for w in result.warnings
    ]
    return json_response({"translatedFileUrl": url} | ({"warnings": warnings} if warnings else {}))


async def _download(call: HttpCall) -> web.Response:
    return attachment(call.front.downloads.find(call.request.match_info["name"], None))


def _texts(call: HttpCall) -> list[str]:
    if not (texts := call.body.texts("q")):
        raise InvalidFieldError("q", "is required.")
    return texts


def _direction(call: HttpCall) -> Direction:
    source, target = (call.body.text(name, required=True).lower() for name in ("source", "target"))
    return Direction(_ALIASES.get(source, source), _ALIASES.get(target, target))


def _code(tag: str) -> str:
    return _ALIASES["zh"] if tag == "zh" else tag


def _detected(tag: str, confidence: float | None) -> dict[str, object]:
    """For a text with no words, LibreTranslate says English with no confidence."""
    return {"confidence": round(100.0 * (confidence or 0), 1), "language": _code(tag or "en")}


def _alternatives(result: Translation) -> list[str]:
    """The text with the second best of every sentence, with the third best, and so on."""
    texts = []
    for rank in range(1, max((len(s.hypotheses) for s in result.sentences), default=0)):
        parts, done = [], 0
        for sentence in result.sentences:
            rival = sentence.hypotheses[min(rank, len(sentence.hypotheses) - 1)]
            parts += [result.text[done : sentence.target_span[0]], rival.text]
            done = sentence.target_span[1]
        texts.append("".join([*parts, result.text[done:]]))
    return [text for text in dict.fromkeys(texts) if text != result.text]


ENDPOINTS = [
    Endpoint("POST", "/translate", _translate),
    Endpoint("POST", "/detect", _detect),
    Endpoint("GET POST", "/languages", _languages, open=True),
    Endpoint("GET", "/frontend/settings", _settings, open=True),
    Endpoint("POST", "/translate_file", _translate_file, most_bytes=MAX_UPLOAD_BYTES),
    Endpoint("GET", "/download_file/{name}/{file}", _download, "/download_file", open=True),
]
