"""Notices a forced term that does not fit, as a noun in a verb's place.

Such a term is a far likelier translation of its word by itself than of that word in its sentence.
So is a rare synonym, but there the model's own sentence has a form that the word has by itself.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from wordferry.base.errors import CacheTooSmallError, quoted, summarize
from wordferry.base.results import WarningCode
from wordferry.models.routing import Route
from wordferry.text.flow import Kept, Kind
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate, NBest, SegmentDecoder
from wordferry.translate.steps import Steps

_SUSPECT, _MISFIT = 5.0, 10.0  # nats by which a term is likelier by itself
_LEADING = 2  # tokens before a term, such as an article that makes room for it
_FORMS = 8
_SHORT_FORM = 4  # letters; a longer one may have an ending, or close a compound
_MOST_TERMS = 8  # of one sentence
_WORD = re.compile(r"\w+")


def term_problems(
    route: Route, decoder: SegmentDecoder, candidate: Candidate, pinned: Collection[Kept]
) -> Steps[list[Problem]]:
    forced = [
        (span, each.written.lower(), each.kept.reading)
        for span, each in candidate.places
        if each.kept.kind is Kind.TERM and each.level and each.kept not in pinned
        if each.written.lower() != each.kept.reading.lower()
    ][:_MOST_TERMS]
    if not forced:
        return []
    free, model = decoder.unforced, route.model
    pairs = [(free.shown, candidate.text)]
    for _, word, term in forced:
        pairs += [(word, term), (word.capitalize(), term[0].upper() + term[1:])]
    tokens = [
        (model.source_tokenizer.encode(a), model.target_tokenizer.encode(b)) for a, b in pairs
    ]
    if max(len(target) for _, target in tokens) >= model.longest_target:
        return []
    answers = yield [route.forced_job(*pair) for pair in tokens]
    scores, *alone = (answer[0].log_probabilities[:-1] for answer in answers)
    spans, misfits = model.target_tokenizer.spans(candidate.text), []
    for index, ((start, end), word, term) in enumerate(forced):
        own = [at for at, (a, b) in enumerate(spans) if a < end and start < b]
        in_place = sum(scores[max(own[0] - _LEADING, 0) : own[-1] + 1]) if own else 0
        lead = max(map(sum, alone[2 * index : 2 * index + 2])) - in_place
        if lead > _SUSPECT and (forms := (yield from _forms(route, free, word))):
            sentence = model.target_tokenizer.decode(free.best.tokens)
            if not _has_any(sentence, forms[:1] if lead > _MISFIT else forms):
                misfits.append(quoted(term))
    if not misfits:
        return []
    return [(WarningCode.TERM_UNSURE, f"The term {summarize(misfits)} may not fit this sentence.")]


def _forms(route: Route, free: NBest, word: str) -> Steps[list[str]]:
    """The word's translations by itself, the likeliest first, each without its article."""
    decode, source = route.model.target_tokenizer.decode, route.model.source_tokenizer.encode(word)
    job = free.job.but(source=route.framed(source), prefix=(), heads=(), stream=False)
    with suppress(CacheTooSmallError):
        [found] = yield [job.but(beam_size=_FORMS, n_best=_FORMS)]
        return [decode(each.tokens).lower().strip(" .").rpartition(" ")[2] for each in found]
    return []


def _has_any(sentence: str, forms: Sequence[str]) -> bool:
    return any(
        word == form or (len(form) > _SHORT_FORM and (word.endswith(form) or word[:-1] == form))
        for word in _WORD.findall(sentence.lower())
        for form in forms
    )
