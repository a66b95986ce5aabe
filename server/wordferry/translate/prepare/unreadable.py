"""Finds the words and symbols that a model cannot read, or could not write again."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import regex
from anyascii import anyascii

from wordferry.base.boundaries import WORD_CHARACTER
from wordferry.base.languages import SERBO_CROATIAN, script
from wordferry.base.threads import checkpoint
from wordferry.base.unicode import normalized
from wordferry.models.routing import Route
from wordferry.text.flow import Kept, Kind
from wordferry.text.lexicon import Lexicon
from wordferry.translate.prepare.casing import needs_small_letters

# Punctuation that a model may read in its plain form, since it writes its own. Lengths are equal.
_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛ʼ′´‹›", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
INVISIBLE = "\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"  # placed like tags
_SPELLING = "\xad\u200c\u200d"  # soft hyphen and joiners, which belong to the source's words

_SERBIAN = "абвгдђежзијклљмнњопрстћуфхцчџш"
_LETTERS = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š"
_TO_LATIN = str.maketrans(
    dict(zip(_SERBIAN + _SERBIAN.upper(), f"{_LETTERS} {_LETTERS.title()}".split(), strict=True))
)
_CYRILLIC = regex.compile(f"(?i)[{_SERBIAN}]")
_UNSEEN = regex.compile(rf"[\s{INVISIBLE}{_SPELLING}]")
_NOT_LATIN = regex.compile(r"(?![\p{Latin}\p{Common}])\p{L}")
_LATIN = regex.compile(r"\p{Latin}")
_CODE = r"""[!#-&*+\-/-9<->@-~]"""  # ASCII, less the punctuation that ends a word
_CHUNK = regex.compile(
    rf"""(?P<code> (?=[!-~]{{0,99}}?[\\^~<>{{}}|`]) {_CODE}++ (?: [.,:]{_CODE}++ )*+
                  (?!{WORD_CHARACTER}) )
       | (?P<amount> \p{{Sc}} \d++ (?:[.,]\d++)*+ | \d++ (?:[.,]\d++){{0,12}}+ \p{{Sc}} )
       | (?P<word> (?: {WORD_CHARACTER} | [\p{{No}}™℠] )++ )
       | \P{{M}}\p{{M}}*+ | .""",
    regex.VERBOSE | regex.V1 | regex.DOTALL,
)
_FOREIGN_GLUE = regex.compile(r"[ ,.:'’·・-]{0,2}")


def find_unreadable(
    route: Route, lexicon: Lexicon, text: str, start: int, end: int
) -> Iterator[Kept]:
    latin = _is_latin(route)
    if _transliterates(route):
        own = _CYRILLIC.sub("a", text[start:end])  # `as_read` transliterates it
        found = find_unreadable(replace(route, source_tag="hr"), lexicon, own, 0, len(own))
        yield from (replace(k, start=k.start + start, end=k.end + start) for k in found)
        return
    readable = route.model.readable[latin]
    if readable.issuperset(text[start:end]):
        return
    unsure = set(text[start:end]) - readable
    lacking = {c for c in unsure if _lacks(route, c, latin)}
    readable |= unsure - lacking
    if not lacking:
        return
    lacks = cache(partial(_lacks, route, latin=latin))
    read_as = cache(lambda c: _lookalike(c) if lacks(c) else c)
    run: Kept | None = None  # words of another script, or symbols, go as one
    for chunk in _CHUNK.finditer(text, start, end):
        checkpoint()
        if lacking.isdisjoint(chunk[0]):
            continue
        composed = normalized("NFC", chunk[0])
        spellings = [*map(read_as, composed)]
        if spellings == [*composed] and "\0" not in composed:
            continue
        if chunk["word"] and needs_small_letters(chunk[0], lexicon):
            continue
        reading = "".join(spellings)
        kind = Kind.FOREIGN if _NOT_LATIN.search(chunk[0]) else Kind.OPAQUE
        if chunk["word"] and reading and not any(map(lacks, reading)):
            if run:
                yield run
            yield Kept(*chunk.span(), Kind.WORD, reading)
            run = None
        elif run and _FOREIGN_GLUE.fullmatch(text, run.end, chunk.start()):
            run = Kept(run.start, chunk.end(), kind if run.kind is Kind.OPAQUE else run.kind)
        else:
            if run:
                yield run
            run = Kept(*chunk.span(), kind)
    if run:
        yield run


def as_read(route: Route, text: str) -> str:
    """Text between kept spans, in characters that the model has."""
    if text.isascii():
        return text
    tokenizer = route.model.source_tokenizer
    if _transliterates(route):
        text = text.translate(_TO_LATIN)

    def is_read(character: str) -> bool:
        return character != "´" and tokenizer.has(character)  # that one is read as a space

    plain = {ord(c): _PLAIN_FORMS[c] for c in _PLAIN_FORMS if c in text and not is_read(c)}
    dropped = {ord(c): "" for c in _SPELLING if c in text and (c == "\xad" or not tokenizer.has(c))}
    small = {ord(c): c.lower() for c in text if c.isupper() and c > "\x7f" and not tokenizer.has(c)}
    return text.translate(plain | dropped | {c: own for c, own in small.items() if len(own) == 1})


def is_read_as_it_is(route: Route, character: str) -> bool:
    return not _lacks(route, character, _is_latin(route)) and as_read(route, character) == character


def _is_latin(route: Route) -> bool:
    return script(route.source_tag) == "Latn" and route.source_tag != SERBO_CROATIAN


def _transliterates(route: Route) -> bool:
    """Whether the model reads Serbian, but only in Latin letters."""
    return route.source_tag == SERBO_CROATIAN and not route.model.source_tokenizer.has("д")


def _lacks(route: Route, character: str, latin: bool) -> bool:
    source, target = route.model.source_tokenizer, route.model.target_tokenizer
    if character.isascii() and character.isalnum():
        return not source.has(character)
    if character in _PLAIN_FORMS or _UNSEEN.match(character):
        return False
    if not source.has(character) or (latin and _NOT_LATIN.match(character)):
        return True
    category = unicodedata.category(character)
    if (
        category.startswith("S") or category == "No" or character in "″‴"
    ):  # m² would come back as m2
        return not target.has(character) or normalized("NFKC", character) != character
    return False


def _lookalike(character: str) -> str:
    """ñ gives n and ł gives l. One that has no lookalike gives NUL, which no model has."""
    if unicodedata.combining(character):
        return ""
    plain = anyascii(character) if _LATIN.match(character) else normalized("NFKC", character)
    return plain if plain.isascii() and plain.isalnum() else "\0"
