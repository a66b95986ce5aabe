"""Other ways to put a sentence to a model, which may take it out of a rut.

A model invents where a sentence looks like the text that it learned with wrong translations. In
quotes or after a dash it looks like speech instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from wordferry.base.boundaries import UNKNOWN
from wordferry.engine.backend import Decoded, Job
from wordferry.models.routing import Route
from wordferry.text.lexicon import Lexicon
from wordferry.text.punctuation import ANY_ENDING, OPTIONAL_ENDING
from wordferry.translate.steps import Steps

_QUOTES = "\"“”„«»「」‘’'"
_WIDER_BEAM, _RIVALS = 4, 6
_CLAUSE_END = regex.compile(r"[,;:](?= )|[，；：、]|(?<= )[–—-](?= )|(?<=\p{Ll})[.!?](?= ?\p{Lu})")
_LEAST_CLAUSE = 12  # characters


@dataclass(frozen=True, slots=True)
class Retry:
    before: str = ""
    after: str = ""
    signs: str = ""  # that the model may write for those

    def shown(self, source: str) -> str:
        return self.before + source + self.after

    def bare(self, target: str) -> str:
        """A closing sign may stand before the stop."""
        if not self.signs:
            return target
        signs = f"[{regex.escape(self.signs)}]"
        opened, count = regex.subn(rf"\A{signs}\s*", "", target)
        closes = self.after and (count or len(regex.findall(signs, target)) % 2)
        return (
            regex.sub(rf"\s*{signs}(?=\p{{STerm}}?\Z)", "", opened, count=1) if closes else opened
        )

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        [decoded] = yield [job]
        return decoded


@dataclass(frozen=True, slots=True)
class WiderSearch(Retry):
    """Searches more widely, and for longer translations."""

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        beam, penalty = max(job.beam_size, _WIDER_BEAM), job.length_penalty + 1
        [decoded] = yield [job.but(beam_size=beam, length_penalty=penalty, shortlist=False)]
        return decoded


@dataclass(frozen=True, slots=True)
class Rivals(Retry):
    """Searches more widely, and puts first the best hypothesis that is `sound`."""

    sound: Callable[[str], bool] = bool

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        beam, spell = max(job.beam_size, _RIVALS), route.model.target_tokenizer.decode
        [decoded] = yield [job.but(beam_size=beam, n_best=beam, shortlist=False)]
        return sorted(decoded, key=lambda each: not self.sound(spell(each.tokens, UNKNOWN)))


@dataclass(frozen=True, slots=True)
class SplitInTwo(Retry):
    """Translates what is before a cut, and goes on from there with the rest."""

    cut: int = 0

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        model, halves = route.model, (source[: self.cut], source[self.cut :].strip())
        sources = (route.framed(model.source_tokenizer.encode(half)) for half in halves)
        [first], [second] = yield [job.but(source=own, n_best=1, heads=()) for own in sources]
        start, end = (model.target_tokenizer.decode(h.tokens, "\ufffd") for h in (first, second))
        if not (start and end and first.complete and second.complete) or "\ufffd" in start + end:
            return [second]  # which fails its examination
        if halves[0][-1] in ",;:":  # the model takes a clause for a sentence
            start = start.rstrip(".,;:") + halves[0][-1]
            if Lexicon(model.target_tokenizer.cost).is_common(end.split()[0]):
                end = end[0].lower() + end[1:]
        scores = (*first.log_probabilities[:-1], *second.log_probabilities)
        return [rewritten(route, Decoded(second.tokens, scores, 0.0, True), f"{start} {end}")]


def rewritten(route: Route, decoded: Decoded, text: str) -> Decoded:
    """A hypothesis with another text, whose every token gets the mean of its scores."""
    tokens = (*route.model.target_tokenizer.encode(text), *decoded.tokens[-1:])
    mean = sum(decoded.log_probabilities) / len(decoded.log_probabilities)
    return Decoded(tokens, (mean,) * len(tokens), mean, decoded.complete and UNKNOWN not in text)


@dataclass(frozen=True, slots=True)
class _WithoutEndings(Retry):
    def shown(self, source: str) -> str:
        return ANY_ENDING.sub(lambda found: found[1] * (found[1][-1] in "sn"), source)


def without_endings(source: str) -> list[Retry]:
    """For a text such as "3 item(s)", whose brackets a model takes for an aside."""
    return [_WithoutEndings()] if OPTIONAL_ENDING.search(source) else []


PLAIN = Retry()
_WRAPPINGS = [
    Retry("“", "”", _QUOTES),
    Retry('"', '"', _QUOTES),
    Retry("- ", "", "-–—"),
    Retry("(", ")", "()（）"),
]


def wrappings(route: Route) -> list[Retry]:
    """Those whose signs the model can read, the most helpful first."""
    has = route.model.source_tokenizer.has
    return [form for form in _WRAPPINGS if all(map(has, (form.before + form.after).strip()))]


def around(source: str, start: int, end: int) -> list[Retry]:
    """For a sentence of which the model leaves out that part."""
    cuts = [
        found.end()
        for found in _CLAUSE_END.finditer(source, _LEAST_CLAUSE, len(source) - _LEAST_CLAUSE)
    ]
    cuts.sort(key=lambda cut: min(abs(cut - start), abs(cut - end)))
    return [WiderSearch(), *(SplitInTwo(cut=cut) for cut in cuts[:1])]
