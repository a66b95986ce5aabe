"""The server's log, as text or as one JSON object a line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from wordferry.base.caller import current_caller

# An exception's message may quote the text that caused it, unless the code sees only token ids.
_TEXT_FREE = ("wordferry.engine.loop",)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(filter(None, (record.getMessage(), describe_exception(record))))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        entry: dict[str, Any] = {
            "time": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": current_caller().request_id,
            "exception": describe_exception(record),
        }
        present = {name: value for name, value in entry.items() if value}
        return json.dumps(present | getattr(record, "fields", {}))


def set_format(name: str) -> None:
    logging.captureWarnings(True)
    for handler in logging.getLogger().handlers:
        handler.setFormatter(JsonFormatter() if name == "json" else TextFormatter())


def describe_exception(record: logging.LogRecord) -> str:
    if not record.exc_info or (error := record.exc_info[1]) is None:
        return str(getattr(record, "failure", ""))  # as a worker has described it
    frames = "".join(traceback.format_tb(error.__traceback__))
    message = f": {error}" if record.name in _TEXT_FREE else ""
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}{message}"
