"""Reads the terms of a termbase in TBX, of 2008 or of 2019."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from wordferry.base.errors import NoTermsError, quoted, summarize
from wordferry.text.tables.language_names import Tag, parse_tag
from wordferry.text.tables.xml_units import language_of, read_units

logger = logging.getLogger(__name__)

_ROOTS, _CONCEPTS = ("martif", "tbx", "TBX"), ("termEntry", "conceptEntry")
_STATUSES = ("administrativeStatus", "normativeAuthorization", "usageStatus")
_SHUNNED = re.compile(r"(?i)deprecated|superseded|notRecommended|forbidden|obsolete")


class Termbase:
    def __init__(self, lines: Iterable[str], name: str) -> None:
        self._name = name
        concepts = read_units((line + "\n" for line in lines), name, "TBX", _ROOTS, _CONCEPTS)
        self._concepts = [dict(_languages(concept)) for concept, _, _ in concepts]

    def terms(self, source: str, target: str) -> dict[str, str]:
        """Each synonym gets the preferred term. One with several meanings is left to the model."""
        sources, targets = self._fitting(source), self._fitting(target)
        found: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for concept in self._concepts:
            allowed = [term for tag in targets for term, rank in concept.get(tag, ()) if rank < 2]
            for term, _ in (each for tag in sources for each in concept.get(tag, ()) if allowed):
                found[term][allowed[0]] = None
        if not found:
            there = summarize([*{tag: 0 for concept in self._concepts for tag in concept}])
            problem = f"{self._name} has no terms for {source}→{target}. It has {there or 'none'}."
            raise NoTermsError(problem)
        if unsure := [quoted(term) for term, own in found.items() if len(own) > 1]:
            message = "%s has several translations for %s, so the model chooses."
            logger.warning(message, self._name, summarize(unsure))
        return {term: next(iter(own)) for term, own in found.items() if len(own) == 1}

    def _fitting(self, wanted: str) -> list[str]:
        """The closest first."""
        tag, stated = parse_tag(wanted) or Tag(wanted), {t for own in self._concepts for t in own}
        ranks = ((tag.distance(parse_tag(own) or Tag(own)), own) for own in stated)
        return [own for _, own in sorted((r, own) for r, own in ranks if r is not None)]


def _languages(concept: Element) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    """Each one's terms with their ranks: preferred, admitted, and not to be used."""
    for language in (child for child in concept if child.tag in ("langSet", "langSec")):
        terms = []
        for group in language:
            notes = (n for n in group.iter() if n.get("type", n.tag) in _STATUSES)
            status = " ".join(note.text or "" for note in notes)
            rank = 2 if _SHUNNED.search(status) else int("preferred" not in status.lower())
            words = (" ".join("".join(term.itertext()).split()) for term in group.iter("term"))
            terms += [(term, rank) for term in words if term]
        yield language_of(language), sorted(terms, key=lambda each: each[1])
