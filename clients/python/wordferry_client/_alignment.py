"""Builds the requests that align."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict, get_args

from wordferry.v1 import alignment_pb2 as pb
from wordferry_client._keywords import check_keywords

Method = Literal["attention", "embedding", "statistical", "combined", "phrase"]
Symmetrization = Literal[
    "forward", "reverse", "intersection", "union", "grow-diag-final-and", "average"
]
Side = str | Sequence[str] | pb.Segment  # raw text, the caller's own words, or both


class AlignOptions(TypedDict, total=False):
    """The keyword arguments of the aligning methods. None means the server's default."""

    method: Method | None
    symmetrization: Symmetrization | None
    threshold: float | None
    soft_matrix: bool | None
    model: str | Sequence[str] | None  # the only models to use


def alignment_options(options: AlignOptions) -> pb.AlignmentOptions:
    check_keywords(options, AlignOptions)
    model = options.get("model") or ()
    method = _constant(options.get("method"), get_args(Method))
    how = _constant(options.get("symmetrization"), get_args(Symmetrization))
    return pb.AlignmentOptions(
        method=pb.AlignmentMethod.Value(f"ALIGNMENT_METHOD_{method}"),
        symmetrization=pb.Symmetrization.Value(f"SYMMETRIZATION_{how}"),
        threshold=options.get("threshold"),
        soft_matrix=bool(options.get("soft_matrix")),
        models=[model] if isinstance(model, str) else model,
    )


def request(
    pairs: Iterable[tuple[Side, Side]],
    to: str | None,
    source_language: str | None,
    options: AlignOptions,
) -> pb.AlignRequest:
    message = pb.AlignRequest(
        target_language=to or "",
        source_language=source_language or "",
        options=alignment_options(options),
    )
    for pair in pairs:
        if isinstance(pair, str):
            raise TypeError("align_batch takes (source, target) pairs; use align for one.")
        source, target = pair
        message.pairs.add(source=_segment(source), target=_segment(target))
    return message


def _segment(side: Side) -> pb.Segment:
    if isinstance(side, pb.Segment):
        return side
    return pb.Segment(text=side) if isinstance(side, str) else pb.Segment(words=side)


def _constant(name: str | None, names: Sequence[str]) -> str:
    if name is None:
        return "UNSPECIFIED"
    if name not in names:
        raise ValueError(f"{name!r} is not one of {', '.join(names)}.")
    return name.upper().replace("-", "_")
