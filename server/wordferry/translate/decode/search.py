"""Decodes a sentence until its stand-ins are back, and makes a plain translation of the result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

from wordferry.base.boundaries import UNKNOWN
from wordferry.base.errors import CacheTooSmallError
from wordferry.base.results import Span, WarningCode
from wordferry.engine.backend import Decoded, Job
from wordferry.text.flow import Kept, Mark
from wordferry.translate.decode.jobs import Prefix, search_job
from wordferry.translate.decode.letters import restore_letters
from wordferry.translate.decode.placeholders import find_placeholders, misplaced, repaired, required
from wordferry.translate.decode.problems import (
    Problem,
    letter_problems,
    placeholder_problems,
    search_problems,
)
from wordferry.translate.decode.punctuation import ended_as_clause, forgotten_quote
from wordferry.translate.decode.retries import PLAIN, Retry
from wordferry.translate.links import LinkSource, link_source, word_pair
from wordferry.translate.prepare.placeholders import ATTEMPTS, Placeholder, with_stand_ins
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.prepare.source import ModelInput, PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_CONSTRAINED_BEAM = 6  # at least: hypotheses with and without each phrase need rows

Searched = tuple[Job, Sequence[Decoded]]


@dataclass(frozen=True, slots=True)
class NBest:
    input: ModelInput
    shown: str  # the input's text, as the retry has wrapped it
    job: Job
    prefix: Prefix
    decoded: Sequence[Decoded]  # the checks may have asked for more than the caller did
    levels: list[int]  # of the placeholders
    failed: list[Placeholder]

    @property
    def best(self) -> Decoded:
        return self.decoded[0]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A plain translation, with its stand-ins."""

    text: str
    places: list[tuple[Span, Placeholder]]
    problems: list[Problem]
    links: LinkSource
    marks: list[tuple[int, Mark]] | None = None  # its tags, if the model has placed them itself


class SegmentDecoder:
    """`pinned` are terms that the model is shown in the target language from the first."""

    n_best: NBest  # the best, once `search` has run
    unforced: NBest  # the first, for which the model chose its own words
    done: Searched | None = None  # a search that need not be run again

    def __init__(
        self,
        request: Request,
        segment: SourceSegment,
        prefix: str = "",
        whole: bool = False,
        retry: Retry = PLAIN,
        pinned: Sequence[Kept] = (),
    ) -> None:
        if pinned:
            kept = sorted([*segment.sentence.kept, *pinned], key=attrgetter("start"))
            segment = replace(segment, sentence=replace(segment.sentence, kept=kept))
        self.prepared, self.retry = PreparedSource(request, segment, bool(prefix)), retry
        self.streamed: Prefix | None = None
        self._request, self._route, self._segment = request, request.route, segment
        self._prefix, self._whole = prefix, whole
        for placeholder in self.prepared.placeholders:
            placeholder.level += placeholder.kept in pinned

    def search(self, like: "SegmentDecoder | None" = None) -> Steps[Candidate]:
        """The best hypothesis's candidate. It may start with the stand-ins of an earlier search."""
        if like:
            self.prepared.set_levels(like.n_best.levels)
        self.n_best = yield from self._best_attempt()
        self.unforced = (like or self).unforced
        return (yield from self.candidate(self.n_best.best))

    def candidate(self, decoded: Decoded) -> Steps[Candidate]:
        prepared, sentence, n_best = self.prepared, self._segment.sentence, self.n_best
        written = self.retry.bare(n_best.prefix.spell(decoded.tokens))
        model, source = self._route.model, n_best.input.text
        problems = search_problems(model, self._segment, source, n_best.job.source, decoded)
        if not written:
            message = "The model wrote nothing, so the sentence comes back unchanged."
            problems.append((WarningCode.UNTRANSLATED, message))
        target = written or source
        if self._segment.clause_of or sentence.in_message:
            target = ended_as_clause(
                source, target, (self._route.source_tag, self._route.target_tag)
            )
        if decoded.complete:
            target += forgotten_quote(source, target)
        places: list[tuple[Span, Placeholder]] = []
        if prepared.placeholders:
            found = find_placeholders(prepared.placeholders, source, target)
            target, places = repaired(
                target, found, prepared.placeholders, sentence.start, sentence.end
            )
            problems += placeholder_problems(prepared.placeholders, found, places)
        spans = [span for span, _ in places]
        if UNKNOWN in target:
            target, guesses = yield from restore_letters(self._route, source, target, spans)
            problems += letter_problems(target, guesses, spans)
        links = link_source(self._route, decoded.phrases, (n_best.job, n_best.best))
        return Candidate(target, places, problems, links)

    def _best_attempt(self) -> Steps[NBest]:
        """Each attempt after the first is constrained, and has surer stand-ins for what failed."""
        self.unforced = best = last = yield from self._attempt(constrained=False)
        for _ in range(ATTEMPTS - 1):
            if not last.failed or (self._whole and not self._request.onward):
                break
            for placeholder in last.failed:
                placeholder.level = min(placeholder.level + 1, ATTEMPTS - 1)
            try:
                last = yield from self._attempt(constrained=True)
            except CacheTooSmallError:
                break
            if len(last.failed) <= len(best.failed):
                best = last
        self.prepared.set_levels(best.levels)
        return best

    def _attempt(self, constrained: bool) -> Steps[NBest]:
        request, prepared, model = self._request, self.prepared, self._route.model
        given = prepared.read()
        source = given.text
        words = model.source_tokenizer.encode(shown := self.retry.shown(source))
        if (
            prepared.placeholders
            and len(self._route.framed(words)) > model.manifest.limits.source_tokens
        ):
            for placeholder in prepared.placeholders:  # letters are shorter than names and terms
                placeholder.stand_ins = [placeholder.stand_ins[-1]] * ATTEMPTS
            given = prepared.read()
            source = given.text
            words = model.source_tokenizer.encode(shown := self.retry.shown(source))
        start = "" if request.onward else with_stand_ins(self._prefix, prepared.placeholders)
        prefix = Prefix(request, start, self._whole and not request.onward)
        job = search_job(request, words, prefix, self._segment.datastore)
        if job.stream and prepared.plain and not self._segment.clause_of:
            self.streamed = prefix
        if not job.prefix and (given.marks or given.loud):  # which is cheaper than a second pass
            job = job.but(heads=self._route.heads)
        if constrained:
            phrases = required(self._route, prepared.placeholders, source)
            job = job.but(phrases=phrases, stream=False, shortlist=False)
            [decoded] = yield from _wide_search(job)
        elif self.done and self.done[0] == job:
            decoded = self.done[1]
        else:
            decoded = yield from self.retry.decode(self._route, job, source)
        failed = []
        if prepared.placeholders:
            target = self.retry.bare(prefix.spell(decoded[0].tokens))
            failed = find_placeholders(prepared.placeholders, source, target).failed
            unchecked = any(s.left_to_model and s not in failed for s in prepared.placeholders)
            linking = link_source(self._route, decoded[0].phrases)
            if unchecked and not constrained and not linking.guessing:
                pair = word_pair(source, target, [], [])
                links = yield from linking.words(pair)
                failed += misplaced(prepared.placeholders, pair, links)
                failed = [*dict.fromkeys(failed)]
        return NBest(
            given, shown, job, prefix, decoded, [s.level for s in prepared.placeholders], failed
        )


def _wide_search(job: Job) -> Steps[Sequence[Sequence[Decoded]]]:
    """With the caller's own beam if the server has no room for a wider one."""
    with suppress(CacheTooSmallError):
        return (yield [job.but(beam_size=max(job.beam_size, _CONSTRAINED_BEAM))])
    return (yield [job])
