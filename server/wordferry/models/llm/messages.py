"""What goes to a language model's server, and what comes back."""

from typing import Any, NamedTuple


class Question(NamedTuple):
    body: dict[str, Any]  # its `messages`, or for a model with no chat template its `prompt`
    extensions: dict[str, Any]  # fields that only some servers know
    longest: int  # in tokens


class Reply(NamedTuple):
    text: str
    complete: bool  # False if the server has cut it off
    read: int = 0  # tokens
    written: int = 0
