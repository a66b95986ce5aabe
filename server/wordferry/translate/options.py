"""A request's decoding options: their ranges, and their defaults for a model."""

from dataclasses import dataclass

from wordferry.base.errors import InvalidFieldError
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import MAX_BEAM_SIZE

_MAX_LENGTH_PENALTY = 10


@dataclass(frozen=True, slots=True)
class Options:
    """As the caller gave them; None means the default."""

    beam_size: int | None = None
    n_best: int | None = None
    length_penalty: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    shortlist: bool | None = None
    verify: bool | None = None
    second_opinion: bool | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    """Options that have been checked and completed."""

    beam_size: int
    n_best: int
    length_penalty: float
    min_length: int
    max_length: int | None  # None leaves it to each sentence
    longest: int  # the model's limit
    shortlist: bool
    verify: bool

    def max_length_for(self, source_tokens: int, prefix_tokens: int) -> int:
        """By default, enough for any real translation; the cache reserves room for all of it."""
        natural = max(prefix_tokens, self.min_length) + 3 * source_tokens + 16
        return self.max_length or min(natural, self.longest)


def resolve(options: Options, defaults: Decoding, longest: int) -> Settings:
    _check("beam_size", options.beam_size, 1, MAX_BEAM_SIZE)
    _check("n_best", options.n_best, 1, options.beam_size or MAX_BEAM_SIZE, " (at most beam_size)")
    _check("length_penalty", options.length_penalty, -_MAX_LENGTH_PENALTY, _MAX_LENGTH_PENALTY)
    _check("max_length", options.max_length, 1, longest, " for this model")
    below = (options.max_length or longest) - 1
    _check("min_length", options.min_length, 0, below, " (less than max_length)")
    n_best = options.n_best or 1
    penalty = options.length_penalty
    return Settings(
        beam_size=options.beam_size or max(defaults.beam_size, n_best),
        n_best=n_best,
        length_penalty=defaults.length_penalty if penalty is None else penalty,
        min_length=options.min_length or 0,
        max_length=options.max_length,
        longest=longest,
        shortlist=options.shortlist is not False,
        # A length that the caller sets says nothing of the model.
        verify=options.verify is not False and not (options.min_length or options.max_length),
    )


def _check(name: str, value: float | None, low: int, high: int, note: str = "") -> None:
    if value is not None and not low <= value <= high:
        raise InvalidFieldError(
            f"options.{name}", f"is {value}; it must be from {low} to {high}{note}."
        )
