"""Translates one sentence: decodes until its stand-ins are back, then restores all the rest."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wordferry.align.attention import AttentionTask
from wordferry.base.boundaries import UNKNOWN
from wordferry.base.errors import CacheTooSmallError, quoted
from wordferry.base.repetition import most_copies
from wordferry.base.results import (
    FinishReason,
    Hypothesis,
    PhrasePair,
    ResultWarning,
    Span,
    WarningCode,
)
from wordferry.engine.backend import Decoded, Job
from wordferry.models.links.posteriors import Pair
from wordferry.models.phrase.links import linked
from wordferry.models.routing import Route
from wordferry.text.flow import Mark, Role
from wordferry.text.lexicon import Lexicon
from wordferry.translate import casing, placement, standins
from wordferry.translate.assembly import Assembly, Task, Translated
from wordferry.translate.decoding import Prefix, hypothesis, make_job
from wordferry.translate.letters import restore_letters
from wordferry.translate.links import filled
from wordferry.translate.passages import Passage, passages
from wordferry.translate.pivot import Relay
from wordferry.translate.problems import Problem, letter_problems, search_problems, slot_problems
from wordferry.translate.punctuation import ended_like, forgotten_quote
from wordferry.translate.request import Request
from wordferry.translate.standins import Slot
from wordferry.translate.steps import Steps
from wordferry.translate.view import Reading, View, extent

_CONSTRAINED_BEAM = 6  # at least: hypotheses with and without each phrase need rows
_LEAST_COPIES = 2  # of a run of tokens, whatever the source has


@dataclass(frozen=True, slots=True)
class _Attempt:
    reading: Reading
    job: Job
    prefix: Prefix
    decoded: Sequence[Decoded]
    levels: list[int]  # of the slots
    failed: list[Slot]


@dataclass(frozen=True, slots=True)
class _Draft:
    """A plain translation, with its stand-ins."""

    text: str
    places: list[tuple[Span, Slot]]
    problems: list[Problem]
    link: Callable[[Pair], Steps[placement.Links]]  # its words to those of the source
    blind: str = ""  # the name of a model that gives no links


def sentence_task(
    request: Request, passage: Passage, prefix: str = "", whole: bool = False
) -> Task:
    """If `whole`, the prefix is all of the translation."""
    sentence = _Sentence(request, passage, prefix, whole)
    return Task(sentence.span, sentence.steps(), sentence.settled)


class _Sentence:
    def __init__(self, request: Request, passage: Passage, prefix: str, whole: bool) -> None:
        self.span = extent(passage.unit)
        self._request = request
        self._route = request.route
        self._passage = passage
        self._prefix, self._whole = prefix, whole
        self._streamed: Prefix | Relay | None = None

    def settled(self, tokens: Sequence[int]) -> str:
        return (
            self._passage.unit.flow.escape(self._streamed.settled(tokens)) if self._streamed else ""
        )

    def steps(self) -> Steps[Translated]:
        if self._passage.foreign:
            message = "The model can read none of this sentence, so it comes back unchanged."
            return Translated((), 0, (ResultWarning(WarningCode.UNTRANSLATED, message, self.span),))
        self._view = view = View(self._request, self._passage, bool(self._prefix))
        attempt = yield from self._best_attempt()
        warnings: list[ResultWarning] = []
        messages = {}
        for slot in view.slots:
            if slot.kept.branches:
                messages[slot] = yield from self._message(slot, warnings)
        drafts, middle = [], ""
        for decoded in attempt.decoded:
            phrases = standins.undisguised(decoded.phrases, view.slots)
            draft = yield from self._draft(attempt, decoded)
            drafts.append((draft, hypothesis("", replace(decoded, phrases=phrases))))
        if self._request.onward:
            drafts, middle = yield from self._relayed(self._request.onward, *drafts[0])
        hypotheses: list[Hypothesis] = []
        for draft, scored in drafts:
            text = yield from self._written(attempt.reading, draft, messages)
            if not hypotheses:
                warnings += [ResultWarning(*problem, self.span) for problem in draft.problems]
            hypotheses.append(replace(scored, text=text))
        return Translated(tuple(hypotheses), len(attempt.job.source), tuple(warnings), middle)

    def _relayed(
        self, onward: Request, first: _Draft, scored: Hypothesis
    ) -> Steps[tuple[list[tuple[_Draft, Hypothesis]], str]]:
        """The second hop's drafts, and the text between the two hops."""
        relay, route = Relay(onward, first.text, first.places), onward.route
        if onward.stream and self._view.plain and not self._passage.clause_of:
            self._streamed = relay
        relayed = yield from relay.steps(sentence_task, self._prefix, self._whole)

        def link(phrases: Sequence[PhrasePair], pair: Pair) -> Steps[placement.Links]:
            middle = placement.segments("", first.text, [], [span for span, _ in first.places])[1]
            before = yield from first.link((pair[0], middle))
            after = yield from _links(route, phrases, (middle, pair[1]))
            both: placement.Links = np.minimum(before @ after, np.float32(1))
            return both

        drafts = []
        for second in relayed.hypotheses:
            problems = [*dict.fromkeys([*first.problems, *relayed.problems])]
            blind = first.blind or ("" if second.phrases or route.model.heads else route.model.name)
            draft = _Draft(
                *relay.places(second.text), problems, partial(link, second.phrases), blind
            )
            cut = scored.finish_reason is not FinishReason.COMPLETE
            drafts.append(
                (draft, replace(second, finish_reason=scored.finish_reason) if cut else second)
            )
        return drafts, relay.plain

    def _best_attempt(self) -> Steps[_Attempt]:
        """Each attempt after the first is constrained, and disguises better what failed."""
        slots = self._view.slots
        best = last = yield from self._attempt(constrained=False)
        for _ in range(standins.ATTEMPTS - 1):
            if not last.failed or (self._whole and not self._request.onward):
                break
            for slot in last.failed:
                slot.level += 1
            try:
                last = yield from self._attempt(constrained=True)
            except CacheTooSmallError:
                break
            if len(last.failed) <= len(best.failed):
                best = last
        for slot, level in zip(slots, best.levels, strict=True):
            slot.level = level
        return best

    def _attempt(self, constrained: bool) -> Steps[_Attempt]:
        request, view, model = self._request, self._view, self._route.model
        reading = view.read()
        source = reading.text
        words = model.source_tokenizer.encode(source)
        if view.slots and len(self._route.framed(words)) > model.manifest.limits.source_tokens:
            for slot in view.slots:  # letters are shorter than names and terms
                slot.disguises = [slot.disguises[-1]] * standins.ATTEMPTS
            reading = view.read()
            source = reading.text
            words = model.source_tokenizer.encode(source)
        given = "" if request.onward else standins.disguised(self._prefix, view.slots)
        prefix = Prefix(request, given, self._whole and not request.onward)
        job = make_job(request, words, prefix)
        if job.stream and view.plain and not self._passage.clause_of:
            self._streamed = prefix
        job = replace(job, most_copies=max(_LEAST_COPIES, most_copies(words) + 1))
        if constrained:
            phrases = standins.required(self._route, view.slots, source)
            job = replace(job, phrases=phrases, stream=False, shortlist=False)
        [decoded] = (yield from _wide_search(job)) if constrained else (yield [job])
        failed = []
        if view.slots:
            target = prefix.spell(decoded[0].tokens)
            failed = standins.find_slots(view.slots, source, target).failed
            unchecked = any(s.left_to_model and s not in failed for s in view.slots)
            if unchecked and not constrained and self._can_link(decoded[0]):
                pair = placement.segments(source, target, [], [])
                links = yield from _links(self._route, decoded[0].phrases, pair)
                failed = [*dict.fromkeys(failed + standins.misplaced(view.slots, pair, links))]
        return _Attempt(reading, job, prefix, decoded, [s.level for s in view.slots], failed)

    def _message(self, slot: Slot, warnings: list[ResultWarning]) -> Steps[str]:
        """Translates the branches of an ICU message inside the sentence."""
        flow = self._passage.unit.flow
        assembly = Assembly(flow.document, *flow.span(slot.kept.start, slot.kept.end))
        request = self._request.unstreamed()
        for branch in slot.kept.branches:
            for passage in passages(branch, request):
                task = sentence_task(request, passage)
                assembly.add(task, (yield from task.steps))
        warnings += assembly.warnings
        return assembly.text()

    def _draft(self, attempt: _Attempt, decoded: Decoded) -> Steps[_Draft]:
        view, unit = self._view, self._passage.unit
        written = attempt.prefix.spell(decoded.tokens)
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
        link = partial(_links, self._route, decoded.phrases)
        return _Draft(target, places, problems, link, "" if self._can_link(decoded) else model.name)

    def _written(self, reading: Reading, draft: _Draft, messages: dict[Slot, str]) -> Steps[str]:
        """In the document's format, with its capitals and tags. Adds to the draft's problems."""
        view, source, target, problems = self._view, reading.text, draft.text, draft.problems
        spans = [span for span, _ in draft.places]
        if view.casing.raised and not (spans and spans[0][0] == 0):
            lexicon = Lexicon(self._request.last.route.model.target_tokenizer.cost)
            target = casing.lowered(target, source, view.casing.raised, lexicon)
        loud = casing.shouted_words(target, view.casing.quiet) if view.casing.shouted else []
        marks: list[tuple[int, Mark]] = []
        if reading.marks or reading.loud:
            pair = placement.segments(source, target, reading.marks, spans)
            links = yield from draft.link(pair)
            loud += casing.linked_words(reading.loud, pair, links) if reading.loud else []
            placed = placement.place(reading.marks, *pair, links)
            marks = yield from filled(self._request, view, reading, target, placed)
            problems += [
                (
                    WarningCode.PLACEMENT_GUESSED,
                    f"The translation had no word left for {quoted(mark.text)}.",
                )
                for mark in placed.emptied[:1]
            ]
            if draft.blind and any(m.role is not Role.GAP for m in reading.marks):
                message = f"{draft.blind} has no attention, so tags keep their relative position."
                problems.append((WarningCode.PLACEMENT_GUESSED, message))
        return view.write(target, draft.places, marks, messages, loud)

    def _can_link(self, decoded: Decoded) -> bool:
        return bool(decoded.phrases or self._route.model.heads)


def _links(route: Route, phrases: Sequence[PhrasePair], pair: Pair) -> Steps[placement.Links]:
    if phrases:
        return linked(phrases, *pair)
    if not route.model.heads:
        return placement.diagonal(*pair)
    task = AttentionTask(route, pair)
    answers = yield task.parts
    return task.result([answer[0] for answer in answers]).confidence()


def _wide_search(job: Job) -> Steps[Sequence[Sequence[Decoded]]]:
    """With the caller's own beam if the server has no room for a wider one."""
    with suppress(CacheTooSmallError):
        return (yield [replace(job, beam_size=max(job.beam_size, _CONSTRAINED_BEAM))])
    return (yield [job])
