"""What a request may ask of a neural model, and not of a phrase-based one."""

from collections.abc import Iterable

from wordferry.errors import InvalidFieldError
from wordferry.model import Model
from wordferry.options import Options
from wordferry.phrase.model import PhraseModel


def check_translation(model: Model, options: Options, prefixes: Iterable[str]) -> None:
    if not isinstance(model, PhraseModel):
        return
    given = {
        "options.length_penalty": options.length_penalty is not None,
        "options.min_length": bool(options.min_length),
        "options.max_length": options.max_length is not None,
        "target_prefix": any(map(str.strip, prefixes)),
    }
    for field, is_given in given.items():
        if is_given:
            problem = f"cannot be honoured by {model.name}, which is phrase-based. Leave it out."
            raise InvalidFieldError(field, problem)


def check_scoring(model: Model) -> None:
    if isinstance(model, PhraseModel):
        raise InvalidFieldError(
            "model",
            f"is {model.name}, which is phrase-based: it gives a translation no probability token "
            "by token, so Score needs a neural model.",
        )
