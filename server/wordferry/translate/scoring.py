"""Scores a given translation, token by token."""

from wordferry.base.errors import InvalidFieldError, quoted
from wordferry.base.results import PairScore, ResultWarning, TokenScore, WarningCode, unread
from wordferry.models.routing import Route
from wordferry.translate.steps import Steps


def score_pair(route: Route, source: str, target: str) -> Steps[PairScore]:
    model = route.model
    source_words = model.source_tokenizer.encode(source) if source.strip() else ()
    if not source_words:
        raise InvalidFieldError("source", "is blank; there is nothing to score against.")
    tokenizer = model.target_tokenizer
    words = tokenizer.encode(target)
    job = route.forced_job(source_words, words)
    advice = "Score it a sentence at a time."
    route.check_length("text", len(job.source), model.manifest.limits.source_tokens, advice)
    route.check_length("target", len(job.prefix), model.longest_target, advice)
    [[decoded]] = yield [job]

    spans = [*tokenizer.spans(target), (len(target), len(target))]
    names = [*(tokenizer.piece(token) or "<unk>" for token in words), "</s>"]
    warnings = [
        *(unread(source, span) for span in model.source_tokenizer.unread(source, source_words)),
        *(
            ResultWarning(
                WarningCode.UNKNOWN_INPUT,
                f"The target's {quoted(target[start:end])} is not in the vocabulary.",
            )
            for start, end in tokenizer.lost(target, words)
        ),
    ]
    tokens = tuple(map(TokenScore, names, decoded.log_probabilities, spans))
    return PairScore(tokens, len(job.source), tuple(warnings), route.provenance)
