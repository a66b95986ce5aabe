"""Builds the requests that translate and score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

from wordferry.v1 import translation_pb2 as pb
from wordferry.v1.alignment_pb2 import AlignmentOptions
from wordferry.v1.common_pb2 import Span
from wordferry.v1.tm_pb2 import TmOptions
from wordferry_client._alignment import AlignOptions, alignment_options
from wordferry_client._keywords import check_keywords
from wordferry_client._tms import Memory, files_and_pairs

TextFormat = Literal["text", "html", "xml"]
Formality = Literal["more", "less", "prefer_more", "prefer_less"]
_FORMATS = {"text": pb.TEXT_FORMAT_TEXT, "html": pb.TEXT_FORMAT_HTML, "xml": pb.TEXT_FORMAT_XML}
_OF_MEMORIES = frozenset({"tm", "tm_ids", "adapt", "tm_threshold"})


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
    second_opinion: bool | None  # False sends no sentence on for a second opinion
    background: str | None  # what the text is about, for a language model
    formality: Formality | None  # how it addresses the reader; other models refuse more and less
    align: bool | AlignOptions | None  # whether, or how, to fill Translation.alignment
    format: TextFormat | None
    glossary: Mapping[str, str] | Sequence[tuple[str, str]] | None  # terms and their translations
    glossary_ids: Sequence[str] | None  # of glossaries that the server stores
    tm: Memory | None  # a translation memory: files, or pairs of a source and its translation
    tm_ids: Sequence[str] | None  # of memories that the server stores
    adapt: bool | None  # False uses only their exact matches
    tm_threshold: float | None  # the least similarity of a match, from 0 to 1
    split: bool | None  # False takes a text, or each block of its markup, as one sentence
    raw: bool | None  # True leaves the text to the model alone


def slice_text(text: str, span: Span) -> str:
    """The part of `text` that a span covers."""
    return text[span.start : span.end]


def batch_request(
    texts: Iterable[str],
    to: str,
    prefixes: Iterable[str] | None,
    contexts: Iterable[str] | None,
    options: TranslateOptions,
) -> pb.BatchTranslateRequest:
    if any(isinstance(each, str) for each in (texts, prefixes, contexts)):
        raise TypeError("translate_batch takes lists of strings; use translate for one text.")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"Text {index} is {text!r:.40}, and not a string. For a column that has nulls, use "
                "wordferry.ColumnTranslator."
            )
    items = zip(
        texts,
        _one_each("prefixes", prefixes, texts),
        _one_each("contexts", contexts, texts),
        strict=True,
    )
    return pb.BatchTranslateRequest(
        items=[pb.BatchItem(text=t, target_prefix=p, context=c) for t, p, c in items],
        **fields(to, options),
    )


def _one_each(name: str, given: Iterable[str] | None, texts: Sequence[str]) -> list[str]:
    values = [""] * len(texts) if given is None else list(given)
    if len(values) != len(texts):
        raise ValueError(f"There are {len(texts)} texts and {len(values)} {name}.")
    return values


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


def _formality(name: str | None) -> str | None:
    if name is not None and name not in (known := get_args(Formality)):
        raise ValueError(f"Unknown formality {name!r}. The choices are {', '.join(known)}.")
    return name and f"FORMALITY_{name.upper()}"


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
        "tm": None if _OF_MEMORIES.isdisjoint(options) else _memories(options),
        "no_split": options.get("split") is False,
        "raw": options.get("raw"),
        "background": options.get("background"),
        "formality": _formality(options.get("formality")),
    }


def _memories(options: TranslateOptions) -> TmOptions:
    files, pairs = files_and_pairs(options.get("tm"))
    return TmOptions(
        ids=[ids] if isinstance(ids := options.get("tm_ids"), str) else ids,
        files=files,
        pairs=pairs,
        adapt=options.get("adapt"),
        threshold=options.get("tm_threshold") or 0,
    )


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
        second_opinion=options.get("second_opinion"),
    )
