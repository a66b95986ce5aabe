"""Builds requests and unpacks responses, for both clients."""

from collections.abc import Iterable
from typing import TypedDict, TypeVar

from wordferry.v1 import translation_pb2 as pb
from wordferry.v1.alignment_pb2 import AlignmentOptions
from wordferry.v1.common_pb2 import Span
from wordferry_client._alignment import AlignOptions, alignment_options
from wordferry_client._errors import ServerError, from_item
from wordferry_client._keywords import check_keywords

DEFAULT_ADDRESS = "localhost:50051"
CHANNEL_OPTIONS = {"grpc.max_receive_message_length": -1}  # a large n-best batch passes 4 MiB

_Result = TypeVar("_Result")
_Single = TypeVar("_Single", pb.TranslateRequest, pb.StreamTranslateRequest)


class TranslateOptions(TypedDict, total=False):
    """The keyword arguments of every translating method. None means the server's default."""

    source_language: str | None  # needed only if several lead to the target
    model: str | None
    beam: int | None
    n_best: int | None
    length_penalty: float | None
    min_length: int | None
    max_length: int | None
    align: bool | AlignOptions | None  # whether, or how, to fill Translation.alignment


def slice_text(text: str, span: Span) -> str:
    """The part of `text` that a span covers."""
    return text[span.start : span.end]


def single_request(
    kind: type[_Single], text: str, to: str, prefix: str, options: TranslateOptions
) -> _Single:
    return kind(
        text=text,
        target_prefix=prefix,
        target_language=to,
        source_language=options.get("source_language") or "",
        model=options.get("model") or "",
        options=_decoding(options),
        alignment=_alignment(options),
    )


def batch_request(
    texts: Iterable[str], to: str, prefixes: Iterable[str] | None, options: TranslateOptions
) -> pb.BatchTranslateRequest:
    if isinstance(texts, str) or isinstance(prefixes, str):
        raise TypeError("translate_batch takes lists of strings; use translate for one text.")
    texts = list(texts)
    prefixes = [""] * len(texts) if prefixes is None else list(prefixes)
    if len(prefixes) != len(texts):
        raise ValueError(f"There are {len(texts)} texts and {len(prefixes)} prefixes.")
    return pb.BatchTranslateRequest(
        items=[pb.BatchItem(text=t, target_prefix=p) for t, p in zip(texts, prefixes, strict=True)],
        target_language=to,
        source_language=options.get("source_language") or "",
        model=options.get("model") or "",
        options=_decoding(options),
        alignment=_alignment(options),
    )


def score_request(
    pairs: Iterable[tuple[str, str]], to: str, source_language: str | None, model: str | None
) -> pb.ScoreRequest:
    return pb.ScoreRequest(
        pairs=[pb.ScorePair(source=text, target=translation) for text, translation in pairs],
        target_language=to,
        source_language=source_language or "",
        model=model or "",
    )


def translations(response: pb.BatchTranslateResponse) -> list[pb.Translation | ServerError]:
    return [from_item(r.error) if r.HasField("error") else r.translation for r in response.results]


def scores(response: pb.ScoreResponse) -> list[pb.PairScore | ServerError]:
    return [from_item(r.error) if r.HasField("error") else r.score for r in response.results]


def only(results: list[_Result | ServerError]) -> _Result:
    [result] = results
    if isinstance(result, ServerError):
        raise result
    return result


def _alignment(options: TranslateOptions) -> AlignmentOptions | None:
    wanted = options.get("align")
    if isinstance(wanted, dict):
        return alignment_options(wanted)
    return AlignmentOptions() if wanted else None


def _decoding(options: TranslateOptions) -> pb.DecodingOptions:
    check_keywords(options, TranslateOptions)
    return pb.DecodingOptions(
        beam_size=options.get("beam"),
        n_best=options.get("n_best"),
        length_penalty=options.get("length_penalty"),
        min_length=options.get("min_length"),
        max_length=options.get("max_length"),
    )
