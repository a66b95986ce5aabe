"""Builds the requests that translate and score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from wordferry.v1 import translation_pb2 as pb
from wordferry.v1.alignment_pb2 import AlignmentOptions
from wordferry.v1.common_pb2 import Span
from wordferry_client._alignment import AlignOptions, alignment_options
from wordferry_client._keywords import check_keywords

TextFormat = Literal["text", "html", "xml"]
_FORMATS = {"text": pb.TEXT_FORMAT_TEXT, "html": pb.TEXT_FORMAT_HTML, "xml": pb.TEXT_FORMAT_XML}


class TranslateOptions(TypedDict, total=False):
    """The keyword arguments of every translating method. None means the server's default."""

    source_language: str | None  # "auto" detects it, as does none if several lead to the target
    model: str | None
    beam: int | None
    n_best: int | None
    length_penalty: float | None
    min_length: int | None
    max_length: int | None
    shortlist: bool | None  # False weighs the whole vocabulary at every step
    verify: bool | None  # False passes on inventions unrepaired, and streams word by word
    align: bool | AlignOptions | None  # whether, or how, to fill Translation.alignment
    format: TextFormat | None
    glossary: Mapping[str, str] | Sequence[tuple[str, str]] | None  # terms and their translations
    glossary_ids: Sequence[str] | None  # of glossaries that the server stores
    split: bool | None  # False takes a text, or each block of its markup, as one sentence
    raw: bool | None  # True leaves the text to the model alone


def slice_text(text: str, span: Span) -> str:
    """The part of `text` that a span covers."""
    return text[span.start : span.end]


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
        **fields(to, options),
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


def judge_request(pairs: Iterable[tuple[str, str]], model: str | None) -> pb.ScoreRequest:
    request = score_request(pairs, "", None, model)
    request.judge = True
    return request


def detect_request(texts: Iterable[str], name: TextFormat | None) -> pb.DetectRequest:
    if isinstance(texts, str):
        raise TypeError("detect_batch takes a list of strings; use detect for one text.")
    return pb.DetectRequest(texts=texts, format=_format(name))


def _format(name: str | None) -> pb.TextFormat.ValueType:
    if name is not None and name not in _FORMATS:
        raise ValueError(f"Unknown format {name!r}. The formats are {', '.join(_FORMATS)}.")
    return _FORMATS[name] if name else pb.TEXT_FORMAT_UNSPECIFIED


def fields(to: str, options: TranslateOptions) -> dict[str, Any]:
    """What the three translating requests share."""
    check_keywords(options, TranslateOptions)
    glossary = options.get("glossary") or ()
    if isinstance(glossary, str):
        raise TypeError("glossary takes a mapping or pairs of terms, not a file name or text.")
    terms = glossary.items() if isinstance(glossary, Mapping) else glossary
    return {
        "target_language": to,
        "source_language": options.get("source_language") or "",
        "model": options.get("model") or "",
        "options": _decoding(options),
        "alignment": _alignment(options),
        "format": _format(options.get("format")),
        "glossary": [pb.GlossaryEntry(source=source, target=target) for source, target in terms],
        "glossary_ids": [ids] if isinstance(ids := options.get("glossary_ids"), str) else ids,
        "no_split": options.get("split") is False,
        "raw": options.get("raw"),
    }


def _alignment(options: TranslateOptions) -> AlignmentOptions | None:
    wanted = options.get("align")
    if isinstance(wanted, dict):
        return alignment_options(wanted)
    return AlignmentOptions() if wanted else None


def _decoding(options: TranslateOptions) -> pb.DecodingOptions:
    return pb.DecodingOptions(
        beam_size=options.get("beam"),
        n_best=options.get("n_best"),
        length_penalty=options.get("length_penalty"),
        min_length=options.get("min_length"),
        max_length=options.get("max_length"),
        shortlist=options.get("shortlist"),
        verify=options.get("verify"),
    )
