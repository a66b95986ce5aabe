"""Makes the translation of a sentence that a memory has."""

from wordferry.base.results import Hypothesis, Origin, ResultWarning
from wordferry.text.pairs import Matches, Recalled
from wordferry.translate.decode.placeholders import Places
from wordferry.translate.decode.search import Candidate
from wordferry.translate.links import LinkSource
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.prepare.source import HIDDEN, PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import TranslatedSegment
from wordferry.translate.restore.empty_links import Words
from wordferry.translate.restore.finish import restored
from wordferry.translate.steps import Steps


def recalled(
    request: Request, segment: SourceSegment, found: Matches, links: LinkSource, words: Words
) -> Steps[TranslatedSegment]:
    """The model runs only if the match has no place for the sentence's tags."""
    own, match = found.recalled, found.near[0]
    assert own
    text, warnings = own.text, list[ResultWarning]()
    if own.words:
        prepared = PreparedSource(request, segment, anchored=True)
        candidate = Candidate(*_with_stand_ins(own, prepared), [], links)
        text = yield from restored(request, prepared, prepared.read(), candidate, {}, words)
        warnings += [ResultWarning(*problem, own.span) for problem in candidate.problems]
    origin = Origin.MEMORY if match.similarity == 1 else Origin.REPAIRED
    return TranslatedSegment((Hypothesis.unchanged(text),), 0, (*warnings,), "", 1.0, origin, match)


def _with_stand_ins(own: Recalled, prepared: PreparedSource) -> tuple[str, Places]:
    text, places = "", Places()
    for part in own.words:
        if isinstance(part, str):
            text = HIDDEN.sub(" ", text + part).lstrip()
        else:
            word = (placeholder := prepared.placeholders[part]).stand_in.expected
            places.append(((len(text), len(text) + len(word)), placeholder))
            text += word
    return text.rstrip(), places
