"""Notices a forced term that does not fit, as a noun in a verb's place.

A noun in a noun's place is improbable itself, and leaves the words around it as probable as before.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from wordferry.base.errors import CacheTooSmallError, quoted, summarize
from wordferry.base.results import WarningCode
from wordferry.models.routing import Route
from wordferry.text.flow import Kept, Kind
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate, NBest, SegmentDecoder
from wordferry.translate.steps import Steps

_SUSPECT, _MISFIT = 1.0, 5.0  # nats that the other words lose, for each term
_FORMS = 8
_SHORT_FORM = 3  # letters; a longer one may have an ending, or be part of a compound
_FOLLOWING = 2  # tokens after a term, which count twice


def term_problems(
    route: Route, decoder: SegmentDecoder, candidate: Candidate, pinned: Collection[Kept]
) -> Steps[list[Problem]]:
    """Both translations are scored against the source as it was written."""
    forced = [
        (span, each)
        for span, each in candidate.places
        if each.kept.kind is Kind.TERM and each.level and each.kept not in pinned
    ]
    if not (forced and route.model.family.token_by_token):
        return []
    free, tokenizer = decoder.unforced, route.model.target_tokenizer
    source = route.model.source_tokenizer.encode(free.shown)
    own, natural = tokenizer.encode(candidate.text), free.best.tokens[:-1]
    if len(own) >= route.model.longest_target:
        return []
    [scored], [best] = yield [route.forced_job(source, own), route.forced_job(source, natural)]
    spans = [*tokenizer.spans(candidate.text), (len(candidate.text),) * 2]
    loss, since = sum(best.log_probabilities), _FOLLOWING
    for (start, end), score in zip(spans, scored.log_probabilities, strict=True):
        if any(start < b and a < end for (a, b), _ in forced):
            since = 0
        else:
            loss, since = loss - score * (1 + (since < _FOLLOWING)), since + 1
    if loss <= _SUSPECT * len(forced):
        return []
    if loss <= _MISFIT * len(forced) and (yield from _as_listed(route, free, forced[0][1].written)):
        return []
    names = summarize([quoted(each.kept.reading) for _, each in forced])
    return [(WarningCode.TERM_UNSURE, f"The term {names} may not fit this sentence.")]


def _as_listed(route: Route, free: NBest, word: str) -> Steps[bool]:
    """Whether the sentence needs the word in a form that it has alone, as in a glossary."""
    decode = route.model.target_tokenizer.decode
    source, sentence = route.model.source_tokenizer.encode(word.lower()), decode(free.best.tokens)
    job = replace(free.job, source=route.framed(source), prefix=(), heads=(), stream=False)
    with suppress(CacheTooSmallError):
        [alone] = yield [replace(job, beam_size=_FORMS, n_best=_FORMS)]
        forms = (decode(each.tokens).lower().strip(" .").rpartition(" ")[2] for each in alone)
        words = re.findall(r"\w+", sentence := sentence.lower())
        return any(form in (sentence if len(form) > _SHORT_FORM else words) for form in forms)
    return True
