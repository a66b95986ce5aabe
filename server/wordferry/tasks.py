"""One text's way to a backend's job, and the way from its hypotheses back to a result."""

from collections.abc import Sequence

from wordferry.backend import Decoded, Job
from wordferry.errors import InputTooLongError, InvalidFieldError, quoted
from wordferry.options import Settings
from wordferry.results import (
    Hypothesis,
    PairScore,
    Provenance,
    ResultWarning,
    Sentence,
    TokenScore,
    Translation,
    WarningCode,
)
from wordferry.routing import Route


class TranslationTask:
    """Raises an InputError if the text cannot be translated whole."""

    def __init__(
        self, route: Route, text: str, prefix: str, settings: Settings, stream: bool = False
    ) -> None:
        self._route = route
        self._text = text
        self._source = _Source(route, text)
        self.job: Job | None = None  # a model would invent a sentence for blank text
        if self._source.blank:
            if prefix.strip():
                raise InvalidFieldError("target_prefix", "needs a text to translate.")
            return
        forced = route.control_tokens()
        prefix_tokens = self._encode_prefix(prefix)
        self._prefix = prefix.strip()
        self._normalized_prefix = route.model.target_tokenizer.decode(prefix_tokens)
        given = route.target.forced[len(forced) :] + prefix_tokens
        max_length = settings.max_length_for(len(self._source.tokens), len(given))
        if given and len(given) >= max_length:
            raise InputTooLongError(
                f"target_prefix has {len(given):,} tokens, which leaves no room within the length "
                f"limit of {max_length:,}."
            )
        self.job = Job(
            source=self._source.tokens,
            forced=forced,
            prefix=given,
            max_length=max_length,
            min_length=settings.min_length,
            beam_size=settings.beam_size,
            n_best=settings.n_best,
            length_penalty=settings.length_penalty,
            stream=stream,
        )

    def result(self, decoded: Sequence[Decoded]) -> Translation:
        if not decoded:
            return Translation(self._text, (), (), _provenance(self._route))
        tokenizer = self._route.model.target_tokenizer
        hypotheses = tuple(
            Hypothesis(
                self._with_prefix_as_given(tokenizer.decode(h.tokens)),
                h.score,
                sum(h.log_probabilities),
                len(h.tokens),
                h.complete,
            )
            for h in decoded
        )
        text = hypotheses[0].text
        span = (len(self._text) - len(self._text.lstrip()), len(self._text.rstrip()))
        sentence = Sentence(span, (0, len(text)), len(self._source.tokens), hypotheses)
        warnings = self._source.warnings + tuple(
            ResultWarning(code, message, span)
            for code, message in self._output_problems(decoded[0])
        )
        return Translation(text, (sentence,), warnings, _provenance(self._route))

    def settled_text(self, tokens: Sequence[int]) -> str:
        """What the result's text is sure to start with, if its tokens start with these."""
        words = self._route.model.target_tokenizer.decode_whole_words(tokens)
        return self._with_prefix_as_given(words) if self._normalized_prefix in words else ""

    def _with_prefix_as_given(self, text: str) -> str:
        """Tokens lose the difference between "…" and "...", or between kinds of space."""
        return text.replace(self._normalized_prefix, self._prefix, 1)

    def _encode_prefix(self, prefix: str) -> tuple[int, ...]:
        tokenizer = self._route.model.target_tokenizer
        tokens = tokenizer.encode(prefix)
        if unknown := tokenizer.lost(prefix, tokens):
            start, end = unknown[0]
            raise InvalidFieldError(
                "target_prefix", f"has {quoted(prefix[start:end])}, which this model cannot write."
            )
        return tokens

    def _output_problems(self, best: Decoded) -> list[tuple[WarningCode, str]]:
        model = self._route.model
        end = model.manifest.decoding.end_token
        problems = []
        if lost := sum(t != end and model.target_tokenizer.piece(t) is None for t in best.tokens):
            message = f"The model wrote {lost} unknown token(s), which the translation leaves out."
            problems.append((WarningCode.UNKNOWN_OUTPUT, message))
        if not best.complete:
            message = f"The translation stopped at the limit of {len(best.tokens)} tokens."
            problems.append((WarningCode.LENGTH_LIMIT, message))
        return problems


class ScoringTask:
    """Raises an InputError if the pair cannot be scored whole."""

    def __init__(self, route: Route, source: str, target: str) -> None:
        self._route = route
        self._target = target
        self._source = _Source(route, source)
        if self._source.blank:
            raise InvalidFieldError("source", "is blank; there is nothing to score against.")
        model = route.model
        job = route.forced_job(self._source.words, model.target_tokenizer.encode(target))
        if len(job.prefix) > model.longest_target:
            raise _too_long("target", len(job.prefix), model.longest_target, route)
        self.job: Job | None = job

    def result(self, decoded: Sequence[Decoded]) -> PairScore:
        tokenizer = self._route.model.target_tokenizer
        *words, _ = decoded[0].tokens
        spans = [*tokenizer.spans(self._target), (len(self._target), len(self._target))]
        names = [*(tokenizer.piece(token) or "<unk>" for token in words), "</s>"]
        tokens = tuple(map(TokenScore, names, decoded[0].log_probabilities, spans))
        warnings = self._source.warnings + tuple(
            ResultWarning(
                WarningCode.UNKNOWN_INPUT,
                f"The target's {quoted(self._target[start:end])} is not in the vocabulary.",
            )
            for start, end in tokenizer.lost(self._target, words)
        )
        return PairScore(tokens, len(self._source.tokens), warnings, _provenance(self._route))


class _Source:
    """A source sentence as the encoder reads it."""

    def __init__(self, route: Route, text: str) -> None:
        tokenizer = route.model.source_tokenizer
        self.words = words = tokenizer.encode(text) if text.strip() else ()
        self.blank = not words
        self.tokens = route.framed(words)
        limit = route.model.manifest.limits.source_tokens
        if len(self.tokens) > limit:
            raise _too_long("text", len(self.tokens), limit, route)
        self.warnings = tuple(
            ResultWarning(
                WarningCode.UNKNOWN_INPUT,
                f"The model cannot read {quoted(text[start:end])}, so check the result there.",
                (start, end),
            )
            for start, end in tokenizer.lost(text, words)
        )


def _too_long(what: str, tokens: int, limit: int, route: Route) -> InputTooLongError:
    return InputTooLongError(
        f"The {what} has {tokens:,} tokens and {route.model.name} takes at most {limit:,}. Send it "
        "a sentence at a time."
    )


def _provenance(route: Route) -> Provenance:
    return Provenance(route.model.name, route.model.digest, route.source_tag, route.target_tag)
