"""Notices where the best hypotheses differ by a negation, so that the model has only guessed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from wordferry.base.errors import CacheTooSmallError, quoted
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.negation import WORD, Negation, negation
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import NBest
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_CLOSE = 2.3  # nats: the rival is at least a tenth as likely
_UNSURE, _SHORT_TOKENS, _BEAM = -0.5, 14, 3  # the first is the log-probability of a token
_OTHER_WORDS = 2  # that may differ too, as an ending does


@dataclass(frozen=True, slots=True)
class _Contrast:
    own: str  # the best hypothesis's word, if it has one
    other: str
    negated: bool  # whether the best is the one that says "not"


def negation_problems(request: Request, n_best: NBest) -> Steps[list[Problem]]:
    """A greedy search has no rivals, so one that was unsure of a short sentence gets some."""
    hypotheses, job, best = n_best.decoded, n_best.job, n_best.best
    if not negation(request.route.target_tag).words:
        return []
    unsure = job.beam_size == 1 and min(best.log_probabilities, default=0) < _UNSURE
    if unsure and len(job.source) <= _SHORT_TOKENS and not n_best.input.text[-1].isalnum():
        with suppress(CacheTooSmallError):
            [found] = yield [replace(job, beam_size=_BEAM, n_best=_BEAM, heads=())]
            hypotheses = [best, *(each for each in found if each.tokens != best.tokens)]
    return _problems(request, n_best.input.text, hypotheses) if hypotheses[1:] else []


def _problems(request: Request, source: str, hypotheses: Sequence[Decoded]) -> list[Problem]:
    """A translation that says "not" where its source does is no guess."""
    route, (best, *rivals) = request.route, hypotheses
    least, signs = sum(best.log_probabilities) - _CLOSE, negation(route.target_tag)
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
