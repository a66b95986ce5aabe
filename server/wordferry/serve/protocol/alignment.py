"""Converts between the alignment messages, with their spans and warnings, and our own types."""

from enum import Enum
from typing import TypeVar

from wordferry.align.aligner import AlignOptions, Side
from wordferry.align.symmetrize import Symmetrization
from wordferry.base import results
from wordferry.base.errors import InvalidFieldError, WordferryError
from wordferry.serve.protocol.status import item_error
from wordferry.v1 import alignment_pb2 as pb
from wordferry.v1 import common_pb2

_Enum = TypeVar("_Enum", bound=Enum)


def options(given: pb.AlignmentOptions, field: str) -> AlignOptions:
    """`field` is where the request holds them."""
    threshold = given.threshold if given.HasField("threshold") else None
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidFieldError(f"{field}.threshold", f"is {threshold}; it must be from 0 to 1.")
    method = _member(given.method, results.Method.COMBINED, f"{field}.method")
    how = _member(given.symmetrization, Symmetrization.AVERAGE, f"{field}.symmetrization")
    return AlignOptions(method, how, threshold, given.soft_matrix, tuple(given.models))


def pairs(request: pb.AlignRequest) -> list[tuple[Side, Side]]:
    return [
        ((pair.source.text, pair.source.words), (pair.target.text, pair.target.words))
        for pair in request.pairs
    ]


def response(outcomes: list[results.Alignment | WordferryError]) -> pb.AlignResponse:
    message = pb.AlignResponse()
    for outcome in outcomes:
        if isinstance(outcome, WordferryError):
            message.results.add(error=item_error(outcome))
        else:
            fill(message.results.add().alignment, outcome)
    return message


def fill(message: pb.Alignment, result: results.Alignment) -> None:
    """Sets fields in place, since a nested constructor's message is made and then copied."""
    for words, side in (
        (message.source_words, result.source),
        (message.target_words, result.target),
    ):
        for start, end in side.spans:
            word = words.add()
            word.text, span = side.text[start:end], word.span
            span.start, span.end = start, end
    for source, target, confidence in result.links:
        link = message.links.add()
        link.source_index, link.target_index, link.confidence = source, target, confidence
        here, there = link.source_span, link.target_span
        here.start, here.end = result.source.spans[source]
        there.start, there.end = result.target.spans[target]
    message.soft_matrix.extend(result.soft_matrix)
    message.warnings.extend(map(warning, result.warnings))
    for aligner in result.aligners:
        version = common_pb2.ModelVersion(name=aligner.model, digest=aligner.digest)
        message.aligners.add(method=method(aligner.method), model=version)


def method(kind: results.Method) -> pb.AlignmentMethod.ValueType:
    return pb.AlignmentMethod.Value(f"ALIGNMENT_METHOD_{kind.name}")


def _member(number: int, default: _Enum, field: str) -> _Enum:
    """Our enums are numbered as the protocol's are."""
    try:
        return type(default)(number) if number else default
    except ValueError:
        raise InvalidFieldError(field, f"is {number}, which this server does not know.") from None


def warning(found: results.ResultWarning) -> common_pb2.Warning:
    return common_pb2.Warning(
        code=common_pb2.WarningCode.Value(f"WARNING_CODE_{found.code.name}"),
        message=found.message,
        source_span=span(found.source_span) if found.source_span else None,
        target_span=span(found.target_span) if found.target_span else None,
    )


def span(bounds: results.Span) -> common_pb2.Span:
    return common_pb2.Span(start=bounds[0], end=bounds[1])
