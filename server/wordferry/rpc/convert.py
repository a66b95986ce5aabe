"""Converts between the protocol's messages and the translator's own types."""

from wordferry import results
from wordferry.model import Model
from wordferry.options import Options
from wordferry.routing import Direction
from wordferry.v1 import common_pb2, model_pb2
from wordferry.v1 import translation_pb2 as pb

_Request = pb.TranslateRequest | pb.BatchTranslateRequest | pb.StreamTranslateRequest


def direction(request: _Request | pb.ScoreRequest) -> Direction:
    return Direction(request.source_language, request.target_language, request.model)


def options(request: _Request) -> Options:
    return Options(**{field.name: value for field, value in request.options.ListFields()})


def translation(result: results.Translation) -> pb.Translation:
    best = [sentence.hypotheses[0] for sentence in result.sentences]
    return pb.Translation(
        text=result.text,
        sentences=map(_sentence, result.sentences),
        finish_reason=_finish_reason(all(hypothesis.complete for hypothesis in best)),
        warnings=map(_warning, result.warnings),
        source_token_count=sum(sentence.source_token_count for sentence in result.sentences),
        target_token_count=sum(hypothesis.token_count for hypothesis in best),
        source_language=result.provenance.source_language,
        target_language=result.provenance.target_language,
        model=_version(result.provenance),
    )


def pair_score(result: results.PairScore) -> pb.PairScore:
    return pb.PairScore(
        log_probability=sum(token.log_probability for token in result.tokens),
        tokens=(
            pb.TokenScore(
                token=t.token, log_probability=t.log_probability, target_span=_span(t.target_span)
            )
            for t in result.tokens
        ),
        warnings=map(_warning, result.warnings),
        source_token_count=result.source_token_count,
        source_language=result.provenance.source_language,
        target_language=result.provenance.target_language,
        model=_version(result.provenance),
    )


def model(loaded: Model) -> model_pb2.Model:
    manifest = loaded.manifest
    return model_pb2.Model(
        name=loaded.name,
        digest=loaded.digest,
        family=manifest.family,
        languages=(
            model_pb2.LanguageGroup(source_languages=[*g.sources], target_languages=[*g.targets])
            for g in manifest.languages
        ),
        device=loaded.device,
        precision=loaded.precision,
        max_source_tokens=manifest.limits.source_tokens,
        max_target_tokens=loaded.longest_target,
        default_beam_size=manifest.decoding.beam_size,
        checkpoint=manifest.origin.source,
        license=manifest.origin.license,
    )


def _sentence(sentence: results.Sentence) -> pb.Sentence:
    return pb.Sentence(
        source_span=_span(sentence.source_span),
        target_span=_span(sentence.target_span),
        hypotheses=(
            pb.Hypothesis(
                text=h.text,
                score=h.score,
                log_probability=h.log_probability,
                token_count=h.token_count,
                finish_reason=_finish_reason(h.complete),
            )
            for h in sentence.hypotheses
        ),
    )


def _finish_reason(complete: bool) -> pb.FinishReason.ValueType:
    return pb.FINISH_REASON_COMPLETE if complete else pb.FINISH_REASON_LENGTH_LIMIT


def _warning(warning: results.ResultWarning) -> common_pb2.Warning:
    return common_pb2.Warning(
        code=common_pb2.WarningCode.Value(f"WARNING_CODE_{warning.code.name}"),
        message=warning.message,
        source_span=_span(warning.source_span) if warning.source_span else None,
    )


def _span(span: results.Span) -> common_pb2.Span:
    return common_pb2.Span(start=span[0], end=span[1])


def _version(provenance: results.Provenance) -> common_pb2.ModelVersion:
    return common_pb2.ModelVersion(name=provenance.model, digest=provenance.digest)
