"""The short way for a sentence that needs nothing prepared or restored, as most do.

It asks the same checks as the four stages. If one has anything to say, the stages take over with
the search that is already done. So the way that a sentence takes never changes its result.
"""

from collections.abc import Iterable, Iterator, Sequence

from wordferry.base.boundaries import UNKNOWN
from wordferry.engine.backend import Decoded, Job
from wordferry.text.flow import SourceSentence
from wordferry.text.protected import find_camel_case, find_symbols
from wordferry.translate.check import labels
from wordferry.translate.check.adapted import AdaptationCheck
from wordferry.translate.check.grounding import Examination, is_doubtful
from wordferry.translate.check.inspection import Inspector
from wordferry.translate.check.polarity import contrast_problems, needs_rivals
from wordferry.translate.check.quality import quality
from wordferry.translate.decode.adaptation import with_datastore
from wordferry.translate.decode.jobs import Prefix, hypothesis, search_job
from wordferry.translate.prepare.casing import Casing, recased
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.prepare.unreadable import is_read_as_it_is
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment, TranslatedSegment
from wordferry.translate.sentence import translate_segment
from wordferry.translate.steps import Steps

_STOPS = ".?!。？！।؟"
_LONGEST = 2000  # characters


def long_way(
    request: Request, sentence: SourceSentence
) -> Iterator[tuple[SourceSegment, PendingSegment]]:
    return ((each, translate_segment(request, each)) for each in segments(sentence, request))


class ShortWay:
    """For the sentences of one request."""

    def __init__(self, request: Request) -> None:
        route, settings = request.route, request.settings
        self._request, self._route, self._verifies = request, route, settings.verify
        special = request.onward or request.glossary or request.stream or settings.n_best > 1
        self._open = route.model.family.token_by_token and not special
        self._characters = route.model.plain_characters.setdefault(route.source_tag, set())
        self._english = route.source_tag.partition("-")[0] == "en"
        self._prefix, self._inspector = Prefix(request, ""), Inspector(request, settings.verify)

    def segments(self, sentence: SourceSentence) -> Iterable[tuple[SourceSegment, PendingSegment]]:
        return [plain] if (plain := self._pending(sentence)) else long_way(self._request, sentence)

    def translated(self, segment: SourceSegment) -> PendingSegment:
        """For one that the long way has cut."""
        plain = not (segment.clause_of or segment.foreign) and self._pending(segment.sentence)
        return plain[1] if plain else translate_segment(self._request, segment)

    def _pending(self, sentence: SourceSentence) -> tuple[SourceSegment, PendingSegment] | None:
        """None if the sentence is not plain."""
        flow, start, end = sentence.flow, sentence.start, sentence.end
        if not self._open or sentence.kept or sentence.in_message or end - start > _LONGEST:
            return None
        if sentence.matches and sentence.matches.recalled:
            return None
        text = flow.text[start:end].lstrip(" ")
        if flow.escapes or flow.keys or not self._is_plain(text):
            return None
        if (flow.marks and flow.inside(start, end)) or flow.text.startswith(("...", "…"), end):
            return None
        model = self._route.model
        words = model.source_tokenizer.encode(text)
        fits = len(self._route.framed(words)) <= model.manifest.limits.source_tokens
        if not (fits and model.source_tokenizer.strangers.isdisjoint(words)):
            return None
        segment = SourceSegment(sentence.part(start := end - len(text), end))
        return segment, PendingSegment(flow.span(start, end), self._steps(segment, text, words))

    def _is_plain(self, text: str) -> bool:
        """It has words, at most a stop around them, their usual case and no special character."""
        closes = text[-1:].isalnum() or (text[-2:-1].isalnum() and text[-1] in _STOPS)
        opens = text[:1].isalpha() and text[1:3].lstrip(" '’")[:1].isalpha()
        if not (opens and closes) or "  " in text:
            return False
        if self._english and any(find_camel_case(text, 0, len(text))):
            return False
        if not self._characters.issuperset(text):
            self._characters.update(filter(self._is_ordinary, set(text) - self._characters))
            if not self._characters.issuperset(text):
                return False
        return recased(text, self._request.lexicon, True, self._english) == Casing(text)

    def _is_ordinary(self, character: str) -> bool:
        is_symbol = any(find_symbols(character, 0, 1))
        return (
            character.isprintable() and not is_symbol and is_read_as_it_is(self._route, character)
        )

    def _steps(
        self, segment: SourceSegment, source: str, words: Sequence[int]
    ) -> Steps[TranslatedSegment]:
        if segment.sentence.matches:
            segment = yield from with_datastore(self._request, segment)
        model = self._route.model
        job = search_job(self._request, words, self._prefix, segment.datastore)
        [decoded] = yield [job]
        target, fault = self._sound_text(source, job, decoded), None
        if target and self._verifies and is_doubtful(model, decoded[0]):
            search = (job, decoded[0])
            fault = yield from Examination(self._route, source, search, decoded[0]).fault()
        if target and self._verifies and segment.datastore and not fault:
            check = AdaptationCheck(self._route)
            if (yield from check.with_fewer_matches(segment, source, job, decoded[0])):
                target = ""
        if fault or not target:
            stages = translate_segment(self._request, segment, done=(job, decoded), fault=fault)
            return (yield from stages.steps)
        best = hypothesis(segment.sentence.flow.escape(target), decoded[0], ())
        score = quality(model, decoded[0], 0)
        return TranslatedSegment((best,), len(job.source), (), "", score, *segment.origin)

    def _sound_text(self, source: str, job: Job, decoded: Sequence[Decoded]) -> str:
        """The best hypothesis's, unless the stages would mend it, warn of it or try again."""
        request, route, best = self._request, self._route, decoded[0]
        target = route.model.target_tokenizer.decode(best.tokens, UNKNOWN) if best.complete else ""
        if not target or UNKNOWN in target:
            return ""
        suspect = self._verifies and (
            self._is_odd_label(source, job, best, target)
            or needs_rivals(request, source, job, best)
            or contrast_problems(request, source, decoded)
        )
        return target if not suspect and self._inspector.passes(source, target) else ""

    def _is_odd_label(self, source: str, job: Job, best: Decoded, target: str) -> bool:
        route = self._route
        if labels.as_date(route, source, best, target):
            return True
        return labels.is_label(route, source, job) and bool(
            labels.has_grown(source, best, target) or labels.without_opening(route, source, target)
        )
