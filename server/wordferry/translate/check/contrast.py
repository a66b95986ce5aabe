"""Asks the model alone how much likelier a translation is for its source than for a changed one."""

from collections.abc import Sequence
from operator import sub

from wordferry.engine.backend import Decoded, Job
from wordferry.models.routing import Route
from wordferry.translate.check.differences import Difference


def scorings(route: Route, source: str, decoded: Decoded, tried: Sequence[Difference]) -> list[Job]:
    """For the source as it is, and then with each difference."""
    target = target_of(route, decoded)
    texts = [source, *(each.applied(source) for each in tried)]
    return [route.forced_job(encoded(route, text), target) for text in texts]


def losses(answers: Sequence[Sequence[Decoded]]) -> list[list[float]]:
    """What each token's log-probability loses by each difference of some `scorings`."""
    own, *others = (answer[0].log_probabilities for answer in answers)
    return [[*map(sub, own, other)] for other in others]


def encoded(route: Route, text: str) -> Sequence[int]:
    return route.model.source_tokenizer.encode(text)[: route.longest_source]


def target_of(route: Route, decoded: Decoded) -> list[int]:
    """Its tokens as a forced job takes them."""
    end = route.model.manifest.decoding.end_token
    return [token for token in decoded.tokens if token != end][: route.model.longest_target - 1]
