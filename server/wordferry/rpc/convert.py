"""Converts between the protocol's messages and the translator's own types."""

from wordferry import results
from wordferry.align.models import AlignerModel
from wordferry.batch import checkpoint
from wordferry.errors import InvalidFieldError
from wordferry.model import Model
from wordferry.options import Options
from wordferry.phrase.model import PhraseModel
from wordferry.routing import Direction
from wordferry.rpc import alignment
from wordferry.rpc.spans import span, warning
from wordferry.text.document import Format
from wordferry.text.glossary import check_glossary_size
from wordferry.translation.request import TextOptions
from wordferry.v1 import common_pb2, model_pb2
from wordferry.v1 import translation_pb2 as pb

Request = pb.TranslateRequest | pb.BatchTranslateRequest | pb.StreamTranslateRequest

_FORMATS = {
    pb.TEXT_FORMAT_UNSPECIFIED: Format.TEXT,
    pb.TEXT_FORMAT_TEXT: Format.TEXT,
    pb.TEXT_FORMAT_HTML: Format.HTML,
    pb.TEXT_FORMAT_XML: Format.XML,
}


def direction(request: Request | pb.ScoreRequest) -> Direction:
    return Direction(request.source_language, request.target_language, request.model)


def options(request: Request) -> Options:
    return Options(**{field.name: value for field, value in request.options.ListFields()})


def text_format(request: Request) -> Format:
    if request.format not in _FORMATS:
        raise InvalidFieldError("format", f"is {request.format}, which this server does not know.")
    return _FORMATS[request.format]


def text_options(request: Request) -> TextOptions:
    check_glossary_size(len(request.glossary))
    glossary = [(entry.source, entry.target) for entry in request.glossary]
    return TextOptions(text_format(request), glossary, not request.no_split, request.raw)


def translation(result: results.Translation) -> pb.Translation:
    best = [sentence.hypotheses[0] for sentence in result.sentences]
    cut = [h.finish_reason for h in best if h.finish_reason is not results.FinishReason.COMPLETE]
    message = pb.Translation(
        text=result.text,
        sentences=map(_sentence, result.sentences),
        finish_reason=_finish_reason(cut[0] if cut else results.FinishReason.COMPLETE),
        warnings=map(warning, result.warnings),
        source_token_count=sum(sentence.source_token_count for sentence in result.sentences),
        target_token_count=sum(hypothesis.token_count for hypothesis in best),
        source_language=result.provenance.source_language,
        target_language=result.provenance.target_language,
        model=_version(result.provenance),
    )
    if result.alignment:
        alignment.fill(message.alignment, result.alignment)
    return message


def pair_score(result: results.PairScore) -> pb.PairScore:
    checkpoint()
    return pb.PairScore(
        log_probability=sum(token.log_probability for token in result.tokens),
        tokens=(
            pb.TokenScore(
                token=t.token, log_probability=t.log_probability, target_span=span(t.target_span)
            )
            for t in result.tokens
        ),
        warnings=map(warning, result.warnings),
        source_token_count=result.source_token_count,
        source_language=result.provenance.source_language,
        target_language=result.provenance.target_language,
        model=_version(result.provenance),
    )


def model(loaded: Model | AlignerModel) -> model_pb2.Model:
    message = model_pb2.Model(
        name=loaded.name,
        digest=loaded.digest,
        family=loaded.manifest.family,
        device=loaded.device,
        precision=loaded.precision,
        checkpoint=loaded.manifest.origin.source,
        license=loaded.manifest.origin.license,
    )
    if isinstance(loaded, AlignerModel):
        message.alignment_method = alignment.method(loaded.method)
        if loaded.languages:
            source, target = loaded.languages
            message.alignment_languages.add(source_languages=[source], target_languages=[target])
        return message
    for group in loaded.manifest.languages:
        message.languages.add(source_languages=[*group.sources], target_languages=[*group.targets])
    message.max_source_tokens = loaded.manifest.limits.source_tokens
    message.max_target_tokens = loaded.longest_target
    message.default_beam_size = loaded.manifest.decoding.beam_size
    if isinstance(loaded, PhraseModel):
        message.alignment_method = alignment.method(loaded.aligner.method)
    elif loaded.manifest.heads:
        message.alignment_method = alignment.method(results.Method.ATTENTION)
    if message.alignment_method:
        message.alignment_languages.extend(message.languages)
    return message


def _sentence(sentence: results.Sentence) -> pb.Sentence:
    checkpoint()
    return pb.Sentence(
        source_span=span(sentence.source_span),
        target_span=span(sentence.target_span),
        hypotheses=(
            pb.Hypothesis(
                text=h.text,
                score=h.score,
                log_probability=h.log_probability,
                token_count=h.token_count,
                finish_reason=_finish_reason(h.finish_reason),
                phrases=map(_phrase, h.phrases),
            )
            for h in sentence.hypotheses
        ),
    )


def _phrase(pair: results.PhrasePair) -> pb.PhrasePair:
    return pb.PhrasePair(
        source=pair.source,
        target=pair.target,
        source_position=pair.source_position,
        score=pair.score,
        features=pair.features,
    )


def _finish_reason(reason: results.FinishReason) -> pb.FinishReason.ValueType:
    return pb.FinishReason.Value(f"FINISH_REASON_{reason.name}")


def _version(provenance: results.Provenance) -> common_pb2.ModelVersion:
    return common_pb2.ModelVersion(name=provenance.model, digest=provenance.digest)
