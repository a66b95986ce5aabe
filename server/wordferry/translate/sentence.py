"""Translates one sentence: has it drafted and verified, and then restores all the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wordferry.base.errors import quoted
from wordferry.base.results import FinishReason, Hypothesis, PhrasePair, ResultWarning, WarningCode
from wordferry.models.links.posteriors import Pair
from wordferry.text.flow import Mark, Role
from wordferry.text.lexicon import Lexicon
from wordferry.translate import casing, placement, standins
from wordferry.translate.assembly import Assembly, Task, Translated
from wordferry.translate.decoding import hypothesis
from wordferry.translate.drafting import Draft, Drafter, word_links
from wordferry.translate.links import filled
from wordferry.translate.passages import Passage, passages
from wordferry.translate.pivot import Relay
from wordferry.translate.problems import Problem
from wordferry.translate.quality import quality
from wordferry.translate.request import Request
from wordferry.translate.standins import Slot
from wordferry.translate.steps import Steps
from wordferry.translate.verification import Verifier
from wordferry.translate.view import Reading, extent


def sentence_task(
    request: Request, passage: Passage, prefix: str = "", whole: bool = False
) -> Task:
    """If `whole`, the prefix is all of the translation."""
    sentence = _Sentence(request, passage, prefix, whole)
    return Task(sentence.span, sentence.steps(), sentence.settled)


class _Sentence:
    def __init__(self, request: Request, passage: Passage, prefix: str, whole: bool) -> None:
        self.span = extent(passage.unit)
        self._verifies = request.last.settings.verify and not prefix
        self._request = request.unstreamed() if self._verifies and request.last.stream else request
        self._passage = passage
        self._prefix, self._whole = prefix, whole
        self._drafter: Drafter | None = None
        self._relay: Relay | None = None  # if it streams

    def settled(self, tokens: Sequence[int]) -> str:
        streamed = self._relay or (self._drafter and self._drafter.streamed)
        return self._passage.unit.flow.escape(streamed.settled(tokens)) if streamed else ""

    def steps(self) -> Steps[Translated]:
        request, passage = self._request, self._passage
        if passage.foreign:
            message = "The model can read none of this sentence, so it comes back unchanged."
            return Translated((), 0, (ResultWarning(WarningCode.UNTRANSLATED, message, self.span),))
        self._drafter = drafter = Drafter(request, passage, self._prefix, self._whole)
        best = yield from drafter.search()
        verifier = Verifier(request, passage) if self._verifies else None
        if verifier:
            drafter, best = yield from verifier.verified(drafter, best)
        self._view, attempt = drafter.view, drafter.attempt
        if withheld := self._withheld(best.problems, len(attempt.job.source)):
            return withheld
        judged, middle = quality(request.route.model, attempt.best, len(best.problems)), ""
        drafts: list[tuple[Draft, Hypothesis]] = []
        for decoded in attempt.decoded:
            if drafts and verifier and (yield from verifier.invented(attempt, decoded)):
                continue
            phrases = standins.undisguised(decoded.phrases, self._view.slots)
            draft = (yield from drafter.draft(decoded)) if drafts else best
            drafts.append((draft, hypothesis(draft.text, decoded, phrases)))
        if request.onward:
            drafts, middle, onward = yield from self._relayed(request.onward, *drafts[0])
            if withheld := self._withheld(drafts[0][0].problems, len(attempt.job.source)):
                return withheld
            judged = min(judged, onward)
        warnings: list[ResultWarning] = []
        messages = {}
        for slot in self._view.slots:
            if slot.kept.branches:
                messages[slot] = yield from self._message(slot, warnings)
        hypotheses: list[Hypothesis] = []
        for draft, scored in drafts:
            text = yield from self._written(attempt.reading, draft, messages)
            if not hypotheses:
                warnings += [ResultWarning(*problem, self.span) for problem in draft.problems]
            hypotheses.append(scored if text == scored.text else replace(scored, text=text))
        return Translated((*hypotheses,), len(attempt.job.source), (*warnings,), middle, judged)

    def _withheld(self, problems: Sequence[Problem], tokens: int) -> Translated | None:
        for code, message in problems:
            if code is WarningCode.WITHHELD:
                source = Hypothesis.unchanged(self._passage.unit.flow.document[slice(*self.span)])
                return Translated((source,), tokens, (ResultWarning(code, message, self.span),))
        return None

    def _relayed(
        self, onward: Request, first: Draft, scored: Hypothesis
    ) -> Steps[tuple[list[tuple[Draft, Hypothesis]], str, float]]:
        """The second hop's drafts, the text between the two hops, and that hop's quality."""
        relay, route = Relay(onward, first.text, first.places), onward.route
        if onward.stream and self._view.plain and not self._passage.clause_of:
            self._relay = relay
        relayed = yield from relay.steps(sentence_task, self._prefix, self._whole)

        def link(phrases: Sequence[PhrasePair], pair: Pair) -> Steps[placement.Links]:
            middle = placement.segments("", first.text, [], [span for span, _ in first.places])[1]
            before = yield from first.link((pair[0], middle))
            after = yield from word_links(route, phrases, (middle, pair[1]))
            both: placement.Links = np.minimum(before @ after, np.float32(1))
            return both

        drafts = []
        for second in relayed.hypotheses:
            problems = [*dict.fromkeys([*first.problems, *relayed.problems])]
            blind = first.blind or ("" if second.phrases or route.model.heads else route.model.name)
            draft = Draft(
                *relay.places(second.text), problems, partial(link, second.phrases), blind
            )
            cut = scored.finish_reason is not FinishReason.COMPLETE
            drafts.append(
                (draft, replace(second, finish_reason=scored.finish_reason) if cut else second)
            )
        return drafts, relay.plain, relayed.quality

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

    def _written(self, reading: Reading, draft: Draft, messages: dict[Slot, str]) -> Steps[str]:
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
