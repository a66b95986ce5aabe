"""Makes the job for one sentence, and the text of its hypotheses."""

from collections.abc import Sequence

from wordferry.base.boundaries import UNKNOWN
from wordferry.base.errors import InputTooLongError, InvalidFieldError, quoted
from wordferry.base.repetition import most_copies
from wordferry.base.results import FinishReason, Hypothesis, PhrasePair, WarningCode
from wordferry.engine.backend import Datastore, Decoded, Job
from wordferry.translate.request import Request

CLOSE = 2.3  # nats: a rival is at least a tenth as likely
SHORT = 14  # tokens of a source, up to which a greedy search notes its rivals
_LEAST_COPIES = 2  # of a run of tokens, whatever the source has
_TOKEN_CHARACTERS = 32  # no text has more on average


class Prefix:
    """What a sentence's translation must start with. If `whole`, it is all of it."""

    def __init__(self, request: Request, text: str, whole: bool = False) -> None:
        self._tokenizer = tokenizer = request.route.model.target_tokenizer
        self._unknown = "" if request.options.raw else UNKNOWN
        self.text = text.strip()
        check_prefix(request, text, 1)
        self.tokens = tokenizer.encode(text) if text else ()
        if request.options.raw and (lost := tokenizer.lost(text, self.tokens)):
            raise InvalidFieldError(
                "target_prefix",
                f"has {quoted(text[slice(*lost[0])])}, which this model cannot write.",
            )
        self._normalized = tokenizer.decode(self.tokens, self._unknown)
        if whole:
            self.tokens += (request.route.model.manifest.decoding.end_token,)

    def spell(self, tokens: Sequence[int]) -> str:
        return self._as_given(self._tokenizer.decode(tokens, self._unknown))

    def settled(self, tokens: Sequence[int]) -> str:
        """What `spell` is sure to start with, and no restored letter can change."""
        unknown, given = self._tokenizer.unknown, len(self.tokens)
        if self._unknown and unknown in tokens[given:]:
            tokens = tokens[: tokens.index(unknown, given)]
        words = self._tokenizer.decode_whole_words(tokens, self._unknown)
        return self._as_given(words) if self._normalized in words else ""

    def _as_given(self, text: str) -> str:
        """Tokens lose the difference between "…" and "...", or between kinds of space."""
        return text.replace(self._normalized, self.text, 1)


def check_prefix(request: Request, text: str, sentences: int) -> None:
    """Refuses one that cannot fit, without reading it."""
    most = request.route.model.longest_target
    if len(text) > _TOKEN_CHARACTERS * most * sentences:
        raise InputTooLongError(
            f"target_prefix has {len(text):,} characters, and a sentence's translation has at "
            f"most {most:,} tokens."
        )


def make_job(request: Request, words: Sequence[int], prefix: Prefix, copies: int = 0) -> Job:
    route, settings = request.route, request.settings
    source = route.framed(words)
    limit = route.model.manifest.limits.source_tokens
    route.check_length("text", len(source), limit, "Let the server split it.")
    forced = route.control_tokens
    given = route.target.forced[len(forced) :] + prefix.tokens
    max_length = settings.max_length_for(len(source), len(given))
    if given and len(given) >= max_length:
        raise InputTooLongError(
            f"target_prefix has {len(given):,} tokens, which leaves no room within the length "
            f"limit of {max_length:,}."
        )
    return Job(
        source=source,
        forced=forced,
        prefix=given,
        max_length=max_length,
        min_length=settings.min_length,
        beam_size=settings.beam_size,
        n_best=settings.n_best,
        length_penalty=settings.length_penalty,
        most_copies=copies,
        stream=request.stream,
        shortlist=settings.shortlist and not prefix.tokens,  # which may end inside a word
        hop=route.hop,
    )


def search_job(
    request: Request, words: Sequence[int], prefix: Prefix, datastore: Datastore | None
) -> Job:
    """One that may not loop, and that keeps what the checks would else have to ask for."""
    job = make_job(request, words, prefix, max(_LEAST_COPIES, most_copies(words) + 1))
    if datastore:
        job = job.but(datastore=datastore)
    if not (request.settings.verify and request.route.model.family.token_by_token):
        return job
    heads, rivalry = () if job.prefix else request.route.heads, CLOSE * (len(job.source) <= SHORT)
    return job.but(n_best=job.beam_size, heads=heads, rivalry=rivalry)


def hypothesis(text: str, decoded: Decoded, phrases: tuple[PhrasePair, ...]) -> Hypothesis:
    cut = FinishReason.REPETITION if decoded.looped else FinishReason.LENGTH_LIMIT
    reason = FinishReason.COMPLETE if decoded.complete else cut
    total = sum(decoded.log_probabilities)
    return Hypothesis(text, decoded.score, total, len(decoded.tokens), reason, phrases)


def cut_short(decoded: Decoded) -> list[tuple[WarningCode, str]]:
    if decoded.looped:
        return [(WarningCode.REPETITION, "The model began to loop, and was stopped there.")]
    message = f"The translation stopped at the limit of {len(decoded.tokens)} tokens."
    return [] if decoded.complete else [(WarningCode.LENGTH_LIMIT, message)]
