"""The failures that Wordferry explains to its user, as opposed to bugs."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar


class Code(Enum):
    """How a call ended, whichever front it came through. Each front maps these to its own."""

    OK = auto()
    CANCELLED = auto()
    INVALID_ARGUMENT = auto()
    UNAUTHENTICATED = auto()
    NOT_FOUND = auto()
    RESOURCE_EXHAUSTED = auto()
    UNAVAILABLE = auto()  # the only one that is worth a retry on another replica
    DEADLINE_EXCEEDED = auto()
    INTERNAL = auto()


class WordferryError(Exception):
    """A failure whose message says what went wrong, where, and what to do next."""

    reason: ClassVar[str] = "INTERNAL"  # stable; programs match on it
    code: ClassVar[Code] = Code.INTERNAL
    template: ClassVar[str] = "{}"  # of the message, which its arguments fill

    def __str__(self) -> str:
        return self.template.format(*self.args)


class InputError(WordferryError):
    """The caller has to change something: a request, a flag or a file."""

    reason, code = "INVALID_INPUT", Code.INVALID_ARGUMENT


class EncodingError(InputError):
    """A file is not in the encoding that it was read in. The arguments are the fact and advice."""

    template = "{}. {}."


class InvalidFieldError(InputError):
    """One field of a request is missing or out of range."""

    reason, template = "INVALID_FIELD", "{} {}"

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field


class MalformedRequestError(InputError):
    reason = "MALFORMED_REQUEST"
    template = "The request is not a message of this call's type, or has text that is not UTF-8."


class InputTooLongError(InputError):
    reason = "INPUT_TOO_LONG"


class BatchTooLargeError(InputError):
    reason = "BATCH_TOO_LARGE"


class GlossaryTooLargeError(InputError):
    reason = "GLOSSARY_TOO_LARGE"


class MarkupError(InputError):
    reason = "INVALID_MARKUP"


class NestingTooDeepError(InputError):
    reason = "NESTING_TOO_DEEP"


class CacheTooSmallError(InputError):
    reason, code = "CACHE_TOO_SMALL", Code.RESOURCE_EXHAUSTED


class UnknownModelError(InputError):
    reason, code = "UNKNOWN_MODEL", Code.NOT_FOUND


class UnknownLanguagePairError(InputError):
    reason, code = "UNKNOWN_LANGUAGE_PAIR", Code.NOT_FOUND


class NoAlignerError(InputError):
    reason, code = "NO_ALIGNER", Code.NOT_FOUND


class MemoryTooSmallError(InputError):
    reason, code = "MEMORY_TOO_SMALL", Code.RESOURCE_EXHAUSTED
    template = "{} takes {:,.0f} MB, and the server's --memory is {:,.0f} MB."


class BadFileError(InputError):
    """A file to translate is not what its format says."""

    reason = "BAD_FILE"


class UnsupportedFormatError(InputError):
    reason = "UNSUPPORTED_FORMAT"


class FileTooLargeError(InputError):
    reason = "FILE_TOO_LARGE"


class OutputExistsError(InputError):
    reason = "OUTPUT_EXISTS"
    template = (
        "A translation of {} is there already, and a person may have written or edited it. Move "
        "it away, or pass --force to replace it."
    )


class OutputChangedError(InputError):
    reason = "OUTPUT_CHANGED"
    template = "{} was saved during the run, so it is left as it is. Run the command again."


class UnknownGlossaryError(InputError):
    reason, code = "UNKNOWN_GLOSSARY", Code.NOT_FOUND


class TooManyGlossariesError(InputError):
    reason, code = "TOO_MANY_GLOSSARIES", Code.RESOURCE_EXHAUSTED
    template = "This caller has {:,} stored glossaries, and no room for more. Delete one first."


class NoTermsError(InputError):
    """A glossary has nothing for the languages."""


class NoPairsError(InputError):
    reason = "TM_LACKS_LANGUAGES"


class TmTooLargeError(InputError):
    reason = "TM_TOO_LARGE"


class UnknownTmError(InputError):
    reason, code = "UNKNOWN_TM", Code.NOT_FOUND
    template = "The server has no translation memory {}."


class TooManyTmsError(InputError):
    reason, code = "TOO_MANY_TMS", Code.RESOURCE_EXHAUSTED
    template = "This caller has {:,} stored memories, and no room for more. Delete one first."


class TmBusyError(WordferryError):
    reason, code = "TM_BUSY", Code.UNAVAILABLE
    template = "The translation memories are being written to. Try again."


class UnknownDownloadError(InputError):
    reason, code = "UNKNOWN_DOWNLOAD", Code.NOT_FOUND
    template = (
        "No such document is here. It may have expired, been fetched, or be on another replica."
    )


class UnauthenticatedError(InputError):
    reason, code = "BAD_API_KEY", Code.UNAUTHENTICATED


class RateLimitedError(WordferryError):
    reason, code = "RATE_LIMITED", Code.RESOURCE_EXHAUSTED
    template = "The API key has used up its rate. Try again in {:.1f} s."

    @property
    def seconds(self) -> float:
        return float(self.args[0])


class BodyTooLargeError(InputError):
    reason, code = "REQUEST_TOO_LARGE", Code.RESOURCE_EXHAUSTED
    template = "The request has more than {:,} bytes, which is the limit. Send it in parts."


class SlowSenderError(InputError):
    reason, template = "REQUEST_TOO_SLOW", "The request's body did not arrive in time."


class NotReadyError(WordferryError):
    reason, code = "NOT_READY", Code.UNAVAILABLE
    template = "The document is still being translated."


class BundleError(InputError):
    """A bundle is missing, damaged, too new, or lacks the graphs asked for."""

    reason = "BAD_BUNDLE"


class CheckpointError(InputError):
    """A checkpoint cannot be fetched, read or represented."""

    reason = "BAD_CHECKPOINT"


class OverloadedError(WordferryError):
    reason, code = "OVERLOADED", Code.UNAVAILABLE
    template = "The server is overloaded: {}. Try again later, or on another replica."


class DownloadError(WordferryError):
    reason, code = "DOWNLOAD_FAILED", Code.UNAVAILABLE


class ModelUnavailableError(WordferryError):
    reason, code = "MODEL_UNAVAILABLE", Code.UNAVAILABLE
    template = "The model {} could not be loaded. {}"


class LlmUnavailableError(WordferryError):
    reason, code = "LLM_UNAVAILABLE", Code.UNAVAILABLE
    template = "The server of llm:{} {}"


class LlmHungError(LlmUnavailableError):
    """It has taken a request, and says nothing."""


class LlmRefusedError(InputError):
    reason = "LLM_REFUSED"
    template = "The server of llm:{} refused the text with HTTP {}: {}"


class EngineDownError(WordferryError):
    reason, code = "ENGINE_DOWN", Code.UNAVAILABLE
    template = "The model's engine has died or hung. Try another replica."


class GpuFullError(WordferryError):
    reason, code = "GPU_FULL", Code.RESOURCE_EXHAUSTED
    template = "The GPU is out of memory. {}"


class DeadlineError(WordferryError):
    reason, code = "DEADLINE_EXCEEDED", Code.DEADLINE_EXCEEDED
    template = "The deadline passed before the work was done, or was too near for it to start."


class ShuttingDownError(WordferryError):
    reason, code = "SHUTTING_DOWN", Code.UNAVAILABLE
    template = "The server is shutting down. Try another replica."


class SetupError(WordferryError):
    """The machine lacks something: a package, a device, a free port."""

    reason = "BAD_SETUP"


def quoted(text: str, limit: int = 60) -> str:
    """A caller's string, made safe and short enough for a message or a gRPC status."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def summarize(names: Sequence[str], limit: int = 8) -> str:
    """A list for a message, which says how many names it leaves out."""
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"
