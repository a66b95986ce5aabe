"""Converts spans, and the warnings that point at them, to the protocol's messages."""

from wordferry.base import results
from wordferry.v1 import common_pb2 as pb


def warning(found: results.ResultWarning) -> pb.Warning:
    return pb.Warning(
        code=pb.WarningCode.Value(f"WARNING_CODE_{found.code.name}"),
        message=found.message,
        source_span=span(found.source_span) if found.source_span else None,
        target_span=span(found.target_span) if found.target_span else None,
    )


def span(bounds: results.Span) -> pb.Span:
    return pb.Span(start=bounds[0], end=bounds[1])
