"""Notices where the best hypotheses differ by a negation, so that the model has only guessed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.errors import quoted
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.negation import WORD, Negation, negation
from wordferry.translate.decode.problems import Problem
from wordferry.translate.request import Request

_CLOSE = 2.3  # nats: the rival is at least a tenth as likely
_OTHER_WORDS = 2  # that may differ too, as an ending does


@dataclass(frozen=True, slots=True)
class _Contrast:
    own: str  # the best hypothesis's word, if it has one
    other: str
    negated: bool  # whether the best is the one that says "not"


def negation_problems(
    request: Request, source: str, hypotheses: Sequence[Decoded]
) -> list[Problem]:
    """A translation that says "not" where its source does is no guess."""
    route, (best, *rivals) = request.route, hypotheses
    least, signs = sum(best.log_probabilities) - _CLOSE, negation(route.target_tag)
    if not (signs.words and (rivals := [r for r in rivals if sum(r.log_probabilities) > least])):
        return []
    decode = route.model.target_tokenizer.decode
    own, *others = (Counter(WORD.findall(decode(h.tokens).lower())) for h in (best, *rivals))
    for other in others:
        found = _contrast([*own - other], [*other - own], signs)
        if found and not _follows_source(request, source, found):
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


def _follows_source(request: Request, source: str, found: _Contrast) -> bool:
    """A word such as "rude" is negative with no sign of it, so only a sign settles a prefix."""
    signs, words = negation(request.route.source_tag), WORD.findall(source.lower())
    stems = (stem for word in words for stem in signs.stems(word))
    if any(map(signs.is_word, words)):
        return found.negated
    if found.own and found.other:
        return found.negated and any(map(request.lexicon.knows, stems))
    return bool(signs.words) and not found.negated
