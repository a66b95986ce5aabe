"""Says when to try a label again. It is a few words and no sentence, so a model adds its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.boundaries import UNKNOWN
from wordferry.engine.backend import Decoded, Job
from wordferry.models.routing import Route
from wordferry.text.calendars import translated_abbreviation
from wordferry.text.negation import negation
from wordferry.translate.check.form import is_bare_label
from wordferry.translate.decode.retries import Retry
from wordferry.translate.steps import Steps

_MOST_TOKENS = 10
_SURE = -0.25  # the log-probability of all of it
_SHORT, _COMMONEST = 3, math.log(60)  # the letters and the rank of a word that may be an article
_AS_LIKELY = 1.1  # nats
_GUESS = math.log(0.2)  # of all of it


def is_label(route: Route, source: str, job: Job) -> bool:
    short = len(job.source) <= len(route.framed(())) + _MOST_TOKENS
    return short and (is_bare_label(source) or source[:-1].isalpha())  # as in "Mrs." and "Goodbye."


def has_grown(source: str, best: Decoded, target: str) -> bool:
    """Whether one word has become several, of which the model is unsure."""
    is_sentence = not source[-1].isalnum() and len(source) > _SHORT + 1
    least_spaces = 2 if is_sentence else 1  # a sentence may need a pronoun
    several = " " not in source and target.count(" ") >= least_spaces
    return several and sum(best.log_probabilities) < _SURE


def as_date(route: Route, source: str, best: Decoded, target: str) -> Retry | None:
    """For a label such as "Wed", if the model has only guessed at another meaning.

    A copy stays, since "Jan" may be a person.
    """
    may_be_one = " " not in source and source[0].isupper() and source != target
    if not may_be_one or sum(best.log_probabilities) > _GUESS:
        return None
    name = translated_abbreviation(source.rstrip(":"), route.source_tag, route.target_tag)
    return _Rival(text=name, margin=math.inf) if name else None


def without_opening(route: Route, source: str, target: str) -> Retry | None:
    """For a label that has gained a first word such as an article."""
    own, (first, *rest) = source.split(), target.split()
    if not (len(own) <= len(rest) and len(first) <= _SHORT < len(own[0]) and first.istitle()):
        return None
    signs, rarity = negation(route.target_tag), route.model.target_tokenizer.cost(first.lower())[1]
    if not signs.words or signs.is_word(first.lower()) or first in own or rarity > _COMMONEST:
        return None
    return None if UNKNOWN in target else _Rival(text=" ".join(rest))


@dataclass(frozen=True, slots=True)
class _Rival(Retry):
    """Puts a given translation first, if the model finds it about as likely as its own."""

    text: str = ""
    margin: float = _AS_LIKELY

    def decode(self, route: Route, job: Job, source: str) -> Steps[Sequence[Decoded]]:
        words = route.model.source_tokenizer.encode(source)
        rival = route.model.target_tokenizer.encode(self.text[0].title() + self.text[1:])
        forced = route.forced_job(words, rival).but(datastore=job.datastore)
        decoded, [scored] = yield [job.but(shortlist=False), forced]
        close = sum(scored.log_probabilities) > sum(decoded[0].log_probabilities) - self.margin
        return [scored, *decoded] if close else decoded
