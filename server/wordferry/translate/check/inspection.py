"""Looks at each candidate without running the model: mends its form, and lists what is broken."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from wordferry.base.errors import quoted, summarize
from wordferry.base.results import Span, WarningCode
from wordferry.text.flow import Kind, SourceSentence
from wordferry.translate.check.form import Form, Side
from wordferry.translate.check.quantities import Quantities, Quantity
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate, SegmentDecoder
from wordferry.translate.request import Request

_WORDS = (Kind.TERM, Kind.WORD)


def codes(candidate: Candidate) -> set[WarningCode]:
    return {code for code, _ in candidate.problems}


def opening(sentence: SourceSentence) -> str:
    """The sentence up to its first placeholder."""
    first = next((k.start for k in sentence.kept if k.kind not in _WORDS), sentence.end)
    return sentence.flow.text[sentence.start : first]


def quantity_problem(source: str, changed: Sequence[Quantity]) -> Problem:
    names = summarize([quoted(source[slice(*quantity.span)]) for quantity in changed])
    return WarningCode.NUMBER_MISSING, f"The translation changes {names}."


class Inspector:
    def __init__(self, request: Request, mends: bool) -> None:
        source, target = request.route.source_tag, request.route.target_tag
        self.checker = Checker(source, target)
        self.quantities = Quantities(source, target, request.last.route.target_tag)
        self._form = Form(Side(source, request.lexicon), Side(target, request.target_lexicon))
        self._mends = mends

    def inspected(self, decoder: SegmentDecoder, candidate: Candidate) -> Candidate:
        source, sentence = decoder.n_best.input.text, decoder.prepared.sentence
        if self._mends:
            spans = [span for span, _ in candidate.places]
            start = decoder.prepared.casing.raised or opening(sentence)
            if (text := self.mended(source, candidate.text, spans, start)) != candidate.text:
                candidate = replace(candidate, text=text)
        known, found = codes(candidate), self.checker.problems(source, candidate.text)
        candidate.problems.extend(problem for problem in found if problem[0] not in known)
        return candidate

    def mended(self, source: str, target: str, spans: Sequence[Span], start: str) -> str:
        """With its source's separators, closing sign and first capital, as `start` shows it."""
        target = self.quantities.with_separators(source, target, spans)
        return self._form.mended(source, target, spans, start)

    def passes(self, source: str, target: str) -> bool:
        """Whether a plain translation has nothing to mend, to warn of or to examine."""
        if next(self.checker.problems(source, target), None):
            return False
        return not self._mends or (
            self.quantities.with_separators(source, target, ()) == target
            and self._form.mended(source, target, (), source) == target
            and not self.checker.may_lack_a_clause(source, target)
            and not self.quantities.changed(source, target, [])
        )

    def soundness(self, source: str, allowed: Collection[WarningCode]) -> Callable[[str], bool]:
        """A test of whether a text has no problem but those."""
        return lambda text: all(code in allowed for code, _ in self.checker.problems(source, text))

    def changed_quantities(self, decoder: SegmentDecoder, candidate: Candidate) -> list[Quantity]:
        source, sentence = decoder.prepared.casing.text, decoder.prepared.sentence
        lacking = WarningCode.NUMBER_MISSING in codes(candidate)
        missing = self.checker.missing_numbers(source, candidate.text) if lacking else []

        def is_plain(quantity: Quantity) -> bool:
            """What was blanked for the model, or ends a line, must not vanish inside a term."""
            start, end = (sentence.start + offset for offset in quantity.span)
            blanked = any(kept.start < end and start < kept.end for kept in sentence.kept)
            return not blanked and "\n" not in sentence.flow.text[start:end]

        return [*filter(is_plain, self.quantities.changed(source, candidate.text, missing))]
