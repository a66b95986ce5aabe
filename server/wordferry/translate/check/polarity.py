"""Notices where the best hypotheses differ by a negation, so that the model has only guessed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from wordferry.base.errors import CacheTooSmallError, quoted
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded, Job
from wordferry.models.tokenizer import WORD_START
from wordferry.text.negation import WORD, Negation, negation
from wordferry.translate.decode.jobs import CLOSE, SHORT
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import NBest
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_UNSURE, _BEAM = -0.5, 3  # the first is the log-probability of a token
_OTHER_WORDS = 2  # that may differ too, as an ending does


@dataclass(frozen=True, slots=True)
class _Contrast:
    own: str  # the best hypothesis's word, if it has one
    other: str
    negated: bool  # whether the best is the one that says "not"


def negation_problems(request: Request, n_best: NBest) -> Steps[list[Problem]]:
    """A greedy search has no rivals, so one that was unsure of a short sentence gets some."""
    hypotheses, job, best, source = n_best.decoded, n_best.job, n_best.best, n_best.input.text
    if needs_rivals(request, source, job, best):
        with suppress(CacheTooSmallError):
            [found] = yield [job.but(beam_size=_BEAM, n_best=_BEAM, heads=())]
            hypotheses = [best, *(each for each in found if each.tokens != best.tokens)]
    return contrast_problems(request, source, hypotheses)


def needs_rivals(request: Request, source: str, job: Job, best: Decoded) -> bool:
    """Not if neither side says "not", and no close choice of a token was about a prefix."""
    if job.beam_size > 1 or len(job.source) > SHORT or source[-1].isalnum():
        return False
    route, signs = request.route, negation(request.route.target_tag)
    if not signs.words or min(best.log_probabilities, default=0) >= _UNSURE:
        return False
    tokenizer = route.model.target_tokenizer
    sides = ((negation(route.source_tag), source), (signs, tokenizer.decode(best.tokens)))
    if best.rivals is None or any(own.is_in(text) for own, text in sides):
        return True
    pieces = (tokenizer.piece(token) or "" for token in best.rivals)
    return any(signs.may_open(piece[1:].lower()) for piece in pieces if piece[:1] == WORD_START)


def contrast_problems(
    request: Request, source: str, hypotheses: Sequence[Decoded]
) -> list[Problem]:
    """A translation that says "not" where its source does is no guess."""
    if len(hypotheses) < 2 or not negation(request.route.target_tag).words:
        return []
    route, (best, *rivals) = request.route, hypotheses
    least, signs = sum(best.log_probabilities) - CLOSE, negation(route.target_tag)
    if not (rivals := [r for r in rivals if sum(r.log_probabilities) > least]):
        return []
    decode = route.model.target_tokenizer.decode
    own, *others = (Counter(WORD.findall(decode(h.tokens).lower())) for h in (best, *rivals))
    said = sum(map(signs.is_word, own.elements()))
    for other in others:
        found = _contrast([*own - other], [*other - own], signs)
        if found and not _follows_source(request, source, found, said):
            but = f"{quoted(found.other)} in place of {quoted(found.own)}"
            if not (found.own and found.other):
                but = f"{'no' if found.own else 'a'} {quoted(found.own or found.other)}"
            message = f"The model is unsure of a negation: it nearly wrote {but}."
            return [(WarningCode.NEGATION_UNSURE, message)]
    return []


def _contrast(lost: Sequence[str], gained: Sequence[str], signs: Negation) -> _Contrast | None:
    changed = [*lost, *gained]
    if len(changed) == 1 and signs.is_word(changed[0]):
        return _Contrast("".join(lost), "".join(gained), bool(lost))
    if len(changed) <= 2 + _OTHER_WORDS and not any(map(signs.is_word, changed)):
        for own in lost:
            for other in gained:
                if own in signs.stems(other) or other in signs.stems(own):
                    return _Contrast(own, other, len(own) > len(other))
    return None


def _follows_source(request: Request, source: str, found: _Contrast, said: int) -> bool:
    """A word such as "rude" is negative with no sign of it, so only a sign settles a prefix.

    `said` is how many negating words the translation has.
    """
    signs, words = negation(request.route.source_tag), WORD.findall(source.lower())
    stems = (stem for word in words for stem in signs.stems(word))
    if wanted := sum(map(signs.is_word, words)):
        return found.negated or (said >= wanted and not found.own)  # "ne peut", or "ne peut pas"
    if found.own and found.other:
        return found.negated and any(map(request.lexicon.knows, stems))
    return bool(signs.words) and not found.negated
