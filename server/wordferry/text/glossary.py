"""A request's terms, and where a sentence has them."""

import copy
from collections.abc import Iterator, Sequence

import regex

from wordferry.base.boundaries import WORD_CHARACTER, is_boundary
from wordferry.base.errors import GlossaryTooLargeError, InvalidFieldError, quoted
from wordferry.base.threads import checkpoint
from wordferry.base.unicode import normalized
from wordferry.text.flow import Kept, Kind
from wordferry.text.stems import is_plural, plural_endings, stem

MAX_TERMS = 50_000
MAX_TERM_CHARACTERS = 256

_UNSEEN = "\xad\u200b\u2060\ufeff"  # they only say where a line may break
_TOKEN = regex.compile(
    rf"{WORD_CHARACTER}++(?:[{_UNSEEN}]++{WORD_CHARACTER}++)*+|[^\s{_UNSEEN}]", regex.V1
)
# Spellings that differ only in print: ligatures, wide letters, and kinds of hyphen and apostrophe.
_PRINTED = [*"Ĳĳﬀﬁﬂﬃﬄﬅﬆ", *map(chr, range(0xFF01, 0xFF5F))]
_TYPED = str.maketrans(
    {character: normalized("NFKC", character) for character in _PRINTED}
    | {"œ": "oe", "Œ": "Oe", "‐": "-", "‑": "-", "’": "'", "ʼ": "'"}
    | dict.fromkeys(_UNSEEN, "")
)
_CONTROL = regex.compile(r"[\p{Cc}\u2028\u2029\ufffe\uffff]")


class Glossary:
    """A term in lower case matches in any case; any other, as it is written or in capitals."""

    def __init__(self, entries: Sequence[tuple[str, str]] = ()) -> None:
        self._others: Sequence[Glossary] = ()
        check_glossary_size(len(entries))
        self._targets: dict[str, str] = {}
        self._capitals: dict[str, str] = {}
        self._stems: dict[str, dict[str, list[list[str]]]] = {}  # see `_by_stem`
        self._lengths: dict[str, set[int]] = {}  # in tokens, by a term's first
        for index, entry in enumerate(entries):
            checkpoint()
            source, target = (
                _checked(f"glossary[{index}].{side}", term)
                for side, term in zip(("source", "target"), entry, strict=True)
            )
            key = _key(source)
            if self._targets.setdefault(key, target) != target:
                raise InvalidFieldError(
                    f"glossary[{index}]",
                    f"translates {quoted(source)} as {quoted(target)}, and an earlier entry as "
                    f"{quoted(self._targets[key])}. Keep one of them.",
                )
            self._capitals.setdefault(key.upper(), target)
            tokens = _TOKEN.findall(key)
            self._lengths.setdefault(tokens[0].lower(), set()).add(len(tokens))

    def __bool__(self) -> bool:
        return bool(self._targets or self._others)

    def over(self, others: Sequence["Glossary"]) -> "Glossary":
        """With more terms. Of two for the same words, the earlier glossary's counts."""
        both = copy.copy(self)
        both._others = [other for other in others if other]
        return both

    def find(self, text: str, start: int, end: int, language: str = "") -> list[Kept]:
        """The terms in a part of the text, in order. Of two that overlap, the longer counts.

        With the text's `language`, a term is found in its plural too.
        """
        if not self:
            return []
        found = []
        taken = bytearray(end - start)
        matches = (
            term for each in (self, *self._others) for term in each._matches(text, start, end)
        )
        plurals = (
            term
            for each in (self, *self._others) * bool(language)
            for term in each._plurals(text, start, end, language)
        )
        for term in sorted([*matches, *plurals], key=lambda t: t.start - t.end):
            if taken.find(1, term.start - start, term.end - start) < 0:
                taken[term.start - start : term.end - start] = b"\1" * (term.end - term.start)
                found.append(term)
        return sorted(found, key=lambda term: term.start)

    def _matches(self, text: str, start: int, end: int) -> Iterator[Kept]:
        tokens = (
            [token.span() for token in _TOKEN.finditer(text, start, end)] if self._targets else []
        )
        for index, (first, stop) in enumerate(tokens):
            checkpoint()
            for length in self._lengths.get(_key(text[first:stop]).lower(), ()):
                if index + length > len(tokens):
                    continue
                last = tokens[index + length - 1][1]
                key = _key(text[first:last])
                target = self._targets.get(key) or self._targets.get(key.lower())
                if target is None and len(key) > 1:
                    target = self._capitals.get(key)
                if target and is_boundary(text, first) and is_boundary(text, last):
                    yield Kept(first, last, Kind.TERM, target)

    def _plurals(self, text: str, start: int, end: int, language: str) -> Iterator[Kept]:
        """A name, which has a capital in the glossary, and a term that stays as it is have none."""
        if not (self._targets and plural_endings(language) and (terms := self._by_stem(language))):
            return
        tokens = [*_TOKEN.finditer(text, start, end)]
        for index, token in enumerate(tokens):
            checkpoint()
            for words in terms.get(stem(token[0], language), ()):
                found = [_key(each[0]).lower() for each in tokens[index : index + len(words)]]
                pairs = [(a, b) for a, b in zip(found, words, strict=False) if a != b]
                if (
                    len(found) == len(words)
                    and pairs
                    and all(is_plural(*p, language) for p in pairs)
                ):
                    span = token.start(), tokens[index + len(words) - 1].end()
                    yield Kept(*span, Kind.TERM, self._targets[" ".join(words)], inflected=True)

    def _by_stem(self, language: str) -> dict[str, list[list[str]]]:
        """The words of each term, by the stem of its first."""
        if language not in self._stems:
            terms: dict[str, list[list[str]]] = {}
            for key, target in self._targets.items():
                checkpoint()
                if key.islower() and key != target and all(map(str.isalpha, words := key.split())):
                    terms.setdefault(stem(words[0], language), []).append(words)
            self._stems[language] = terms
        return self._stems[language]


def check_glossary_size(terms: int) -> None:
    if terms > MAX_TERMS:
        raise GlossaryTooLargeError(
            f"The glossary has {terms:,} terms and the limit is {MAX_TERMS:,}. Send only those "
            "that the text may have."
        )


def _checked(field: str, term: str) -> str:
    term = term.strip()
    if not _TOKEN.search(term):
        raise InvalidFieldError(field, "is blank.")
    if len(term) > MAX_TERM_CHARACTERS:
        raise InvalidFieldError(
            field, f"has {len(term):,} characters and the limit is {MAX_TERM_CHARACTERS}."
        )
    if _CONTROL.search(term):
        raise InvalidFieldError(field, f"is {quoted(term)}, which has a control character.")
    return term


def _key(term: str) -> str:
    return normalized("NFC", " ".join(term.translate(_TYPED).split()))
