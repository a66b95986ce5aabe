"""Decodes a sentence until its stand-ins are back, and makes a plain translation of the result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

from wordferry.align.attention import AttentionTask
from wordferry.base.boundaries import UNKNOWN
from wordferry.base.errors import CacheTooSmallError
from wordferry.base.repetition import most_copies
from wordferry.base.results import PhrasePair, Span, WarningCode
from wordferry.engine.backend import Decoded, Job
from wordferry.models.links.posteriors import Pair
from wordferry.models.phrase.links import linked
from wordferry.models.routing import Route
from wordferry.text.flow import Kept
from wordferry.translate import placement, standins
from wordferry.translate.decoding import Prefix, make_job
from wordferry.translate.forms import PLAIN, Form
from wordferry.translate.letters import restore_letters
from wordferry.translate.passages import Passage
from wordferry.translate.problems import Problem, letter_problems, search_problems, slot_problems
from wordferry.translate.punctuation import ended_like, forgotten_quote
from wordferry.translate.request import Request
from wordferry.translate.standins import Slot
from wordferry.translate.steps import Steps
from wordferry.translate.view import Reading, View

_CONSTRAINED_BEAM = 6  # at least: hypotheses with and without each phrase need rows
_LEAST_COPIES = 2  # of a run of tokens, whatever the source has


@dataclass(frozen=True, slots=True)
class Attempt:
    reading: Reading
    shown: str  # the reading's text in the attempt's form
    job: Job
    prefix: Prefix
    decoded: Sequence[Decoded]
    levels: list[int]  # of the slots
    failed: list[Slot]

    @property
    def best(self) -> Decoded:
        return self.decoded[0]

    def answer_to(self, watching: Job) -> Decoded | None:
        """The search's own attention, if it was watched and took the way that this job would."""
        best = self.best
        same = watching.source == self.job.source and watching.prefix == best.tokens
        return best if same and best.complete and len(best.attention) == len(best.tokens) else None


@dataclass(frozen=True, slots=True)
class Draft:
    """A plain translation, with its stand-ins."""

    text: str
    places: list[tuple[Span, Slot]]
    problems: list[Problem]
    link: Callable[[Pair], Steps[placement.Links]]  # its words to those of the source
    blind: str = ""  # the name of a model that gives no links


class Drafter:
    """`pinned` are terms that the model is shown in the target language from the first."""

    attempt: Attempt  # the best, once `search` has run

    def __init__(
        self,
        request: Request,
        passage: Passage,
        prefix: str = "",
        whole: bool = False,
        form: Form = PLAIN,
        pinned: Sequence[Kept] = (),
    ) -> None:
        if pinned:
            kept = sorted([*passage.unit.kept, *pinned], key=attrgetter("start"))
            passage = replace(passage, unit=replace(passage.unit, kept=kept))
        self.view, self.form = View(request, passage, bool(prefix)), form
        self.streamed: Prefix | None = None
        self._request, self._route, self._passage = request, request.route, passage
        self._prefix, self._whole = prefix, whole
        for slot in self.view.slots:
            slot.level += slot.kept in pinned

    def search(self) -> Steps[Draft]:
        """The best hypothesis's draft."""
        self.attempt = yield from self._best_attempt()
        return (yield from self.draft(self.attempt.best))

    def draft(self, decoded: Decoded) -> Steps[Draft]:
        view, unit, attempt = self.view, self._passage.unit, self.attempt
        written = self.form.bare(attempt.prefix.spell(decoded.tokens))
        model, source = self._route.model, attempt.reading.text
        problems = search_problems(model, self._passage, source, attempt.job.source, decoded)
        if not written:
            message = "The model wrote nothing, so the sentence comes back unchanged."
            problems.append((WarningCode.UNTRANSLATED, message))
        target = written or source
        if self._passage.clause_of or unit.in_message:
            target = ended_like(source, target)
        if decoded.complete:
            target += forgotten_quote(source, target)
        places: list[tuple[Span, Slot]] = []
        if view.slots:
            found = standins.find_slots(view.slots, source, target)
            target, places = standins.repaired(target, found, view.slots, unit.start, unit.end)
            problems += slot_problems(view.slots, found, places)
        spans = [span for span, _ in places]
        if UNKNOWN in target:
            target, guesses = yield from restore_letters(self._route, source, target, spans)
            problems += letter_problems(target, guesses, spans)
        known = {code for code, _ in problems}
        checked = self._request.checker.problems(source, target)
        problems += [problem for problem in checked if problem[0] not in known]
        link = partial(word_links, self._route, decoded.phrases, attempt=attempt)
        return Draft(target, places, problems, link, "" if self._can_link(decoded) else model.name)

    def _best_attempt(self) -> Steps[Attempt]:
        """Each attempt after the first is constrained, and disguises better what failed."""
        slots = self.view.slots
        best = last = yield from self._attempt(constrained=False)
        for _ in range(standins.ATTEMPTS - 1):
            if not last.failed or (self._whole and not self._request.onward):
                break
            for slot in last.failed:
                slot.level = min(slot.level + 1, standins.ATTEMPTS - 1)
            try:
                last = yield from self._attempt(constrained=True)
            except CacheTooSmallError:
                break
            if len(last.failed) <= len(best.failed):
                best = last
        for slot, level in zip(slots, best.levels, strict=True):
            slot.level = level
        return best

    def _attempt(self, constrained: bool) -> Steps[Attempt]:
        request, view, model = self._request, self.view, self._route.model
        reading = view.read()
        source = reading.text
        words = model.source_tokenizer.encode(shown := self.form.shown(source))
        if view.slots and len(self._route.framed(words)) > model.manifest.limits.source_tokens:
            for slot in view.slots:  # letters are shorter than names and terms
                slot.disguises = [slot.disguises[-1]] * standins.ATTEMPTS
            reading = view.read()
            source = reading.text
            words = model.source_tokenizer.encode(shown := self.form.shown(source))
        given = "" if request.onward else standins.disguised(self._prefix, view.slots)
        prefix = Prefix(request, given, self._whole and not request.onward)
        job = make_job(request, words, prefix, max(_LEAST_COPIES, most_copies(words) + 1))
        if job.stream and view.plain and not self._passage.clause_of:
            self.streamed = prefix
        # Watching is cheaper than a second pass, unless a model is fast and seldom doubted.
        verified = request.settings.verify and not model.manifest.shortlist
        if job.beam_size == 1 and not job.prefix and (reading.marks or reading.loud or verified):
            job = replace(job, heads=self._route.heads)
        if constrained:
            phrases = standins.required(self._route, view.slots, source)
            job = replace(job, phrases=phrases, stream=False, shortlist=False)
            [decoded] = yield from _wide_search(job)
        else:
            decoded = yield from self.form.decode(self._route, job, source)
        failed = []
        if view.slots:
            target = self.form.bare(prefix.spell(decoded[0].tokens))
            failed = standins.find_slots(view.slots, source, target).failed
            unchecked = any(s.left_to_model and s not in failed for s in view.slots)
            if unchecked and not constrained and self._can_link(decoded[0]):
                pair = placement.segments(source, target, [], [])
                links = yield from word_links(self._route, decoded[0].phrases, pair)
                failed = [*dict.fromkeys(failed + standins.misplaced(view.slots, pair, links))]
        return Attempt(reading, shown, job, prefix, decoded, [s.level for s in view.slots], failed)

    def _can_link(self, decoded: Decoded) -> bool:
        return bool(decoded.phrases or self._route.model.heads)


def word_links(
    route: Route, phrases: Sequence[PhrasePair], pair: Pair, attempt: Attempt | None = None
) -> Steps[placement.Links]:
    if phrases:
        return linked(phrases, *pair)
    if not route.model.heads:
        return placement.diagonal(*pair)
    task = AttentionTask(route, pair)
    if attempt and len(task.parts) == 1 and (known := attempt.answer_to(task.parts[0])):
        return task.result([known]).confidence()
    answers = yield task.parts
    return task.result([answer[0] for answer in answers]).confidence()


def _wide_search(job: Job) -> Steps[Sequence[Sequence[Decoded]]]:
    """With the caller's own beam if the server has no room for a wider one."""
    with suppress(CacheTooSmallError):
        return (yield [replace(job, beam_size=max(job.beam_size, _CONSTRAINED_BEAM))])
    return (yield [job])
