"""Shows how much of an input is done: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

_LOG_SECONDS = 10.0


def show(text: str) -> None:
    """On standard output, above any bar."""
    with tqdm.external_write_mode():
        print(text, end="", flush=True)


class Progress:
    def __init__(self, characters: int | None, quiet: bool) -> None:
        self._total = characters
        self._done = self._worked = 0
        self._bar = tqdm(
            total=characters, unit=" chars", unit_scale=True, disable=quiet or None, leave=False
        )
        self._logs = not quiet and not sys.stderr.isatty()
        self._logged = self._started = time.monotonic()

    def add(self, characters: int, place: str, worked: bool = True) -> None:
        """What an earlier run did is not `worked`, and says nothing of the time that is left."""
        self._done, self._worked = self._done + characters, self._worked + characters * worked
        if not worked:
            self._bar.n = self._bar.last_print_n = self._bar.initial = self._done
            self._started = self._started if self._worked else time.monotonic()
            return
        self._bar.set_postfix_str(place, refresh=False)
        self._bar.update(characters)
        if self._logs and time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            logger.info("Translated up to %s%s.", place, self._share())

    def _share(self) -> str:
        if not (self._total and self._worked):
            return ""
        left = max(self._total - self._done, 0) * (self._logged - self._started) / self._worked
        return f" ({self._done / self._total:.0%}, {tqdm.format_interval(left)} left)"

    def close(self) -> None:
        self._bar.close()
