"""Finds which models a request goes through, from what they offer. None need be loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from wordferry.base.errors import (
    InvalidFieldError,
    UnknownLanguagePairError,
    UnknownModelError,
    quoted,
    summarize,
)
from wordferry.base.languages import ALSO_READ, SERBO_CROATIAN, closest, distance, region, variety
from wordferry.base.results import ModelInfo
from wordferry.models.model import LLM_FAMILY, Model
from wordferry.models.routing import Direction, Hop, Route, language_tag

_PREFERRED_PIVOT = "en"  # most models have it on one side, and the most training text


class Router:
    """The closest match to the languages wins; of equally close models, the first.

    A language model is no hop of a pivot. It is asked for the very variety that the caller named.
    """

    def __init__(self, offers: Sequence[ModelInfo]) -> None:
        self._offers = [offer for offer in offers if offer.languages]
        groups = [group for offer in self._offers for group in offer.languages]
        self.languages = [*{tag: None for group in groups for side in group for tag in side}]
        self.hops = lru_cache(maxsize=1024)(self._hops)
        self.sources = lru_cache(maxsize=1024)(self._sources)

    @cached_property
    def reachable(self) -> dict[str, list[str]]:
        """Each source language's targets, with those that need a pivot."""
        small = _targets(_pivoting(self._offers))
        return {
            source: sorted(
                near.union(*(small.get(m, ()) for m in small.get(source, ()))) - {source}
            )
            for source, near in _targets(self._offers).items()
        }

    def following_formality(self, direction: Direction) -> Direction | None:
        """With a model that can be told how to address the reader, if the direction allows one."""
        for offer in self._eligible(direction.model):
            if offer.formality and any(_into([offer], direction.target_tag)):
                return replace(direction, model=offer.name)
        return None

    def _hops(self, direction: Direction, pivot: bool) -> tuple[Hop, ...]:
        """One model, or two if none has the pair, or none if the two languages are the same."""
        target, offers = direction.target_tag, self._eligible(direction.model)
        if direction.is_open:
            source, *others = self._leading_to(direction, pivot)
            if others:
                leading = summarize([source, *others])
                raise InvalidFieldError(
                    "source_language", f"is required, since {leading} all lead to {target}."
                )
        else:
            source = language_tag("source_language", direction.source)
        small, same = _pivoting(offers), distance(source, target) is not None
        rewrites = len({region(source), region(target)} - {None}) == 2  # as from pt-BR to pt-PT
        if direct := _best(small if same and not rewrites else offers, source, target):
            if any(offer.name == direct.model for offer in small):
                return (direct,)
            return (Hop(direct.model, variety(source), variety(target)),)
        if same and closest(target, self.languages):
            return ()
        middles = {hop.source: None for hop in _into(small, target)} if pivot else {}
        for middle in sorted(middles, key=lambda tag: tag != _PREFERRED_PIVOT):
            if (first := _best(small, source, middle)) and (last := _best(small, middle, target)):
                return first, last
        raise _unknown(direction, offers, f"{source}→{target}")

    def _sources(self, direction: Direction, pivot: bool) -> list[str] | None:
        """The languages to choose from, or None if there is nothing to detect."""
        if not direction.is_open:
            return None
        sources = self._leading_to(direction, pivot)
        return sources if len(sources) > 1 or direction.detects else None

    def _leading_to(self, direction: Direction, pivot: bool) -> list[str]:
        target, offers = direction.target_tag, self._eligible(direction.model)
        sources = {hop.source: None for hop in _into(offers, target)}
        if not sources:
            raise _unknown(direction, offers, f"into {target}")
        small = _pivoting(offers) * pivot
        middles = {hop.source for hop in _into(small, target)}
        further = (
            tag
            for offer in small
            for read, written in offer.languages
            if not sources.keys() >= {*read} and any(closest(tag, written) for tag in middles)
            for tag in read
        )
        return [*sources | {tag: None for tag in further if distance(tag, target) is None}]

    def _eligible(self, name: str) -> list[ModelInfo]:
        """`firefox` stands for all of `firefox:en-de` and its kind."""
        offers = [o for o in self._offers if name in ("", o.name, o.name.partition(":")[0])]
        if name and not offers:
            raise UnknownModelError(
                f"No loaded model is named {quoted(name)}. Loaded: "
                f"{summarize([offer.name for offer in self._offers]) or 'none that translates'}."
            )
        return offers


def _pivoting(offers: Sequence[ModelInfo]) -> list[ModelInfo]:
    return [offer for offer in offers if offer.family != LLM_FAMILY]


def _targets(offers: Sequence[ModelInfo]) -> dict[str, set[str]]:
    """Of each source language, with one model."""
    direct: dict[str, set[str]] = {}
    for sources, targets in (group for offer in offers for group in offer.languages):
        for source in _with_relatives(sources):
            direct.setdefault(source, set()).update(targets)
    return direct


def _with_relatives(sources: Sequence[str]) -> Sequence[str]:
    return [*sources, *ALSO_READ] if SERBO_CROATIAN in sources else sources


def find_route(models: Sequence[Model], direction: Direction) -> Route:
    """With one of these models alone."""
    offers = [model.info() for model in models]
    for hop in Router(offers).hops(direction, False):
        return Route.of(next(model for model in models if model.name == hop.model), hop)
    raise _unknown(direction, offers, f"{direction.source}→{direction.target}")


def describe_pairs(offers: Sequence[ModelInfo]) -> str:
    pairs = []
    for sources, targets in (group for offer in offers for group in offer.languages):
        if len(sources) * len(targets) <= 12:
            pairs += [f"{source}→{target}" for source in sources for target in targets]
        else:
            pairs.append(f"({summarize(sources, 4)})→({summarize(targets, 4)})")
    return summarize([*dict.fromkeys(pairs)], 20) or "no translation model"


def _into(offers: Sequence[ModelInfo], target: str, source: str = "") -> Iterator[Hop]:
    for offer in offers:
        for sources, targets in offer.languages:
            if written := closest(target, targets):
                read = filter(None, [closest(source, sources, True)]) if source else sources
                yield from (Hop(offer.name, tag, written) for tag in read)


def _best(offers: Sequence[ModelInfo], source: str, target: str) -> Hop | None:
    def looseness(hop: Hop) -> tuple[int, int]:
        return distance(target, hop.target) or 0, distance(source, hop.source, True) or 0

    return min(_into(offers, target, source), key=looseness, default=None)


def _unknown(
    direction: Direction, offers: Sequence[ModelInfo], pair: str
) -> UnknownLanguagePairError:
    who = (
        f"{direction.model} does not translate" if direction.model else "No loaded model translates"
    )
    return UnknownLanguagePairError(
        f"{who} {pair}. Loaded: {describe_pairs(offers)}. Add one with `wordferry serve MODEL`; "
        "`firefox` has about fifty languages."
    )
