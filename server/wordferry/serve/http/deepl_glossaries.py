"""DeepL's glossaries, over the server's stored ones. Those of version 2 have one dictionary."""

import asyncio
import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from wordferry.base.errors import InvalidFieldError, UnknownGlossaryError, quoted
from wordferry.base.languages import distance, normalize
from wordferry.models.routing import Direction, language_tag
from wordferry.serve.http.bodies import Body
from wordferry.serve.http.front import Endpoint, HttpCall, json_response
from wordferry.service.glossaries import MAX_DICTIONARIES, MAX_GLOSSARY_BYTES
from wordferry.service.stored_glossary import Description, Dictionary, Pair, StoredGlossary, Terms

_LONGEST_NAME = 1024
_IN_FORM = re.compile(r"dictionaries\[(\d{1,9})\]\.(\w++)")

_Info = Callable[[str, Description], dict[str, object]]


async def _create(info: _Info, call: HttpCall) -> web.Response:
    body, front = call.body, call.front
    name, given = _name(body, True), [body] if info is _one_pair else _dictionaries(body)
    if not given:
        raise InvalidFieldError("dictionaries", "is required.")
    made = StoredGlossary(name, "", call.record.caller.key, await _read(call, given))
    found = await asyncio.to_thread(front.service.stores.glossaries.create, made, front.keys.shared)
    return json_response(info(found, made.description), 201)


async def _list(info: _Info, call: HttpCall) -> web.Response:
    found = await asyncio.to_thread(
        call.front.service.stores.glossaries.all, call.record.caller.key
    )
    fitting = (
        each for each in found.items() if info is _any_pairs or len(each[1].dictionaries) == 1
    )
    return json_response({"glossaries": [info(*each) for each in fitting if each[1].created]})


async def _get(info: _Info, call: HttpCall) -> web.Response:
    about = await asyncio.to_thread(call.front.service.stores.glossaries.describe, *_named(call))
    return json_response(info(_named(call)[0], about))


async def _delete(call: HttpCall) -> web.Response:
    await asyncio.to_thread(call.front.service.stores.glossaries.delete, *_named(call))
    return web.Response(status=204)


async def _only_entries(call: HttpCall) -> web.Response:
    glossaries = call.front.service.stores.glossaries
    about = await asyncio.to_thread(glossaries.describe, *_named(call))
    only = _only(about)
    terms = await asyncio.to_thread(glossaries.terms, *_named(call), only.source, only.target)
    return web.Response(text=_tsv(terms), content_type="text/tab-separated-values")


async def _entries(call: HttpCall) -> web.Response:
    pair = _pair(call.body)
    terms = await asyncio.to_thread(
        call.front.service.stores.glossaries.terms, *_named(call), *pair
    )
    found = _dictionary(Dictionary(*pair, len(terms)))
    return json_response(
        {"dictionaries": [found | {"entries": _tsv(terms), "entries_format": "tsv"}]}
    )


async def _update(call: HttpCall) -> web.Response:
    """The entries join those that are there."""
    name, given = _name(call.body, False), await _read(call, _dictionaries(call.body))

    def change(glossary: StoredGlossary) -> None:
        glossary.name = name or glossary.name
        for pair, terms in given.items():
            glossary.dictionaries.setdefault(pair, {}).update(terms)

    return json_response(_any_pairs(_named(call)[0], await _edit(call, change)))


async def _replace_dictionary(call: HttpCall) -> web.Response:
    given = await _read(call, [call.body])
    await _edit(call, lambda glossary: glossary.dictionaries.update(given))
    [(pair, terms)] = given.items()
    return json_response(_dictionary(Dictionary(*pair, len(terms))))


async def _delete_dictionary(call: HttpCall) -> web.Response:
    pair = _pair(call.body)

    def change(glossary: StoredGlossary) -> None:
        if glossary.dictionaries.pop(pair, None) is None:
            raise UnknownGlossaryError(f"The glossary has no dictionary for {'→'.join(pair)}.")

    await _edit(call, change)
    return web.Response(status=204)


async def _edit(call: HttpCall, change: Callable[[StoredGlossary], None]) -> Description:
    return await asyncio.to_thread(call.front.service.stores.glossaries.edit, *_named(call), change)


def _named(call: HttpCall) -> tuple[str, str]:
    return call.request.match_info["id"], call.record.caller.key


def _name(body: Body, required: bool) -> str:
    if len(name := body.text("name", required=required)) > _LONGEST_NAME:
        raise InvalidFieldError("name", f"has more than {_LONGEST_NAME:,} characters.")
    return name


def _pair(body: Body) -> Pair:
    source, target = (
        language_tag(name, body.text(name, required=True))
        for name in ("source_lang", "target_lang")
    )
    return source, target


def _dictionaries(body: Body) -> list[Body]:
    """A list in JSON, or in a form such fields as dictionaries[0].entries."""
    in_form: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in body.fields.items():
        if found := _IN_FORM.fullmatch(name):
            in_form[found[1]][found[2]] = value
    given = body.fields.get("dictionaries") or [*in_form.values()]
    if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
        raise InvalidFieldError("dictionaries", "must be a list of objects.")
    if len(given) > MAX_DICTIONARIES:
        raise InvalidFieldError("dictionaries", f"may have {MAX_DICTIONARIES} at most.")
    return [Body(fields) for fields in given]


async def _read(call: HttpCall, given: list[Body]) -> dict[Pair, Terms]:
    read: dict[Pair, Terms] = {}
    for body in given:
        if (pair := _pair(body)) in read:
            raise InvalidFieldError("dictionaries", f"has {'→'.join(pair)} twice.")
        call.front.service.calls.catalog.router.hops(Direction(*pair), True)
        entries = body.text("entries", required=True)
        kind = body.text("entries_format", ("tsv", "csv"))
        read[pair] = await asyncio.to_thread(_terms, entries, kind, pair)
    return read


def _one_pair(name: str, about: Description) -> dict[str, object]:
    info = {"glossary_id": name, "name": about.name, "creation_time": about.created, "ready": True}
    return info | _dictionary(_only(about))


def _any_pairs(name: str, about: Description) -> dict[str, object]:
    info: dict[str, object] = {"glossary_id": name, "name": about.name}
    return info | {
        "creation_time": about.created,
        "dictionaries": [*map(_dictionary, about.dictionaries)],
    }


def _only(about: Description) -> Dictionary:
    if about.created and len(about.dictionaries) != 1:
        problem = f"names one with {len(about.dictionaries)} dictionaries. Use /v3/glossaries."
        raise InvalidFieldError("glossary_id", problem)
    return about.dictionaries[0] if about.created else Dictionary("und", "und", 0)


def _dictionary(each: Dictionary) -> dict[str, object]:
    languages = {"source_lang": each.source.lower(), "target_lang": each.target.lower()}
    return {**languages, "entry_count": each.entries}


def _tsv(terms: Terms) -> str:
    return "\n".join(map("\t".join, terms.items()))


def _terms(entries: str, kind: str, pair: Pair) -> Terms:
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
                pairs = zip(map(normalize, cells[2:]), pair, strict=True)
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


_WITH_TERMS = partial(Endpoint, most_bytes=3 * MAX_GLOSSARY_BYTES)  # a form's escapes
ENDPOINTS = [
    *(
        endpoint
        for path, info in (("/v2/glossaries", _one_pair), ("/v3/glossaries", _any_pairs))
        for endpoint in (
            _WITH_TERMS("POST", path, partial(_create, info)),
            Endpoint("GET", path, partial(_list, info)),
            Endpoint("GET", path + "/{id}", partial(_get, info)),
            Endpoint("DELETE", path + "/{id}", _delete),
        )
    ),
    Endpoint("GET", "/v2/glossaries/{id}/entries", _only_entries),
    Endpoint("GET", "/v3/glossaries/{id}/entries", _entries),
    _WITH_TERMS("PATCH", "/v3/glossaries/{id}", _update),
    _WITH_TERMS("PUT", "/v3/glossaries/{id}/dictionaries", _replace_dictionary),
    Endpoint("DELETE", "/v3/glossaries/{id}/dictionaries", _delete_dictionary),
]
