"""Converts between the protocol's messages and the Service's own types."""

from collections.abc import Sequence
from dataclasses import asdict

from wordferry.base import results
from wordferry.base.errors import InvalidFieldError
from wordferry.base.threads import checkpoint
from wordferry.models.routing import Direction
from wordferry.serve.protocol import alignment, tms
from wordferry.serve.protocol.alignment import span, warning
from wordferry.service.plan import FileRequest, TranslateRequest
from wordferry.text.documents.source import Revision, Source
from wordferry.text.glossary import check_glossary_size
from wordferry.text.markup.registry import Format
from wordferry.translate.options import Options
from wordferry.translate.request import NO_TM, TextOptions, TmOptions
from wordferry.v1 import common_pb2, model_pb2
from wordferry.v1 import translation_pb2 as pb

Request = pb.TranslateRequest | pb.BatchTranslateRequest | pb.StreamTranslateRequest
_FileRequest = pb.TranslateFileRequest | pb.StreamTranslateFileRequest
_Item = pb.TranslateRequest | pb.StreamTranslateRequest | pb.BatchItem

_FORMATS = {
    pb.TEXT_FORMAT_UNSPECIFIED: Format.TEXT,
    pb.TEXT_FORMAT_TEXT: Format.TEXT,
    pb.TEXT_FORMAT_HTML: Format.HTML,
    pb.TEXT_FORMAT_XML: Format.XML,
}
_FORMALITIES = {
    pb.Formality.Value(f"FORMALITY_{each.name}".replace("DEFAULT", "UNSPECIFIED")): each
    for each in results.Formality
}
_CODES = {
    common_pb2.WarningCode.Value(f"WARNING_CODE_{code.name}"): code for code in results.WarningCode
}
_FINISH_REASONS = {
    reason: pb.FinishReason.Value(f"FINISH_REASON_{reason.name}") for reason in results.FinishReason
}


def direction(request: Request | _FileRequest | pb.ScoreRequest) -> Direction:
    return Direction(request.source_language, request.target_language, request.model)


def text_format(given: pb.TextFormat.ValueType) -> Format:
    if given not in _FORMATS:
        raise InvalidFieldError("format", f"is {given}, which this server does not know.")
    return _FORMATS[given]


def _formality(given: pb.Formality.ValueType) -> results.Formality:
    if given not in _FORMALITIES:
        raise InvalidFieldError("formality", f"is {given}, which this server does not know.")
    return _FORMALITIES[given]


def request(given: Request, items: Sequence[_Item]) -> TranslateRequest:
    reading = TextOptions(
        text_format(given.format),
        _terms(given),
        not given.no_split,
        given.raw,
        [*given.glossary_ids],
        tm=_memories(given),
        background=given.background,
        formality=_formality(given.formality),
    )
    return TranslateRequest(
        [(item.text, item.target_prefix) for item in items],
        direction(given),
        _options(given.options),
        reading,
        alignment.options(given.alignment, "alignment") if given.HasField("alignment") else None,
        contexts=[item.context for item in items],
    )


def file_request(given: _FileRequest) -> FileRequest:
    named = (given.name[-1024:], given.content, given.format, given.encoding)
    asked = ([*given.exclude], [*given.accept], given.redo, given.redo_copies, given.review)
    earlier = (given.previous, given.record, [*given.anchors])
    listed, texts = given.list_texts, [*map(_given_text, given.texts)]
    source = Source(
        *named, *earlier, Revision(*asked), site=given.site, list_texts=listed, texts=texts
    )
    reading = TextOptions(
        glossary=_terms(given),
        stored=[*given.glossary_ids],
        tm=_memories(given),
        background=given.background,
        formality=_formality(given.formality),
    )
    return FileRequest(source, direction(given), _options(given.options), reading)


def _given_text(given: pb.FileText) -> results.FileText:
    warnings = [
        results.FileWarning(_CODES.get(w.code, results.WarningCode.UNTRANSLATED), w.message, w.line)
        for w in given.warnings
    ]
    quality = given.quality if given.HasField("quality") else None
    own = (given.index, given.line, given.key, given.source, given.target, quality, warnings)
    return results.FileText(*own, given.recalled, corrected=given.corrected)


def _memories(given: Request | _FileRequest) -> TmOptions:
    return tms.options(given.tm) if given.HasField("tm") else NO_TM


def _terms(given: Request | _FileRequest) -> list[tuple[str, str]]:
    check_glossary_size(len(given.glossary))
    return [(entry.source, entry.target) for entry in given.glossary]


def _options(given: pb.DecodingOptions) -> Options:
    return Options(**{field.name: value for field, value in given.ListFields()})


def translated_file(result: results.TranslatedFile) -> pb.TranslatedFile:
    message = pb.TranslatedFile(
        content=result.content,
        record=result.record,
        format=result.format,
        translated_count=result.translated,
        kept_count=result.kept,
    )
    message.warnings.extend(map(_file_warning, result.warnings))
    message.entries.extend(map(_file_entry, result.entries))
    for text in result.texts:
        checkpoint()
        row = message.texts.add(
            index=text.index, line=text.line, key=text.key, quality=text.quality
        )
        row.source, row.target, row.recalled = text.source, text.target, text.recalled
        row.warnings.extend(map(_file_warning, text.warnings))
        if text.match:
            tms.fill_match(row.match, text.match)
    for told in result.sentences:
        own = message.sentences.add(line=told.line, key=told.key, origin=tms.ORIGINS[told.origin])
        own.model = told.model
        if told.match:
            tms.fill_match(own.match, told.match)
    _fill_provenance(message, result.provenance)
    return message


def _file_warning(given: results.FileWarning) -> pb.FileWarning:
    code = common_pb2.WarningCode.Value(f"WARNING_CODE_{given.code.name}")
    return pb.FileWarning(code=code, message=given.message, line=given.line, key=given.key)


def _file_entry(given: results.FileEntry) -> pb.FileEntry:
    return pb.FileEntry(
        line=given.line,
        key=given.key,
        source=given.source,
        target=given.target,
        state=pb.EntryState.Value(f"ENTRY_STATE_{given.state.name}"),
        ours=given.ours,
        quality=given.quality,
        warnings=map(_file_warning, given.warnings),
    )


def _fill_provenance(
    message: pb.Translation | pb.TranslatedFile, given: results.Provenance
) -> None:
    message.source_language, message.target_language = given.source_language, given.target_language
    message.model.name, message.model.digest = given.model, given.digest
    if first := given.pivot:
        message.pivot.CopyFrom(pb.Pivot(language=first.target_language, model=_version(first)))
    if given.confidence is not None:
        message.source_confidence = given.confidence
    if given.memory is not results.MemoryUse.NONE:
        message.tm_use = tms.USES[given.memory]


def translation(result: results.Translation, message: pb.Translation) -> None:
    """Fills the message in its place, which spares copying it."""
    checkpoint()
    reason, read, written = results.FinishReason.COMPLETE, 0, 0
    for sentence in result.sentences:
        _sentence(sentence, message.sentences.add())
        best = sentence.hypotheses[0]
        read, written = read + sentence.source_token_count, written + best.token_count
        reason = best.finish_reason if reason is results.FinishReason.COMPLETE else reason
    message.text, message.finish_reason = result.text, _FINISH_REASONS[reason]
    message.source_token_count, message.target_token_count = read, written
    if result.warnings:
        message.warnings.extend(map(warning, result.warnings))
    _fill_provenance(message, result.provenance)
    if result.alignment:
        alignment.fill(message.alignment, result.alignment)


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
        quality=result.quality,
        warnings=map(warning, result.warnings),
        source_token_count=result.source_token_count,
        source_language=result.provenance.source_language,
        target_language=result.provenance.target_language,
        model=_version(result.provenance),
    )


def detection(found: Sequence[results.Detection]) -> pb.Detection:
    if not found:
        return pb.Detection()
    others = (pb.LanguageGuess(**asdict(each)) for each in found[1:])
    return pb.Detection(**asdict(found[0]), alternatives=others)


def model(info: results.ModelInfo) -> model_pb2.Model:
    """The message's fields have the same names."""
    fields = asdict(info)
    fields["alignment_method"] = info.alignment_method and alignment.method(info.alignment_method)
    fields["state"] = f"MODEL_STATE_{info.state.name}"
    for name in ("languages", "alignment_languages"):
        fields[name] = [{"source_languages": a, "target_languages": b} for a, b in fields[name]]
    return model_pb2.Model(**fields)


def _sentence(sentence: results.Sentence, message: pb.Sentence) -> None:
    checkpoint()
    source, target = message.source_span, message.target_span
    (source.start, source.end), (target.start, target.end) = (
        sentence.source_span,
        sentence.target_span,
    )
    message.pivot_text, message.quality = sentence.pivot_text, sentence.quality
    message.origin, message.model = tms.ORIGINS[sentence.origin], sentence.model
    if sentence.second_opinion:
        message.second_opinion.CopyFrom(pb.SecondOpinion(**sentence.second_opinion._asdict()))
    if sentence.match:
        tms.fill_match(message.match, sentence.match)
    for each in sentence.hypotheses:
        own = message.hypotheses.add()
        own.text, own.score, own.log_probability = each.text, each.score, each.log_probability
        own.token_count, own.finish_reason = each.token_count, _FINISH_REASONS[each.finish_reason]
        if each.phrases:
            own.phrases.extend(map(_phrase, each.phrases))


def _phrase(pair: results.PhrasePair) -> pb.PhrasePair:
    return pb.PhrasePair(
        source=pair.source,
        target=pair.target,
        source_position=pair.source_position,
        score=pair.score,
        features=pair.features,
    )


def _version(provenance: results.Provenance) -> common_pb2.ModelVersion:
    return common_pb2.ModelVersion(name=provenance.model, digest=provenance.digest)
