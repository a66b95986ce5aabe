"""What LibreTranslate's protocol and DeepL's share."""

from collections.abc import Sequence
from typing import TypeVar

from wordferry.base.errors import WordferryError
from wordferry.base.results import Match, Translation
from wordferry.serve.http.bodies import Body
from wordferry.translate.request import TmOptions

_T = TypeVar("_T")


def all_of(results: Sequence[_T | WordferryError]) -> list[_T]:
    """Neither protocol can fail one item of a list."""
    for result in results:
        if isinstance(result, WordferryError):
            raise result
    return [result for result in results if not isinstance(result, WordferryError)]


def warnings_of(result: Translation) -> list[dict[str, str]]:
    """An addition to both protocols, which their clients pass over."""
    return [{"code": warning.code.name, "message": warning.message} for warning in result.warnings]


def memories(body: Body) -> TmOptions:
    """DeepL's two fields, which LibreTranslate's protocol gets too."""
    threshold = body.number("translation_memory_threshold", 0, 0, 100)
    return TmOptions(body.names("translation_memory_id"), threshold=threshold / 100)


def origins_of(result: Translation) -> list[dict[str, object]]:
    """Another addition: where each sentence came from, with a memory or second opinions."""
    return [
        {"origin": each.origin.name}
        | ({"model": each.model} if each.model else {})
        | ({"match": _described(each.match)} if each.match else {})
        for each in result.sentences
    ]


def _described(match: Match) -> dict[str, object]:
    return {
        "source": match.source,
        "target": match.target,
        "similarity": round(match.similarity, 3),
    }
