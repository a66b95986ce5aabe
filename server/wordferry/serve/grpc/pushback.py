"""Asks Envoy not to retry refusals while the other replicas are as full as this one."""

import math
from collections import deque
from collections.abc import Mapping

_RETRIES_A_SECOND = 4


class Pushback:
    """Refusing takes time from the model, and two retries would triple it.

    A retry that must be refused here too is the evidence. As the hint stops the retries, the
    evidence fades, so a few each second go on testing whether there is room elsewhere.
    """

    def __init__(self) -> None:
        self._refused_retries = deque([-math.inf] * _RETRIES_A_SECOND, _RETRIES_A_SECOND)

    def trailers(self, headers: Mapping[str, str], now: float) -> tuple[tuple[str, str], ...]:
        """For a call that is being refused."""
        attempt = headers.get("x-envoy-attempt-count")
        if attempt not in (None, "1"):
            self._refused_retries.append(now)
        futile = attempt is not None and now - self._refused_retries[0] < 1
        return (("x-envoy-ratelimited", "true"),) if futile else ()
