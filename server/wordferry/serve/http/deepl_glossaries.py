"""DeepL's glossaries, over the server's stored ones."""

import asyncio
import csv
import io

from aiohttp import web

from wordferry.base.errors import InvalidFieldError, quoted
from wordferry.base.languages import distance, normalize
from wordferry.models.routing import Direction, language_tag
from wordferry.serve.http.front import Call, Endpoint, json_response
from wordferry.service.glossaries import MAX_GLOSSARY_BYTES, Description

_LONGEST_NAME = 1024


async def _create(call: Call) -> web.Response:
    body, service = call.body, call.front.service
    source, target = (
        language_tag(f"{side}_lang", body.text(f"{side}_lang", required=True))
        for side in ("source", "target")
    )
    service.calls.catalog.router.hops(Direction(source, target), True)
    if len(name := body.text("name", required=True)) > _LONGEST_NAME:
        raise InvalidFieldError("name", f"has more than {_LONGEST_NAME:,} characters.")
    about = Description(name, source, target, owner=call.record.caller.key)
    entries, kind = body.text("entries", required=True), body.text("entries_format", ("tsv", "csv"))
    made = await asyncio.to_thread(
        lambda: service.glossaries.create(about, _terms(entries, kind, about))
    )
    return json_response(_info(*made), 201)


async def _list(call: Call) -> web.Response:
    found = await asyncio.to_thread(call.front.service.glossaries.all, call.record.caller.key)
    return json_response({"glossaries": [_info(*each) for each in found.items() if each[1].source]})


async def _get(call: Call) -> web.Response:
    about = await asyncio.to_thread(call.front.service.glossaries.describe, *_named(call))
    return json_response(_info(_named(call)[0], about))


async def _entries(call: Call) -> web.Response:
    terms = await asyncio.to_thread(call.front.service.glossaries.terms, *_named(call))
    text = "\n".join(map("\t".join, terms.items()))
    return web.Response(text=text, content_type="text/tab-separated-values")


async def _delete(call: Call) -> web.Response:
    await asyncio.to_thread(call.front.service.glossaries.delete, *_named(call))
    return web.Response(status=204)


def _named(call: Call) -> tuple[str, str]:
    return call.request.match_info["id"], call.record.caller.key


def _info(name: str, about: Description) -> dict[str, object]:
    return {
        "glossary_id": name,
        "name": about.name,
        "ready": True,
        "source_lang": about.source.lower(),
        "target_lang": about.target.lower(),
        "creation_time": about.created,
        "entry_count": about.entries,
    }


def _terms(entries: str, kind: str, about: Description) -> dict[str, str]:
    """A row of CSV may end with its two languages, and is then left out unless they are these."""
    text, terms = io.StringIO(entries.removeprefix("\ufeff"), newline=""), dict[str, str]()
    rows = (
        csv.reader(text, strict=True)
        if kind == "csv"
        else csv.reader(text, delimiter="\t", quoting=csv.QUOTE_NONE)
    )
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) == 4 and kind == "csv":
                pairs = zip(map(normalize, cells[2:]), (about.source, about.target), strict=True)
                same = all(tag and distance(tag, own) is not None for tag, own in pairs)
                cells = cells[:2] * same
            if cells and (len(cells) != 2 or not cells[0]):
                raise csv.Error("it is not a term and its translation")
            if cells and terms.setdefault(cells[0], cells[1]) != cells[1]:
                raise csv.Error(f"{quoted(cells[0])} has another translation on an earlier line")
    except csv.Error as error:
        raise InvalidFieldError(
            "entries", f"has a fault on line {rows.line_num:,}: {error}."
        ) from None
    if not terms:
        raise InvalidFieldError("entries", "has no terms for these languages.")
    return terms


ENDPOINTS = [
    Endpoint(
        "POST", "/v2/glossaries", _create, most_bytes=3 * MAX_GLOSSARY_BYTES
    ),  # a form's escapes
    Endpoint("GET", "/v2/glossaries", _list),
    Endpoint("GET", "/v2/glossaries/{id}", _get),
    Endpoint("DELETE", "/v2/glossaries/{id}", _delete),
    Endpoint("GET", "/v2/glossaries/{id}/entries", _entries),
]
