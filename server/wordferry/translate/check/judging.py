"""Puts another system's translation through the checks that need no model."""

import math
from dataclasses import replace

from wordferry.base.results import PairScore, ResultWarning, WarningCode
from wordferry.text.detection import detect
from wordferry.text.flow import Flow
from wordferry.translate.check.quantities import Quantities
from wordferry.translate.check.symptoms import Checker

# What each leaves of the encoder's score. That counts loops and lengths already.
_SHARES = {
    WarningCode.UNTRANSLATED: 0.2,
    WarningCode.NUMBER_MISSING: 0.7,
    WarningCode.WORDS_ADDED: 0.9,
    WarningCode.PUNCTUATION_CHANGED: 0.97,
}
_UNKNOWN, _SURE = "und", 0.5


def checked(score: PairScore, source: str, target: str) -> PairScore:
    if not (source.strip() and target.strip()) or score.quality is None:
        return score
    own, other = map(_language, (source, target))
    other = "mul" if other == own else other  # so that a copy counts as one
    checker = Checker(own, other)
    problems = dict(checker.problems(source, target))
    if Quantities(own, other, other).changed(source, target, []):
        problems.setdefault(WarningCode.NUMBER_MISSING, "The translation changes a quantity.")
    warnings = tuple(ResultWarning(*problem) for problem in problems.items())
    share = math.prod(_SHARES.get(code, 1) for code in problems)
    return replace(score, warnings=warnings, quality=score.quality * share)


def _language(text: str) -> str:
    found = detect([Flow.plain(text)], {})
    return found[0].language if found and found[0].confidence > _SURE else _UNKNOWN
