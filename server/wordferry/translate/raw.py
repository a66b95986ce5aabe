"""Translates a text as the model would by itself, for comparisons with other decoders."""

from collections.abc import Iterator, Sequence

from wordferry.base.errors import InvalidFieldError
from wordferry.base.results import ResultWarning, Span, WarningCode, unread
from wordferry.translate.check.quality import quality
from wordferry.translate.decode.jobs import Prefix, cut_short, hypothesis, make_job
from wordferry.translate.llm.asking import Asker
from wordferry.translate.llm.sentence import ask_raw
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment, TranslatedSegment
from wordferry.translate.steps import Steps


def raw_segments(
    request: Request, asker: Asker | None, text: str, prefix_text: str
) -> Iterator[PendingSegment]:
    words = request.route.model.source_tokenizer.encode(text) if text.strip() else ()
    if words and asker:
        yield PendingSegment((0, len(text)), ask_raw(request, asker, text))
    elif words:  # a model would invent a sentence for blank text
        prefix = Prefix(request, prefix_text)
        yield PendingSegment(
            (0, len(text)), _translate(request, text, words, prefix), prefix.settled
        )
    elif prefix_text.strip():
        raise InvalidFieldError("target_prefix", "needs a text to translate.")


def _translate(
    request: Request, text: str, words: Sequence[int], prefix: Prefix
) -> Steps[TranslatedSegment]:
    model = request.route.model
    job = make_job(request, words, prefix)
    [decoded] = yield [job]
    span: Span = (0, len(text))
    warnings = [unread(text, lost) for lost in model.source_tokenizer.unread(text, words)]
    end = model.manifest.decoding.end_token
    if lost := sum(t != end and model.target_tokenizer.piece(t) is None for t in decoded[0].tokens):
        message = f"The model wrote {lost} unknown token(s), which the translation leaves out."
        warnings.append(ResultWarning(WarningCode.UNKNOWN_OUTPUT, message, span))
    warnings += [ResultWarning(*problem, span) for problem in cut_short(decoded[0])]
    hypotheses = tuple(hypothesis(prefix.spell(h.tokens), h, h.phrases) for h in decoded)
    judged = quality(model, decoded[0], len(warnings))
    return TranslatedSegment(hypotheses, len(job.source), tuple(warnings), quality=judged)
