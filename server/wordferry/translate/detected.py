"""The results of texts whose language was detected, or that need no translation."""

from dataclasses import replace

from wordferry.base.errors import InvalidFieldError, WordferryError
from wordferry.base.results import Detection, Provenance, ResultWarning, Translation, WarningCode

_SURE = 0.7


def unchanged(text: str, prefix: str, provenance: Provenance) -> Translation | WordferryError:
    if not text.lstrip().startswith(prefix.strip()):
        return InvalidFieldError("target_prefix", "needs a text to translate.")
    return Translation(text, (), (), provenance)


def as_detected(result: Translation, found: Detection, length: int) -> Translation:
    """`length` is the source's."""
    source = result.provenance.source_language or found.language
    provenance = replace(result.provenance, source_language=source, confidence=found.confidence)
    spans = (0, length), (0, len(result.text))
    warnings = (ResultWarning(*problem, *spans) for problem in doubts(found, provenance))
    return replace(result, provenance=provenance, warnings=(*warnings, *result.warnings))


def doubts(found: Detection, provenance: Provenance) -> list[tuple[WarningCode, str]]:
    fate = "was translated from that" if provenance.model else "comes back unchanged"
    message = f"The text may not be in {found.language} ({found.confidence:.0%} sure), and {fate}."
    return [(WarningCode.LANGUAGE_UNSURE, message)] * (found.confidence < _SURE)
