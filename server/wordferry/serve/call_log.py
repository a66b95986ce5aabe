"""A line in the log for each call."""

import logging
import math

from wordferry.base.errors import Code
from wordferry.service.calls import CallRecord

logger = logging.getLogger(__name__)


def log_call(record: CallRecord) -> None:
    caller = record.caller
    fields: dict[str, object] = {
        "request_id": caller.request_id,
        "trace_id": record.trace_id,
        "method": record.method,
        "key": caller.key,
        "model": caller.model,
        "status": record.status.name,
        "reason": record.reason,
        "seconds": round(record.seconds, 6),
    }
    if math.isfinite(caller.started):
        fields["queue_seconds"] = round(caller.started - caller.queued, 6)
        fields |= {"source_tokens": caller.source_tokens, "target_tokens": caller.target_tokens}
    logger.log(
        logging.ERROR if record.status == Code.INTERNAL else logging.INFO,
        "%s %s in %.3f s, request %s",
        *(record.method, record.reason or record.status.name, record.seconds, caller.request_id),
        extra={"fields": {name: value for name, value in fields.items() if value != ""}},
    )


def log_failed_call(record: CallRecord) -> None:
    if record.status != Code.OK:
        log_call(record)
