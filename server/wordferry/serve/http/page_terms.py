"""Reads a glossary's file for the page, which keeps its terms. This is no public API."""

from aiohttp import web

from wordferry.base.threads import compute
from wordferry.models.routing import language_tag
from wordferry.serve.http.front import Endpoint, HttpCall, json_response
from wordferry.text.glossary import Glossary
from wordferry.text.tables.glossary import GlossaryFile


async def _terms(call: HttpCall) -> web.Response:
    (name, content), body = call.body.file("file"), call.body
    languages = [
        language_tag(side, body.text(side, required=True)) for side in ("source", "target")
    ]

    def read() -> list[tuple[str, str]]:
        terms = [*GlossaryFile(name, None, name, content).terms(*languages).items()]
        Glossary(terms)  # a term that no call would take is refused now
        return terms

    return json_response({"terms": await compute(read, 8 * len(content))})


ENDPOINTS = [Endpoint("POST", "/page/terms", _terms)]
